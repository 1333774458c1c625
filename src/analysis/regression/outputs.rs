//! The outputs, old against new, from their digests.

use serde::Serialize;

use super::gate::Judgement;
use crate::record::Candidate;
use crate::record::digest::{Digest, Sketch};
use crate::text::figure;
use crate::text::units::shape;

#[derive(Debug, Serialize)]
pub struct Outputs {
    pub candidate: String,
    pub judgement: Judgement,
    /// How they differ, or why that is not known.
    pub reason: Option<String>,
}

pub fn judge(before: &Candidate, after: &Candidate) -> Outputs {
    let (judgement, reason) = match digest(before).zip(digest(after)) {
        None => (Judgement::NotJudged, Some("a record has no digest of them; measure it again".to_owned())),
        Some((old, new)) if old.inputs != new.inputs => {
            (Judgement::NotJudged, Some("the inputs differ; measure both in the same way".to_owned()))
        }
        Some((old, new)) => compare(old, new),
    };
    Outputs { candidate: after.name.clone(), judgement, reason }
}

fn digest(candidate: &Candidate) -> Option<&Digest> {
    candidate.outputs.as_ref()?.digest.as_ref()
}

fn compare(old: &Digest, new: &Digest) -> (Judgement, Option<String>) {
    let tolerance = old.tolerance.max(new.tolerance);
    let mut compared = 0;
    for (place, was) in old.outputs.iter().enumerate() {
        // A new export may have other names, or another order.
        let is_renamed = |is: &&Sketch| old.outputs.iter().all(|known| known.name != is.name);
        let is = new.outputs.iter().find(|is| is.name == was.name).or(new.outputs.get(place).filter(is_renamed));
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
                compared += usize::from(!is.dims.contains(&0));
                continue;
            }
        };
        return (Judgement::Regression, Some(format!("\"{}\" {how}", was.name)));
    }
    match compared {
        0 => (Judgement::NotJudged, Some("they are random, empty or no tensors".to_owned())),
        _ => (Judgement::WithinLimit, None),
    }
}
