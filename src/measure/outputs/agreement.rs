//! Compares a candidate's outputs with a reference's, a piece at a time.

use std::collections::BTreeMap;
use std::io;

use super::case::{Case, PIECE};
use super::error_scale::Errors;
use crate::model::tensor::Form;
use crate::model::{Element, Precision};
use crate::record::{Agreement, LabelAgreement, Obstacle};
use crate::text::units;
use crate::vision::scores::{self, Score};

pub struct Reference<'a> {
    pub name: &'a str,
    pub cases: &'a [Case],
    /// The outputs that change from call to call.
    pub random: &'a [String],
    /// It is what the model's author says must come out, even if that is NaN or nothing.
    pub is_expected: bool,
}

/// The largest error that is accepted.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub share: f64,
    /// It is the user's, and not that of the precision.
    pub is_own: bool,
}

impl Tolerance {
    pub fn new(given: Option<f64>, precision: Precision) -> Self {
        Self { share: given.unwrap_or(precision.tolerance()), is_own: given.is_some() }
    }
}

#[derive(Default)]
pub struct OutputComparison {
    /// `None` if nothing could be compared.
    pub agreement: Option<Agreement>,
    pub not_compared: BTreeMap<String, Obstacle>,
    pub worst_case: usize,
}

/// Running sums over one output of floats, in all the cases.
#[derive(Default)]
struct Spread {
    values: f64,
    sum: f64,
    squares: f64,
    squared_errors: f64,
}

/// Running sums over one output.
#[derive(Default)]
struct ErrorSums {
    values: u64,
    differing: u64,
    /// The sums of reference times candidate, reference squared and candidate squared.
    products: [f64; 3],
    /// Places where only one of the two is NaN or infinite.
    unmatched: u64,
}

/// With `has_labels`, the first output for a photo is read as scores.
pub fn compare(
    reference: &Reference,
    cases: &[Case],
    tolerance: Tolerance,
    has_labels: bool,
) -> io::Result<OutputComparison> {
    let baseline = reference.name.to_owned();
    let Tolerance { share: tolerance, is_own: own_tolerance } = tolerance;
    let mut found = Agreement { baseline, tolerance, own_tolerance, cosine: 1.0, ..Agreement::default() };
    let mut obstacles: BTreeMap<String, Option<Obstacle>> = BTreeMap::new();
    let mut spreads: BTreeMap<usize, Spread> = BTreeMap::new();
    let mut worst_case = 0;
    for (number, (expected, case)) in reference.cases.iter().zip(cases).enumerate() {
        let before = (found.mismatch.is_some(), found.max_rel_error);
        found.non_finite += case.outputs.iter().map(|output| output.non_finite).sum::<u64>();
        let Some(pairs) = pairs(expected, case, reference.is_expected) else {
            found.mismatch = Some(shapes_differ(expected, case));
            break;
        };
        for (index, counterpart) in pairs.into_iter().enumerate() {
            let output = &case.outputs[index];
            let wanted = counterpart.map(|index| (index, &expected.outputs[index]));
            let obstacle = match wanted {
                None => Some(Obstacle::NotExpected),
                Some((_, wanted)) if reference.random.contains(&wanted.form.name) => {
                    if output.non_finite > 0 && wanted.non_finite == 0 {
                        found.mismatch = Some(only_one(output.non_finite, &output.form));
                    }
                    Some(Obstacle::Random)
                }
                Some((_, wanted)) if wanted.form.dims != output.form.dims => {
                    found.mismatch = Some(shapes_differ(expected, case));
                    None
                }
                Some((at, wanted)) => {
                    let classes = scores::classes(&output.form.dims)
                        .filter(|&classes| classes <= PIECE && at == 0 && has_labels && case.is_photo);
                    compare_output(
                        [(expected, at), (case, index)],
                        classes,
                        &mut found,
                        spreads.entry(at).or_default(),
                    )?;
                    let is_empty = output.form.count() == 0;
                    let obstacle =
                        (wanted.nan > 0).then_some(Obstacle::NotFinite).or(is_empty.then_some(Obstacle::Empty));
                    if reference.is_expected { None } else { obstacle }
                }
            };
            // One call in which it could be compared is enough.
            let known = obstacles.entry(output.form.name.clone()).or_insert(obstacle);
            *known = known.and(obstacle);
        }
        if (found.mismatch.is_some(), found.max_rel_error) > before {
            worst_case = number;
        }
    }
    found.error_to_spread = spreads.values().filter_map(Spread::error).reduce(f64::max);
    let same_labels = found.labels.as_ref().is_none_or(|labels| labels.top1_same == labels.top1_compared);
    found.agrees = found.mismatch.is_none() && found.max_rel_error <= tolerance && same_labels;
    if !found.agrees {
        return Ok(OutputComparison { agreement: Some(found), not_compared: BTreeMap::new(), worst_case });
    }
    let agreement = obstacles.values().any(Option::is_none).then_some(found);
    let not_compared = obstacles.into_iter().filter_map(|(name, obstacle)| Some((name, obstacle?))).collect();
    Ok(OutputComparison { agreement, not_compared, worst_case })
}

