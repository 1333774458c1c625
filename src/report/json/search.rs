//! What a search for settings came to. The record's `tuning` has what it tried, and the code.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::{SetUps, Speedup};
use crate::decide::Decision;
use crate::decide::tuned::{Effect, Tuned};
use crate::record::Record;
use crate::text::Millis;

#[derive(Default, Serialize, JsonSchema)]
pub struct SearchOutcome<'a> {
    default: &'a str,
    winner: Option<&'a str>,
    /// The winner's settings, as `--ep` and `with` take them.
    spec: Option<&'a str>,
    /// The leader's speed-up over the default, in new measurements.
    confirmation: Option<Speedup>,
    /// What the goal measures for a model, with the default and with the winner's code.
    before_ms: Option<Millis>,
    after_ms: Option<Millis>,
    /// For the goal `memory`, the peaks stand in place of those times.
    #[serde(skip_serializing_if = "Option::is_none")]
    before_bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after_bytes: Option<u64>,
    warm_up_calls: usize,
    answers_from_cpu_first: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct ModelSearch<'a> {
    model: &'a str,
    #[serde(flatten)]
    outcome: SearchOutcome<'a>,
}

impl<'a> ModelSearch<'a> {
    /// `None` unless the model is one of a capture's.
    pub fn new(tuned: &'a Tuned) -> Option<Self> {
        Some(Self { model: &tuned.replayed.as_ref()?.name, outcome: SearchOutcome::of_a_model(tuned) })
    }
}

impl<'a> SearchOutcome<'a> {
    pub fn of_record(record: &'a Record, decision: &'a Decision) -> Option<Self> {
        record.tuning()?;
        let Some(set_ups) = SetUps::from_record(record) else { return decision.searches.first().map(Self::of_a_model) };
        let winner = record.candidates.iter().find(|candidate| decision.choice.as_ref() == Some(&candidate.name));
        Some(Self {
            default: &decision.baseline,
            winner: decision.choice.as_deref(),
            spec: winner.map(|winner| &winner.spec[..]),
            confirmation: set_ups.others.first().map(|leader| set_ups.gain(leader)),
            ..Self::default()
        })
    }

    fn of_a_model(tuned: &'a Tuned) -> Self {
        let winner = tuned.reason.has_candidates().then_some(&tuned.winner);
        let outcome = Self {
            default: &tuned.default.name,
            winner: winner.map(|winner| &winner.name[..]),
            spec: winner.map(|winner| &winner.spec[..]),
            confirmation: tuned.confirmation,
            warm_up_calls: tuned.warm_up.map_or(0, |warmed| warmed.calls()),
            answers_from_cpu_first: tuned.hands_over,
            ..Self::default()
        };
        match tuned.effect {
            Effect::Time { before_ms, after_ms } => {
                Self { before_ms: Some(before_ms), after_ms: Some(after_ms), ..outcome }
            }
            Effect::Memory { before_bytes, after_bytes } => {
                Self { before_bytes: Some(before_bytes), after_bytes: Some(after_bytes), ..outcome }
            }
        }
    }
}
