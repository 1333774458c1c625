//! The rate of requests and the accuracy, old against new. With these, less is worse.

use serde::Serialize;

use super::gate::{Gate, Judgement};
use crate::analysis::capacity::Rates;
use crate::record::Candidate;

#[derive(Debug, Serialize)]
pub struct Fall {
    pub candidate: String,
    pub old: f64,
    pub new: f64,
    pub judgement: Judgement,
}

/// It fails if the ranges of the two rates are further apart than the allowance. `None` if a rate is not known.
pub fn rate(candidate: &str, before: Rates, after: Rates, gate: &Gate) -> Option<Fall> {
    let old = before.rate?;
    let new = after.rate.or(after.high)?;
    let is_beyond_noise = after.high.zip(before.low).is_some_and(|(high, low)| high * (1.0 + gate.allowance) < low);
    let judgement = match new < old * (1.0 - gate.max_slowdown) {
        true if is_beyond_noise => Judgement::Regression,
        true if new * (1.0 + gate.allowance) < old => Judgement::NotJudged,
        true => Judgement::WithinNoise,
        false if after.rate.is_none() => Judgement::NotJudged,
        false => Judgement::WithinLimit,
    };
    Some(Fall { candidate: candidate.to_owned(), old, new, judgement })
}

/// Top-1 accuracy or, without the true classes, the share of the reference's labels that are kept. Neither drifts
/// with the machine. `None` unless both have the same of the two, on as many images.
pub fn accuracy(before: &Candidate, after: &Candidate, gate: &Gate) -> Option<Fall> {
    let (old, new) = match (before.accuracy.zip(after.accuracy), before.loss.as_ref().zip(after.loss.as_ref())) {
        (Some((old, new)), _) if old.images == new.images => (old.top1, new.top1),
        (None, Some((old, new))) if old.images == new.images && old.against_truth == new.against_truth => {
            (1.0 - old.top1, 1.0 - new.top1)
        }
        _ => return None,
    };
    let judgement = if old - new > gate.max_drop + 1e-12 { Judgement::Regression } else { Judgement::WithinLimit };
    Some(Fall { candidate: after.name.clone(), old, new, judgement })
}
