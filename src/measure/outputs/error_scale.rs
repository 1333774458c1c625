//! What an output's error is a share of.
//!
//! Rounding errs by a share of an output's largest value, so that is the scale. But a detector puts
//! boxes of hundreds of pixels and scores below one into the same output, and on the boxes' scale
//! any scores would do. A part that lies far below the rest therefore has a scale of its own.

/// Outputs smaller than this are rounding noise, against which no error is relative.
const SMALLEST_SCALE: f64 = 1e-6;
/// The CPU's Sigmoid adds a half last of all, so its smallest results come in these steps. A few of them are rounding,
/// however small the whole output is.
const SIGMOID_STEP: f64 = 1.0 / (1 << 25) as f64;
const ROUNDING_STEPS: f64 = 16.0;
/// A part stands apart if all the larger ones reach this size and are this many times as large,
const GAP: f64 = 8.0;
/// and if it and the smaller ones hold this share of the values that are not zero.
const SMALLEST_SHARE: f64 = 0.125;
/// Scores below this are as good as none, and the digits that rounding leaves of them do not matter.
const SMALLEST_PART_SCALE: f64 = 0.02;
/// A longer axis is not one of kinds.
const MOST_SLICES: usize = 1 << 16;
/// One for each exponent of a 64-bit float.
const OCTAVES: usize = 1 << 11;

/// The errors of one output, which is cut into parts in several ways: along each axis, and by size.
pub struct Errors {
    dims: Vec<usize>,
    /// Where the next value lies.
    index: Vec<usize>,
    slices: Vec<Vec<OutputPart>>,
    octaves: Vec<OutputPart>,
    largest_expected: f64,
    is_in_steps: bool,
}

#[derive(Clone, Copy, Default)]
struct OutputPart {
    /// The largest on either side.
    size: f64,
    error: f64,
    not_zero: u64,
    has_negatives: bool,
}

impl Errors {
    pub fn new(dims: &[usize]) -> Self {
        let slices =
            |&size: &usize| vec![OutputPart::default(); if (2..=MOST_SLICES).contains(&size) { size } else { 0 }];
        Self {
            dims: dims.to_vec(),
            index: vec![0; dims.len()],
            slices: dims.iter().map(slices).collect(),
            octaves: vec![OutputPart::default(); OCTAVES],
            largest_expected: 0.0,
            is_in_steps: true,
        }
    }

    /// The next pair of values, in row-major order.
    pub fn add(&mut self, expected: f64, actual: f64) {
        let size = expected.abs().max(actual.abs());
        if expected.is_finite() && actual.is_finite() && size > 0.0 {
            let slices = self.slices.iter_mut().zip(&self.index).filter_map(|(slices, &index)| slices.get_mut(index));
            for part in slices.chain([&mut self.octaves[(size.to_bits() >> 52) as usize]]) {
                part.size = part.size.max(size);
                part.error = part.error.max((expected - actual).abs());
                part.not_zero += 1;
                part.has_negatives |= expected < 0.0;
            }
            self.largest_expected = self.largest_expected.max(expected.abs());
            self.is_in_steps = self.is_in_steps && (expected / SIGMOID_STEP).fract() == 0.0;
        }
        for (index, &size) in self.index.iter_mut().zip(&self.dims).rev() {
            *index = if *index + 1 < size { *index + 1 } else { 0 };
            if *index > 0 {
                break;
            }
        }
    }

    pub fn largest(&self) -> f64 {
        self.octaves.iter().map(|part| part.error).fold(0.0, f64::max)
    }

    /// The largest error, on the scale of the whole output.
    pub fn relative(&self) -> f64 {
        let is_rounding = self.is_in_steps && self.largest() <= ROUNDING_STEPS * SIGMOID_STEP;
        if is_rounding { 0.0 } else { self.largest() / self.largest_expected.max(SMALLEST_SCALE) }
    }

    pub fn relative_by_part(&self) -> f64 {
        let along_axes = self.slices.iter().map(|slices| apart(slices, true));
        along_axes.chain([apart(&self.octaves, false)]).fold(self.relative(), f64::max)
    }
}

