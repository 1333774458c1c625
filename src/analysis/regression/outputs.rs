//! The outputs, old against new, from their digests.

use serde::Serialize;

use super::gate::Judgement;
use crate::model::Precision;
use crate::record::Candidate;
use crate::record::digest::{Digest, Sketch};
use crate::text::figure;
use crate::text::units::{shape, small_percent};

#[derive(Debug, Serialize)]
pub struct Outputs {
    pub candidate: String,
    pub judgement: Judgement,
    /// How they differ, or why that is not known.
    pub reason: Option<String>,
    /// How far the output that moved most has moved, as a share of its spread.
    pub distance: Option<f64>,
}

impl Outputs {
    /// Whether they are known to be others, by much or by little.
    pub fn have_changed(&self) -> bool {
        self.judgement == Judgement::Regression || (self.judgement == Judgement::NotJudged && self.distance.is_some())
    }
}

/// `tolerance` is the user's.
pub fn judge(before: &Candidate, after: &Candidate, tolerance: Option<f64>) -> Outputs {
    let unknown = |why: &str| (Judgement::NotJudged, Some(why.to_owned()), None);
    let (judgement, reason, distance) = match digest(before).zip(digest(after)) {
        None => unknown("a record has no digest of them; measure it again"),
        Some((old, new)) if old.inputs != new.inputs => unknown("the inputs differ; measure both in the same way"),
        Some((old, new)) => {
            let stored = [old, new].into_iter().filter(|digest| digest.own_tolerance).map(|digest| digest.tolerance);
            let accepted = tolerance.or(stored.reduce(f64::max));
            match compare(old, new, accepted.unwrap_or(old.tolerance.max(new.tolerance))) {
                Err(how) => (Judgement::Regression, Some(how), None),
                Ok(None) => unknown("they are random, empty or no tensors"),
                Ok(Some(distance)) if accepted.is_none() && distance > Precision::Fp32.tolerance() => {
                    let why = format!(
                        "they moved by about {} of their spread, and that does not tell their quality; compare both \
                         models in one run, or give --tolerance",
                        small_percent(distance)
                    );
                    (Judgement::NotJudged, Some(why), Some(distance))
                }
                Ok(distance) => (Judgement::WithinLimit, None, distance),
            }
        }
    };
    Outputs { candidate: after.name.clone(), judgement, reason, distance }
}

fn digest(candidate: &Candidate) -> Option<&Digest> {
    candidate.outputs.as_ref()?.digest.as_ref()
}

/// The largest distance, or how an output differs.
fn compare(old: &Digest, new: &Digest, tolerance: f64) -> Result<Option<f64>, String> {
    let mut distances = Vec::new();
    for (index, was) in old.outputs.iter().enumerate() {
        // A new export may have other names, or another order.
        let is_renamed = |is: &&Sketch| old.outputs.iter().all(|known| known.name != is.name);
        let is = new.outputs.iter().find(|is| is.name == was.name).or(new.outputs.get(index).filter(is_renamed));
        let how = match is {
            None => "is gone".to_owned(),
            Some(is) if was.random && is.random => continue,
            Some(is) if was.dims != is.dims => format!("was {} and is {}", shape(&was.dims), shape(&is.dims)),
            Some(is) if was.not_finite != is.not_finite => {
                format!("had {} NaN or infinite values and has {}", was.not_finite, is.not_finite)
            }
            Some(is) if was.distance(is) > tolerance || was.exact != is.exact => {
                let [distance, accepted] = [was.distance(is), tolerance].map(|share| figure(100.0 * share));
                let of = if was.exact { "values" } else { "spread" };
                format!("differs by about {distance}% of its {of}, and {accepted}% is accepted")
            }
            Some(is) => {
                if !is.dims.contains(&0) {
                    distances.push(was.distance(is));
                }
                continue;
            }
        };
        return Err(format!("\"{}\" {how}", was.name));
    }
    Ok(distances.into_iter().reduce(f64::max))
}
