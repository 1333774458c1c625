//! A classifier's output as probabilities.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub class: usize,
    pub probability: f64,
}

/// The number of classes, if an output of this shape is one row of scores per image.
pub fn classes(dims: &[usize]) -> Option<usize> {
    match dims {
        [classes] | [_, classes] | [_, classes, 1, 1] | [_, 1, 1, classes] => {
            Some(*classes).filter(|&classes| classes > 1)
        }
        _ => None,
    }
}

/// The `count` likeliest classes, likeliest first. Softmax is applied unless the scores are
/// probabilities already; the margin allows for half-precision rounding.
pub fn top(mut scores: Vec<f64>, count: usize) -> Vec<Score> {
    let is_distribution =
        scores.iter().all(|score| (0.0..=1.0).contains(score)) && (scores.iter().sum::<f64>() - 1.0).abs() < 0.02;
    if !is_distribution {
        let largest = scores.iter().copied().fold(f64::MIN, f64::max);
        for score in &mut scores {
            *score = (*score - largest).exp();
        }
        let sum: f64 = scores.iter().sum();
        for score in &mut scores {
            *score /= sum;
        }
    }
    let mut ranked: Vec<_> =
        scores.into_iter().enumerate().map(|(class, probability)| Score { class, probability }).collect();
    let likelier = |a: &Score, b: &Score| b.probability.total_cmp(&a.probability).then(a.class.cmp(&b.class));
    if count < ranked.len() {
        ranked.select_nth_unstable_by(count, likelier);
        ranked.truncate(count);
    }
    ranked.sort_by(likelier);
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn softmax_is_applied_once() {
        assert_eq!(top(vec![0.1, 0.7, 0.2], 1), [Score { class: 1, probability: 0.7 }]);
        let from_logits = top(vec![0.0, 3f64.ln()], 5);
        assert_eq!(from_logits.iter().map(|score| score.class).collect::<Vec<_>>(), [1, 0]);
        assert!((from_logits[0].probability - 0.75).abs() < 1e-12);
    }
}
