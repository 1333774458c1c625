//! Two candidates against each other. Their rounds are pairs, measured side by side.

use schemars::JsonSchema;
use serde::Serialize;

use super::break_even::{BreakEven, TotalTimes};
use super::risk::Risk;
use super::speedup::Speedup;
use crate::analysis::figures::{Figures, ProcessTimes};
use crate::text::Millis;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Question {
    FirstCall,
    FirstResult,
    Steady,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RowPair {
    pub baseline: String,
    pub candidate: String,
    pub steady: Speedup,
    pub first_call: Speedup,
    pub first_result: Speedup,
    pub break_even: BreakEven,
    /// The break-even from empty caches, if that start is much slower.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_ever_break_even: Option<BreakEven>,
    /// The places of the baseline and the candidate in the record.
    #[serde(skip)]
    pub pair: (usize, usize),
}

impl Question {
    pub fn time(self, process: &ProcessTimes) -> Millis {
        match self {
            Self::FirstCall => process.first_call,
            Self::FirstResult => process.first_result,
            Self::Steady => process.steady,
        }
    }
}

/// One side of a comparison: its index in the record, its name and its figures.
pub type Side<'a> = (usize, &'a str, &'a Figures);

impl RowPair {
    pub fn between(baseline: Side, candidate: Side, risk: Risk) -> Self {
        let speedup = |question: Question, alpha| {
            let pairs = baseline.2.processes.iter().zip(&candidate.2.processes);
            Speedup::from_pairs(pairs.map(|(one, other)| (question.time(one), question.time(other))), alpha)
        };
        let steady = speedup(Question::Steady, risk.steady);
        let race = TotalTimes::new(baseline.2, candidate.2, risk.steady);
        let handicap = candidate.2.first_ever_extra() - baseline.2.first_ever_extra();
        Self {
            baseline: baseline.1.to_owned(),
            candidate: candidate.1.to_owned(),
            steady,
            first_call: speedup(Question::FirstCall, risk.start),
            first_result: speedup(Question::FirstResult, risk.start),
            break_even: race.break_even(steady.verdict, 0.0),
            first_ever_break_even: (handicap != 0.0).then(|| race.break_even(steady.verdict, handicap)),
            pair: (baseline.0, candidate.0),
        }
    }

    pub fn speedup(&self, question: Question) -> Speedup {
        match question {
            Question::FirstCall => self.first_call,
            Question::FirstResult => self.first_result,
            Question::Steady => self.steady,
        }
    }
}

/// The pairs whose baseline is the first candidate of its workload.
pub fn with_baseline(all: &[RowPair]) -> impl Iterator<Item = &RowPair> {
    all.iter().filter(|pair| all.iter().all(|other| other.pair.1 != pair.pair.0))
}
