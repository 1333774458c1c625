//! The phrases that several sentences and tables share.

use crate::analysis::{Row, Speedup, Warmed};
use crate::decide::Decision;
use crate::record::{Candidate, Measure, Workload};
use crate::stats::median;
use crate::text::{counted, list, time};

pub const MAY_SPILL: &str = "Windows then lends the GPU shared memory, which is many times slower, and gives no error. \
    Close other programs that use the GPU, or use a smaller batch or fp16.";
/// The cure where each change of shape has its cost.
pub const FEWER_SHAPES: &str = "Pad inputs to one shape, or keep a session for each size.";

pub const NOT_TESTED: &str = "No setting was tested, so epbench cannot tell which is best.";

/// These words follow the name of a candidate that was timed on an emulated device.
pub const SOFTWARE_DEVICE: &str = " (a software device)";

/// Gives a row's name for a sentence that stands alone, which must tell of a software device.
pub fn name(row: Row) -> String {
    format!("{}{}", row.name(), if row.candidate.is_on_software() { SOFTWARE_DEVICE } else { "" })
}

/// The parts of a workload that differ from the others.
pub fn load_title(workload: &Workload, all: &[&Workload], separator: &str) -> String {
    let mut parts = Vec::new();
    if all.iter().any(|other| other.model != workload.model) {
        parts.push(workload.model.clone());
    }
    if all.iter().any(|other| other.batch != workload.batch) {
        parts.extend(workload.batch.map(|batch| format!("batch {batch}")));
    }
    if all.iter().any(|other| other.callers != workload.callers) {
        parts.push(counted(workload.callers, "caller"));
    }
    parts.join(separator)
}

pub fn runtimes_differ(versions: &[&String]) -> String {
    format!("The runtimes differ ({}), which may change the times too.", list(versions))
}

/// Writes a gain, as in "2.0x as fast".
pub fn gain(gain: Speedup, measure: Measure) -> String {
    format!("{} {}", gain.times(), gain_title(measure).trim_start_matches("times "))
}

pub fn gain_title(measure: Measure) -> &'static str {
    match measure {
        Measure::Time | Measure::Call => "times as fast",
        Measure::Cpu | Measure::Memory => "times less",
    }
}

/// How an order to the reader begins: they are only asked to try what may lose too much quality.
pub fn order<'a>(word: &'a str, decision: &Decision) -> &'a str {
    if decision.is_in_doubt() { "Try" } else { word }
}

/// What a warm-up that is advised does for the first call.
pub fn warm_up(warmed: Warmed, candidate: &Candidate) -> String {
    let calls = match (warmed.turns, warmed.shapes) {
        (1, 1) => "One warm-up call at start-up brings the first call".to_owned(),
        (turns, 1) => format!("{turns} warm-up calls at start-up bring the first call"),
        (1, shapes) => format!("{shapes} warm-up calls, one for each shape, at start-up bring the slowest"),
        (turns, _) => {
            format!("{} warm-up calls, {turns} for each shape, at start-up bring the slowest", warmed.calls())
        }
    };
    let [before, after] = [median(&Warmed::before(candidate)), warmed.ms].map(time);
    let sentence = format!("{calls} from {before} to {after} (measured).");
    match candidate.setup.shapes_remark() {
        Some(remark) if warmed.shapes > 1 => format!("{sentence} {remark}"),
        _ => sentence,
    }
}
