//! Who may be recommended. Every job asks here, and so does a search while it runs.

use super::decision::{Exclusion, Reason};
use crate::analysis::{Compared, Row};
use crate::model::Precision;
use crate::record::{Candidate, Standing};

/// Why a candidate may not be recommended, whatever its speed. `all` are those of its run.
pub fn exclusion<'a>(candidate: &Candidate, all: impl IntoIterator<Item = &'a Candidate>) -> Option<Exclusion> {
    match candidate.standing() {
        Standing::LosesQuality => return Some(Exclusion::LosesAccuracy),
        Standing::Differs => return Some(Exclusion::OutputsDiffer),
        _ => {}
    }
    if candidate.pads.is_some() {
        return Some(Exclusion::Padded);
    }

    let has_run = |other: &&Candidate| other.is_measured() || other.outputs.is_some();
    let peers: Vec<_> =
        all.into_iter().filter(has_run).filter(|other| other.workload.model == candidate.workload.model).collect();
    let reference = candidate.agreement.as_ref().map(|found| &found.baseline);
    let reference = reference.or(candidate.measured_quality().map(|quality| &quality.baseline));
    if is_variant(candidate) {
        let is_a_variant = |name: &String| peers.iter().any(|other| other.name == *name && is_variant(other));
        let has_original = peers.iter().any(|other| !is_variant(other));
        let why = if has_original { Exclusion::NotCompared } else { Exclusion::NoOriginal };
        return reference.is_none_or(is_a_variant).then_some(why);
    }

    let was_not_compared =
        reference.is_none() && candidate.outputs.iter().any(|outputs| !outputs.not_compared.is_empty());
    let is_coarser =
        candidate.precision > Precision::Tf32 && peers.iter().any(|other| other.precision < candidate.precision);
    (was_not_compared && is_coarser).then_some(Exclusion::NotCompared)
}

/// Whether it stands in for the user's model: it was converted, or it is not what the watched program computes.
pub fn is_variant(candidate: &Candidate) -> bool {
    let is_other_file = || candidate.parsed_spec().is_some_and(|spec| spec.sets("model"));
    let is_coarser = candidate.precision > candidate.model.precision.max(Precision::Tf32);
    candidate.model.conversion.is_some() || (candidate.as_seen == Some(false) && (is_coarser || is_other_file()))
}

pub fn is_eligible(compared: &Compared, row: Row) -> bool {
    exclusion(row.candidate, &compared.record.candidates).is_none()
}

/// The eligible rows of each workload that has some.
pub fn groups(compared: &Compared) -> Vec<Vec<Row<'_>>> {
    let mut groups: Vec<_> = compared.groups().into_iter().map(|(_, rows)| rows).collect();
    groups.iter_mut().for_each(|rows| rows.retain(|&row| is_eligible(compared, row)));
    groups.retain(|rows| !rows.is_empty());
    groups
}

/// `None` if some row is eligible.
pub fn why_none(parts: &[&Compared]) -> Option<Reason> {
    let of_part = |part: &&Compared| {
        part.record.measured().map(|own| exclusion(own, &part.record.candidates)).collect::<Vec<_>>()
    };
    match parts.iter().flat_map(of_part).collect::<Option<Vec<_>>>()? {
        all if all.is_empty() => Some(Reason::NothingMeasured),
        all if all.contains(&Exclusion::NoOriginal) => Some(Reason::NoOriginal),
        _ => Some(Reason::NoneEligible),
    }
}
