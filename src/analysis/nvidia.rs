//! Whether the machine's NVIDIA card was left out.

use crate::machine::DRIVER_PAGE;
use crate::record::{Candidate, Ending, Record};

/// Says so if the machine has an NVIDIA card that no row stands for, with what fixes it.
pub fn unmeasured_card(record: &Record) -> Option<String> {
    let nvidia = &record.machine.nvidia;
    let on_nvidia = |candidate: &&Candidate| {
        candidate.setup.device.is_nvidia()
            || candidate.device.as_ref().is_some_and(|device| device.name.contains("NVIDIA"))
    };
    if !nvidia.card_present || record.candidates.iter().filter(on_nvidia).any(|candidate| candidate.reason.is_none()) {
        return None;
    }
    let fix = match record.candidates.iter().find(on_nvidia) {
        _ if nvidia.driver.is_none() => format!("install its driver from {DRIVER_PAGE}, then run `epbench setup cuda`"),
        None => "add `--ep cuda`".to_owned(),
        Some(_) if record.ending == Ending::Interrupted => return None,
        Some(tried) => {
            let failure = tried.failure.as_ref()?;
            failure.command.as_ref().map_or(failure.to_string(), |command| format!("run `{command}`"))
        }
    };
    Some(format!(
        "The {} in this machine was not measured: {fix}.",
        nvidia.gpus.first().map_or("NVIDIA card", |gpu| &gpu.name)
    ))
}
