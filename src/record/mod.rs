//! The raw samples of a comparison, with the model, machine and settings: format 1.
//!
//! Stored records must open in every later release. A new field needs a default.

mod accuracy;
pub mod capacity;
mod command;
pub mod digest;
pub mod file;
#[cfg(test)]
pub mod made_up;
mod model;
mod samples;
mod start_profile;
pub mod watched;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::accuracy::{Accuracy, Loss};
pub use self::model::{
    Agreement, Calibration, Conversion, EXPECTED, InputFacts, LabelAgreement, ModelFacts, Obstacle, OutputFacts,
};
pub use self::samples::{Block, BlockKind, Copies, ImageTimes, Round, SecondSession, Startup, Usage};
pub use self::start_profile::{LoadedLibrary, OperatorStart, SessionSteps, StartProfile};
use crate::failure::Failure;
use crate::machine::{GpuState, Machine};
use crate::model::Precision;
use crate::provider::{Setup, Spec};
use crate::text::privacy::{scrub, scrub_paths};
use crate::text::units::{self, Millis};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub epbench: String,
    /// RFC 3339, in UTC.
    pub created: String,
    /// The arguments that repeat the run.
    pub command: Vec<String>,
    pub machine: Machine,
    pub settings: Settings,
    pub ending: Ending,
    /// While the rounds ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_programs: Option<OtherPrograms>,
    /// If its model is one of a watched program's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed: Option<watched::Replayed>,
    pub warnings: Vec<String>,
    pub candidates: Vec<Candidate>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub budget_ms: Millis,
    pub rounds: Option<usize>,
    pub timeout_ms: Millis,
    pub gap_ms: Option<Millis>,
    pub schedule: Schedule,
    /// Operators' times were asked for.
    #[serde(default)]
    pub profile: bool,
    pub images: Option<Images>,
    /// The fewest steady calls that each candidate was to make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<usize>,
    /// The limit of the gate, as a share of the baseline's time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_slowdown: Option<f64>,
    /// The share of top-1 accuracy that a recommended candidate may lose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_drop: Option<f64>,
    /// Of a search for capacity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo: Option<capacity::Slo>,
    #[serde(default)]
    pub looks: Looks,
}

/// After which rounds the data was looked at. The intervals depend on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Looks {
    #[default]
    FromEight,
    FromFour,
}

/// The processor use of all but epbench, as a mean number of logical cores.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OtherPrograms {
    pub cores_used: f64,
    /// Of so many that the workers could run on.
    pub cores: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// The workers of a round stay alive and take short turns, which cancels the machine's drift
    #[default]
    Alternating,
    /// One worker at a time, uninterrupted: for candidates that do not fit in memory together
    Sequential,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Images {
    pub count: usize,
    /// The sample photo was used.
    pub bundled: bool,
}

/// Why measuring ended. The intervals depend on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    #[default]
    Rounds,
    Budget,
    Clear,
    Interrupted,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Measured,
    Unavailable,
    Failed,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub name: String,
    pub provider: String,
    pub spec: String,
    /// Filled in when a record without one is opened.
    #[serde(default)]
    pub setup: Setup,
    /// Asked for by name, not tried by default.
    pub requested: bool,
    pub status: Status,
    /// The failure, as text.
    pub reason: Option<String>,
    #[serde(default)]
    pub failure: Option<Failure>,
    /// The last lines that a failed worker printed.
    pub log: Vec<String>,
    pub runtime: RuntimeFacts,
    pub options: BTreeMap<String, String>,
    pub precision: Precision,
    /// Its timings leave out the copies to and from the device.
    pub on_device: bool,
    pub device: Option<DeviceFacts>,
    pub workload: Workload,
    /// The place of the candidate whose padded twin it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pads: Option<usize>,
    pub model: ModelFacts,
    /// Nodes per provider.
    pub placement: BTreeMap<String, usize>,
    pub operators: Vec<Operator>,
    pub agreement: Option<Agreement>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<OutputFacts>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Accuracy>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub loss: Option<Loss>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capacity: Option<capacity::Search>,
    pub details: Details,
    /// The first-ever start.
    pub priming: Option<Round>,
    pub rounds: Vec<Round>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RuntimeFacts {
    pub version: Option<String>,
    pub path: Option<String>,
    pub fetched: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceFacts {
    pub name: String,
    /// A GPU that is emulated on the processor.
    pub software: bool,
}

/// The job that is being done. Only candidates that do the same one are compared.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Operator {
    pub provider: String,
    pub op: String,
    /// Compiled subgraphs count as the model's nodes that they replaced.
    pub nodes: usize,
    /// Per call, with `--profile`.
    pub ms: Option<Millis>,
}

