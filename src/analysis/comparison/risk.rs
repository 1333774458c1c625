//! How the 5% chance of a false verdict is shared out.
//!
//! It is split over every pair, every question, and every look at the data (Bonferroni's bound),
//! so that it holds for the verdict as a whole, whenever the comparison ends.

use crate::record::{Ending, Looks, Record};

const FALSE_VERDICT: f64 = 0.05;
/// The rounds after which the data is looked at, and the share of each.
pub const LOOKS: [(usize, f64); 9] =
    [(4, 0.2), (6, 0.15), (9, 0.07), (13, 0.04), (20, 0.02), (30, 0.01), (45, 0.005), (68, 0.003), (100, 0.002)];
/// The first of these had a tenth, and each later one half as much as the last.
const FROM_EIGHT: [usize; 7] = [8, 12, 18, 27, 40, 60, 90];

/// The chance that each interval of one pair misses.
#[derive(Debug, Clone, Copy)]
pub struct Risk {
    pub steady: f64,
    /// The risk of each of `first_call` and `first_result`.
    pub start: f64,
}

impl Risk {
    pub fn for_pairs(record: &Record, pairs: usize) -> Self {
        let rounds = record.rounds();
        let earlier = LOOKS.iter().take_while(|(look, _)| *look < rounds);
        let share = match (record.settings.looks, record.ending) {
            (_, Ending::Rounds) => 1.0,
            (Looks::FromFour, Ending::Clear) => LOOKS[earlier.count().min(LOOKS.len() - 1)].1,
            (Looks::FromFour, _) => 1.0 - earlier.map(|(_, share)| share).sum::<f64>(),
            (Looks::FromEight, Ending::Clear) => {
                0.1 / 2f64.powi(FROM_EIGHT.iter().filter(|&&look| look < rounds).count() as i32)
            }
            (Looks::FromEight, _) => 0.8,
        };
        let risk = FALSE_VERDICT * share / pairs.max(1) as f64;
        Self { steady: 0.6 * risk, start: 0.2 * risk }
    }
}
