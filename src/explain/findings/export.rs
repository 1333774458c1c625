//! What a model's file shows of a slow export. Only a measurement tells what that costs.

use super::evidence::{Evidence, RowInContext, per_call};
use crate::analysis::{Question, Row};
use crate::explain::rewrite::places;
use crate::flags::repeat::again;
use crate::model::RewriteStep;
use crate::provider::{BASE, Spec};
use crate::text::{Message, distinct, list};

pub fn weights_as_inputs(subject: &RowInContext) -> Option<Evidence> {
    let model = &subject.row.candidate.model;
    let sign = model.signs.iter().find(|sign| sign.step == RewriteStep::Weights)?;
    let evidence = format!("{} has {}, so the runtime cannot optimise them.", model.name, places(*sign));
    to_measure(subject, evidence, fastest(subject), ("rewrite", "1"))
}

pub fn could_rewrite(subject: &RowInContext) -> Option<Evidence> {
    let model = &subject.row.candidate.model;
    let signs: Vec<_> =
        model.signs.iter().filter(|sign| sign.step != RewriteStep::Weights).copied().map(places).collect();
    let evidence = format!("{} has {}. A rewrite may be faster, with the same answers.", model.name, list(&signs));
    if signs.is_empty() { None } else { to_measure(subject, evidence, fastest(subject), ("rewrite", "1")) }
}

/// ARM's processors compute in fp16.
pub fn fp16_on_cpu(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let is_x86 = subject.compared.record.machine.arch.starts_with("x86");
    if !(candidate.setup.is_base() && candidate.model.precision.is_half() && is_x86) {
        return None;
    }
    let (name, precision) = (&candidate.model.name, candidate.model.precision.name());
    let evidence = format!(
        "{name} is {precision}, but {} computes in fp32. The changes between the two can slow each call.",
        BASE.name
    );
    to_measure(subject, evidence, subject.row, ("convert", "fp32"))
}

fn fastest<'a>(subject: &RowInContext<'a>) -> Row<'a> {
    let rows = subject.rivals.iter().copied().chain([subject.row]);
    let same = rows.filter(|row| row.candidate.model.name == subject.row.candidate.model.name);
    same.min_by(|a, b| a.time(Question::Steady).total_cmp(&b.time(Question::Steady))).unwrap_or(subject.row)
}

/// `None` if the run has that key already, or epbench made the model.
fn to_measure(subject: &RowInContext, evidence: String, row: Row, (key, value): (&str, &str)) -> Option<Evidence> {
    let record = &subject.compared.record;
    let specs = || record.candidates.iter().filter_map(|candidate| candidate.parsed_spec());
    if subject.row.candidate.has_a_made_model() || specs().any(|spec| spec.get(key) == Some(value)) {
        return None;
    }
    let own = row.candidate.parsed_spec()?;
    let both = distinct([own.clone(), own.without("label").with(key, value)].iter().map(Spec::to_string)).join(",");
    per_call(0.0, evidence, Message::from("To measure the cure:").command(again(record, &[["ep", &both]], &["ep"])))
}