/// The largest relative error among the parts that stand apart. With `finds_scores`, those of them
/// that lie between 0 and 1 are held apart once more, as from a segmenter's mask coefficients.
fn apart(parts: &[OutputPart], finds_scores: bool) -> f64 {
    let mut parts: Vec<_> = parts.iter().copied().filter(|part| part.not_zero > 0).collect();
    parts.sort_by(|a, b| b.size.total_cmp(&a.size));
    let count = |parts: &[OutputPart]| parts.iter().map(|part| part.not_zero).sum::<u64>() as f64;
    let fewest = SMALLEST_SHARE * count(&parts);
    let relative = |band: &[OutputPart]| match band.first() {
        Some(largest) if count(band) >= fewest => {
            band.iter().map(|part| part.error).fold(0.0, f64::max) / largest.size.max(SMALLEST_PART_SCALE)
        }
        _ => 0.0,
    };
    let gaps = (1..parts.len()).filter(|&index| parts[index - 1].size >= GAP * parts[index].size.max(1.0));
    let of_band = |band: &[OutputPart]| {
        let scores: Vec<_> =
            band.iter().copied().filter(|part| finds_scores && part.size <= 1.0 && !part.has_negatives).collect();
        relative(band).max(relative(&scores))
    };
    gaps.map(|index| of_band(&parts[index..])).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use half::f16;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// `rows` gives the range of each slice along the middle axis, or with `is_last` the last.
    fn error(rows: &[(f64, f64)], is_last: bool, change: impl Fn(usize, f64) -> f64) -> f64 {
        let mut random = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut errors = Errors::new(&if is_last { [1, 100, rows.len()] } else { [1, rows.len(), 100] });
        for index in 0..100 * rows.len() {
            let row = if is_last { index % rows.len() } else { index / 100 };
            let value = random.random_range(rows[row].0..rows[row].1);
            errors.add(value, change(row, value));
        }
        errors.relative_by_part()
    }

    #[test]
    fn lost_scores_show_beside_boxes_and_rounding_does_not() {
        let boxes = [(0.0, 640.0); 4];
        let scores = [(0.0, 0.3); 80];
        let kinds = [
            [&boxes[..], &scores].concat(),
            [&boxes[..], &scores[..1], &[(0.0, 79.0)]].concat(),
            [&boxes[..], &scores, &[(-4.0, 4.0); 32]].concat(),
        ];
        for (rows, is_last) in kinds.iter().flat_map(|rows| [(rows, false), (rows, true)]) {
            assert_eq!(error(rows, is_last, |row, value| if rows[row].1 < 1.0 { 0.0 } else { value }), 1.0);
            assert!(error(rows, is_last, |_, value| f16::from_f64(value).to_f64()) < 0.001);
        }
    }

    #[test]
    fn the_last_steps_of_a_sigmoid_that_finds_nothing_are_no_error() {
        let error = |expected: f32, actual: f32| {
            let mut errors = Errors::new(&[1]);
            errors.add(expected.into(), actual.into());
            errors.relative_by_part()
        };
        let sigmoid = |value: f32| 0.5 + (value - 0.5);
        assert_eq!(error(sigmoid(5e-6), sigmoid(5.2e-6)), 0.0);
        assert!(error(sigmoid(5e-6), sigmoid(6e-6)) > 0.19 && error(5e-6, 5.2e-6) > 0.039);
    }

    #[test]
    fn a_huge_mask_value_hides_nothing() {
        let mut errors = Errors::new(&[4]);
        [(-1e9, -1e9), (2.0, 1.0), (3.0, 3.0), (4.0, 4.0)].into_iter().for_each(|(a, b)| errors.add(a, b));
        assert_eq!((errors.relative(), errors.relative_by_part()), (1e-9, 0.25));
    }

    #[test]
    fn small_values_among_their_own_kind_share_its_scale() {
        let nearly_dead = [&[(0.0, 20.0); 30][..], &[(0.0, 0.01)]].concat();
        let unlikely_classes = [&[(0.9, 1.0)][..], &[(0.0, 1e-4); 30]].concat();
        assert!(error(&nearly_dead, false, |_, value| value + 0.02) < 0.0011);
        assert!(error(&unlikely_classes, true, |_, value| value + 0.02) < 0.021);
    }
}
