//! What is to be made best, and what a candidate's rounds cost by that measure.

use serde::Serialize;

use crate::analysis::copies::CopySplit;
use crate::analysis::figures::{Figures, per_second};
use crate::analysis::warmed::Warmed;
use crate::record::Candidate;
use crate::text::units::Millis;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// The shortest warm call
    #[default]
    Latency,
    /// The shortest first call that counts, with whatever can be done at start-up
    #[value(alias = "first_call")]
    FirstCall,
    /// The shortest time from program start to the first answer
    #[value(alias = "first_result")]
    FirstResult,
    /// The most items a second, with batches and concurrent callers
    Throughput,
}

impl Goal {
    pub fn is_of_a_start(self) -> bool {
        matches!(self, Self::FirstCall | Self::FirstResult)
    }

    /// One per round. For throughput, per item.
    pub fn costs(self, candidate: &Candidate) -> Vec<Millis> {
        if self == Self::FirstCall {
            return Warmed::of(candidate).after(candidate);
        }
        let processes = Figures::of(candidate).map(|figures| figures.processes).unwrap_or_default();
        // Settings that keep data on the device are charged the copies that their timings leave out.
        let left_out = candidate.details.copies.as_ref().filter(|_| candidate.on_device);
        let copies_ms = left_out.map_or(0.0, |copies| CopySplit::timed(copies).copying_ms());
        let costs = processes.iter().zip(&candidate.rounds).map(|(process, round)| match self {
            Self::Latency | Self::FirstCall => process.steady + copies_ms,
            Self::FirstResult => process.first_result,
            Self::Throughput => {
                let call = 1e3 / per_second(std::slice::from_ref(round), candidate.workload.callers) + copies_ms;
                call / candidate.workload.batch.unwrap_or(1) as f64
            }
        });
        costs.collect()
    }
}
