//! Describes this machine.

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use super::traits::{Host, Surroundings};
use crate::machine::{Machine, Nvidia};
use crate::worker::protocol::Survey;

pub fn describe(nvidia: Nvidia) -> Machine {
    let system = System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
    Machine {
        os: System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.to_owned()),
        arch: std::env::consts::ARCH.to_owned(),
        cpu: system.ok().and_then(|system| Some(system.cpus().first()?.brand().trim().to_owned())).unwrap_or_default(),
        physical_cores: System::physical_core_count().ok(),
        logical_cores: std::thread::available_parallelism().map_or(1, usize::from),
        memory_bytes: memory().total,
        nvidia,
    }
}

pub struct MachineMemory {
    pub total: u64,
    pub available: u64,
}

/// Reads the memory in bytes, within a container's limit where there is one.
pub fn memory() -> MachineMemory {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
    // A size that is not known must refuse nothing.
    let Some(system) = system.ok().filter(|system| system.total_memory() > 0) else {
        return MachineMemory { total: u64::MAX, available: u64::MAX };
    };
    let total = system.total_memory().min(system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory));
    MachineMemory { total, available: system.available_memory().min(total) }
}

/// Asks NVIDIA's driver in a worker, because a broken one can crash or hang whoever loads it.
pub fn nvidia(host: &(dyn Host + 'static), surroundings: &Surroundings) -> Nvidia {
    let survey = host.ask(surroundings, Survey {});
    survey.unwrap_or_else(|_| Nvidia { card_present: crate::os::has_nvidia_card(), ..Nvidia::default() })
}
