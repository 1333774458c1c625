//! Why a decision is what it is.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::{Rates, Speedup};
use crate::record::Workload;

/// Why there is that choice, or none. More reasons may be added.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Reason {
    /// There is no choice, because nothing ran.
    NothingMeasured,
    /// There is no choice, because no candidate may be recommended.
    NoneEligible,
    /// There is no choice without the original model to compare with.
    NoOriginal,
    /// There is no choice without the program's own set-up to compare with.
    NoBaseline,
    /// There is no choice, because too little was measured.
    TooFewRounds,
    /// A search tried no other setting. It has a choice only if it found a cure for the start.
    NoSettingTested,
    /// There is no choice, because none of these is clearly better.
    NoDifference { among: Vec<String> },
    /// There is no choice, because one call alone breaks the latency limit.
    TooSlow,
    /// There is no choice, because no rate passed.
    NoRate,
    /// Each load has its leaders. There is a choice if one candidate leads them all.
    ByLoad { loads: Vec<Leaders> },

    /// No other candidate ran that may be recommended.
    OnlyCandidate,
    /// The best candidate depends on the number of calls. The choice is that of the last step.
    BreakEven { steps: Vec<Stretch> },
    /// The choice has the fastest warm call.
    FasterWarm { than: String, speedup: Speedup },
    /// The choice starts sooner, and no other is clearly faster once warm.
    StartsSooner,
    /// The choice does the most items a second.
    MostItems,
    /// The choice serves the most requests a second.
    HighestRate { rates: Rates },
    /// The choice takes less time than the baseline.
    LessTime,
    /// The choice takes less memory than the baseline.
    LessMemory,
    /// Nothing beats the choice.
    NoneFaster,
    /// The program's own set-up failed, or gave other outputs.
    BaselineExcluded,
}

/// The candidate to use from a number of calls on.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Stretch {
    pub candidate: String,
    pub from: u64,
}

/// The labels of the candidates that no other beats under one load. There are none if that is all of them.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Leaders {
    pub workload: Workload,
    pub leaders: Vec<String>,
}

impl Reason {
    /// Whether anything ran that may be recommended.
    pub fn has_candidates(&self) -> bool {
        !matches!(self, Self::NothingMeasured | Self::NoneEligible | Self::NoOriginal)
    }
}