/// What is measured once, before the rounds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub second_session: Option<SecondSession>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<StartProfile>,
    pub copies: Option<Copies>,
    pub gpu: Option<GpuState>,
    /// What the first-ever start left in the private caches.
    pub cache_bytes: u64,
}

impl Record {
    /// Removes host names, user names and home paths from every field that can hold them.
    pub fn scrub(&mut self) {
        let clean = |text: &mut String| *text = scrub_paths(text);
        self.command.iter_mut().chain(&mut self.warnings).for_each(clean);
        for candidate in &mut self.candidates {
            let Candidate {
                name,
                spec,
                setup,
                reason,
                failure,
                log,
                runtime,
                options,
                workload,
                model,
                agreement,
                loss,
                ..
            } = candidate;
            setup.scrub(scrub_paths);
            log.iter_mut().for_each(|line| *line = scrub(line));
            if let Some(failure) = failure {
                failure.cause = scrub(&failure.cause);
                failure.fix.iter_mut().chain(&mut failure.command).for_each(clean);
                *reason = Some(failure.to_string());
            }
            let texts = [name, spec, &mut workload.model, &mut model.name].into_iter().chain(&mut runtime.path);
            texts
                .chain(options.values_mut())
                .chain(agreement.iter_mut().map(|agreement| &mut agreement.baseline))
                .chain(loss.iter_mut().map(|loss| &mut loss.baseline))
                .chain(model.conversion.iter_mut().map(|conversion| &mut conversion.from))
                .for_each(clean);
        }
    }

    pub fn measured(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| candidate.is_measured())
    }

    /// Those that every measured candidate has.
    pub fn rounds(&self) -> usize {
        self.measured().map(|candidate| candidate.rounds.len()).min().unwrap_or(0)
    }

    /// What other programs used, if that was enough to bias the times.
    pub fn busy(&self) -> Option<OtherPrograms> {
        self.other_programs.filter(|others| others.are_busy())
    }
}

impl OtherPrograms {
    /// A desktop that is left alone stays below this.
    pub fn are_busy(self) -> bool {
        self.cores_used >= (0.1 * self.cores as f64).max(0.25)
    }
}

impl std::fmt::Display for OtherPrograms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.1} of {}", self.cores_used, units::counted(self.cores, "core"))
    }
}

impl Settings {
    /// The gap in words.
    pub fn gap(&self) -> String {
        self.gap_ms.map_or("none".to_owned(), units::time)
    }
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Unavailable => "unavailable",
            Self::Failed => "failed",
        }
    }
}

impl Candidate {
    /// Also sets the fields that repeat parts of it.
    pub fn set_up(&mut self, setup: Setup) {
        (self.provider, self.options) = (setup.provider.clone(), setup.own.options.clone());
        (self.precision, self.on_device, self.setup) = (setup.precision, setup.on_device, setup);
    }

    pub fn fail(&mut self, failure: Failure) {
        self.status = if failure.code.is_absence() { Status::Unavailable } else { Status::Failed };
        (self.reason, self.failure) = (Some(failure.to_string()), Some(failure));
    }

    /// Its name without its workload.
    pub fn label(&self) -> String {
        let own = Spec::parse_list(&self.spec)
            .ok()
            .and_then(|mut specs| specs.pop())
            .map_or(self.spec.clone(), |spec| spec.name());
        own + if self.pads.is_some() { " padded" } else { "" }
    }

    pub fn is_measured(&self) -> bool {
        self.status == Status::Measured && !self.rounds.is_empty()
    }

    pub fn steady_calls(&self) -> usize {
        self.rounds.iter().flat_map(|round| round.blocks_of(BlockKind::Steady)).map(|block| block.ms.len()).sum()
    }

    /// Whether its answers rule it out. `--max-drop` stands in for the tolerance, which covers no other shape or NaN.
    pub fn disagrees(&self) -> bool {
        match (self.is_within_drop(), &self.agreement) {
            (Some(is_within), _) => !is_within,
            (None, agreement) => agreement.as_ref().is_some_and(|agreement| !agreement.agrees),
        }
    }

    /// `None` unless `--max-drop` decides whether it may be recommended.
    pub fn is_within_drop(&self) -> Option<bool> {
        let is_malformed = self.agreement.as_ref().is_some_and(|agreement| agreement.mismatch.is_some());
        self.loss.as_ref().filter(|_| !is_malformed)?.accepted
    }

    /// What every table and chart says after the name of a candidate that is ruled out.
    pub fn flag(&self) -> &'static str {
        match (self.disagrees(), self.is_within_drop()) {
            (false, _) => "",
            (true, Some(_)) => " (loses accuracy)",
            (true, None) => " (outputs differ)",
        }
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
