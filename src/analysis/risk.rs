//! How the 5% chance of a false verdict is shared out.
//!
//! It is split over every pair, every question, and every look at the data (Bonferroni's bound),
//! so that it holds for the verdict as a whole, whenever the comparison ends.

use crate::record::{Ending, Record};

const FALSE_VERDICT: f64 = 0.05;
/// The rounds after which the data is looked at. Each look may use half the share of the last.
pub const LOOKS: [usize; 7] = [8, 12, 18, 27, 40, 60, 90];
const FIRST_LOOK_SHARE: f64 = 0.1;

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
