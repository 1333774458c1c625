//! Compares a candidate's outputs with the baseline's, a piece at a time.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use crate::record::{Agreement, Candidate, LabelAgreement};
use crate::text::units;
use crate::vision::scores::{self, Score};
use crate::worker::protocol::Output;

const PIECE: usize = 1 << 18;
/// Outputs smaller than this are rounding noise, against which no error is relative.
const SMALLEST_SCALE: f64 = 1e-6;

/// The outputs of one call, one after another in a file.
pub struct Case {
    pub file: PathBuf,
    pub outputs: Vec<Output>,
    pub is_photo: bool,
}

impl Case {
    pub fn bytes(&self) -> u64 {
        self.outputs.iter().map(|output| (output.dims.iter().product::<usize>() * output.element.size()) as u64).sum()
    }
}

/// Running sums over one output.
#[derive(Default)]
struct Tally {
    values: u64,
    differing: u64,
    largest_error: f64,
    largest_value: f64,
    /// Of baseline times candidate, baseline squared and candidate squared.
    products: [f64; 3],
    non_finite: u64,
    /// Places where only one of the two is NaN or infinite.
    unmatched: u64,
}

type Side<'a> = (&'a Candidate, &'a [Case]);

/// `None` if the model has no output that is a tensor of numbers.
pub fn compare(
    (baseline, expected): Side,
    (candidate, cases): Side,
    tolerance: Option<f64>,
) -> io::Result<Option<Agreement>> {
    if expected.iter().chain(cases).all(|case| case.outputs.is_empty()) {
        return Ok(None);
    }
    let tolerance = tolerance.unwrap_or(baseline.precision.max(candidate.precision).tolerance());
    let mut found = Agreement { baseline: baseline.name.clone(), tolerance, cosine: 1.0, ..Agreement::default() };
    let trained = !baseline.model.untrained && !candidate.model.untrained;
    for (expected, case) in expected.iter().zip(cases) {
        let shapes =
            |case: &Case| case.outputs.iter().map(|output| units::shape(&output.dims)).collect::<Vec<_>>().join(", ");
        if shapes(expected) != shapes(case) {
            found.mismatch =
                Some(format!("its outputs have the shapes {} instead of {}", shapes(case), shapes(expected)));
            break;
        }
        let mut files = [File::open(&expected.file)?, File::open(&case.file)?];
        for (position, pair) in expected.outputs.iter().zip(&case.outputs).enumerate() {
            let classes = scores::classes(&pair.0.dims)
                .filter(|&classes| classes <= PIECE && position == 0 && trained && case.is_photo);
            compare_output(&mut files, pair, classes, &mut found)?;
        }
    }
    let same_labels = found.labels.as_ref().is_none_or(|labels| labels.top1_same == labels.top1_compared);
    found.agrees = found.mismatch.is_none() && found.max_rel_error <= tolerance && same_labels;
    Ok(Some(found))
}

fn compare_output(
    files: &mut [File; 2],
    pair: (&Output, &Output),
    mut classes: Option<usize>,
    found: &mut Agreement,
) -> io::Result<()> {
    let (mut tally, mut left) = (Tally::default(), pair.0.dims.iter().product::<usize>());
    while left > 0 {
        let count = left.min(PIECE);
        let read = |file: &mut File, output: &Output| {
            let mut bytes = vec![0; count * output.element.size()];
            file.read_exact(&mut bytes).map(|()| output.element.read(&bytes))
        };
        let (expected, actual) = (read(&mut files[0], pair.0)?, read(&mut files[1], pair.1)?);
        expected.iter().zip(&actual).for_each(|(&expected, &actual)| tally.add(expected, actual));
        // Every image of a batch is the same one.
        if let Some(classes) = classes.take() {
            compare_labels(
                &expected[..classes],
                &actual[..classes],
                found.tolerance,
                found.labels.get_or_insert_default(),
            );
        }
        left -= count;
    }
    // An index or a label is right or wrong, so the error of integers is the share that differ.
    let relative = match pair.0.element.is_float() || pair.0.element.size() == 1 {
        true => tally.largest_error / tally.largest_value.max(SMALLEST_SCALE),
        false => tally.differing as f64 / tally.values.max(1) as f64,
    };
    let [both, expected, actual] = tally.products;
    let cosine = if tally.largest_error == 0.0 { 1.0 } else { both / (expected.sqrt() * actual.sqrt()) };
    found.max_abs_error = found.max_abs_error.max(tally.largest_error.min(f64::MAX));
    found.max_rel_error = found.max_rel_error.max(relative.min(f64::MAX));
    found.cosine = found.cosine.min(if cosine.is_finite() { cosine } else { 0.0 });
    found.non_finite += tally.non_finite;
    if tally.unmatched > 0 {
        found.mismatch = Some(format!(
            "only one of the two is NaN or infinite at {} of \"{}\"",
            units::counted(tally.unmatched as usize, "value"),
            pair.0.name
        ));
    }
    Ok(())
}

