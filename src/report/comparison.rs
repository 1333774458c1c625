//! The document for the results of any job: what to use, why, the table, the next command, and then the details.

use super::document::Level::{Details, Screen, Summary};
use super::document::{Content, Document, Level};
use super::results::Results;
use super::tables::{details, machine, main, program};
use crate::decide::tuned::Tuned;
use crate::explain::{Explanation, ceiling};
use crate::record::stored::JobName;
use crate::record::{Candidate, Listings, Record, Trial, Tuning};
use crate::stats::FEWEST;
use crate::text::{Message, counted, distinct, json, list, shell};

const PYTHON: &str = "Python";

pub fn document(results: &Results, charts: Vec<Content>) -> Document {
    let mut document = Document::new(&list(distinct(results.candidates().map(|candidate| &candidate.workload.model))));
    for Explanation { changes, headline, card, why, warnings, .. } in &results.explanations {
        let denied = changes.iter().filter_map(|changes| changes.denied_gpu.clone());
        document.add("denied", Screen, "", [Content::Warnings(denied.map(Message::from).collect())]);
        let why = Content::lines(card.iter().chain(why).cloned());
        let warnings = Content::Warnings(warnings.clone());
        document.add("recommendation", Screen, "", [Content::Headline(headline.clone()), why, warnings]);
        for (title, lines) in changes.iter().flat_map(|changes| &changes.parts) {
            document.add("findings", Screen, title, [Content::lines(lines.iter().cloned())]);
        }
    }
    let differences = results.warnings.iter().cloned().map(Message::from);
    document.add("differences", Screen, "", [Content::Warnings(differences.collect())]);

    let headings = Content::lines(headings(results));
    let left_out = Content::lines(results.explanations.iter().flat_map(left_out));
    // A program's search has many trials, and the table of its runs has the result.
    let is_program = results.job() == JobName::Program;
    let table = (!is_program).then(|| Content::Table(main::table(results)));
    document.add("times", Screen, "", [headings].into_iter().chain(table).chain([left_out]));
    for record in results.parts().map(|part| &part.record) {
        let medians = format!("The median of {}, with its 95% interval:", counted(record.rounds(), "run"));
        let mut remark = (record.rounds() >= FEWEST).then_some(medians);
        for table in program::main(record) {
            document.add_table("runs", Screen, "", &remark.take().unwrap_or_default(), table);
        }
        for table in program::by_model(record) {
            document.add_table("models", Summary, "By model", "", table);
        }
    }
    document.add("ceiling", Screen, "", [Content::lines(results.rows().into_iter().filter_map(ceiling::sentence))]);
    details::add_operators(&mut document, &results.rows());
    for Explanation { parts, decision, .. } in &results.explanations {
        let record = &parts[0].record;
        if let (Some(_), Some(tuning), Some(_)) = (record.program(), record.tuning(), decision.gain) {
            let is_python = tuning.examined.as_ref().and_then(|examined| examined.is_python);
            let level = |language: &str| if is_python == Some(language != PYTHON) { Details } else { Screen };
            add_listings(&mut document, level, &tuning.code, "");
        }
    }
    let steps = results.explanations.iter().flat_map(|explanation| explanation.advice.iter().chain(&explanation.next));
    document.add("next", Screen, "", [Content::lines(steps.cloned())]);
    let searches = results.explanations.iter().flat_map(|explanation| &explanation.decision.searches);
    for tuned in searches.filter(|tuned| tuned.reason.has_candidates()) {
        add_code(&mut document, tuned);
    }
    document.add("charts", Details, "", charts);
    if is_program {
        document.add_table("trials", Summary, "What was tried", "", main::table(results));
    }

    let mut said = Vec::new();
    let mut others = Vec::new();
    for explanation in &results.explanations {
        for finding in explanation.parts.iter().flat_map(|part| &part.findings) {
            if explanation.has_said(finding) { said.push(json::name(finding.code)) } else { others.push(finding) }
        }
    }
    document.add_findings(Summary, others);
    let asides = results.parts().flat_map(|part| &part.notes).filter(|note| !note.changes_the_answer);
    let mut notes: Vec<_> =
        asides.map(|note| &note.text).chain(results.parts().flat_map(|part| &part.record.warnings)).cloned().collect();
    if !said.is_empty() {
        notes.push(format!("The findings at the start have these codes: {}.", list(distinct(said))));
    }
    document.add("notes", Summary, "Notes", [Content::lines(distinct(notes))]);
    details::add_tables(&mut document, results);

    for Explanation { parts, .. } in &results.explanations {
        let facts = distinct(parts.iter().flat_map(|part| machine::facts(&part.record)));
        let repeat = Message::from("To repeat this run:").command(shell::command(&parts[0].record.command));
        let lines = facts.into_iter().map(Message::from).chain([repeat]);
        document.add("machine", Summary, "Machine", [Content::lines(lines)]);
    }
    document
}

