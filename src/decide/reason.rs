//! Why a decision is what it is.

use schemars::JsonSchema;
use serde::Serialize;

use crate::analysis::{Rates, Speedup};
use crate::record::Workload;

/// docs/record.md says what each one means.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum Reason {
    NothingMeasured,
    NoneEligible,
    NoOriginal,
    NoBaseline,
    TooFewRounds,
    NoSettingTested,
    NoDifference { among: Vec<String> },
    TooSlow,
    NoRate,
    ByLoad { loads: Vec<Leaders> },

    OnlyCandidate,
    BreakEven { steps: Vec<Stretch> },
    FasterWarm { than: String, speedup: Speedup },
    StartsSooner,
    MostItems,
    HighestRate { rates: Rates },
    LessTime,
    LessMemory,
    NoneFaster,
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
