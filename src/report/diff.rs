//! Old against new, for a terminal and for a pull request.

use super::document::{Content, Document, Level};
use super::table::{Table, line};
use super::write::{markdown, terminal};
use crate::analysis::regression::{DiffLimits, Fall, Gated, Judgement, MemoryChange, Outputs, TimeChange};
use crate::explain::diff::{Diff, phase_in_words};
use crate::text::{amount, distinct, json, percent, points, signed_percent, size, small_percent, time};

pub fn text(diff: &Diff) -> String {
    terminal::write(&document(diff, |_| true), Level::Screen)
}

/// A phase that does not gate is shown only if it moved.
pub fn markdown(diff: &Diff) -> String {
    let moved = |change: &TimeChange| matches!(change.judgement, Judgement::Slower | Judgement::Faster);
    let gates = |change: &TimeChange| change.phase == Gated::Steady || diff.gate.phases.contains(&change.phase);
    markdown::write(&document(diff, |change| gates(change) || moved(change)))
}

fn document(diff: &Diff, is_shown: impl Fn(&TimeChange) -> bool) -> Document {
    let mut document = Document::new("old against new");
    let mut add = |id, title, content| document.add(id, Level::Screen, title, [content]);
    let has_passed = diff.regressions.is_empty() && diff.not_judged.is_empty();
    let headline = match (diff.changed_answers.is_empty(), has_passed) {
        (false, true) => Some("The answers changed. Nothing that is gated got worse."),
        (false, false) => diff.regressions.is_empty().then_some("The answers changed."),
        (true, true) if !diff.unknown_answers.is_empty() => {
            Some("Nothing that is gated got worse. The answers could not be compared.")
        }
        (true, _) => has_passed.then_some("No regression."),
    };
    add("verdict", "", Content::lines(headline));
    add("verdict", "Better", Content::lines(improvements(diff)));
    add("verdict", "Regression", Content::lines(diff.regressions.clone()));
    add("next", "", Content::lines(diff.next.clone()));
    add("verdict", "Answers", Content::lines([diff.changed_answers.clone(), diff.unknown_answers.clone()].concat()));
    add("verdict", "These were not judged", Content::lines(diff.not_judged.clone()));
    add("table", "", Content::Table(table(diff, is_shown)));
    add("changes", "What changed", Content::lines(diff.changes.clone()));
    add("notes", "Notes", Content::lines(notes(diff)));
    document
}

/// Lists what got better in a program's runs, which are compared to see whether a fix helped.
fn improvements(diff: &Diff) -> Vec<String> {
    let times = diff.phases.iter().filter(|change| is_of_runs(diff) && change.judgement == Judgement::Faster);
    let times = times.filter(|change| change.phase != Gated::Session && change.phase != Gated::Steady).map(|change| {
        format!(
            "{}, {}: {} -> {}",
            change.candidate,
            phase_in_words(change.phase),
            time(change.old_ms),
            time(change.new_ms)
        )
    });
    let memory = diff.memory.iter().filter(|growth| growth.judgement == Judgement::Smaller).map(|growth| {
        format!(
            "{}, {} memory: {} -> {}",
            growth.candidate,
            growth.kind,
            size(growth.old_bytes),
            size(growth.new_bytes)
        )
    });
    times.chain(memory).collect()
}

fn is_of_runs(diff: &Diff) -> bool {
    diff.phases.iter().any(|change| change.phase == Gated::Whole)
}

fn set_up(diff: &Diff) -> Option<&'static str> {
    match diff.changes.is_empty() {
        _ if is_of_runs(diff) || (diff.phases.is_empty() && diff.rates.is_empty()) => None,
        true if diff.has_hashes => Some("The runtime, driver, model and machine are the same."),
        true => Some("The runtime, driver and machine are the same, as are the model's name and size."),
        false => None,
    }
}