/// What ran, and where. The rows of a program's models name them.
fn headings(results: &Results) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, Explanation { parts, .. }) in results.explanations.iter().enumerate() {
        let record = &parts[0].record;
        if results.explanations.len() > 1 {
            lines.push(format!("[{}] {}, {}, {}", index + 1, record.machine.cpu, record.machine.os, record.created));
        }
        if parts.len() == 1 {
            lines.extend(machine::models(record));
        }
        lines.extend(distinct(parts.iter().flat_map(|part| machine::devices(&part.record))));
    }
    lines
}

/// Why a candidate or a setting has no row.
fn left_out(explanation: &Explanation) -> Vec<Message> {
    let mut lines = Vec::new();
    for Record { candidates, machine, job, .. } in explanation.parts.iter().map(|part| &part.record) {
        // Without a card there is nothing to fix, and with one the fix has been said.
        let needs_no_fix = explanation.card.is_some() || !machine.nvidia.card_present;
        let is_brief =
            |candidate: &Candidate| needs_no_fix && !candidate.requested && candidate.setup.device.is_nvidia();
        let failed = candidates.iter().filter_map(|candidate| Some((candidate, candidate.failure.as_ref()?)));
        let (brief, others): (Vec<_>, Vec<_>) = failed.partition(|(candidate, _)| is_brief(candidate));
        let names = list(brief.iter().map(|(candidate, _)| &candidate.setup.provider));
        lines.extend(brief.first().map(|(_, failure)| format!("{names} unavailable: {}.", failure.cause).into()));
        for (candidate, failure) in others {
            let words = format!("{} {}: {failure}", candidate.name, json::name(candidate.status));
            lines.push(match failure.command() {
                Some(command) => {
                    Message::from(words.replace(&format!("`{command}`"), "this command") + ":").command(command)
                }
                None => words.into(),
            });
        }
        let said: Vec<_> =
            candidates.iter().map(|candidate| candidate.failure.as_ref().map(ToString::to_string)).collect();
        let is_said = |trial: &&Trial| said.contains(&trial.reason);
        let trials = job
            .tuning()
            .into_iter()
            .flat_map(|tuning| &tuning.trials)
            .filter(|trial| !trial.untried && !is_said(trial));
        lines.extend(trials.filter_map(|trial| Some(format!("{}: {}.", trial.name, trial.reason.as_ref()?).into())));
    }
    distinct(lines)
}

/// `model` follows each language's name.
fn add_listings(document: &mut Document, level: impl Fn(&str) -> Level, code: &Listings, model: &str) {
    for (language, code) in [("Rust (ort)", &code.rust), (PYTHON, &code.python), ("C#", &code.csharp)] {
        document.add("code", level(language), &format!("{language}{model}"), [Content::Code(code.clone())]);
    }
}

/// It is on the screen only if it changes something.
fn add_code(document: &mut Document, tuned: &Tuned) {
    let level = if tuned.changes_something() { Screen } else { Details };
    let Tuning { code, model_command, .. } = &tuned.tuning;
    let model = tuned.replayed.as_ref().map(|seen| format!(" for {}", seen.name)).unwrap_or_default();
    add_listings(document, |_| level, code, &model);
    let write_it = |command: &String| Message::from("To write the file that the code opens:").command(command.clone());
    document.add("code", level, "", [Content::lines(model_command.iter().map(write_it))]);
}
