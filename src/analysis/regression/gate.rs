//! What must not get worse, and by how much.

use serde::Serialize;

use crate::record::Record;

/// Whether a time has doubled, and grown by twice the limit. Noise does not do that, so it fails even without proof.
pub fn is_far_over(slowdown: f64, limit: f64) -> bool {
    /// This margin lets a time that exactly doubles count, however it was rounded.
    const ROUNDING: f64 = 1e-9;
    slowdown + ROUNDING > (2.0 * limit).max(1.0)
}

/// What can be gated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Gated {
    Load,
    Provider,
    Session,
    #[value(alias = "first-run")]
    FirstRun,
    #[value(alias = "first-call")]
    FirstCall,
    #[value(alias = "first-result")]
    FirstResult,
    #[value(alias = "warm")]
    Steady,
    P99,
    Memory,
    Outputs,
    Rate,
    #[value(alias = "quality")]
    Accuracy,
    // These three are of a program's runs.
    Whole,
    Runtime,
    Cpu,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct DiffLimits {
    /// Both are shares of the old time.
    pub max_slowdown: f64,
    pub allowance: f64,
    /// A share of the quality.
    pub max_drop: f64,
    /// The tolerance for outputs, if the user overrides that of the records.
    pub tolerance: Option<f64>,
    pub phases: Vec<Gated>,
    /// The user has not chosen them, so the outputs of a model that is the same are gated too.
    #[serde(skip)]
    pub is_usual: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Judgement {
    Regression,
    /// Beyond the noise, but within the limit or in a phase that does not gate.
    Slower,
    Faster,
    WithinNoise,
    TooFewRounds,
    /// It would fail if it were surely as it seems, or there is nothing to go by.
    NotJudged,
    /// A figure that is no time has stayed within the limit.
    WithinLimit,
    /// A program's memory has grown where that does not gate. `Smaller` is a fall by more than the limit.
    Larger,
    Smaller,
}

impl Gated {
    pub const OF_RUNS: [Self; 6] = [Self::Whole, Self::Runtime, Self::Cpu, Self::Session, Self::Steady, Self::Memory];

    /// What is gated against these earlier records, unless the user says.
    pub fn usual(old: &[Record]) -> Vec<Self> {
        if old.iter().any(|record| record.program().is_some()) {
            return vec![Self::Whole, Self::Steady];
        }
        let is_capacity = old.iter().any(|record| record.job.slo().is_some());
        let mut phases = if is_capacity { vec![Self::Rate] } else { vec![Self::Steady, Self::FirstResult] };
        let has_quality = |record: &Record| {
            let has_loss =
                record.weighs_accuracy() && record.measured().any(|candidate| candidate.measured_quality().is_some());
            has_loss || record.measured().any(|candidate| candidate.accuracy.is_some() || candidate.map.is_some())
        };
        if old.iter().any(has_quality) {
            phases.push(Self::Accuracy);
        }
        phases
    }
}
