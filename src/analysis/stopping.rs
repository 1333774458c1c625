//! When to stop, and how the 5% chance of a false verdict is shared out.
//!
//! It is split over every pair, every question, and every look at the data (Bonferroni's bound),
//! so that it holds for the verdict as a whole, whenever the comparison ends.

use super::compare::{Speedup, Verdict};
use super::pairs;
use crate::record::{Ending, Record};

const FALSE_VERDICT: f64 = 0.05;
/// The rounds after which the data is looked at. Each look may use half the share of the last.
const LOOKS: [usize; 7] = [8, 12, 18, 27, 40, 60, 90];
const FIRST_LOOK_SHARE: f64 = 0.1;
/// Differences below these do not keep a comparison running.
const NEGLIGIBLE_STEADY: f64 = 1.02;
const NEGLIGIBLE_START: f64 = 1.05;

/// The chance that each interval of one pair misses.
#[derive(Debug, Clone, Copy)]
pub struct Risk {
    pub steady: f64,
    /// For each of `first_call` and `first_result`.
    pub start: f64,
}

impl Risk {
    pub fn of(record: &Record, pairs: usize) -> Self {
        let rounds = record.measured().map(|candidate| candidate.rounds.len()).min().unwrap_or(0);
        let share = match record.ending {
            Ending::Rounds => 1.0,
            Ending::Budget | Ending::Interrupted => 1.0 - 2.0 * FIRST_LOOK_SHARE,
            Ending::Clear => FIRST_LOOK_SHARE / 2f64.powi(LOOKS.iter().filter(|&&look| look < rounds).count() as i32),
        };
        let risk = FALSE_VERDICT * share / pairs.max(1) as f64;
        Self { steady: 0.6 * risk, start: 0.2 * risk }
    }
}

pub fn is_look(rounds: usize) -> bool {
    LOOKS.contains(&rounds)
}

/// Whether more rounds would add little. The record's ending must be `Clear`, for the stricter
/// intervals that an early stop is reported with.
pub fn is_clear(record: &Record) -> bool {
    let figures = super::figures_of(record);
    let comparisons = pairs(record, &figures);
    if comparisons.is_empty() {
        let is_narrow = |steady: super::Estimate| {
            steady.low.zip(steady.high).is_some_and(|(low, high)| high <= low * NEGLIGIBLE_START.powi(2))
        };
        return figures.iter().flatten().all(|figures| is_narrow(figures.phases.steady));
    }
    comparisons
        .iter()
        .all(|pair| is_settled(&pair.steady, NEGLIGIBLE_STEADY) && is_settled(&pair.first_result, NEGLIGIBLE_START))
}

/// Either no difference that matters, or one whose size is known to within a third.
fn is_settled(speedup: &Speedup, negligible: f64) -> bool {
    let Some((low, high)) = speedup.low.zip(speedup.high) else { return false };
    let known = speedup.verdict != Verdict::Undecided
        && (high / low).ln() / 2.0 <= (speedup.speedup.ln().abs() / 3.0).max(negligible.ln());
    known || (low >= 1.0 / negligible && high <= negligible)
}
