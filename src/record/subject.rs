//! What a run measured.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::program::{Measure, Until};
use crate::text::Millis;

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Subject {
    #[default]
    Model,
    /// One model of a capture, with the options and the inputs that the watched program gave it.
    Capture(Replayed),
    /// A program, whose runs are the rounds.
    Program(MeasuredProgram),
}

/// How a watched program used the model that is replayed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    pub name: String,
    pub processes: usize,
    pub created: u64,
    pub calls: u64,
    pub shapes: usize,
    /// ONNX Runtime's name for the provider that the model ran on.
    pub provider: String,
    /// Whether the program keeps that provider's engine between its runs. It is absent if there is no such switch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine_cache: Option<bool>,
    /// What the model's sessions and calls took in the program.
    pub seen_ms: Millis,
    /// The time of the program's whole run.
    pub wall_ms: Millis,
    /// The part of that run which was in ONNX Runtime.
    pub inside_ms: Millis,
    /// How many models the program ran.
    pub models: usize,
    /// The program's name, without its arguments.
    #[serde(default)]
    pub program: String,
    /// Several of the program's calls ran at once. A replay makes one at a time.
    #[serde(default)]
    pub overlaps: bool,
}

/// A program that was run for each round.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MeasuredProgram {
    /// The program's command. Only what is printed has the arguments, which may be the user's data.
    pub command: Vec<String>,
    pub until: Until,
    pub measure: Measure,
}

impl Replayed {
    /// The mean number of calls that one session made.
    pub fn calls_per_session(&self) -> u64 {
        self.calls.div_ceil(self.created.max(1)).max(1)
    }
}
