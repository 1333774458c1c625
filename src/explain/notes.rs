//! What a reader should know of how the figures came about.

use super::{quality, shortfall, words};
use crate::analysis::{Compared, Mismatch, Row};
use crate::provider::{BIAS_OPTIMISER, Class};
use crate::record::{BlockKind, Ending, Obstacle, Record};
use crate::text::{counted, distinct, list, list_some, time};

#[derive(Debug, Clone)]
pub struct Note {
    pub text: String,
    pub changes_the_answer: bool,
}

impl Note {
    pub fn aside(text: impl Into<String>) -> Self {
        Self { text: text.into(), changes_the_answer: false }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self { text: text.into(), changes_the_answer: true }
    }
}

/// One sentence for all the rows that have the same thing to say.
fn per_row<I: IntoIterator<Item = String>>(rows: &[Row], say: impl Fn(Row) -> I) -> impl Iterator<Item = String> {
    let said: Vec<_> = rows.iter().flat_map(|&row| say(row).into_iter().map(move |text| (row.name(), text))).collect();
    let named = |text: &String| {
        format!("{}: {text}", list(said.iter().filter(|(_, said_text)| said_text == text).map(|(name, _)| name)))
    };
    distinct(said.iter().map(|(_, text)| text)).into_iter().map(named).collect::<Vec<_>>().into_iter()
}

/// Gives the notes that hold whatever was timed.
pub fn on_candidates(compared: &Compared) -> Vec<Note> {
    let rows = compared.rows();
    let mut notes: Vec<_> = per_row(&rows, not_compared).map(Note::warning).collect();
    notes.extend(distinct(rows.iter().filter_map(calibration)).into_iter().map(Note::aside));
    let assumed = distinct(rows.iter().filter_map(|row| quality::assumed_kind(row.candidate)));
    notes.extend(assumed.into_iter().map(if compared.record.weighs_accuracy() { Note::warning } else { Note::aside }));
    let software = |Row { candidate, .. }: Row| {
        let kind = if candidate.setup.device.class == Class::Npu { "NPU" } else { "GPU" };
        candidate
            .is_on_software()
            .then(|| format!("measured on a software device, which says nothing of a real {kind}'s speed."))
    };
    notes.extend(per_row(&rows, software).map(Note::warning));
    let on_device = |row: Row| {
        row.candidate.setup.on_device.then(|| "data stays on the device, so its times leave out the copies.".to_owned())
    };
    notes.extend(per_row(&rows, on_device).map(Note::aside));
    let optimiser = |row: Row| {
        let note = || format!("measured with the optimiser {BIAS_OPTIMISER} off, as your program must have it.");
        row.candidate.setup.leaves_biases_alone().then(note)
    };
    notes.extend(per_row(&rows, optimiser).map(Note::warning));
    if compared.record.ending == Ending::Interrupted {
        notes.push(Note::warning("The run was interrupted; this is what it had completed."));
    }
    notes
}

pub fn on_times(compared: &Compared) -> Vec<Note> {
    let Record { settings, .. } = &compared.record;
    let rows = compared.rows();
    let mut notes: Vec<_> = per_row(&rows, unsettled).map(Note::warning).collect();
    let fetched = |Row { candidate, .. }: Row| {
        let note =
            "measured on GPU libraries that epbench fetched. The doctor shows whether your program finds its own.";
        (candidate.setup.device.is_nvidia() && candidate.runtime.fetched).then(|| note.to_owned())
    };
    notes.extend(per_row(&rows, fetched).chain(per_row(&rows, copies)).map(Note::aside));
    if settings.profile {
        notes.extend(per_row(&rows, profile).map(Note::warning));
    }
    let versions = distinct(rows.iter().filter_map(|row| row.candidate.runtime.version.as_ref()));
    if versions.len() > 1 {
        notes.push(Note::warning(words::runtimes_differ(&versions)));
    }
    if rows.iter().any(|row| !row.candidate.model.ranges.is_empty()) {
        notes
            .push(Note::aside("Each warm call had a new size, the same for every candidate, and their mean is given."));
    }
    if rows.iter().any(|row| row.is_padded()) {
        let sizes = rows[0].candidate.model.largest_sizes();
        notes.push(Note::aside(format!(
            "Padded rows have {sizes}. Their outputs were not compared with unpadded ones."
        )));
    }
    if rows.iter().any(|row| row.candidate.workload.shared_session) {
        notes.push(Note::aside("Concurrent callers share one session."));
    } else if rows.iter().any(|row| row.candidate.workload.callers > 1) {
        notes.push(Note::aside("Each concurrent caller has a session of its own."));
    }
    if let Some(gap) = settings.gap_ms {
        notes.push(Note::aside(format!("Every call came after {} of idle time, which is not counted.", time(gap))));
    }
    notes.extend(shortfall::decision(compared).map(Note::aside));
    notes
}

fn not_compared(row: Row) -> Vec<String> {
    let all: Vec<_> = row.candidate.outputs.iter().flat_map(|outputs| &outputs.not_compared).collect();
    let obstacles = distinct(all.iter().map(|(_, obstacle)| **obstacle));
    let note = |obstacle: &Obstacle| {
        let names = all.iter().filter(|(_, met)| *met == obstacle).map(|(name, _)| format!("\"{name}\""));
        let is_whole = row.candidate.agreement.is_none() && obstacles.len() == 1;
        let which = if is_whole { String::new() } else { format!(" {}", list_some(names)) };
        format!("the outputs{which} were not compared, because {}.", obstacle.reason())
    };
    obstacles.iter().map(note).collect()
}

fn calibration(row: &Row) -> Option<String> {
    let calibration = row.candidate.model.conversion.as_ref()?.calibration.filter(|found| found.held_out)?;
    let counted_in = match (row.candidate.accuracy, row.candidate.map) {
        (Some(_), _) => " They count in top-1 and top-5 only.",
        (_, Some(_)) => " They count in the mAP, and not in its loss.",
        _ => "",
    };
    let images = counted(calibration.samples, if calibration.of_images { "image" } else { "sample" });
    Some(format!("int8 was calibrated on {images}, and is judged on the others.{counted_in}"))
}

fn unsettled(row: Row) -> Option<String> {
    if row.candidate.rounds.iter().all(|round| round.blocks_of(BlockKind::Warmup).next().is_none()) {
        return Some(
            "the budget had no room for a warm-up, so its warm call is the second of each process.".to_owned(),
        );
    }
    (!row.figures.phases.warmup.settled)
        .then(|| "the warm-up did not settle, so its warm call may be too slow.".to_owned())
}

fn copies(row: Row) -> Option<String> {
    let Mismatch { parts_ms, call_ms } = row.figures.copies_mismatch?;
    let times = format!("{} when timed apart, against {} for the whole", time(parts_ms), time(call_ms));
    Some(format!("a call is not split into copies and compute, because they do not add up: {times}."))
}

fn profile(row: Row) -> Option<String> {
    let operators = &row.candidate.operators;
    if !operators.is_empty() && operators.iter().all(|operator| operator.ms.is_none()) {
        return Some("no operator has a time, because a call replays one graph. Leave that option out.".to_owned());
    }
    let [profiled, call] = [row.profiled_ms(), row.figures.latency.mean].map(time);
    let note =
        format!("profiling itself dominates: the operators sum to {profiled}, against {call} for a call without it.");
    row.profiler_dominates().then_some(note)
}
