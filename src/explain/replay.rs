//! What the replay of a capture's models says. It gives no figure for the program.

use super::part::{Part, find_row};
use super::words;
use crate::decide::{Decision, ModelChoice, Reason};
use crate::text::{counted, distinct, list};

pub const ALONE: &str = "Each model was measured by itself, so these are not the times of the whole program.";

/// Gives the headline and the lines after it, if there is a choice.
pub fn opening(decision: &Decision, parts: &[Part]) -> Option<(String, Vec<String>)> {
    let mix = mix(decision, parts);
    let headline = match decision.reason {
        Reason::BaselineExcluded => format!("Try {mix}: the program's own set-up failed, or gave other outputs."),
        Reason::OnlyCandidate => format!("Keep {mix}: nothing else was measured that gives the right outputs."),
        Reason::NoneFaster => format!("Keep {mix}: in a replay, nothing else is clearly faster."),
        Reason::LessTime => format!("Try {mix}."),
        _ => return None,
    };
    let gains = decision.models.iter().filter_map(|choice| gain(choice, parts));
    Some((headline, gains.chain([ALONE.to_owned()]).collect()))
}

fn gain(ModelChoice { model, gain, .. }: &ModelChoice, parts: &[Part]) -> Option<String> {
    let seen = parts.iter().filter_map(|part| part.record.replayed()).find(|seen| seen.name == *model)?;
    let calls = counted(seen.calls_per_session() as usize, "call");
    let gain = gain.as_ref()?;
    Some(format!("{model}: a start and {calls} are then {} as fast{}.", gain.times(), gain.in_brackets()))
}

/// Names each model's choice, as in "det.onnx on cuda, and cls.onnx and rec.onnx on cpu".
pub fn mix(decision: &Decision, parts: &[Part]) -> String {
    let models = &decision.models;
    let group = |label: &String| {
        let members: Vec<_> = models.iter().filter(|choice| choice.best.as_ref() == Some(label)).collect();
        let names = match members.len() {
            2 if models.len() == 2 => "both models".to_owned(),
            all @ 3.. if all == models.len() => format!("all {all} models"),
            _ => list(members.iter().map(|choice| &choice.model)),
        };
        let is_software = find_row(parts, &members[0].candidate).is_some_and(|row| row.candidate.is_on_software());
        let cache = if decision.needs_engine_cache(&members[0].candidate) { " with its engine cache on" } else { "" };
        format!("{names} on {label}{cache}{}", if is_software { words::SOFTWARE_DEVICE } else { "" })
    };
    let labels = distinct(models.iter().flat_map(|choice| &choice.best));
    labels.into_iter().map(group).collect::<Vec<_>>().join(", and ")
}
