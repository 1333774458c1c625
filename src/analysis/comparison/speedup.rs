//! The ratio of two times that were measured in pairs, and whether it is clear of one.

use schemars::JsonSchema;
use serde::Serialize;

use crate::stats::{Test, log};
use crate::text::units::telling;
use crate::text::{Millis, figure};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Faster,
    Slower,
    Undecided,
}

/// The baseline's time over the candidate's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Speedup {
    pub verdict: Verdict,
    pub speedup: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

impl Speedup {
    pub fn from_pairs(pairs: impl Iterator<Item = (Millis, Millis)>, alpha: f64) -> Self {
        let ratios: Vec<_> = pairs.map(|(baseline, candidate)| log(baseline) - log(candidate)).collect();
        let margin = Test::new(ratios.len(), alpha).centre(&ratios);
        let ratio = |logarithm: f64| logarithm.clamp(-100.0, 100.0).exp();
        let low = margin.low().map(ratio);
        let high = margin.high().map(ratio);
        let verdict = match (low, high) {
            (Some(low), _) if low > 1.0 => Verdict::Faster,
            (_, Some(high)) if high < 1.0 => Verdict::Slower,
            _ => Verdict::Undecided,
        };
        Self { verdict, speedup: ratio(margin.centre), low, high }
    }

    /// The ratio or one of its bounds, with enough digits to show whether the interval is clear of one.
    pub fn written(self, value: f64) -> String {
        let digits = match self.low.unwrap_or(1.0) {
            _ if self.speedup < 1.0 || value < 1.0 => return figure(value),
            low if (1.0..1.005).contains(&low) => 3,
            low if low < 2.0 => 2,
            low if low < 20.0 => 1,
            _ => 0,
        };
        format!("{value:.digits$}")
    }

    /// Writes the ratio, as in "3.1x".
    pub fn times(self) -> String {
        self.written(self.speedup) + "x"
    }

    /// Writes the interval, as in " (2.9-3.4)". An interval that is too wide to tell anything is left out.
    pub fn in_brackets(self) -> String {
        let bounds =
            telling(self.low, self.high).map(|(low, high)| format!(" ({}-{})", self.written(low), self.written(high)));
        let least = self.low.filter(|&low| low > 1.0).map(|low| format!(" (at least {})", self.written(low)));
        bounds.or(least).unwrap_or_default()
    }
}
