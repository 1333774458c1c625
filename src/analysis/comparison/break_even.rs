//! After how many inferences a faster candidate has paid for its slower start.
//!
//! The interval holds every count at which the two totals cannot be told apart (Fieller 1954),
//! which stays right when the gain per call is close to zero and the count has no upper bound.

use schemars::JsonSchema;
use serde::Serialize;

use super::speedup::Verdict;
use crate::analysis::figures::Figures;
use crate::stats::{Margin, Test};
use crate::text::Millis;

/// A count beyond this is as good as never.
const HORIZON: u64 = 1_000_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Payoff {
    After,
    Always,
    Never,
    Undecided,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct BreakEven {
    pub status: Payoff,
    pub runs: Option<u64>,
    pub low: Option<u64>,
    /// The upper bound is `None` if there is none.
    pub high: Option<u64>,
}

pub struct TotalTimes<'a> {
    baseline: &'a Figures,
    candidate: &'a Figures,
    rounds: usize,
    test: Test,
}

impl<'a> TotalTimes<'a> {
    pub fn new(baseline: &'a Figures, candidate: &'a Figures, alpha: f64) -> Self {
        let rounds = baseline.processes.len().min(candidate.processes.len());
        Self { baseline, candidate, rounds, test: Test::new(rounds, alpha) }
    }

    /// How far the candidate is ahead at that many calls.
    pub fn lead(&self, calls: u64) -> Margin {
        self.test.difference(&self.baseline.totals(calls)[..self.rounds], &self.candidate.totals(calls)[..self.rounds])
    }

    /// `handicap` is added to the candidate's start.
    pub fn break_even(&self, steady: Verdict, handicap: Millis) -> BreakEven {
        let none = |status| BreakEven { status, runs: None, low: None, high: None };
        let from = |bound: fn(Margin) -> Option<f64>| {
            from_which(|calls| bound(self.lead(calls)).is_some_and(|lead| lead > handicap))
        };
        match (steady, from(|lead| Some(lead.centre))) {
            (Verdict::Slower, None) => none(Payoff::Never),
            // The verdict is about medians and totals are about means, so the two can conflict.
            (Verdict::Undecided, _) | (Verdict::Slower, Some(_)) | (Verdict::Faster, None) => none(Payoff::Undecided),
            (Verdict::Faster, runs) => {
                let low = from(Margin::high);
                let high = from(Margin::low);
                BreakEven { status: if high == Some(1) { Payoff::Always } else { Payoff::After }, runs, low, high }
            }
        }
    }
}

/// The smallest count from which `holds` stays true. Totals bend during warm-up, so the last
/// failure is first looked for in steps of a tenth, and only then by halving.
fn from_which(holds: impl Fn(u64) -> bool) -> Option<u64> {
    let mut above = holds(HORIZON).then_some(HORIZON)?;
    let mut below = loop {
        let next = if above > 100_000 { above / 2 } else { above - above.div_ceil(10) };
        if next == 0 || !holds(next) {
            break next;
        }
        above = next;
    };
    while above - below > 1 {
        let middle = below.midpoint(above);
        *(if holds(middle) { &mut above } else { &mut below }) = middle;
    }
    Some(above)
}

impl BreakEven {
    /// Its upper bound, unless that is so far off as to be none.
    pub fn bound(self) -> Option<u64> {
        self.high.filter(|&high| high / 1000 <= self.runs.unwrap_or(1))
    }
}
