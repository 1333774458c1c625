//! Explanations of a result. Each has its evidence in figures and one thing to do.

mod arithmetic;
mod evidence;
mod export;
pub(super) mod outputs;
mod start;
mod steady;
pub(super) mod trust;

use self::evidence::{Evidence, RowInContext};
use crate::analysis::Compared;
use crate::decide::Decision;
use crate::decide::ranking::{self, Scope};
use crate::record::{Finding, FindingCode};

type FindingRule = fn(&RowInContext) -> Option<Evidence>;

const RULES: [(FindingCode, Scope, FindingRule); 28] = [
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
    (FindingCode::WeightsAsInputs, Scope::Work, export::weights_as_inputs),
    (FindingCode::Fp16OnCpu, Scope::Work, export::fp16_on_cpu),
    (FindingCode::CouldRewrite, Scope::Work, export::could_rewrite),
    (FindingCode::CopyBound, Scope::Steady, steady::copy_bound),
    (FindingCode::ModelTooSmall, Scope::Steady, steady::model_too_small),
    (FindingCode::PreprocessBound, Scope::Row, steady::preprocess_bound),
    (FindingCode::SlowAfterIdle, Scope::Steady, steady::slow_after_idle),
    (FindingCode::ShapeChange, Scope::Steady, steady::shape_change),
    (FindingCode::GpuShared, Scope::Row, steady::gpu_shared),
    (FindingCode::GpuMemoryFull, Scope::Row, steady::gpu_memory_full),
    (FindingCode::NoisyMachine, Scope::Machine, steady::noisy_machine),
];

/// Applies each rule to each row.
pub fn find(compared: &Compared, decision: &Decision) -> Vec<Finding> {
    let mut findings: Vec<(Scope, Finding)> = Vec::new();
    for (_, rows) in compared.groups() {
        for &row in &rows {
            let rivals = rows.iter().filter(|other| other.index != row.index && other.is_padded() == row.is_padded());
            let subject = RowInContext { compared, row, rivals: rivals.copied().collect() };
            for (code, scope, rule) in
                RULES.into_iter().filter(|(_, scope, _)| *scope == Scope::Outputs || !row.is_padded())
            {
                let Some(Evidence { at_stake_ms, evidence, advice }) = rule(&subject) else { continue };
                let needs_name =
                    !matches!(scope, Scope::Start | Scope::Work | Scope::Machine) || code == FindingCode::NoisyMachine;
                let finding = Finding::new(code, row.name(), at_stake_ms, evidence, advice);
                findings.push((scope, Finding { needs_name, ..finding }));
            }
        }
    }
    ranking::rank(findings, compared, decision)
}
