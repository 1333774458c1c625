//! When a comparison has had rounds enough.

use super::compared::{figures_of, pairs};
use super::figures::Estimate;
use super::risk::LOOKS;
use super::speedup::{Speedup, Verdict};
use crate::record::Record;

/// Differences below these do not keep a comparison running.
const NEGLIGIBLE_STEADY: f64 = 1.02;
const NEGLIGIBLE_START: f64 = 1.05;

pub fn is_look(rounds: usize) -> bool {
    LOOKS.contains(&rounds)
}

/// Whether more rounds would add little. The record's ending must be `Clear`, for the stricter
/// intervals that an early stop is reported with.
pub fn is_clear(record: &Record) -> bool {
    let figures = figures_of(record);
    let comparisons = pairs(record, &figures);
    if comparisons.is_empty() {
        let is_narrow = |steady: Estimate| {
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
