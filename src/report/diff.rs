//! Old against new, for a terminal and for a pull request.

use super::markdown;
use super::table::Table;
use crate::analysis::regression::{Change, Diff, Gate, Growth, Judgement, Outputs, Phase};
use crate::text::units::{percent, signed_percent, size, time};
use crate::text::{list, wrap};

pub fn text(diff: &Diff) -> String {
    let bullets = |lines: &[String]| lines.iter().map(|line| wrap(line, "- ")).collect::<String>();
    let mut text = if diff.phases.is_empty() { String::new() } else { table(diff, |_| true).to_text() + "\n" };
    text += &format!("{}\n{}", set_up(diff), bullets(&diff.changes));
    text.extend(notes(diff).iter().map(|note| wrap(note, "")));
    text.extend(verdicts(diff).into_iter().map(|(title, lines)| format!("\n{title}\n{}", bullets(lines))));
    text
}

/// The verdict first. A phase that does not gate is shown only if it moved.
pub fn markdown(diff: &Diff) -> String {
    let verdicts =
        verdicts(diff).into_iter().flat_map(|(title, lines)| [format!("**{title}**\n"), markdown::bullets(lines)]);
    let is_shown = |change: &Change| {
        diff.gate.phases.contains(&change.phase)
            || change.phase == Phase::Steady
            || [Judgement::Slower, Judgement::Faster].contains(&change.judgement)
    };
    let table = (!diff.phases.is_empty()).then(|| markdown::table(&table(diff, is_shown)));
    let rest = [
        format!("{}\n", set_up(diff)),
        markdown::bullets(&diff.changes),
        "Notes:\n".to_owned(),
        markdown::bullets(&notes(diff)),
    ];
    let blocks = ["### epbench: old against new\n".to_owned()].into_iter().chain(verdicts).chain(table).chain(rest);
    blocks.filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Headings, each with its sentences.
fn verdicts(diff: &Diff) -> Vec<(&'static str, &[String])> {
    let mut all = vec![("Regression:", &diff.regressions[..]), ("These were not judged:", &diff.not_judged[..])];
    all.retain(|(_, lines)| !lines.is_empty());
    if all.is_empty() { vec![("No regression.", &[])] } else { all }
}

fn set_up(diff: &Diff) -> &'static str {
    match (diff.changes.is_empty(), diff.phases.is_empty()) {
        (false, _) => "What changed:",
        (true, false) if diff.has_hashes => "The runtime, driver, model and machine are the same.",
        (true, false) => "The runtime, driver and machine are the same, as are the model's name and size.",
        (true, true) => "No candidate was measured in both.",
    }
}

/// The rules first.
fn notes(diff: &Diff) -> Vec<String> {
    let Gate { max_slowdown, allowance, phases } = &diff.gate;
    let (limit, allowance) = (percent(*max_slowdown), percent(*allowance));
    let times =
        list(phases.iter().filter(|phase| ![Phase::Memory, Phase::Outputs].contains(phase)).map(|phase| phase.name()));
    let rules = [
        (!times.is_empty()).then(|| format!(
            "A slowdown in {times} fails if it is above {limit}, and its whole interval is above the {allowance} allowance for runs made at different times."
        )),
        phases.contains(&Phase::Memory).then(|| format!("Peak memory fails if it grows by more than {limit}.")),
    ];
    rules.into_iter().flatten().chain(diff.notes.iter().cloned()).collect()
}

fn table(diff: &Diff, is_shown: impl Fn(&Change) -> bool) -> Table {
    let times = diff.phases.iter().filter(|change| is_shown(change)).map(time_row);
    let mut rows: Vec<_> =
        times.chain(diff.memory.iter().map(memory_row)).chain(diff.outputs.iter().map(outputs_row)).collect();
    rows.sort_by_key(|row| diff.phases.iter().position(|change| change.candidate == row[0]));
    Table::new(["", "phase", "result", "old", "new", "change", "95% interval"], rows).with_words(3)
}

fn time_row(change: &Change) -> Vec<String> {
    let bounds = change.low.zip(change.high).map(|(low, high)| [low, high].map(signed_percent).join(" to "));
    let figures =
        [time(change.old_ms), time(change.new_ms), signed_percent(change.slowdown), bounds.unwrap_or("-".to_owned())];
    [change.candidate.clone(), change.phase.name(), result(change.judgement)].into_iter().chain(figures).collect()
}

fn memory_row(growth: &Growth) -> Vec<String> {
    let figures = [size(growth.old_bytes), size(growth.new_bytes), signed_percent(growth.growth)];
    [growth.candidate.clone(), format!("{} memory", growth.kind), result(growth.judgement)]
        .into_iter()
        .chain(figures)
        .collect()
}

fn outputs_row(outputs: &Outputs) -> Vec<String> {
    let is_same = outputs.judgement == Judgement::WithinLimit;
    vec![
        outputs.candidate.clone(),
        "outputs".to_owned(),
        if is_same { "the same".to_owned() } else { result(outputs.judgement) },
    ]
}

fn result(judgement: Judgement) -> String {
    String::from(match judgement {
        Judgement::Regression => "REGRESSION",
        Judgement::Slower => "slower",
        Judgement::Faster => "faster",
        Judgement::WithinNoise => "within noise",
        Judgement::WithinLimit => "within limit",
        Judgement::TooFewRounds | Judgement::NotJudged => "not judged",
    })
}
