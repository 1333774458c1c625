//! How long a comparison's next round is to be, and when it has had rounds enough.

use super::compared::{figures_of, pairs};
use super::pair::{RowPair, with_baseline};
use super::risk::LOOKS;
use super::set_ups::SetUps;
use super::speedup::{Speedup, Verdict};
use crate::analysis::figures::{Estimate, level};
use crate::record::{BlockKind, Candidate, Record, Settings};
use crate::stats::{log, trimmed_mean};
use crate::text::Millis;

pub const FIRST_LOOK: usize = LOOKS[0].0;
/// A smaller difference does not keep a comparison running.
pub const NEGLIGIBLE: f64 = 1.02;
/// Nor do starts that seem to be this close.
const ALIKE_STARTS: f64 = 1.25;
/// An interval that reaches no further than this on either side is narrow.
const NARROW: f64 = 1.1;

/// The least and the most time for one process's warm calls. More processes are better evidence than longer ones.
pub const LEAST_STEADY_MS: Millis = 40.0;
pub const MOST_STEADY_MS: Millis = 200.0;
/// Calls that are this close need the most. Noise falls with the root of the time.
const CLOSE: f64 = 0.08;
/// So far apart they are taken to be, until a round has shown it.
const FIRST_GUESS: f64 = 0.11;

/// The time for the next round's warm calls. It follows how far the pair is from a tie, or from the limit of a gate.
pub fn steady_ms(pair: [&Candidate; 2], settings: &Settings) -> Millis {
    let typical = |Candidate { rounds, model, .. }: &Candidate| {
        let logs: Vec<_> = rounds.iter().filter_map(|round| level(round, BlockKind::Steady, model)).map(log).collect();
        (!logs.is_empty()).then(|| trimmed_mean(&logs))
    };
    let distance = match pair.map(typical) {
        [Some(baseline), Some(candidate)] => candidate - baseline - settings.max_slowdown.map_or(0.0, f64::ln_1p),
        _ => FIRST_GUESS,
    };
    (MOST_STEADY_MS * (CLOSE / distance).powi(2)).clamp(LEAST_STEADY_MS, MOST_STEADY_MS)
}

pub fn is_look(rounds: usize) -> bool {
    LOOKS.iter().any(|(look, _)| *look == rounds)
}

/// Whether more rounds would add little. The record's ending must be `Clear`, for the stricter
/// intervals that an early stop is reported with.
pub fn is_clear(record: &Record) -> bool {
    if let Some(set_ups) = SetUps::from_record(record) {
        return set_ups.others.iter().all(|other| is_known(set_ups.gain(other)));
    }
    let figures = figures_of(record);
    let comparisons = pairs(record, &figures);
    if comparisons.is_empty() {
        let is_narrow = |steady: Estimate| steady.low.zip(steady.high).is_some_and(|(low, high)| high <= low * NARROW);
        return figures.iter().flatten().all(|figures| is_narrow(figures.phases.steady));
    }
    match record.settings.max_slowdown {
        Some(limit) => with_baseline(&comparisons).all(|pair| is_beyond_doubt(pair.steady, limit)),
        None => comparisons.iter().all(is_settled),
    }
}

fn is_settled(RowPair { steady, first_result: start, .. }: &RowPair) -> bool {
    is_known(*steady) && (start.verdict != Verdict::Undecided || start.speedup.ln().abs() <= ALIKE_STARTS.ln())
}

/// Whether it is clear with a useful interval, or clearly negligible.
fn is_known(gain: Speedup) -> bool {
    let Speedup { verdict, speedup, low: Some(low), high: Some(high) } = gain else { return false };
    let is_narrow = (high / low).ln() / 2.0 <= (0.75 * speedup.ln().abs()).max(NARROW.ln());
    (verdict != Verdict::Undecided && is_narrow) || (low >= 1.0 / NEGLIGIBLE && high <= NEGLIGIBLE)
}

/// Whether the whole interval lies on one side of the limit.
fn is_beyond_doubt(speedup: Speedup, limit: f64) -> bool {
    speedup.low.zip(speedup.high).is_some_and(|(low, high)| !(low..=high).contains(&(1.0 + limit).recip()))
}
