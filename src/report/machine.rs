//! What the reports say of the machine, and of how it was measured.

use super::sections::line;
use super::table::Table;
use crate::machine::{GpuState, Machine};
use crate::record::{Ending, Record, Schedule};
use crate::text::units::{self, counted, time};
use crate::text::{distinct, list};

pub fn hardware(machine: &Machine) -> Vec<Vec<String>> {
    let cores = format!(
        "{}{}",
        counted(machine.logical_cores, "thread"),
        machine.physical_cores.map(|cores| format!(", {}", counted(cores, "core"))).unwrap_or_default()
    );
    let mut rows = vec![
        line("System", [format!("{}, {}", machine.os, machine.arch)]),
        line("Processor", [format!("{} ({cores})", machine.cpu)]),
        line("Memory", [units::size(machine.memory_bytes)]),
    ];
    rows.extend(machine.nvidia.driver.iter().map(|driver| {
        line(
            "NVIDIA driver",
            [format!(
                "{}, up to CUDA {}.{}",
                driver.version.as_deref().unwrap_or("present"),
                driver.cuda.0,
                driver.cuda.1
            )],
        )
    }));
    for (id, gpu) in machine.nvidia.gpus.iter().enumerate() {
        let facts = [
            Some(gpu.name.clone()),
            gpu.compute_capability.map(|(major, minor)| format!("compute capability {major}.{minor}")),
            gpu.memory_bytes.map(units::size),
        ];
        rows.push(line(
            &format!("GPU {id}"),
            [facts.into_iter().flatten().chain(gpu_state(&gpu.idle)).collect::<Vec<_>>().join(", ")],
        ));
    }
    rows
}

pub fn table(record: &Record) -> Table {
    let (mut rows, settings) = (hardware(&record.machine), &record.settings);
    for candidate in record.measured() {
        let runtime = &candidate.runtime;
        let source = if runtime.fetched { "fetched by epbench" } else { runtime.path.as_deref().unwrap_or_default() };
        let busy = candidate
            .details
            .gpu
            .as_ref()
            .map(|state| format!("; GPU under load: {}", gpu_state(state).join(", ")))
            .unwrap_or_default();
        rows.push(line(
            &candidate.name,
            [format!("ONNX Runtime {}, {source}{busy}", runtime.version.as_deref().unwrap_or_default())],
        ));
    }
    let hashes =
        record.candidates.iter().filter_map(|candidate| Some((&candidate.model.name, candidate.model.short_hash()?)));
    rows.extend(distinct(hashes).into_iter().map(|(name, hash)| line("Model", [format!("{name}, SHA-256 {hash}…")])));
    let presets = list(distinct(record.candidates.iter().filter_map(|candidate| candidate.model.preprocess.as_ref())));
    let images = settings
        .images
        .as_ref()
        .map(|images| if images.bundled { "the sample photo".to_owned() } else { counted(images.count, "image") });
    rows.extend(images.map(|images| line("Images", [format!("{images}, preprocessed as {presets}")])));
    rows.push(line("Measured", [format!("{}, {}, by epbench {}", record.created, method(record), record.epbench)]));
    Table::new::<&str>([], rows)
}

/// Such as "12 rounds, until the answer was clear".
pub fn method(record: &Record) -> String {
    if let Some(slo) = record.settings.slo {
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
