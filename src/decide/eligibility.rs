//! Who may be recommended. Every job asks here, and so does a search while it runs.

use schemars::JsonSchema;
use serde::Serialize;

use super::reason::Reason;
use crate::analysis::{Compared, Row};
use crate::model::Precision;
use crate::record::{Candidate, Obstacle, Standing};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Exclusion {
    OutputsDiffer,
    LosesAccuracy,
    /// It changes the model, which nothing ran unchanged.
    NoOriginal,
    /// It may give other outputs, and they could not be compared.
    NotCompared,
    /// It does other work than was asked for.
    Padded,
}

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
        if reference.is_none_or(is_a_variant) {
            return Some(why);
        }
    }
    changes_what_was_not_compared(candidate, &peers).then_some(Exclusion::NotCompared)
}

/// Whether it has another provider, precision or model than the user's own, and some outputs could not be compared.
fn changes_what_was_not_compared(candidate: &Candidate, peers: &[&Candidate]) -> bool {
    let is_reference = |candidate: &&&Candidate| {
        candidate.agreement.is_none() && candidate.outputs.is_some() && unchecked(candidate).is_empty()
    };
    let programs_own = peers.iter().find(|candidate| candidate.as_seen == Some(true));
    let Some(&original) = programs_own.or(peers.iter().find(is_reference)).or(peers.first()) else { return false };
    if original.setup.is_as_is() {
        let is_moved = |model: &&String| candidate.outputs.iter().any(|facts| facts.moved.contains(model));
        return unchecked(candidate).iter().any(is_moved);
    }
    let what_runs = |one: &Candidate| {
        (one.setup.own.name.clone(), one.setup.precision, one.model.identity(), one.model.sha256.clone())
    };
    what_runs(candidate) != what_runs(original) && [candidate, original].iter().any(|one| !unchecked(one).is_empty())
}

/// Names a candidate's outputs that were not compared. If others were, one that is empty or that nobody expects is left
/// out.
pub fn unchecked(candidate: &Candidate) -> Vec<&String> {
    let is_excused = |why: &Obstacle| {
        candidate.agreement.is_some()
            && candidate.runs().next().is_none()
            && matches!(why, Obstacle::Empty | Obstacle::NotExpected)
    };
    let all = candidate.outputs.iter().flat_map(|facts| &facts.not_compared);
    all.filter(|(_, why)| !is_excused(why)).map(|(name, _)| name).collect()
}

/// Whether it stands in for the user's model: epbench made it, or it is not what the watched program computes.
pub fn is_variant(candidate: &Candidate) -> bool {
    let is_other_file = || candidate.parsed_spec().is_some_and(|spec| spec.sets("model"));
    let is_coarser = candidate.setup.precision > candidate.model.precision.max(Precision::Tf32);
    candidate.has_a_made_model() || (candidate.as_seen == Some(false) && (is_coarser || is_other_file()))
}

pub fn is_eligible(compared: &Compared, row: Row) -> bool {
    exclusion(row.candidate, &compared.record.candidates).is_none()
}

/// The eligible rows of each workload that has some.
pub fn groups(compared: &Compared) -> Vec<Vec<Row<'_>>> {
    let mut groups: Vec<_> = compared.groups().into_iter().map(|(_, rows)| rows).collect();
    for rows in &mut groups {
        rows.retain(|&row| is_eligible(compared, row));
    }
    groups.retain(|rows| !rows.is_empty());
    groups
}

/// `None` if some row is eligible.
pub fn why_none(parts: &[&Compared]) -> Option<Reason> {
    let of_part = |part: &&Compared| {
        part.record.measured().map(|candidate| exclusion(candidate, &part.record.candidates)).collect::<Vec<_>>()
    };
    match parts.iter().flat_map(of_part).collect::<Option<Vec<_>>>()? {
        all if all.is_empty() => Some(Reason::NothingMeasured),
        all if all.contains(&Exclusion::NoOriginal) => Some(Reason::NoOriginal),
        _ => Some(Reason::NoneEligible),
    }
}
