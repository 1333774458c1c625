//! Kinds of number with which a provider is slow.

use super::evidence::{Evidence, NOTABLE, RowInContext, per_call};
use crate::analysis::Row;
use crate::analysis::comparison::pair::Question;
use crate::model::Precision;
use crate::provider::Provider;
use crate::text::{counted, figure, percent, time};

/// One of them slows down a whole vector's product, so few are enough.
const MANY_DENORMALS: f64 = 0.001;

pub fn int8_as_floats(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let provider = Provider::find(&candidate.setup.provider).filter(|provider| provider.lacks_int8)?;
    let on_it = || candidate.operators.iter().filter(|operator| operator.provider == provider.ort_name);
    if on_it().any(|operator| operator.op.contains("Integer") || operator.op == "MatMulNBits") {
        return None;
    }
    let evidence = format!(
        "{} gains nothing from int8. It has no int8 kernels for this model, so at each call it turns the values back \
         into floats, in {}.",
        provider.name,
        counted(on_it().find(|operator| operator.op == "DequantizeLinear")?.nodes, "DequantizeLinear node")
    );
    per_call(subject.steady(), evidence, "For speed, use fp16 on cuda, or int8 on tensorrt.")
}

pub fn dynamic_int8(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let nodes = candidate.operators.iter().find(|operator| operator.op == "ConvInteger")?.nodes;
    let cause = format!(
        "Its convolutions are quantised dynamically, in {}, so their inputs become int8 at each call.",
        counted(nodes, "ConvInteger node")
    );
    // Two models that were named are no rivals, but one may well be the other's original.
    let in_floats = |other: &Row| {
        let is_alike = other.candidate.setup.provider == candidate.setup.provider
            && other.candidate.model.inputs == candidate.model.inputs;
        is_alike && other.candidate.setup.precision < Precision::Int8
    };
    let cure = "the fp32 model, or quantise that statically, as convert=int8 does.";
    let Some(original) = subject.compared.rows().into_iter().find(in_floats) else {
        let advice = format!("Name the fp32 model too, to measure it. If it is faster, use {cure}");
        return per_call(0.0, format!("{cause} That is often slower than fp32."), advice);
    };
    let ms = original.time(Question::Steady);
    let is_slower = subject.compared.beats(original, subject.row, Question::Steady) || subject.steady() >= NOTABLE * ms;
    if !is_slower {
        return None;
    }
    per_call(subject.steady() - ms, format!("{cause} {}", against(subject, original)), format!("Use {cure}"))
}

pub fn denormals(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let share = candidate.model.denormals.filter(|&share| share >= MANY_DENORMALS)?;
    if !candidate.setup.is_base() || candidate.setup.session.flushes_denormals() {
        return None;
    }
    let cause = format!("{} of its weights are denormal: too small for a normal float.", percent(share));
    let flushes = |rival: &&Row| rival.candidate.setup.is_base() && rival.candidate.setup.session.flushes_denormals();
    match subject.rivals.iter().find(flushes) {
        Some(&rival) => {
            let ms = rival.time(Question::Steady);
            if subject.steady() < NOTABLE * ms || subject.compared.beats(subject.row, rival, Question::Steady) {
                return None;
            }
            let advice =
                "Add the session config entry session.set_denormal_as_zero = \"1\" to each session, the first one too.";
            per_call(subject.steady() - ms, format!("{cause} {}", against(subject, rival)), advice)
        }
        // Its original has said it.
        None if candidate.has_a_made_model() && !subject.rivals.is_empty() => None,
        None => {
            let evidence = format!("{cause} Intel's processors are many times slower with those, and AMD's hardly.");
            per_call(0.0, evidence, "Add --ep cpu:flush_denormals=1, to measure what they cost here.")
        }
    }
}

fn against(subject: &RowInContext, rival: Row) -> String {
    let steady_ms = subject.steady();
    let other = rival.time(Question::Steady);
    format!("A call takes {}, {}x the {} of {}.", time(steady_ms), figure(steady_ms / other), time(other), rival.name())
}
