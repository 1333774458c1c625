//! One run on one model or more: its machine, its settings and its candidates.

use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::samples::Round;
use super::subject::{MeasuredProgram, Replayed, Subject};
use super::tuning::Tuning;
use super::{Job, watched};
use crate::machine::Machine;
use crate::provider::AS_IS;
use crate::text::{Millis, distinct, units};

/// RFC 3339, in UTC.
pub fn now() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string()
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Record {
    pub subject: Subject,
    pub job: Job,
    pub epbench: String,
    /// RFC 3339, in UTC.
    pub created: String,
    /// The arguments that repeat the run.
    pub command: Vec<String>,
    pub machine: Machine,
    pub settings: Settings,
    pub ending: Ending,
    pub other_programs: Option<OtherPrograms>,
    pub warnings: Vec<String>,
    pub candidates: Vec<Candidate>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// The fewest warm calls that each candidate was to make.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<usize>,
    /// The limit of the gate, as a share of the baseline's time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_slowdown: Option<f64>,
    /// The loss of quality that a recommended candidate may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_drop: Option<f64>,
    #[serde(default)]
    pub looks: Looks,
}

/// The plan of the rounds after which the data was looked at. The intervals depend on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "records hold these names")]
pub enum Looks {
    #[default]
    FromEight,
    FromFour,
    FromThree,
}

/// The processor use of all but epbench, as a mean number of logical cores.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OtherPrograms {
    pub cores_used: f64,
    /// The number of cores that the workers could run on.
    pub cores: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// The workers of a round stay alive and take short turns, which cancels the machine's drift
    #[default]
    Alternating,
    /// One worker at a time, uninterrupted: for candidates that do not fit in memory together
    Sequential,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Images {
    pub count: usize,
    /// The sample photo was used.
    pub bundled: bool,
}

/// Why measuring ended. The intervals depend on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    #[default]
    Rounds,
    Budget,
    Clear,
    Interrupted,
}

impl Record {
    /// One of this release and of this moment, with nothing in it.
    pub fn new() -> Self {
        Self { epbench: env!("CARGO_PKG_VERSION").to_owned(), created: now(), ..Self::default() }
    }

    /// A capture, as a comparison of one candidate with one round.
    pub fn from_watched(watched: &watched::Watched) -> Self {
        let rounds = vec![Round { run: Some(watched.as_run()), ..Round::default() }];
        let mut candidate = Candidate { name: AS_IS.name.to_owned(), rounds, ..Candidate::default() };
        candidate.runtime.version = watched.sessions.first().map(|session| session.runtime.version.clone());
        let epbench = watched.epbench.clone();
        let machine = watched.machine.clone();
        Self {
            epbench,
            machine,
            subject: Subject::Program(MeasuredProgram::default()),
            candidates: vec![candidate],
            ..Self::new()
        }
    }

    pub fn replayed(&self) -> Option<&Replayed> {
        if let Subject::Capture(replayed) = &self.subject { Some(replayed) } else { None }
    }

    pub fn program(&self) -> Option<&MeasuredProgram> {
        if let Subject::Program(program) = &self.subject { Some(program) } else { None }
    }

    pub fn tuning(&self) -> Option<&Tuning> {
        self.job.tuning()
    }

    /// Puts these words in the place of its program's command.
    pub fn set_program(&mut self, words: Vec<String>) {
        let Subject::Program(program) = &mut self.subject else { return };
        self.command.truncate(self.command.iter().position(|word| word == "--").unwrap_or(usize::MAX));
        self.command.extend(["--".to_owned()].into_iter().chain(words.clone()));
        program.command = words;
    }

    pub fn rename_candidates(&mut self, rename: impl Fn(&str) -> String) {
        for Candidate { name, agreement, quality, .. } in &mut self.candidates {
            *name = rename(name);
            if let Some(agreement) = agreement {
                agreement.baseline = rename(&agreement.baseline);
            }
            if let Some(quality) = quality {
                quality.baseline = rename(&quality.baseline);
            }
        }
    }

    /// Once a comparison of a model has been measured, it may turn out to be a choice of what to ship.
    pub fn settle_job(&mut self) {
        if self.job == Job::Compare && self.subject == Subject::Model && self.weighs_accuracy() {
            self.job = Job::Ship;
        }
    }

    /// Whether its candidates may trade accuracy for speed.
    pub fn weighs_accuracy(&self) -> bool {
        let marked = self.measured().filter(|candidate| candidate.accuracy.is_some() || candidate.map.is_some());
        let is_a_coarser_export = |candidate: &Candidate| {
            candidate.measured_quality().is_some()
                && self.measured().any(|other| other.model.precision < candidate.model.precision)
        };
        self.settings.max_drop.is_some()
            || self.measured().any(is_a_coarser_export)
            || self.measured().any(|candidate| candidate.model.conversion.is_some())
            || distinct(marked.map(|candidate| (&candidate.model.sha256, candidate.setup.precision))).len() > 1
    }

    /// Whether these are of the models of one watched program. Two replays side by side are not.
    pub fn are_of_one_capture(records: &[Self]) -> bool {
        let seen: Vec<_> = records.iter().filter_map(|record| record.replayed()).collect();
        distinct(seen.iter().map(|one| &one.name)).len() == records.len()
            && distinct(seen.iter().map(|one| one.wall_ms)).len() == 1
    }

    /// Tells its candidates from those of the program's other models.
    pub fn name_with_model(&mut self) {
        if let Some(model) = self.replayed().map(|seen| seen.name.clone()) {
            self.rename_candidates(|name| format!("{name} {model}"));
        }
    }

    pub fn measured(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| candidate.is_measured())
    }

    /// The number of rounds that every measured candidate has.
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
