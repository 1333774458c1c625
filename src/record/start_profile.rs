//! What the runtime's profiler saw of one start. It is a single sample, from which causes get their shares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::Millis;
use crate::text::units::LONGEST_MS;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StartProfile {
    /// That process's phase, of which `first` is the parts.
    pub session_ms: Millis,
    pub first: SessionSteps,
    /// The steps of a second session in the same process.
    pub second: Option<SessionSteps>,
    pub first_run_ms: Millis,
    pub warm_run_ms: Millis,
    pub operators: Vec<OperatorStart>,
    /// The libraries that the process loaded during its first call.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loaded: Vec<LoadedLibrary>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LoadedLibrary {
    /// The file's name, without its folder.
    pub name: String,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SessionSteps {
    pub reading_ms: Millis,
    /// The time between the other two steps, when the runtime creates the providers.
    pub providers_ms: Millis,
    pub initialising_ms: Millis,
    /// The part of that which built or loaded an engine, where the provider's log tells.
    pub engine_ms: Option<Millis>,
}

/// The time of all the nodes of one operator on one provider.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OperatorStart {
    pub provider: String,
    pub op: String,
    pub nodes: usize,
    pub first_ms: Millis,
    pub warm_ms: Millis,
    /// Their time in the first call of the second session.
    pub second_ms: Option<Millis>,
}

impl StartProfile {
    pub(super) fn is_possible(&self) -> bool {
        let steps = [self.first].into_iter().chain(self.second).flat_map(|steps| {
            [steps.reading_ms, steps.providers_ms, steps.initialising_ms, steps.engine_ms.unwrap_or(0.0)]
        });
        let operators =
            self.operators.iter().flat_map(|one| [one.first_ms, one.warm_ms].into_iter().chain(one.second_ms));
        let mut times =
            [self.session_ms, self.first_run_ms, self.warm_run_ms].into_iter().chain(steps).chain(operators);
        times.all(|ms| (0.0..LONGEST_MS).contains(&ms))
    }
}
