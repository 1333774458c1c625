//! What a reader must know with a decision.

use super::part::{Part, find_row};
use super::{quality, whole, words};
use crate::analysis::Row;
use crate::decide::{Caveat, Decision, Exclusion};
use crate::record::PRIVATE;
use crate::text::{about, counted, list_some, size, time};

/// `None` for those that a finding, the headline or the next step says.
pub fn say(caveat: &Caveat, decision: &Decision, parts: &[Part]) -> Option<String> {
    let row = |name: &str| find_row(parts, name);
    Some(match caveat {
        Caveat::Excluded { candidate, why: Exclusion::NotCompared } => {
            format!("{candidate} is not recommended, because its outputs could not be compared.")
        }
        Caveat::Excluded { .. } | Caveat::BudgetTooSmall { .. } => return None,
        Caveat::CopiesCharged { candidate, ms } => format!(
            "{candidate} keeps its data on the device, and is charged the {} of copies that its times leave out.",
            time(*ms)
        ),
        Caveat::Tied { with } => format!("{} is not clearly ahead of {}.", decision.choice.as_ref()?, list_some(with)),
        Caveat::MayBeFaster { candidates, speedup } => {
            let measure = parts[0].record.subject.as_ref().map(|subject| subject.measure).unwrap_or_default();
            let gain = words::gain(*speedup, measure);
            format!("With {} it may be {gain}. More rounds would tell.", list_some(candidates))
        }
        Caveat::Costs { measure, factor } => whole::cost(*measure, *factor),
        Caveat::SlowerStart { than, below } => {
            format!("For fewer than about {} calls, {than} takes less time.", about(*below))
        }
        Caveat::PaddingWins { candidate, from } => format!(
            "If you can pad inputs to {}, {candidate} is faster still{}. Check that padding leaves your outputs alone.",
            row(candidate)?.candidate.model.largest_sizes(),
            from.map(|calls| format!(" from about {} calls on", about(calls))).unwrap_or_default()
        ),
        Caveat::Converted { .. } if parts[0].record.tuning.is_some() => {
            "The code opens the converted model in epbench's cache; copy that file.".to_owned()
        }
        Caveat::Converted { candidate } => {
            let model = &row(candidate)?.candidate.model;
            format!("Its file is {} ({}), in the folder {PRIVATE} beside the report.", model.name, size(model.bytes))
        }
        Caveat::AccuracyUnproved { candidate, .. } | Caveat::QualityNotJudged { candidate } => {
            let mut all = parts.iter().flat_map(|part| &part.record.candidates);
            let doubt = quality::doubt(all.find(|own| own.name == *candidate)?)?;
            // The gate has said it.
            (parts[0].record.settings.max_slowdown.is_none()).then_some(doubt)?
        }
        Caveat::NeedsEngineCache { candidate } => {
            let Row { candidate: own, figures, .. } = row(candidate)?;
            let [built, cached] = [figures.first_ever?, figures.phases.start].map(|start| time(start.first_result.ms));
            let advice = own.setup.engine_cache()?.advice()?;
            format!(
                "With the cache off, each start of {candidate} builds its engine: {built} against {cached}. {advice}"
            )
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
        Caveat::UnlikeTheProgram { model, seen_ms, replayed_ms } => format!(
            "This may not hold for the program: {model} took {} there, and {} in the replay.",
            time(*seen_ms),
            time(*replayed_ms)
        ),
    })
}
