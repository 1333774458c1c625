//! Explanations of a result. Each has its evidence in figures and one thing to do.

mod arithmetic;
pub mod finding;
pub(super) mod outputs;
mod start;
mod steady;
mod subject;
pub(super) mod trust;

use self::finding::{Finding, FindingCode};
use self::subject::{Seen, Subject};
use crate::analysis::Row;
use crate::analysis::comparison::compared::Compared;
use crate::analysis::comparison::pair::Question;
use crate::decide::{Decision, Reason, eligibility};
use crate::provider::Class;
use crate::record::Job;

type Rule = fn(&Subject) -> Option<Seen>;

/// Whom a finding is about, and so how often it is said.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// Each row, even a padded twin.
    Outputs,
    /// Each row's cold start.
    Start,
    /// Each row's warm calls.
    Steady,
    Row,
    /// Once for all the rows of which the same can be said.
    Work,
    /// Once for the whole run.
    Machine,
}

const RULES: [(FindingCode, Scope, Rule); 25] = [
    (FindingCode::OutputsDiffer, Scope::Outputs, outputs::outputs_differ),
    (FindingCode::AccuracyDrop, Scope::Outputs, outputs::accuracy_drop),
    (FindingCode::NotFinite, Scope::Outputs, trust::not_finite),
    (FindingCode::Departs, Scope::Outputs, outputs::departs),
    (FindingCode::InventedInput, Scope::Work, trust::invented_input),
    (FindingCode::EmptyOutput, Scope::Work, trust::empty_output),
    (FindingCode::RandomOutputs, Scope::Work, trust::random_outputs),
    (FindingCode::MachineBusy, Scope::Machine, trust::machine_busy),
    (FindingCode::StartupDominates, Scope::Start, start::startup_dominates),
    (FindingCode::EngineBuild, Scope::Row, start::engine_build),
    (FindingCode::CacheHelps, Scope::Row, start::cache_helps),
    (FindingCode::SlowWarmup, Scope::Start, start::slow_warmup),
    (FindingCode::ShapeChange, Scope::Start, start::new_shapes),
    (FindingCode::PartialPlacement, Scope::Steady, steady::partial_placement),
    (FindingCode::SlowInt8, Scope::Steady, arithmetic::int8_as_floats),
    (FindingCode::SlowInt8, Scope::Steady, arithmetic::dynamic_int8),
    (FindingCode::Denormals, Scope::Steady, arithmetic::denormals),
    (FindingCode::CopyBound, Scope::Steady, steady::copy_bound),
    (FindingCode::ModelTooSmall, Scope::Steady, steady::model_too_small),
    (FindingCode::PreprocessBound, Scope::Row, steady::preprocess_bound),
    (FindingCode::SlowAfterIdle, Scope::Steady, steady::slow_after_idle),
    (FindingCode::ShapeChange, Scope::Steady, steady::shape_change),
    (FindingCode::GpuShared, Scope::Row, steady::gpu_shared),
    (FindingCode::GpuMemoryFull, Scope::Row, steady::gpu_memory_full),
    (FindingCode::NoisyMachine, Scope::Machine, steady::noisy_machine),
];

/// Wrong outputs first, then the finding that explains the decision, then doubts, then the most time at stake.
pub fn find(compared: &Compared, decision: &Decision) -> Vec<Finding> {
    let mut findings: Vec<(Scope, Finding)> = Vec::new();
    for (_, rows) in compared.groups() {
        for &row in &rows {
            let rivals = rows.iter().filter(|other| other.index != row.index && other.is_padded() == row.is_padded());
            let subject = Subject { compared, row, rivals: rivals.copied().collect() };
            for (code, scope, rule) in
                RULES.into_iter().filter(|(_, scope, _)| *scope == Scope::Outputs || !row.is_padded())
            {
                let Some(Seen { at_stake_ms, evidence, advice }) = rule(&subject) else { continue };
                let needs_name =
                    !matches!(scope, Scope::Start | Scope::Work | Scope::Machine) || code == FindingCode::NoisyMachine;
                let finding = Finding::new(code, row.name(), at_stake_ms, evidence, advice);
                findings.push((scope, Finding { needs_name, ..finding }));
            }
        }
    }
    findings.sort_by(|(_, a), (_, b)| b.at_stake_ms.unwrap_or(f64::MAX).total_cmp(&a.at_stake_ms.unwrap_or(f64::MAX)));

    if let Some((row, wanted)) = slow_row(compared, decision) {
        let builds_at_start = wanted == Scope::Start && row.candidate.setup.rebuilds();
        let explains = |(scope, finding): &&mut (Scope, Finding)| {
            finding.candidate == row.name()
                && (*scope == wanted || (builds_at_start && finding.code == FindingCode::EngineBuild))
        };
        if let Some((_, finding)) = findings.iter_mut().find(explains) {
            finding.decides = true;
        }
    }
    findings.sort_by_key(|(scope, finding)| (*scope != Scope::Outputs, !finding.decides));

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

/// The row whose slowness explains the decision, and where it is slow: one that starts too slowly to win at once, or
/// else an accelerator that loses.
fn slow_row<'a>(compared: &'a Compared, decision: &Decision) -> Option<(Row<'a>, Scope)> {
    let [rows] = &eligibility::groups(compared)[..] else { return None };
    match (compared.record.job(), &decision.reason) {
        (Job::Compare, Reason::BreakEven { steps }) => Some((compared.row(&steps[1].candidate)?, Scope::Start)),
        (Job::Compare, Reason::OnlyCandidate) if compared.rows().len() == 1 => Some((rows[0], Scope::Start)),
        (Job::Compare | Job::Replay, _) => rows.iter().find_map(|&row| {
            let loses_to = |other: &Row, question| compared.beats(*other, row, question);
            let is_on_the_cpu = |other: &&Row| other.candidate.setup.device.class == Class::Cpu;
            if !matches!(row.candidate.setup.device.class, Class::Gpu | Class::Npu) {
                None
            } else if rows.iter().filter(is_on_the_cpu).any(|other| loses_to(other, Question::Steady)) {
                Some((row, Scope::Steady))
            } else {
                rows.iter().any(|other| loses_to(other, Question::FirstResult)).then_some((row, Scope::Start))
            }
        }),
        _ => None,
    }
}
