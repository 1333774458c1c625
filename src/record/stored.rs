//! A record as `result.json` holds it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::candidate::Candidate;
use super::capacity::Slo;
use super::job::Job;
use super::run::{Ending, OtherPrograms, Record, Settings};
use super::subject::{MeasuredProgram, Replayed, Subject};
use super::tuning::Tuning;
use crate::machine::Machine;

pub const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StoredRecord {
    pub job: JobName,
    pub subject: StoredSubject,
    #[serde(flatten)]
    pub run: StoredRun,
    pub warnings: Vec<String>,
    pub candidates: Vec<Candidate>,
}

/// What was asked. A comparison of a capture is a `replay`, and any job on a program is `program`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum JobName {
    Compare,
    Ship,
    Capacity,
    Replay,
    Tune,
    Program,
}

/// What was measured.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StoredSubject {
    pub kind: SubjectKind,
    #[serde(flatten)]
    pub program: Option<MeasuredProgram>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SubjectKind {
    Model,
    Capture,
    Program,
}

/// Where and how one record was measured.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StoredRun {
    /// The version that measured it.
    pub epbench: String,
    /// RFC 3339, in UTC.
    pub created: String,
    /// The arguments that repeat the run.
    pub command: Vec<String>,
    pub machine: Machine,
    pub settings: StoredSettings,
    pub ending: Ending,
    #[serde(default)]
    pub other_programs: Option<OtherPrograms>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replayed: Option<Replayed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuning: Option<Box<Tuning>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct StoredSettings {
    #[serde(flatten)]
    pub common: Settings,
    /// The latency limit of a search for capacity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slo: Option<Slo>,
}

impl JobName {
    pub fn of_record(record: &Record) -> Self {
        match (&record.job, &record.subject) {
            (_, Subject::Program(_)) => Self::Program,
            (Job::Capacity(_), _) => Self::Capacity,
            (Job::Tune(_), _) => Self::Tune,
            (_, Subject::Capture(_)) => Self::Replay,
            (Job::Ship, Subject::Model) => Self::Ship,
            (Job::Compare, Subject::Model) => Self::Compare,
        }
    }
}

impl From<&Subject> for StoredSubject {
    fn from(subject: &Subject) -> Self {
        match subject {
            Subject::Model => Self { kind: SubjectKind::Model, program: None },
            Subject::Capture(_) => Self { kind: SubjectKind::Capture, program: None },
            Subject::Program(program) => Self { kind: SubjectKind::Program, program: Some(program.clone()) },
        }
    }
}

impl From<&Record> for StoredRun {
    fn from(record: &Record) -> Self {
        Self {
            epbench: record.epbench.clone(),
            created: record.created.clone(),
            command: record.command.clone(),
            machine: record.machine.clone(),
            settings: StoredSettings { common: record.settings.clone(), slo: record.job.slo() },
            ending: record.ending,
            other_programs: record.other_programs,
            replayed: record.replayed().cloned(),
            tuning: record.tuning().cloned().map(Box::new),
        }
    }
}

impl From<&Record> for StoredRecord {
    fn from(record: &Record) -> Self {
        Self {
            job: JobName::of_record(record),
            subject: (&record.subject).into(),
            run: record.into(),
            warnings: record.warnings.clone(),
            candidates: record.candidates.clone(),
        }
    }
}

impl TryFrom<StoredRecord> for Record {
    type Error = &'static str;

    fn try_from(StoredRecord { job, subject, run, warnings, candidates }: StoredRecord) -> Result<Self, Self::Error> {
        let StoredRun { epbench, created, command, machine, settings, ending, other_programs, replayed, tuning } = run;
        let subject = match subject.kind {
            SubjectKind::Model => Subject::Model,
            SubjectKind::Capture => Subject::Capture(replayed.ok_or("`replayed` is missing")?),
            SubjectKind::Program => Subject::Program(subject.program.ok_or("the program is missing from `subject`")?),
        };
        let job = match job {
            JobName::Compare | JobName::Replay => Job::Compare,
            JobName::Ship => Job::Ship,
            JobName::Capacity => Job::Capacity(settings.slo.ok_or("`settings.slo` is missing")?),
            JobName::Tune => Job::Tune(tuning.ok_or("`tuning` is missing")?),
            JobName::Program => tuning.map_or(Job::Compare, Job::Tune),
        };
        let settings = settings.common;
        Ok(Self {
            subject,
            job,
            epbench,
            created,
            command,
            machine,
            settings,
            ending,
            other_programs,
            warnings,
            candidates,
        })
    }
}
