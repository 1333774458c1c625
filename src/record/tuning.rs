//! What a search for settings tried. Its record's candidates are those that it measured last.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::edit::Edit;
use super::finding::Finding;
use super::model::Agreement;
use super::own_code::OwnLine;
use super::program::ProgramRun;
use crate::text::{Millis, distinct};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Goal {
    /// The shortest warm call; of a program, the shortest run
    #[default]
    #[value(alias = "time")]
    Latency,
    /// The shortest first call that counts, with whatever can be done at start-up
    #[value(alias = "first_call")]
    FirstCall,
    /// The shortest time from program start to the first result
    #[value(alias = "first_result")]
    FirstResult,
    /// The most items a second, with batches and concurrent callers
    Throughput,
    /// The least processor time
    Cpu,
    /// The least memory
    Memory,
}

impl Goal {
    pub fn is_of_a_start(self) -> bool {
        matches!(self, Self::FirstCall | Self::FirstResult)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Tuning {
    pub goal: Goal,
    /// Indices among the candidates. The leader of the search has none if its outputs ruled it out in the end.
    pub default: usize,
    pub leader: Option<usize>,
    /// The index of the processor's candidate, if that was measured beside a device's start.
    pub processor: Option<usize>,
    /// How the outputs of the leader and of the default agree. Either may have been the reference.
    pub agreement: Option<Agreement>,
    pub trials: Vec<Trial>,
    /// How many other settings ran.
    pub tested: usize,
    /// A budget with room for every setting.
    pub enough_ms: Millis,
    /// Processes that answered on the processor while the winner warmed up.
    pub handovers: Vec<Handover>,
    /// The winner's runtime stops all of Python's threads while it creates a session.
    pub stops_python: bool,
    /// A provider on a device that was tried too.
    pub device: Option<String>,
    pub code: Listings,
    /// The command that writes the built-in model which the code opens.
    pub model_command: Option<String>,
    /// What watching a program once showed, and what its edits would gain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub examined: Option<Examined>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Examined {
    /// The findings as `watch` has them, before anything was measured.
    pub suspected: Vec<Finding>,
    pub edits: Vec<Edit>,
    pub own_code: Vec<OwnLine>,
    /// Says that the program asked for a GPU and did not get it.
    pub denied_gpu: Option<String>,
    /// Whether the program calls ONNX Runtime from Python. Older records do not say.
    pub is_python: Option<bool>,
}

impl Examined {
    /// The edit that cures a finding, if one was tried.
    pub fn edit_for(&self, finding: &Finding) -> Option<&Edit> {
        self.edits.iter().find(|edit| edit.code == finding.code && edit.model == finding.candidate)
    }
}

/// How one set of settings did in one stage.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    pub name: String,
    pub stage: String,
    /// What `ms` is of.
    pub measure: Goal,
    /// The median time. For throughput, it is that of one item.
    pub ms: Option<Millis>,
    /// The median peak, if the goal is memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// For a program, this is its median run by what the goal measures.
    #[serde(rename = "whole", default, skip_serializing_if = "Option::is_none")]
    pub run: Option<ProgramRun>,
    /// For a program, this is the time that replays of its models expect the settings to save in a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_saves_ms: Option<Millis>,
    pub rounds: usize,
    /// Why it could not win.
    pub reason: Option<String>,
    /// The budget had no room for it.
    pub untried: bool,
}

impl Trial {
    /// The settings for which the budget had no room, each once.
    pub fn count_untried(trials: &[Self]) -> usize {
        distinct(trials.iter().filter(|trial| trial.untried).map(|trial| &trial.name)).len()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Handover {
    pub first_result_ms: Millis,
    /// The time from that result until the winner is warm.
    pub wait_ms: Millis,
}

/// The winner's settings as code.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listings {
    pub rust: String,
    pub python: String,
    pub csharp: String,
}
