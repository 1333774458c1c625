//! What is recorded where the candidates are set-ups of a user's program, and each round runs that program.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Millis;

/// Importing, creating sessions, first calls and warm calls.
pub type Times = [Millis; 4];
pub const ACTIVITIES: [&str; 4] = ["importing ONNX Runtime", "creating sessions", "first calls", "warm calls"];

/// First calls and warm calls.
pub fn in_calls_ms(time: Times) -> Millis {
    time[2] + time[3]
}

/// When a run is over.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Until {
    #[default]
    End,
    /// It is stopped after a stated time.
    Duration,
    /// It is stopped when the user's load command has ended. A run's time is that command's.
    Load,
}

/// What the candidates are judged by.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    #[default]
    Time,
    /// The mean call, where a run's time is set from outside.
    Call,
    Cpu,
    /// The peak and what is held at the end, added up.
    Memory,
}

/// One run of a program.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProgramRun {
    pub wall_ms: Millis,
    pub cpu_ms: Millis,
    pub peak_bytes: u64,
    pub final_bytes: u64,
    /// Its time in ONNX Runtime, by activity. Time in which several threads or processes worked counts once.
    pub time: Times,
    /// `None` if epbench stopped it.
    pub exit: Option<i32>,
    pub models: Vec<ModelRun>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ModelRun {
    pub name: String,
    /// The provider's short name, such as "cuda".
    pub provider: String,
    pub calls: u64,
    pub first_calls: u64,
    pub time: Times,
}

impl ModelRun {
    /// The mean time of its warm calls.
    pub fn warm_call_ms(&self) -> Option<Millis> {
        (self.calls > self.first_calls).then(|| self.time[3] / (self.calls - self.first_calls) as f64)
    }
}

impl ProgramRun {
    pub fn runtime_ms(&self) -> Millis {
        self.time.iter().sum()
    }

    pub fn calls(&self) -> u64 {
        self.models.iter().map(|model| model.calls).fold(0, u64::saturating_add)
    }

    /// The models that ran on another provider in that run, or not at all.
    pub fn moved_since(&self, before: &Self) -> Vec<String> {
        let has_stayed =
            |old: &&ModelRun| self.models.iter().any(|new| (&new.name, &new.provider) == (&old.name, &old.provider));
        before.models.iter().filter(|old| !has_stayed(old)).map(|old| old.name.clone()).collect()
    }

    /// A time, or bytes.
    pub fn value(&self, measure: Measure) -> f64 {
        match measure {
            Measure::Time => self.wall_ms,
            Measure::Call => {
                self.models.iter().map(|model| in_calls_ms(model.time)).sum::<Millis>() / self.calls().max(1) as f64
            }
            Measure::Cpu => self.cpu_ms,
            Measure::Memory => self.peak_bytes as f64 + self.final_bytes as f64,
        }
    }

    pub fn is_possible(&self) -> bool {
        let of_models = self.models.iter().flat_map(|model| model.time);
        let mut times = [self.wall_ms, self.cpu_ms].into_iter().chain(self.time).chain(of_models);
        times.all(|ms| (0.0..crate::text::units::LONGEST_MS).contains(&ms))
    }
}