/// The outputs that are further apart than that, in two calls with the same inputs.
pub fn changed(first: &Case, second: &Case, tolerance: f64) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for (index, (one, other)) in first.outputs.iter().zip(&second.outputs).enumerate() {
        if one.form != other.form || differ(first, second, index, tolerance)? {
            names.push(one.form.name.clone());
        }
    }
    Ok(names)
}

/// Whether one output, of the same shape in both, is further apart than that.
fn differ(first: &Case, second: &Case, index: usize, tolerance: f64) -> io::Result<bool> {
    let mut found = Agreement::default();
    compare_output([(first, index), (second, index)], None, &mut found, &mut Spread::default())?;
    Ok(found.mismatch.is_some() || found.max_rel_error > tolerance)
}

/// Gives the index of the reference's output for each of a case's outputs. They are matched by name, or else in order.
fn pairs(expected: &Case, case: &Case, may_lack_some: bool) -> Option<Vec<Option<usize>>> {
    let index_of = |name: &String| expected.outputs.iter().position(|wanted| wanted.form.name == *name);
    let by_name: Vec<_> = case.outputs.iter().map(|output| index_of(&output.form.name)).collect();
    let found = by_name.iter().flatten().count();
    let count = expected.outputs.len();
    if found == count && (may_lack_some || count == by_name.len()) {
        Some(by_name)
    } else {
        (count == by_name.len()).then(|| (0..count).map(Some).collect())
    }
}

fn shapes_differ(expected: &Case, case: &Case) -> String {
    let shapes =
        |case: &Case| case.outputs.iter().map(|output| units::shape(&output.form.dims)).collect::<Vec<_>>().join(", ");
    format!("its outputs have the shapes {} instead of {}", shapes(case), shapes(expected))
}

fn only_one(values: u64, output: &Form) -> String {
    let values = units::counted(values as usize, "value");
    format!("only one of the two is NaN or infinite at {values} of \"{}\"", output.name)
}

fn compare_output(
    sides: [(&Case, usize); 2],
    mut classes: Option<usize>,
    found: &mut Agreement,
    spread: &mut Spread,
) -> io::Result<()> {
    let [(expected, at), (case, index)] = sides;
    let form = &expected.outputs[at].form;
    let mut tally = ErrorSums::default();
    let mut errors = Errors::new(&form.dims);
    for (expected, actual) in expected.pieces(at)?.zip(case.pieces(index)?) {
        let expected = expected?;
        let actual = actual?;
        for (&expected, &actual) in expected.iter().zip(&actual) {
            tally.add(expected, actual);
            errors.add(expected, actual);
            if form.element.is_float() {
                spread.add(expected, actual);
            }
        }
        // Every image of a batch is the same one.
        if let Some(classes) = classes.take().filter(|&classes| classes <= expected.len()) {
            let labels = found.labels.get_or_insert_default();
            compare_labels(&expected[..classes], &actual[..classes], found.tolerance, labels);
        }
    }
    // An index or a label is right or wrong, so the error of integers is the share that differ.
    let share = tally.differing as f64 / tally.values.max(1) as f64;
    let (absolute, relative) = match form.element {
        Element::Text => (0.0, share),
        element if element.is_float() => (errors.largest(), errors.relative_by_part()),
        element if element.bits() <= 8 => (errors.largest(), errors.relative()),
        _ => (errors.largest(), share),
    };
    let [both, expected, actual] = tally.products;
    let cosine = if absolute == 0.0 { 1.0 } else { both / (expected.sqrt() * actual.sqrt()) };
    found.max_abs_error = found.max_abs_error.max(absolute.min(f64::MAX));
    if relative > found.max_rel_error.max(found.tolerance) {
        found.in_part_of = (form.element.is_float() && errors.relative() <= found.tolerance).then(|| form.name.clone());
    }
    found.max_rel_error = found.max_rel_error.max(relative.min(f64::MAX));
    found.cosine = found.cosine.min(if cosine.is_finite() { cosine } else { 0.0 });
    if tally.unmatched > 0 {
        found.mismatch = Some(only_one(tally.unmatched, form));
    }
    Ok(())
}