impl Tally {
    fn add(&mut self, expected: f64, actual: f64) {
        self.values += 1;
        self.non_finite += u64::from(!actual.is_finite());
        if !expected.is_finite() || !actual.is_finite() {
            self.unmatched += u64::from(expected != actual && !(expected.is_nan() && actual.is_nan()));
            return;
        }
        self.differing += u64::from(expected != actual);
        self.largest_error = self.largest_error.max((expected - actual).abs());
        self.largest_value = self.largest_value.max(expected.abs());
        for (sum, term) in self.products.iter_mut().zip([expected * actual, expected * expected, actual * actual]) {
            *sum += term;
        }
    }
}

/// An image is left out where the baseline's scores on either side of the cut are so close that an
/// accepted error could swap them.
fn compare_labels(expected: &[f64], actual: &[f64], tolerance: f64, labels: &mut LabelAgreement) {
    let margin = 2.0 * tolerance * expected.iter().fold(0.0, |largest: f64, score| largest.max(score.abs()));
    let (wanted, got) = (scores::top(expected.to_vec(), 6), scores::top(actual.to_vec(), 6));
    labels.images += 1;
    for (count, compared, same) in
        [(1, &mut labels.top1_compared, &mut labels.top1_same), (5, &mut labels.top5_compared, &mut labels.top5_same)]
    {
        let score = |rank: usize| wanted.get(rank).map(|ranked: &Score| expected[ranked.class]);
        if score(count - 1).zip(score(count)).is_some_and(|(inside, outside)| inside - outside > margin) {
            *compared += 1;
            *same += usize::from(
                wanted[..count].iter().all(|wanted| got[..count].iter().any(|got| got.class == wanted.class)),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Element;

    fn compared(expected: &[f64], actual: &[f64]) -> Agreement {
        let folder = tempfile::tempdir().unwrap();
        let case = |name: &str, values: &[f64]| {
            let mut bytes = vec![0; values.len() * 8];
            Element::Float64.write(&mut bytes, values.iter().copied());
            std::fs::write(folder.path().join(name), bytes).unwrap();
            let outputs = vec![Output { name: "y".into(), element: Element::Float64, dims: vec![1, values.len()] }];
            [Case { file: folder.path().join(name), outputs, is_photo: true }]
        };
        let candidate = Candidate::default();
        compare((&candidate, &case("a", expected)), (&candidate, &case("b", actual)), None).unwrap().unwrap()
    }

    #[test]
    fn errors_have_their_known_values() {
        let found = compared(&[3.0, 4.0], &[4.0, 3.0]);
        assert_eq!((found.max_abs_error, found.max_rel_error, found.cosine, found.agrees), (1.0, 0.25, 0.96, false));
        assert_eq!(found.labels.map(|labels| (labels.top1_compared, labels.top1_same)), Some((1, 0)));
    }

    #[test]
    fn a_near_tie_is_left_out() {
        let found = compared(&[5.0, 5.001], &[5.001, 5.0]);
        assert!(found.agrees);
        assert_eq!(found.labels.map(|labels| (labels.images, labels.top1_compared)), Some((1, 0)));
    }

    #[test]
    fn nan_and_shape_differences_fail() {
        let found = compared(&[1.0, 2.0], &[1.0, f64::NAN]);
        assert_eq!((found.agrees, found.non_finite), (false, 1));
        assert!(compared(&[1.0, f64::NEG_INFINITY], &[1.0, f64::NEG_INFINITY]).agrees);
        assert!(!compared(&[1.0, 2.0], &[1.0, 2.0, 3.0]).agrees);
    }
}
