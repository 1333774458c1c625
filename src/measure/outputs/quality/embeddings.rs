//! Embeddings: their cosine to the reference's, and the share of each sample's nearest neighbours that are kept.

use std::io;

use ndarray::{Array1, Array2, ArrayView1};

use super::items::{self, Items};
use crate::measure::outputs::case::Case;
use crate::plan::Sample;
use crate::record::Quality;
use crate::record::quality::{Embeddings, NotJudged};
use crate::stats::shares::Sampled;

/// One neighbour is sought for each ten samples, up to ten.
const SAMPLES_A_NEIGHBOUR: usize = 10;
const MOST_NEIGHBOURS: usize = 10;
/// Neighbours are sought within groups of at most so many, so that the loss does not grow with the file.
const LARGEST_GROUP: usize = 1000;
/// Two neighbours that the reference puts this close are as good as each other.
const TIE: f32 = 1e-5;

pub struct Vectors {
    index: usize,
    /// Each has the length 1, or else is all zeros.
    items: Items<Array1<f32>>,
}

impl Vectors {
    pub fn new(index: usize) -> Self {
        Self { index, items: Items::new() }
    }

    pub fn add(&mut self, sample: &Sample, case: &Case) -> io::Result<()> {
        let dims = &case.outputs[self.index].form.dims;
        let values = case.values(self.index)?;
        let rows = items::rows(dims, sample);
        let mask = if dims.len() == 3 { items::attention_mask(dims, sample) } else { None };
        let width = if let [_, _, width] = dims[..] { width } else { values.len() / rows };
        let tokens = values.chunks(width.max(1));
        let count = tokens.len();

        let mut sums = vec![Array1::<f64>::zeros(width); rows];
        for (at, token) in tokens.enumerate().filter(|(at, _)| mask.as_ref().is_none_or(|mask| mask[*at])) {
            sums[at * rows / count] += &ArrayView1::from(token);
        }
        let unit = |sum: Array1<f64>| {
            let length = sum.dot(&sum).sqrt();
            sum.mapv(|value| if length.is_normal() { (value / length) as f32 } else { 0.0 })
        };
        self.items.add(sample, sums.into_iter().map(unit));
        Ok(())
    }

    /// Vectors that are all turned alike keep their neighbours and no longer fit an index that was made before, so
    /// the loss is never below one less the mean cosine.
    pub fn judge(&self, reference: &Self, quality: Quality) -> Quality {
        let pairs = self.items.beside(&reference.items);
        let width = pairs.first().map_or(0, |(wanted, _)| wanted.len());
        if width == 0 || pairs.iter().any(|(wanted, actual)| wanted.len() != width || actual.len() != width) {
            return quality.unjudged(NotJudged::OtherShape);
        }

        let cosine = |(wanted, actual): &(&Array1<f32>, &Array1<f32>)| {
            if wanted == actual { 1.0 } else { f64::from(wanted.dot(*actual)).min(1.0) }
        };
        let cosines: Vec<_> = pairs.iter().map(cosine).collect();
        let groups = pairs.len().div_ceil(LARGEST_GROUP);
        let neighbours = (pairs.len() / groups / SAMPLES_A_NEIGHBOUR).min(MOST_NEIGHBOURS);
        let group = |first: usize| pairs.iter().copied().skip(first).step_by(groups).collect::<Vec<_>>();
        let lost: Vec<_> = (0..groups).flat_map(|first| neighbours_lost(&group(first), neighbours)).collect();
        let [lost, turned] =
            [lost, cosines.iter().map(|cosine| (1.0 - cosine, 1.0)).collect()].map(|parts| Sampled::from_parts(&parts));

        let embeddings = Embeddings {
            mean_cosine: crate::stats::mean(&cosines),
            worst_cosine: cosines.iter().copied().fold(1.0, f64::min),
            neighbours,
            neighbours_kept: lost.map(|lost| 1.0 - lost.share),
        };
        let quality = Quality { samples: pairs.len(), embeddings: Some(embeddings), ..quality };
        match lost.zip(turned) {
            Some((lost, turned)) => {
                quality.with_loss(Some(if turned.share > lost.share + 1e-4 { turned } else { lost }))
            }
            None => quality.unjudged(NotJudged::TooFewSamples),
        }
    }
}

/// Counts, for each sample, how many of its nearest are not among the reference's nearest, and how many were sought.
fn neighbours_lost(pairs: &[(&Array1<f32>, &Array1<f32>)], sought: usize) -> Vec<(f64, f64)> {
    if sought == 0 {
        return Vec::new();
    }
    let shape = (pairs.len(), pairs[0].0.len());
    let wanted = Array2::from_shape_fn(shape, |(row, column)| pairs[row].0[column]);
    let actual = Array2::from_shape_fn(shape, |(row, column)| pairs[row].1[column]);
    let [wanted, actual] = [wanted, actual].map(|vectors| vectors.dot(&vectors.t()));

    let nearest = |cosines: &Array2<f32>, sample: usize| {
        let mut others: Vec<_> = (0..pairs.len()).filter(|&other| other != sample).collect();
        others.select_nth_unstable_by(sought - 1, |&a, &b| cosines[[sample, b]].total_cmp(&cosines[[sample, a]]));
        others.truncate(sought);
        others
    };
    let lost = |sample: usize| {
        let farthest = wanted[[sample, nearest(&wanted, sample)[sought - 1]]];
        let strangers = nearest(&actual, sample).into_iter().filter(|&other| wanted[[sample, other]] < farthest - TIE);
        (strangers.count() as f64, sought as f64)
    };
    (0..pairs.len()).map(lost).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_neighbour_is_lost_to_a_farther_one_and_not_to_its_twin() {
        let circle = |angles: [f32; 5]| angles.map(|angle| ndarray::array![angle.cos(), angle.sin()]);
        let wanted = circle([0.0, 0.1, 0.1, 1.0, 1.2]);
        let actual = circle([0.0, 0.11, 0.1, 0.3, 1.2]);
        let lost = neighbours_lost(&wanted.iter().zip(&actual).collect::<Vec<_>>(), 1);
        assert_eq!(lost.iter().map(|(lost, _)| *lost).collect::<Vec<_>>(), [0.0, 0.0, 0.0, 1.0, 0.0]);
    }
}
