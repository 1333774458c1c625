//! The only code that knows older records. `tests/data/records` has one of each kind.
//!
//! Captures are still in their first format. A field that an early one lacks has a default.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::candidate::Candidate;
use super::quality::{Kind, LabelChanges, Quality};
use super::run::Record;
use super::stored::{JobName, StoredRecord, StoredRun, StoredSubject, SubjectKind};
use super::subject::MeasuredProgram;
use crate::failure::{Code, Failure};
use crate::model::Precision;
use crate::provider::{self, Provider};

/// Format 1 named neither its subject nor, at first, its job.
#[derive(Deserialize)]
pub struct Format1 {
    subject: Option<MeasuredProgram>,
    #[serde(flatten)]
    run: StoredRun,
    warnings: Vec<String>,
    candidates: Vec<Candidate>,
}

/// The fields of format 1 that are gone. In its early records they are all that there is of these facts.
#[derive(Deserialize)]
pub struct RemovedFields {
    candidates: Vec<OldCandidate>,
}

#[derive(Deserialize)]
struct OldCandidate {
    provider: String,
    options: BTreeMap<String, String>,
    precision: Precision,
    on_device: bool,
    reason: Option<String>,
    loss: Option<OldLoss>,
}

#[derive(Deserialize)]
struct OldLoss {
    baseline: String,
    against_truth: bool,
    images: usize,
    #[serde(flatten)]
    changes: LabelChanges,
}

pub fn from_format_1((old, removed): (Format1, RemovedFields)) -> Result<Record, &'static str> {
    let Format1 { subject: program, run, warnings, candidates } = old;
    let kind = match (&program, &run.replayed) {
        (Some(_), _) => SubjectKind::Program,
        (None, Some(_)) => SubjectKind::Capture,
        (None, None) => SubjectKind::Model,
    };
    let job = match (&run.tuning, run.settings.slo) {
        (Some(_), _) => JobName::Tune,
        (None, Some(_)) => JobName::Capacity,
        (None, None) => JobName::Compare,
    };
    let subject = StoredSubject { kind, program };
    let mut record = Record::try_from(StoredRecord { job, subject, run, warnings, candidates })?;

    for (index, old) in removed.candidates.into_iter().enumerate() {
        move_removed_fields(old, &mut record, index);
    }
    add_what_early_records_lack(&mut record);
    record.settle_job();
    Ok(record)
}

fn move_removed_fields(old: OldCandidate, record: &mut Record, index: usize) {
    let Candidate { spec, model, setup, failure, quality, .. } = &mut record.candidates[index];
    if setup.provider != old.provider || setup.own.options != old.options {
        *setup = provider::recall(&old.provider, spec, &old.options, model.precision, &record.machine.nvidia);
    }
    setup.precision = old.precision;
    setup.on_device = old.on_device;

    if failure.as_ref().map(Failure::to_string) != old.reason {
        *failure = old.reason.map(|reason| match reason.split_once("; ") {
            Some((cause, fix)) if !cause.ends_with('.') && fix.contains("`epbench ") => {
                Code::Unknown.because(cause).fix(fix)
            }
            _ => Code::Unknown.because(reason),
        });
    }

    if let Some(OldLoss { baseline, against_truth, images, changes }) = old.loss {
        let max_drop = record.settings.max_drop;
        let bare = Quality { kind: Kind::Classification, baseline, of_images: true, max_drop, ..Quality::default() };
        quality.get_or_insert_with(|| bare.with_labels(changes, images, against_truth)).labels = Some(changes);
    }
}

fn add_what_early_records_lack(record: &mut Record) {
    let mut flags = record.command.iter().take_while(|word| *word != "--");
    let has_own_tolerance = flags.any(|word| word.split('=').next() == Some("--tolerance"));
    let baseline_run = record.candidates.first().and_then(|baseline| baseline.runs().next().cloned());
    let seen_on = record.replayed().map(|seen| Provider::short_name(&seen.provider).to_owned());

    for candidate in &mut record.candidates {
        if candidate.as_seen.is_none() {
            candidate.as_seen = seen_on.as_ref().map(|provider| candidate.label() == *provider);
        }
        if let Some(agreement) = &mut candidate.agreement {
            agreement.own_tolerance |= has_own_tolerance;
        }
        let moved = candidate.runs().next().zip(baseline_run.as_ref()).map(|(run, before)| run.moved_since(before));
        let Some(outputs) = &mut candidate.outputs else { continue };
        if outputs.moved.is_empty() {
            outputs.moved = moved.unwrap_or_default();
        }
        if let Some(digest) = &mut outputs.digest {
            digest.own_tolerance |= has_own_tolerance;
        }
    }
}
