//! What a reader must know to trust the verdict.

use super::compared::{Compared, Row};
use super::copies::Mismatch;
use super::{shipping, shortfall};
use crate::provider::{BIAS_OPTIMISER, Class};
use crate::record::{Candidate, Ending, Obstacle};
use crate::text::units::time;
use crate::text::{distinct, list, list_some};

/// Operators that sum to more calls than this are mostly the cost of timing them.
const PROFILER_DOMINATES: f64 = 2.0;

fn about(rows: &[Row], applies: &dyn Fn(&Row) -> bool, note: &str) -> Option<String> {
    let names: Vec<_> = rows.iter().filter(|row| applies(row)).map(|row| row.name()).collect();
    (!names.is_empty()).then(|| format!("{}: {note}", list(names)))
}

/// Those that hold whatever was timed.
pub fn of_candidates(compared: &Compared) -> Vec<String> {
    let rows = compared.rows();
    let mut notes = [not_compared(&rows), shipping::notes(&rows)].concat();
    let mut about = |applies: &dyn Fn(&Row) -> bool, note: &str| notes.extend(about(&rows, applies, note));
    for (is_npu, kind) in [(false, "GPU"), (true, "NPU")] {
        let is_it = |row: &Row| {
            let Candidate { device, setup, .. } = row.candidate;
            device.as_ref().is_some_and(|device| device.software) && (setup.device.class == Class::Npu) == is_npu
        };
        about(&is_it, &format!("measured on a software device, which says nothing of a real {kind}'s speed."));
    }
    about(
        &|row| row.candidate.on_device,
        "data stays on the device, so steady times leave out the copies that the other rows include.",
    );
    about(
        &|row| row.candidate.setup.leaves_biases_alone(),
        &format!(
            "measured with the optimiser {BIAS_OPTIMISER} off, since it adds a CPU node and a copy for each Conv. Your \
             program must turn it off too; `epbench tune` prints the code."
        ),
    );
    notes
}

pub fn of(compared: &Compared) -> Vec<String> {
    let (record, rows, mut notes) = (&compared.record, compared.rows(), of_candidates(compared));
    let mut about = |applies: &dyn Fn(&Row) -> bool, note: &str| notes.extend(about(&rows, applies, note));
    about(
        &|row| !row.figures.phases.warmup.settled && !shortfall::lacks_warm_up(row.candidate),
        "the warm-up did not settle within its cap, so the steady time may be too high.",
    );
    about(
        &|row| row.candidate.setup.device.is_nvidia() && row.candidate.runtime.fetched,
        "measured on GPU libraries that epbench fetched. This does not show whether your own application finds its \
         libraries; `epbench doctor FOLDER` does.",
    );
    about(
        &|row| {
            let operators = &row.candidate.operators;
            record.settings.profile && !operators.is_empty() && operators.iter().all(|operator| operator.ms.is_none())
        },
        "no operator has a time, because a call replays one captured graph and the runtime sees no nodes. To profile \
         them, leave the graph option out.",
    );
    notes.extend(rows.iter().filter_map(|row| {
        let Mismatch { parts_ms, call_ms } = row.figures.copies_mismatch?;
        Some(format!(
            "{}: a call is not split into copies and compute, because they do not add up: {} when timed apart, \
             against {} for the whole.",
            row.name(),
            time(parts_ms),
            time(call_ms)
        ))
    }));
    notes.extend(rows.iter().filter_map(|row| {
        let (profiled_ms, call_ms) = (row.candidate.operators.iter().filter_map(|one| one.ms).sum::<f64>(), row.figures.latency.mean);
        (profiled_ms > PROFILER_DOMINATES * call_ms).then(|| {
            format!(
                "{}: profiling itself dominates the operators' times, which sum to {} against {} for a call without it. \
                 They show which operators are many, not which are slow.",
                row.name(),
                time(profiled_ms),
                time(call_ms)
            )
        })
    }));
    let versions = distinct(rows.iter().filter_map(|row| row.candidate.runtime.version.as_ref()));
    if versions.len() > 1 {
        notes.push(format!(
            "The runtimes differ ({}), so a difference may come from the version as well as the provider.",
            list(versions)
        ));
    }
    if rows.iter().any(|row| !row.candidate.model.ranges.is_empty()) {
        notes.push(
            "Each steady call had a new size, the same for every candidate, and steady is their mean.".to_owned(),
        );
    }
    if rows.iter().any(|row| row.is_padded()) {
        notes.push(
            "Padded outputs were not compared with unpadded ones: check that padding leaves your answers alone."
                .to_owned(),
        );
    }
    if rows.iter().any(|row| row.candidate.workload.shared_session) {
        notes.push("Concurrent callers share one session.".to_owned());
    } else if rows.iter().any(|row| row.candidate.workload.callers > 1) {
        notes.push("Each concurrent caller has a session of its own.".to_owned());
    }
    if let Some(gap) = record.settings.gap_ms {
        notes.push(format!("Every call came after {} of idle time, which is not counted.", time(gap)));
    }
    if record.ending == Ending::Interrupted {
        notes.push("The run was interrupted; these are its complete rounds.".to_owned());
    }
    notes.extend(
        [shortfall::warm_up, shortfall::decision, shortfall::p99].into_iter().filter_map(|note| note(compared)),
    );
    notes
}

/// One note for all the rows that have the same thing to say.
fn not_compared(rows: &[Row]) -> Vec<String> {
    let of_row = |row: &Row| {
        let all: Vec<_> = row.candidate.outputs.iter().flat_map(|outputs| &outputs.not_compared).collect();
        let obstacles = distinct(all.iter().map(|(_, obstacle)| **obstacle));
        let note = |obstacle: &Obstacle| {
            let names = all.iter().filter(|(_, own)| *own == obstacle).map(|(name, _)| format!("\"{name}\""));
            let is_whole = row.candidate.agreement.is_none() && obstacles.len() == 1;
            let which = if is_whole { String::new() } else { format!(" {}", list_some(names)) };
            format!("the outputs{which} were not compared, because {}.", obstacle.reason())
        };
        obstacles.iter().map(note).collect::<Vec<_>>()
    };
    let named = |note: String| {
        format!("{}: {note}", list(rows.iter().filter(|row| of_row(row).contains(&note)).map(|row| row.name())))
    };
    distinct(rows.iter().flat_map(of_row)).into_iter().map(named).collect()
}
