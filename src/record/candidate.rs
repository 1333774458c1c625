//! One row of a comparison: what ran, and what was measured of it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::accuracy::{Accuracy, MeanPrecision};
use super::capacity;
use super::floors::{Floors, LeftNodes};
use super::model::{Agreement, Departure, ModelFacts, OutputFacts};
use super::program::ProgramRun;
use super::quality::Quality;
use super::rewrite::Rewrite;
use super::samples::{BlockKind, Copies, Round, SecondSession};
use super::start_profile::StartProfile;
use crate::failure::Failure;
use crate::machine::GpuState;
use crate::model::{Places, RewriteStep};
use crate::provider::{Setup, Spec};
use crate::text::Millis;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Measured,
    Unavailable,
    Failed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub name: String,
    pub spec: String,
    #[serde(default)]
    pub setup: Setup,
    /// The user named it. Otherwise it was tried by default.
    pub requested: bool,
    /// Whether this is the program's own set-up. Only a program and its replay have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_seen: Option<bool>,
    pub status: Status,
    #[serde(default)]
    pub failure: Option<Failure>,
    /// The last lines that a failed worker printed.
    pub log: Vec<String>,
    pub runtime: RuntimeFacts,
    pub device: Option<DeviceFacts>,
    pub workload: Workload,
    /// The index of the candidate whose padded twin it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pads: Option<usize>,
    pub model: ModelFacts,
    /// What `rewrite=1`, `fixed=1` and `convert=fp32` made of its model, or of each of a program's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrites: Vec<Rewrite>,
    /// The number of nodes that each provider ran.
    pub placement: BTreeMap<String, usize>,
    pub operators: Vec<Operator>,
    /// How far its outputs are from those of the reference. The reference itself has none.
    pub agreement: Option<Agreement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<OutputFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Accuracy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub map: Option<MeanPrecision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quality: Option<Quality>,
    /// The nodes at which the error of a converted model grows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub departure: Option<Departure>,
    /// The rates that `capacity` tried, as counts and percentiles without their samples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<capacity::RateSearch>,
    pub details: Details,
    /// The samples of the first-ever start.
    pub priming: Option<Round>,
    /// The raw samples of each cold start.
    pub rounds: Vec<Round>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuntimeFacts {
    pub version: Option<String>,
    pub path: Option<String>,
    pub fetched: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DeviceFacts {
    pub name: String,
    /// A GPU that is emulated on the processor.
    pub software: bool,
}

/// Only candidates that do the same work are compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    pub model: String,
    pub batch: Option<usize>,
    pub callers: usize,
    /// Several callers use one session.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_session: bool,
}

impl Default for Workload {
    fn default() -> Self {
        Self { model: String::new(), batch: None, callers: 1, shared_session: false }
    }
}

/// The nodes of one operator on one provider, from the profiled run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Operator {
    pub provider: String,
    pub op: String,
    /// Compiled subgraphs count as the model's nodes that they replaced.
    pub nodes: usize,
    /// Their time in one call, if `--profile` measured it.
    pub ms: Option<Millis>,
}

/// What is measured once, before the rounds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Details {
    pub second_session: Option<SecondSession>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<StartProfile>,
    pub copies: Option<Copies>,
    pub gpu: Option<GpuState>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outsized: Option<Outsized>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floors: Option<Floors>,
    /// As far as the runtime's log gave a reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<LeftNodes>,
    /// What the first-ever start left in the private caches.
    pub cache_bytes: u64,
}

/// A watched program's largest call, where that is rare and too long to be made in every round.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outsized {
    /// The share of the program's calls that it stands for.
    pub share: f64,
    pub ms: Millis,
    pub peak_memory_bytes: Option<u64>,
}

impl Candidate {
    pub fn fail(&mut self, failure: Failure) {
        self.status = if failure.code.is_absence() { Status::Unavailable } else { Status::Failed };
        self.failure = Some(failure);
    }

    pub fn parsed_spec(&self) -> Option<Spec> {
        Spec::parse_one(&self.spec)
    }

    /// Gives its name without its workload.
    pub fn label(&self) -> String {
        let name = self.parsed_spec().map_or(self.spec.clone(), |spec| spec.name());
        name + if self.pads.is_some() { " padded" } else { "" }
    }

    /// The names of the models that epbench made for it.
    pub fn made_models(&self) -> Vec<&String> {
        match &self.model.conversion {
            Some(_) => vec![&self.model.name],
            None => self.rewrites.iter().filter_map(|rewrite| rewrite.file.as_ref()).collect(),
        }
    }

    pub fn has_a_made_model(&self) -> bool {
        !self.made_models().is_empty()
    }

    /// The operators whose nodes a rewrite removes for the most part, the costliest first.
    pub fn needless_operators(&self) -> Vec<&Operator> {
        const SPELT_OUT: [&str; 6] = ["Add", "Sub", "Mul", "Div", "Clip", "BatchNormalization"];
        let nodes = |sign: &Places| match sign.step {
            RewriteStep::Activations => 4 * sign.count,
            RewriteStep::Folded => sign.count,
            _ => 0,
        };
        let all: Vec<_> = self.operators.iter().filter(|operator| SPELT_OUT.contains(&&*operator.op)).collect();
        let needless: usize = self.model.signs.iter().map(nodes).sum();
        if 2 * needless >= all.iter().map(|operator| operator.nodes).sum() { all } else { Vec::new() }
    }

    /// Whether its GPU or NPU is emulated on the processor.
    pub fn is_on_software(&self) -> bool {
        self.device.as_ref().is_some_and(|device| device.software)
    }

    pub fn is_measured(&self) -> bool {
        self.status == Status::Measured && !self.rounds.is_empty()
    }

    /// Its rounds, if those are runs of a program.
    pub fn runs(&self) -> impl Iterator<Item = &ProgramRun> + Clone {
        self.rounds.iter().filter_map(|round| round.run.as_ref())
    }

    pub fn steady_calls(&self) -> usize {
        self.rounds.iter().flat_map(|round| round.blocks_of(BlockKind::Steady)).map(|block| block.ms.len()).sum()
    }

    /// The operators that ran on another provider than the one it is named for.
    pub fn left_behind(&self) -> impl Iterator<Item = &Operator> {
        self.operators.iter().filter(|operator| operator.provider != self.setup.own.name && !operator.is_copy())
    }
}

impl Operator {
    /// A node that the runtime added to move data between providers.
    pub fn is_copy(&self) -> bool {
        self.op.starts_with("Memcpy")
    }
}
