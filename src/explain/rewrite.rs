//! What a rewrite changed, or would change.

use super::notes::Note;
use crate::model::{Places, RewriteStep};
use crate::record::{Record, Rewrite};
use crate::text::{counted, distinct, json, list};

/// What a step is for, in words that can follow "has".
pub fn places(Places { step, count }: Places) -> String {
    let some = |noun| counted(count, noun);
    match step {
        RewriteStep::Fp32 => format!("{} in half precision", some("tensor")),
        RewriteStep::Weights => format!("{} listed as inputs", some("weight")),
        RewriteStep::Activations => format!("{} made of several nodes", some("activation")),
        RewriteStep::Gelu => format!("{} made of several nodes", some("GELU activation")),
        RewriteStep::Transformer => format!("{} made of several nodes", some("transformer layer")),
        RewriteStep::Attention => format!("{} made of several nodes", some("attention layer")),
        RewriteStep::Normalisations => format!("{} made of several nodes", some("normalisation")),
        RewriteStep::CleanUp => some("needless node"),
        RewriteStep::SlowOperators => format!("{} with a slow operator", some("node")),
        RewriteStep::Folded => format!("{} that can join the weights", some("constant")),
        RewriteStep::Opset => format!("opset {count}"),
        RewriteStep::Fixed => format!("{count} free {}", if count == 1 { "axis" } else { "axes" }),
    }
}

fn change(found: Places) -> String {
    let places = places(found);
    match found.step {
        RewriteStep::Fp32 => format!("made fp32 of {places}"),
        RewriteStep::Weights => format!("made constants of {places}"),
        RewriteStep::CleanUp => format!("removed {places}"),
        RewriteStep::SlowOperators => format!("replaced {places}"),
        RewriteStep::Folded => format!("folded {} into the weights", counted(found.count, "constant")),
        RewriteStep::Opset => format!("went back to {places}"),
        RewriteStep::Fixed => format!("fixed {places}"),
        _ => format!("fused {}", places.trim_end_matches(" made of several nodes")),
    }
}

pub fn what_changed(Rewrite { from, changes, left_out, .. }: &Rewrite) -> String {
    let steps = list(left_out.iter().map(json::name));
    let left_out = if steps.is_empty() { steps } else { format!(" These steps did not pass the check: {steps}.") };
    if changes.is_empty() {
        return format!("In {from}, epbench changed nothing.{left_out}");
    }
    format!("In {from}, epbench {}.{left_out}", list(changes.iter().copied().map(change)))
}

pub fn notes(record: &Record) -> Vec<Note> {
    let said = record.measured().flat_map(|candidate| {
        candidate.rewrites.iter().map(|rewrite| format!("{}: {}", candidate.name, what_changed(rewrite)))
    });
    // A program may have many models, and its user needs no edit to try them.
    distinct(said).into_iter().map(if record.program().is_some() { Note::aside } else { Note::warning }).collect()
}