impl Spread {
    fn add(&mut self, expected: f64, actual: f64) {
        if expected.is_finite() && actual.is_finite() {
            self.values += 1.0;
            self.sum += expected;
            self.squares += expected * expected;
            self.squared_errors += (expected - actual).powi(2);
        }
    }

    /// `None` if the values are all alike.
    fn error(&self) -> Option<f64> {
        let deviations = self.squares - self.sum * self.sum / self.values;
        Some((self.squared_errors / deviations).sqrt())
            .filter(|error| error.is_finite() && deviations > 1e-12 * self.squares)
    }
}

impl ErrorSums {
    fn add(&mut self, expected: f64, actual: f64) {
        self.values += 1;
        if !expected.is_finite() || !actual.is_finite() {
            self.unmatched += u64::from(expected != actual && !(expected.is_nan() && actual.is_nan()));
            return;
        }
        self.differing += u64::from(expected != actual);
        for (sum, term) in self.products.iter_mut().zip([expected * actual, expected * expected, actual * actual]) {
            *sum += term;
        }
    }
}

/// An image is left out where the reference's scores on either side of the cut are so close that an
/// accepted error could swap them.
fn compare_labels(expected: &[f64], actual: &[f64], tolerance: f64, labels: &mut LabelAgreement) {
    let margin = 2.0 * tolerance * expected.iter().fold(0.0, |largest: f64, score| largest.max(score.abs()));
    let wanted = scores::top(expected.to_vec(), 6);
    let got = scores::top(actual.to_vec(), 6);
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

    fn outcome(expected: &[f64], actual: &[f64], is_expected: bool) -> OutputComparison {
        let folder = tempfile::tempdir().unwrap();
        let case = |name: &str, values: &[f64]| {
            let mut bytes = vec![0; values.len() * 8];
            Element::Float64.write(&mut bytes, values.iter().copied());
            std::fs::write(folder.path().join(name), bytes).unwrap();
            let forms = vec![Form { name: "y".into(), element: Element::Float64, dims: vec![1, values.len()] }];
            [Case::read(folder.path().join(name), forms, true).unwrap()]
        };
        let reference = Reference { name: "a", cases: &case("a", expected), random: &[], is_expected };
        compare(&reference, &case("b", actual), Tolerance::new(None, Precision::Fp32), true).unwrap()
    }

    fn compared(expected: &[f64], actual: &[f64]) -> Agreement {
        outcome(expected, actual, false).agreement.unwrap()
    }

    #[test]
    fn errors_have_their_known_values() {
        let found = compared(&[3.0, 4.0], &[4.0, 3.0]);
        assert_eq!((found.max_abs_error, found.max_rel_error, found.cosine, found.agrees), (1.0, 0.25, 0.96, false));
        assert_eq!(found.error_to_spread, Some(2.0));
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
        assert!(!compared(&[1.0, 2.0], &[1.0, 2.0, 3.0]).agrees && !compared(&[], &[1.0]).agrees);
    }

    #[test]
    fn nothing_and_nan_agree_only_where_they_are_expected() {
        for (values, obstacle) in [(&[][..], Obstacle::Empty), (&[1.0, f64::NAN], Obstacle::NotFinite)] {
            let OutputComparison { agreement, not_compared, .. } = outcome(values, values, false);
            assert_eq!((agreement, not_compared["y"]), (None, obstacle));
            assert!(outcome(values, values, true).agreement.unwrap().agrees);
        }
    }
}
