//! What ran, on which machine, and how it was measured.

use crate::machine::{Driver, GpuState, Machine};
use crate::record::{Candidate, DeviceFacts, Ending, ModelFacts, Record, Schedule};
use crate::text::{counted, distinct, list, list_some, time, units};

/// One line per GPU. A software device has a note of its own.
pub fn devices(record: &Record) -> Vec<String> {
    let devices = record.measured().filter_map(|candidate| candidate.device.as_ref()).filter(|device| !device.software);
    let devices = distinct(devices);
    let has_several = devices.len() > 1;
    let line = |device: &DeviceFacts| {
        let users = record.measured().filter(|candidate| candidate.device.as_ref() == Some(device));
        // Two rows of one provider can be on two cards.
        let names =
            users.map(|candidate| if has_several { candidate.label() } else { candidate.setup.title().to_owned() });
        let who = list(distinct(names));
        format!("{who} ran on {}", device.name)
    };
    devices.into_iter().map(line).collect()
}

/// One line per model: its name, shapes and precision. A variant's row says what it is.
pub fn models(record: &Record) -> Vec<String> {
    let heading = |model: &ModelFacts| {
        let mut line = format!("{} {} {}", model.name, model.some_shapes(), model.precision.name());
        if model.untrained {
            line += " (untrained weights: timings only)";
        }
        if !model.assumed.is_empty() {
            line += &format!(" (assumed {}; --dim sets other sizes)", list_some(&model.assumed));
        }
        line
    };
    if let (Some(_), Some(first)) = (record.program(), record.candidates.first()) {
        return vec![first.workload.model.clone()];
    }
    let has_original = record.candidates.iter().any(|candidate| !candidate.has_a_made_model());
    let is_shown = |candidate: &&Candidate| candidate.pads.is_none() && !(has_original && candidate.has_a_made_model());
    distinct(record.candidates.iter().filter(is_shown).map(|candidate| heading(&candidate.model)))
}

pub fn hardware(machine: &Machine) -> Vec<String> {
    let cores = machine.physical_cores.map(|cores| format!(", {}", counted(cores, "core"))).unwrap_or_default();
    let mut facts = vec![
        format!("System: {}, {}", machine.os, machine.arch),
        format!("Processor: {} ({}{cores})", machine.cpu, counted(machine.logical_cores, "thread")),
        format!("Memory: {}", units::size(machine.memory_bytes)),
    ];
    if let Some(Driver { version, cuda: (major, minor) }) = &machine.nvidia.driver {
        facts.push(format!("NVIDIA driver: {}, up to CUDA {major}.{minor}", version.as_deref().unwrap_or("present")));
    }
    for (id, gpu) in machine.nvidia.gpus.iter().enumerate() {
        let mut parts = vec![gpu.name.clone()];
        parts.extend(gpu.compute_capability.map(|(major, minor)| format!("compute capability {major}.{minor}")));
        parts.extend(gpu.memory_bytes.map(units::size).into_iter().chain(gpu_state(&gpu.idle)));
        facts.push(format!("GPU {id}: {}", parts.join(", ")));
    }
    facts
}

pub fn facts(record: &Record) -> Vec<String> {
    let mut facts = hardware(&record.machine);
    for Candidate { name, runtime, details, setup, .. } in record.measured() {
        let source =
            if runtime.fetched { "fetched by epbench" } else { runtime.path.as_deref().unwrap_or("not fetched") };
        let precision = if setup.is_as_is() { "the program's precision" } else { setup.precision.name() };
        let version = runtime.version.as_deref().unwrap_or_default();
        let busy = details.gpu.as_ref().map(|state| format!("; GPU under load: {}", gpu_state(state).join(", ")));
        let busy = busy.unwrap_or_default();
        facts.push(format!("{name}: {precision}, ONNX Runtime {version}, {source}{busy}"));
    }
    for Candidate { model, .. } in record.candidates.iter().filter(|candidate| candidate.pads.is_none()) {
        facts.extend(
            model.short_hash().map(|hash| format!("Model: {} {}, SHA-256 {hash}…", model.name, model.some_shapes())),
        );
    }
    if let Some(images) = &record.settings.images {
        let images = if images.bundled { "the sample photo".to_owned() } else { counted(images.count, "image") };
        let presets =
            list(distinct(record.candidates.iter().filter_map(|candidate| candidate.model.preprocess.as_ref())));
        facts.push(format!("Images: {images}, preprocessed as {presets}"));
    }
    facts.push(format!("Measured: {}, {}, by epbench {}", record.created, method(record), record.epbench));
    facts
}

/// Says how it was measured, as in "12 rounds, until the answer was clear".
fn method(record: &Record) -> String {
    if let Some(slo) = record.job.slo() {
        return format!("searches for {slo}, of up to {} each", time(record.settings.budget_ms));
    }
    let rounds = counted(record.measured().map(|candidate| candidate.rounds.len()).max().unwrap_or(0), "round");
    let schedule = if record.settings.schedule == Schedule::Sequential { " one at a time" } else { "" };
    let ending = match record.ending {
        Ending::Rounds => String::new(),
        Ending::Budget => format!(" on a budget of {}", time(record.settings.budget_ms)),
        Ending::Clear => ", until the answer was clear".to_owned(),
        Ending::Interrupted => ", until interrupted".to_owned(),
    };
    format!("{rounds}{schedule}{ending}")
}

fn gpu_state(state: &GpuState) -> Vec<String> {
    let facts = [
        state.sm_clock_mhz.map(|mhz| format!("{mhz} MHz")),
        state.memory_clock_mhz.map(|mhz| format!("memory at {mhz} MHz")),
        state.power_state.map(|state| format!("power state P{state}")),
        state.power_watts.map(|watts| format!("{watts:.0} W")),
        state.other_processes.map(|others| counted(others, "other user")),
        state.peak_memory_bytes.map(|bytes| format!("peak memory {}", units::size(bytes))),
    ];
    facts.into_iter().flatten().collect()
}
