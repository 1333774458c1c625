//! Explanations of a result. Each has its evidence in figures and one thing to do.

mod start;
mod steady;
mod subject;
mod trust;

use serde::Serialize;

use self::subject::{Seen, Subject};
use super::compare::Question;
use super::compared::Compared;
use crate::text::units::Millis;
use crate::text::{distinct, list};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub candidate: String,
    /// The evidence, then the advice.
    pub message: String,
    pub evidence: String,
    pub advice: String,
    /// In a program that starts once and makes a thousand calls. `None` where more than time is at stake.
    pub at_stake_ms: Option<Millis>,
    /// It is the reason for the recommendation.
    pub decides: bool,
}

type Rule = fn(&Subject) -> Option<Seen>;

/// Whom a finding is about, and so how often it is said.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// Each row, even a padded twin.
    Answers,
    /// Each row's cold start.
    Start,
    /// Each row's warm calls.
    Steady,
    Row,
    /// Once for all the rows of which the same can be said.
    Work,
    /// Once.
    Machine,
}

const RULES: [(&str, Scope, Rule); 21] = [
    ("outputs-differ", Scope::Answers, trust::outputs_differ),
    ("accuracy-drop", Scope::Answers, trust::accuracy_drop),
    ("not-finite", Scope::Answers, trust::not_finite),
    ("invented-input", Scope::Work, trust::invented_input),
    ("empty-output", Scope::Work, trust::empty_output),
    ("random-outputs", Scope::Work, trust::random_outputs),
    ("machine-busy", Scope::Machine, trust::machine_busy),
    ("startup-dominates", Scope::Start, start::startup_dominates),
    ("engine-build", Scope::Row, start::engine_build),
    ("cache-helps", Scope::Row, start::cache_helps),
    ("slow-warmup", Scope::Start, start::slow_warmup),
    ("shape-change", Scope::Start, start::new_shapes),
    ("partial-placement", Scope::Steady, steady::partial_placement),
    ("slow-int8", Scope::Steady, steady::slow_int8),
    ("copy-bound", Scope::Steady, steady::copy_bound),
    ("model-too-small", Scope::Steady, steady::model_too_small),
    ("preprocess-bound", Scope::Row, steady::preprocess_bound),
    ("slow-after-idle", Scope::Steady, steady::slow_after_idle),
    ("shape-change", Scope::Steady, steady::shape_change),
    ("gpu-shared", Scope::Row, steady::gpu_shared),
    ("noisy-machine", Scope::Machine, steady::noisy_machine),
];

/// Wrong answers first, then the finding that explains the `hinge`, then doubts, then the most time at stake.
pub fn of(compared: &Compared, hinge: Option<(usize, Question)>) -> Vec<Finding> {
    let mut findings: Vec<(Scope, Finding)> = Vec::new();
    for (_, rows) in compared.groups() {
        for &row in &rows {
            let rivals =
                rows.iter().copied().filter(|other| other.index != row.index && other.is_padded() == row.is_padded());
            let subject = Subject { compared, row, rivals: rivals.collect() };
            let rules = RULES.iter().filter(|(_, scope, _)| *scope == Scope::Answers || !row.is_padded());
            findings.extend(rules.filter_map(|&(code, scope, rule)| {
                let Seen { at_stake_ms, evidence, advice } = rule(&subject)?;
                let (candidate, message) = (row.name().to_owned(), format!("{evidence} {advice}"));
                Some((scope, Finding { code, candidate, message, evidence, advice, at_stake_ms, decides: false }))
            }));
        }
    }
    findings.sort_by(|(_, a), (_, b)| b.at_stake_ms.unwrap_or(f64::MAX).total_cmp(&a.at_stake_ms.unwrap_or(f64::MAX)));
    let deciding = hinge.and_then(|(index, question)| {
        let candidate = &compared.record.candidates[index];
        let wanted = if question == Question::Steady { Scope::Steady } else { Scope::Start };
        let builds =
            |finding: &Finding| finding.code == "engine-build" && wanted == Scope::Start && candidate.setup.rebuilds();
        findings
            .iter_mut()
            .find(|(scope, finding)| finding.candidate == candidate.name && (*scope == wanted || builds(finding)))
    });
    deciding.into_iter().for_each(|(_, finding)| finding.decides = true);
    findings.sort_by_key(|(scope, finding)| (*scope != Scope::Answers, !finding.decides));
    let mut kept: Vec<Finding> = Vec::new();
    for (scope, finding) in findings {
        let repeats = |said: &Finding| match scope {
            Scope::Machine => said.code == finding.code,
            Scope::Work => said.message == finding.message,
            _ => false,
        };
        if !kept.iter().any(repeats) {
            kept.push(finding);
        }
    }
    kept
}

pub fn reasons(findings: &[Finding]) -> Vec<String> {
    let deciding = findings.iter().filter(|finding| finding.decides).flat_map(
        |Finding { candidate, evidence, advice, .. }| {
            [
                if evidence.starts_with(candidate) { evidence.clone() } else { format!("{candidate}: {evidence}") },
                advice.clone(),
            ]
        },
    );
    let doubts = findings
        .iter()
        .map(|finding| finding.code)
        .filter(|code| ["invented-input", "empty-output", "not-finite"].contains(code));
    let doubts = Some(list(distinct(doubts))).filter(|codes| !codes.is_empty());
    let busy = findings.iter().find(|finding| finding.code == "machine-busy");
    let busy =
        busy.map(|_| "Other programs were busy, which can change these figures: see machine-busy below.".to_owned());
    deciding
        .chain(doubts.map(|codes| format!("This may not hold for your own work: see {codes} below.")))
        .chain(busy)
        .collect()
}