/// Gives the notes, with the rules of the gate first.
fn notes(diff: &Diff) -> Vec<String> {
    let DiffLimits { max_slowdown, allowance, max_drop, phases, .. } = &diff.gate;
    let [limit, allowance, max_drop] = [*max_slowdown, *allowance, *max_drop].map(percent);
    let rule = |phase: &Gated| match phase {
        Gated::Outputs => "Outputs fail if they move by more than the tolerance.".to_owned(),
        Gated::Memory => format!("Peak memory fails if it grows by more than {limit}."),
        Gated::Accuracy => format!("Accuracy fails if it falls by more than {max_drop}."),
        Gated::Rate => format!(
            "A rate fails if it falls by more than {limit}, and the two ranges are more than {allowance} apart."
        ),
        _ if is_of_runs(diff) && diff.phases.iter().all(|change| change.low.is_none()) => {
            format!("A time fails if it grows by more than {limit}.")
        }
        _ => format!(
            "A time fails if it grows by more than {limit}, and its whole interval is above the {allowance} allowance for runs made at different times, or if it doubles."
        ),
    };
    let mut notes =
        vec![format!("The gate is --gate {}.", phases.iter().map(json::name).collect::<Vec<_>>().join(","))];
    notes.extend(distinct(phases.iter().map(rule)));
    if diff.gate.is_usual && !is_of_runs(diff) {
        notes.push("Other outputs from the same model fail too.".to_owned());
    }
    notes.extend(set_up(diff).map(str::to_owned));
    [notes, diff.notes.clone()].concat()
}

fn table(diff: &Diff, is_shown: impl Fn(&TimeChange) -> bool) -> Table {
    let mut rows: Vec<_> = diff.phases.iter().filter(|change| is_shown(change)).map(time_row).collect();
    for MemoryChange { candidate, kind, old_bytes, new_bytes, growth, judgement } in &diff.memory {
        let [old, new] = [*old_bytes, *new_bytes].map(size);
        rows.push(line(candidate, [format!("{kind} memory"), result(*judgement), old, new, signed_percent(*growth)]));
    }
    for Fall { candidate, old, new, judgement } in &diff.rates {
        let change = if *old > 0.0 { signed_percent(new / old - 1.0) } else { String::new() };
        rows.push(line(candidate, ["rate".to_owned(), result(*judgement), amount(*old), amount(*new), change]));
    }
    for Fall { candidate, old, new, judgement } in &diff.accuracy {
        let change = signed_percent(new - old);
        rows.push(line(candidate, ["accuracy".to_owned(), result(*judgement), points(*old), points(*new), change]));
    }
    rows.extend(diff.outputs.iter().map(outputs_row));
    rows.sort_by_key(|row| diff.phases.iter().position(|change| change.candidate == row[0]));
    Table::new(["", "measure", "result", "old", "new", "change", "95% interval"], rows).with_words(3)
}

fn time_row(change: &TimeChange) -> Vec<String> {
    let bounds = change.low.zip(change.high).map(|(low, high)| [low, high].map(signed_percent).join(" to "));
    let figures =
        [time(change.old_ms), time(change.new_ms), signed_percent(change.slowdown), bounds.unwrap_or_default()];
    [line(&change.candidate, [phase_in_words(change.phase), result(change.judgement)]), figures.into()].concat()
}

fn outputs_row(outputs: &Outputs) -> Vec<String> {
    let is_same = outputs.judgement == Judgement::WithinLimit;
    let result = if is_same { "the same".to_owned() } else { result(outputs.judgement) };
    let change = outputs.distance.map(small_percent).unwrap_or_default();
    line(&outputs.candidate, ["outputs".to_owned(), result, String::new(), String::new(), change])
}

fn result(judgement: Judgement) -> String {
    match judgement {
        Judgement::Regression => "REGRESSION".to_owned(),
        Judgement::TooFewRounds => "not judged".to_owned(),
        other => json::name(other).replace('-', " "),
    }
}
