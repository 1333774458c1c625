//! The result of a comparison or a search: its analysis, and then its records.

use schemars::JsonSchema;
use serde::Serialize;

use super::candidate::AnalysedCandidate;
use super::search::{ModelSearch, SearchOutcome};
use crate::analysis::RowPair;
use crate::decide::{Decision, ModelChoice};
use crate::explain::gate::Gate;
use crate::explain::shortfall::p99;
use crate::explain::{Explanation, Part};
use crate::record::stored::{FORMAT, JobName, StoredRecord, StoredRun, StoredSubject, SubjectKind};
use crate::record::{Finding, Record};
use crate::report::results::Results;
use crate::text::{Message, distinct};

/// The result of `run`, `capacity` or `tune`. With several records, each list is of them all.
#[derive(Serialize, JsonSchema)]
pub struct ResultFile<'a> {
    format: u32,
    job: JobName,
    subject: StoredSubject,
    /// Its wording may change, as may that of `reasons`, `next` and `notes`. `decision` has the same as data.
    recommendation: String,
    decision: &'a Decision,
    reasons: Vec<&'a Message>,
    next: &'a Option<Message>,
    notes: Vec<String>,
    findings: Vec<&'a Finding>,
    /// Every pair of candidates that does the same work. The baseline's pairs come first.
    comparisons: Vec<RowPair>,
    /// It is there with `--max-slowdown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: &'a Option<Gate>,
    /// The choices of a replay.
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<ReplayChoices<'a>>,
    #[serde(flatten)]
    search: Option<SearchOutcome<'a>>,
    /// The search for each model of a capture.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    models: Vec<ModelSearch<'a>>,
    #[serde(flatten)]
    only_record: Option<StoredRun>,
    warnings: Vec<&'a String>,
    candidates: Vec<AnalysedCandidate<'a>>,
    /// Each model of a capture, or each of several runs side by side.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    records: Vec<StoredRecord>,
}

#[derive(Serialize, JsonSchema)]
struct ReplayChoices<'a> {
    models: &'a [ModelChoice],
}

impl<'a> ResultFile<'a> {
    pub fn new(results: &'a Results) -> Self {
        let Explanation { decision, gate, next, .. } = &results.explanations[0];
        let records = results.records();
        let only_record = match records[..] {
            [only] if only.replayed().is_none() => Some(only),
            _ => None,
        };
        let is_one_run = results.explanations.len() == 1;
        let is_a_replay = is_one_run && results.job() == JobName::Replay;
        let searches = if is_one_run { &decision.searches[..] } else { &[] };

        Self {
            format: FORMAT,
            job: results.job(),
            subject: subject(&records),
            recommendation: results.recommendation(),
            decision,
            reasons: results.explanations.iter().flat_map(Explanation::reasons).collect(),
            next,
            notes: results.parts().flat_map(notes).collect(),
            findings: results.explanations.iter().flat_map(|explanation| explanation.findings()).collect(),
            comparisons: results.parts().flat_map(|part| part.as_timed()).collect(),
            gate,
            program: is_a_replay.then_some(ReplayChoices { models: &decision.models }),
            search: only_record.and_then(|record| SearchOutcome::of_record(record, decision)),
            models: searches.iter().filter_map(ModelSearch::new).collect(),
            only_record: only_record.map(StoredRun::from),
            warnings: distinct(results.warnings.iter().chain(records.iter().flat_map(|record| &record.warnings))),
            candidates: results.parts().flat_map(AnalysedCandidate::all_in).collect(),
            records: if only_record.is_some() { Vec::new() } else { records.into_iter().map(Into::into).collect() },
        }
    }
}

/// Runs of different subjects stand side by side as models.
fn subject(records: &[&Record]) -> StoredSubject {
    if let [only] = records {
        return (&only.subject).into();
    }
    let kinds = distinct(records.iter().map(|record| StoredSubject::from(&record.subject).kind));
    StoredSubject { kind: if let [only] = kinds[..] { only } else { SubjectKind::Model }, program: None }
}

fn notes(part: &Part) -> impl Iterator<Item = String> {
    part.notes.iter().map(|note| note.text.clone()).chain(p99(part))
}
