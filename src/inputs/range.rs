//! A size that changes with every call.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SizeRange {
    pub name: String,
    /// Both are among its sizes.
    pub low: usize,
    pub high: usize,
    pub step: usize,
}

/// Their square roots have nothing in common, so that several ranges change independently.
const PRIMES: [f64; 8] = [5.0, 2.0, 3.0, 7.0, 11.0, 13.0, 17.0, 19.0];

impl SizeRange {
    /// The sizes of one call, the first call's being the middle ones.
    ///
    /// Steps of an irrational share of the range cover it evenly from any call on, where random draws
    /// would give a few calls a mean that is far off.
    pub fn draw(ranges: &[Self], call: usize) -> Vec<usize> {
        let size = |(range, prime): (&Self, &f64)| {
            let share = (0.5 + call as f64 * (1.0 + prime.sqrt()) / 2.0).fract();
            let steps = (range.high - range.low) / range.step;
            range.low + range.step * steps.min((share * (steps as f64 + 1.0)) as usize)
        };
        ranges.iter().zip(PRIMES.iter().cycle()).map(size).collect()
    }
}

impl std::fmt::Display for SizeRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let step = if self.step > 1 { format!(":{}", self.step) } else { String::new() };
        write!(f, "{}={}..{}{step}", self.name, self.low, self.high)
    }
}
