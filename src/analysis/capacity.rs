//! The highest rate that keeps a latency limit, from the rates that were tried.

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::capacity::{RateLevel, RateSearch, TailVerdict};
use crate::record::{Candidate, Slo};

/// The requests a second that a candidate can serve. All are `None` if the trials cannot tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
pub struct Rates {
    /// The rate at which the percentile reaches the limit.
    pub rate: Option<f64>,
    /// It passed, and no lower one failed.
    pub low: Option<f64>,
    /// It failed, and no higher one passed.
    pub high: Option<f64>,
}

impl Rates {
    pub fn from_candidate(candidate: &Candidate, slo: Slo) -> Self {
        candidate.capacity.as_ref().map(|search| Self::from_search(search, slo)).unwrap_or_default()
    }

    pub fn from_search(search: &RateSearch, slo: Slo) -> Self {
        if search.alone.outcome == TailVerdict::Fails {
            return Self { rate: Some(0.0), low: Some(0.0), high: Some(0.0) };
        }
        let levels = &search.levels[..];
        let outcome = |level: &RateLevel| level.latency.outcome;
        let first_failure =
            levels.iter().position(|level| outcome(level) == TailVerdict::Fails).unwrap_or(levels.len());
        let low = levels[..first_failure].iter().rposition(|level| outcome(level) == TailVerdict::Passes);
        let beyond = levels.iter().rposition(|level| outcome(level) == TailVerdict::Passes).unwrap_or(0);
        let high = (beyond..levels.len()).find(|&index| outcome(&levels[index]) == TailVerdict::Fails);
        let rate = low.map(|low| crossing(&levels[low..=high.unwrap_or(levels.len() - 1)], slo));
        Self { rate, low: low.map(|index| levels[index].rate), high: high.map(|index| levels[index].rate) }
    }
}

/// Finds the rate between the two levels on either side of the limit. The first level passes. Noise can put a level on
/// the wrong side, so the split is the one that the fewest calls contradict.
fn crossing(levels: &[RateLevel], slo: Slo) -> f64 {
    let excess = |level: &RateLevel| {
        let excess = (level.latency.percentile_ms.max(1e-6) / slo.limit_ms).ln();
        if level.load >= 1.0 { excess.max(0.1) } else { excess }
    };
    let against = |split: usize| {
        let weight = |(index, level): (usize, &RateLevel)| {
            let is_wrong = (index < split) == (excess(level) > 0.0);
            if is_wrong { excess(level).abs().min(1.0) * level.latency.calls as f64 } else { 0.0 }
        };
        levels.iter().enumerate().map(weight).sum::<f64>()
    };
    let split = (1..=levels.len()).min_by(|&a, &b| against(a).total_cmp(&against(b))).unwrap_or(1);
    let (below, Some(above)) = (&levels[split - 1], levels.get(split)) else { return levels[split - 1].rate };
    let share = (-excess(below) / (excess(above) - excess(below)).max(1e-9)).clamp(0.0, 1.0);
    (below.rate + share * (above.rate - below.rate)).min(above.rate / above.load.max(1.0)).max(below.rate)
}
