//! What a reader must know with a decision.

use super::part::{Part, find_row};
use super::{program, quality, words};
use crate::decide::{Caveat, Decision, Exclusion};
use crate::record::{Candidate, PRIVATE};
use crate::text::{about, counted, list_some, size, time};

/// Puts a caveat into words, unless a finding, the headline or the next step says it.
pub fn say(caveat: &Caveat, decision: &Decision, parts: &[Part]) -> Option<String> {
    let row = |name: &str| find_row(parts, name);
    Some(match caveat {
        Caveat::Excluded { candidate, why: Exclusion::NotCompared } => {
            format!("{candidate} is not recommended, because its outputs could not be compared.")
        }
        Caveat::Excluded { .. } | Caveat::NeedsEngineCache { .. } | Caveat::BudgetTooSmall { .. } => return None,
        Caveat::CopiesCharged { candidate, ms } => format!(
            "{candidate} keeps its data on the device, so its times leave out {} of copies. The choice counts them.",
            time(*ms)
        ),
        Caveat::Tied { with } => format!("{} is not clearly ahead of {}.", decision.choice.as_ref()?, list_some(with)),
        Caveat::MayBeFaster { candidates, speedup } => {
            let measure = parts[0].record.program().map(|subject| subject.measure).unwrap_or_default();
            let gain = words::gain(*speedup, measure);
            format!("With {} it may be {gain}. More rounds would tell.", list_some(candidates))
        }
        Caveat::Costs { measure, factor } => program::cost(*measure, *factor),
        Caveat::SlowerStart { than, below } => {
            format!("For fewer than about {} calls, {than} takes less time.", about(*below))
        }
        Caveat::PaddingWins { candidate, from } => format!(
            "If you can pad inputs to {}, {candidate} is faster still{}. Check that padding does not change your outputs.",
            row(candidate)?.candidate.model.largest_sizes(),
            from.map(|calls| format!(" from about {} calls on", about(calls))).unwrap_or_default()
        ),
        Caveat::Converted { candidate } => {
            let all = parts.iter().flat_map(|part| &part.record.candidates);
            let files: Vec<_> = all.filter(|one| one.name == *candidate).flat_map(Candidate::made_models).collect();
            let files = match (&files[..], row(candidate)) {
                ([file], Some(row)) => format!("file is {file} ({})", size(row.candidate.model.bytes)),
                ([file], None) => format!("file is {file}"),
                _ => format!("files are {}", list_some(files)),
            };
            let code =
                if parts[0].record.tuning().is_some() { " The code opens a copy in epbench's cache." } else { "" };
            format!("Its {files}, in the folder {PRIVATE} beside the report.{code}")
        }
        // The gate has said it.
        Caveat::AccuracyUnproved { .. } | Caveat::QualityNotJudged { .. }
            if parts[0].record.settings.max_slowdown.is_some() =>
        {
            return None;
        }
        Caveat::AccuracyUnproved { candidate: name, .. } | Caveat::QualityNotJudged { candidate: name } => {
            let mut all = parts.iter().flat_map(|part| &part.record.candidates);
            quality::doubt(all.find(|candidate| candidate.name == *name)?)?
        }
        Caveat::BaselineNotMeasured => {
            "These times are not against the program's own set-up, which may be faster.".to_owned()
        }
        Caveat::ModelsMissing { covered, all } => {
            format!("This covers only {covered} of its {}.", counted(*all, "model"))
        }
        Caveat::CallsOverlapped => {
            "This may not hold for the program: its calls overlapped, and the replay made one at a time.".to_owned()
        }
    })
}
