//! mAP, as COCO defines it: ten overlaps from 0.5 to 0.95, 101 levels of recall, and 100 boxes of a class an image.

use std::collections::BTreeMap;

use super::boxes::{Detection, pair_up};

const OVERLAPS: usize = 10;
const RECALLS: usize = 101;
const MOST_OF_A_CLASS: usize = 100;

/// One image's boxes, held against its true ones.
#[derive(Debug, Clone, Default)]
pub struct Marked {
    found: Vec<Match>,
    true_classes: Vec<usize>,
}

#[derive(Debug, Clone, Copy)]
struct Match {
    class: usize,
    score: f64,
    /// Whether the box is right at each overlap.
    is_right: [bool; OVERLAPS],
}

impl Marked {
    /// The strongest of `found` comes first.
    pub fn new(found: &[Detection], truth: &[Detection]) -> Self {
        let mut counts = BTreeMap::new();
        let mut found = found.to_vec();
        found.retain(|one| *counts.entry(one.class).and_modify(|count| *count += 1).or_insert(1) <= MOST_OF_A_CLASS);
        let pairs: [_; OVERLAPS] = std::array::from_fn(|step| pair_up(&found, truth, 0.5 + 0.05 * step as f64));
        let mark = |(index, one): (usize, &Detection)| Match {
            class: one.class,
            score: one.score,
            is_right: std::array::from_fn(|step| pairs[step][index].is_some()),
        };
        Self {
            found: found.iter().enumerate().map(mark).collect(),
            true_classes: truth.iter().map(|one| one.class).collect(),
        }
    }
}

/// Gives mAP50 and mAP50-95, or `None` if the images have no true box.
pub fn mean_precision<'a>(images: impl Iterator<Item = &'a Marked>) -> Option<[f64; 2]> {
    let mut classes: BTreeMap<usize, (usize, Vec<Match>)> = BTreeMap::new();
    for image in images {
        for &class in &image.true_classes {
            classes.entry(class).or_default().0 += 1;
        }
        for &mark in &image.found {
            classes.entry(mark.class).or_default().1.push(mark);
        }
    }
    classes.retain(|_, (wanted, _)| *wanted > 0);
    let count = Some(classes.len() as f64).filter(|&count| count > 0.0)?;

    let mut means = [0.0; OVERLAPS];
    for (wanted, marks) in classes.values_mut() {
        marks.sort_by(|one, other| other.score.total_cmp(&one.score));
        for (step, mean) in means.iter_mut().enumerate() {
            *mean += average_precision(marks.iter().map(|mark| mark.is_right[step]), *wanted) / count;
        }
    }
    Some([means[0], means.iter().sum::<f64>() / OVERLAPS as f64])
}

/// The mean, over the levels of recall, of the best precision at that recall or above.
fn average_precision(are_right: impl Iterator<Item = bool>, wanted: usize) -> f64 {
    let mut best = [0.0f64; RECALLS];
    for (right, (index, _)) in are_right.enumerate().filter(|(_, is_right)| *is_right).enumerate() {
        let level = (right + 1) * (RECALLS - 1) / wanted;
        best[level] = best[level].max((right + 1) as f64 / (index + 1) as f64);
    }
    for level in (1..RECALLS).rev() {
        best[level - 1] = best[level - 1].max(best[level]);
    }
    best.iter().sum::<f64>() / RECALLS as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hit_a_false_alarm_and_a_loose_hit_have_their_known_value() {
        let at = |left: f64, right: f64, score: f64| Detection { edges: [left, 0.0, right, 1.0], class: 0, score };
        let truth = [at(0.0, 10.0, 1.0), at(20.0, 30.0, 1.0)];
        let image = Marked::new(&[at(0.0, 10.0, 0.9), at(50.0, 60.0, 0.8), at(20.0, 26.2, 0.7)], &truth);
        let [map50, map] = mean_precision([&image].into_iter()).unwrap();
        // The last overlaps by 0.62, so it counts at three of the ten overlaps.
        let both = (51.0 + 50.0 * 2.0 / 3.0) / 101.0;
        let one = 51.0 / 101.0;
        assert!((map50 - both).abs() < 1e-12 && (map - (0.3 * both + 0.7 * one)).abs() < 1e-12, "{map50} {map}");
        assert_eq!(mean_precision([&Marked::new(&truth, &[])].into_iter()), None);
    }
}
