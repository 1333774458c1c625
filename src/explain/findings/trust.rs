//! What makes the work that was timed another than the user's, or its outputs hard to trust.

use super::evidence::{Evidence, RowInContext, doubt};
use crate::model::{Element, Origin};
use crate::record::{Candidate, InputFacts, Record};
use crate::text::{counted, list, quoted, shell};

pub fn not_finite(subject: &RowInContext) -> Option<Evidence> {
    let candidate = subject.row.candidate;
    let outputs =
        candidate.outputs.as_ref().map(|outputs| &outputs.not_finite).filter(|outputs| !outputs.is_empty())?;
    let values = counted(outputs.values().fold(0, |sum: usize, &count| sum.saturating_add(count as usize)), "value");
    let is_sound = |other: &Candidate| other.outputs.as_ref().is_some_and(|outputs| outputs.not_finite.is_empty());
    let advice = match subject.rivals.iter().find(|rival| is_sound(rival.candidate)) {
        Some(rival) if rival.candidate.setup.precision < candidate.setup.precision => {
            format!("{} gives none at {}, so try that precision.", rival.name(), rival.candidate.setup.precision.name())
        }
        Some(rival) => format!("{} gives none, so use that.", rival.name()),
        None if has_invented_inputs(subject) => {
            "Give real inputs with --input; if it stays, check the export.".to_owned()
        }
        None => "Unless the model is meant to give these, check the inputs and the export.".to_owned(),
    };
    doubt(format!("It gives NaN or infinity for {values} of {}.", quoted(outputs.keys())), advice)
}

pub fn invented_input(subject: &RowInContext) -> Option<Evidence> {
    let inputs =
        Some(subject.row.candidate.model.inputs_from(&[Origin::Steering])).filter(|inputs| !inputs.is_empty())?;
    let used = |input: &&InputFacts| match input.element {
        Element::Text => format!("{}=\"{}\"", input.name, input.values.join("|")),
        _ => format!("{}={}", input.name, input.values.join("|")),
    };
    let flag = |input: &&InputFacts| {
        let value = if input.element == Element::Text { "TEXT" } else { "VALUE" };
        format!("--input {}", shell::quote(&format!("{}={value}", input.name)))
    };
    let (these, them) = if inputs.len() == 1 { ("This value decides", "it") } else { ("These values decide", "them") };
    let values = list(inputs.iter().map(used));
    let evidence =
        format!("epbench invented {values}. {these} how much work a call is, so the times hold only for {them}.");
    doubt(evidence, format!("Give your own with {}.", inputs.iter().map(flag).collect::<Vec<_>>().join(" ")))
}

pub fn empty_output(subject: &RowInContext) -> Option<Evidence> {
    let empty = &subject.row.candidate.outputs.as_ref().filter(|outputs| !outputs.empty.is_empty())?.empty;
    let (inputs, advice) = if has_invented_inputs(subject) {
        ("Invented inputs leave", "Give a real input in which the model finds something, with --image or --input.")
    } else {
        ("The inputs leave", "Give one in which the model finds something; a folder's first image is timed.")
    };
    let evidence = format!("{inputs} {} empty, so the work for each thing that is found was not timed.", quoted(empty));
    doubt(evidence, advice)
}

pub fn random_outputs(subject: &RowInContext) -> Option<Evidence> {
    let random = &subject.row.candidate.outputs.as_ref().filter(|outputs| !outputs.random.is_empty())?.random;
    let evidence =
        format!("The same inputs give other values of {} on each call. The times are still right.", quoted(random));
    doubt(evidence, "To compare them, set the model's noise to zero with --input, if it has such an input.")
}

pub fn machine_busy(subject: &RowInContext) -> Option<Evidence> {
    busy(&subject.compared.record)
}

pub fn busy(record: &Record) -> Option<Evidence> {
    let others = record.busy()?;
    doubt(format!("Other programs used {others}, so these results may be wrong."), "Close them and run again.")
}

fn has_invented_inputs(subject: &RowInContext) -> bool {
    !subject.row.candidate.model.inputs_from(&[Origin::Invented, Origin::Steering]).is_empty()
}
