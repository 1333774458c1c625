//! The ratio of two times that were measured in pairs, and whether it is clear of one.

use serde::Serialize;

use crate::stats::{Test, log};
use crate::text::units::Millis;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Undecided,
}

/// The baseline's time over the candidate's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Speedup {
    pub verdict: Verdict,
    pub speedup: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Speedup {
    pub fn of(pairs: impl Iterator<Item = (Millis, Millis)>, alpha: f64) -> Self {
        let ratios: Vec<_> = pairs.map(|(baseline, candidate)| log(baseline) - log(candidate)).collect();
        let margin = Test::new(ratios.len(), alpha).centre(&ratios);
        let ratio = |logarithm: f64| logarithm.clamp(-100.0, 100.0).exp();
        let (low, high) = (margin.low().map(ratio), margin.high().map(ratio));
        let verdict = match (low, high) {
            (Some(low), _) if low > 1.0 => Verdict::Faster,
            (_, Some(high)) if high < 1.0 => Verdict::Slower,
            _ => Verdict::Undecided,
        };
        Self { verdict, speedup: ratio(margin.centre), low, high }
    }
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::Undecided => "undecided",
        }
    }
}
