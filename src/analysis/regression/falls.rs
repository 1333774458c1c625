//! The rate of requests and the accuracy, old against new. With these, less is worse.

use serde::Serialize;

use super::gate::{DiffLimits, Judgement, is_far_over};
use crate::analysis::capacity::Rates;
use crate::record::{Candidate, Quality};

#[derive(Debug, Serialize)]
pub struct Fall {
    pub candidate: String,
    pub old: f64,
    pub new: f64,
    pub judgement: Judgement,
}

/// It fails if the ranges of the two rates are further apart than the allowance. `None` if a rate is not known.
pub fn rate(candidate: &str, before: Rates, after: Rates, gate: &DiffLimits) -> Option<Fall> {
    let old = before.rate?;
    let new = after.rate.or(after.high)?;
    let is_beyond_noise = after.high.zip(before.low).is_some_and(|(high, low)| high * (1.0 + gate.allowance) < low);
    let judgement = match new < old * (1.0 - gate.max_slowdown) {
        true if is_beyond_noise || is_far_over(old / new - 1.0, gate.max_slowdown.max(gate.allowance)) => {
            Judgement::Regression
        }
        true if new * (1.0 + gate.allowance) < old => Judgement::NotJudged,
        true => Judgement::WithinNoise,
        false if after.rate.is_none() => Judgement::NotJudged,
        false => Judgement::WithinLimit,
    };
    Some(Fall { candidate: candidate.to_owned(), old, new, judgement })
}

/// Top-1 accuracy, mAP or else the share of the reference's quality that is kept. None of them drifts with the machine.
/// `None` unless both have the same of the three, on as many samples.
pub fn accuracy(before: &Candidate, after: &Candidate, gate: &DiffLimits) -> Option<Fall> {
    let by_truth = |candidate: &Candidate| {
        candidate
            .accuracy
            .map(|found| (found.images, found.top1))
            .or(candidate.map.map(|found| (found.images, found.map50_95)))
    };
    let terms = |quality: &Quality| (quality.kind, quality.samples, quality.against_truth);
    let (old, new) = match (by_truth(before).zip(by_truth(after)), before.quality.as_ref().zip(after.quality.as_ref()))
    {
        (Some(((was, old), (is, new))), _) if was == is => (old, new),
        (None, Some((old, new))) if terms(old) == terms(new) => (1.0 - old.loss?, 1.0 - new.loss?),
        _ => return None,
    };
    let judgement = if old - new > gate.max_drop + 1e-12 { Judgement::Regression } else { Judgement::WithinLimit };
    Some(Fall { candidate: after.name.clone(), old, new, judgement })
}
