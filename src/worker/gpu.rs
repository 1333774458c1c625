//! Asks NVIDIA's driver about itself and its GPUs. Both of its libraries are optional.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::Path;
use std::sync::LazyLock;

use nvml_wrapper::enum_wrappers::device::Clock;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::{Device, Nvml};

use crate::machine::{CardMemory, Driver, Gpu, GpuState, Nvidia};
use crate::os;

/// `CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR` and `_MINOR`.
const CAPABILITY: [c_int; 2] = [75, 76];

/// One GPU as CUDA numbers it, which `CUDA_VISIBLE_DEVICES` changes and NVML's order does not follow.
struct CudaDevice {
    name: String,
    bus: String,
    capability: (u32, u32),
}

pub fn survey() -> Nvidia {
    let nvml = Nvml::init().ok();
    let cuda = cuda();
    let version = cuda.as_ref().map(|(version, _)| *version).or_else(|| nvml.as_ref()?.sys_cuda_driver_version().ok());
    let driver = version.map(|version| Driver {
        version: nvml.as_ref().and_then(|nvml| nvml.sys_driver_version().ok()),
        cuda: (version.unsigned_abs() / 1000, version.unsigned_abs() % 1000 / 10),
    });
    let gpus: Vec<_> = match (cuda, &nvml) {
        (Some((_, devices)), _) if !devices.is_empty() => {
            let with_nvml = |device: CudaDevice| {
                let known = nvml.as_ref().and_then(|nvml| nvml.device_by_pci_bus_id(device.bus).ok());
                let described = known.as_ref().map(describe).unwrap_or_default();
                Gpu { name: device.name, compute_capability: Some(device.capability), ..described }
            };
            devices.into_iter().map(with_nvml).collect()
        }
        (_, Some(nvml)) => (0..nvml.device_count().unwrap_or(0))
            .filter_map(|index| nvml.device_by_index(index).ok())
            .map(|gpu| describe(&gpu))
            .collect(),
        _ => Vec::new(),
    };
    Nvidia { card_present: !gpus.is_empty() || os::has_nvidia_card(), driver, gpus }
}

pub fn memory() -> Vec<CardMemory> {
    static NVML: LazyLock<Option<Nvml>> = LazyLock::new(|| Nvml::init().ok());
    let Some(nvml) = &*NVML else { return Vec::new() };
    let of_card = |index| nvml.device_by_index(index).ok()?.memory_info().ok();
    let all = (0..nvml.device_count().unwrap_or(0)).filter_map(of_card);
    all.map(|memory| CardMemory { used_bytes: memory.total.saturating_sub(memory.free), total_bytes: memory.total })
        .collect()
}

/// Reads the GPU's state straight after `work`, while its clocks are still those of a busy GPU.
pub fn state_after(card: u32, work: impl FnOnce() -> bool) -> Option<GpuState> {
    let nvml = Nvml::init().ok()?;
    let bus = cuda()?.1.into_iter().nth(card as usize)?.bus;
    let device = nvml.device_by_pci_bus_id(bus).ok()?;
    work().then(|| state(&device))
}

fn describe(device: &Device) -> Gpu {
    let capability = device.cuda_compute_capability().ok();
    Gpu {
        name: device.name().unwrap_or_else(|_| "NVIDIA GPU".to_owned()),
        compute_capability: capability.map(|both| (both.major.unsigned_abs(), both.minor.unsigned_abs())),
        memory_bytes: device.memory_info().ok().map(|memory| memory.total),
        idle: state(device),
    }
}

fn state(device: &Device) -> GpuState {
    let sm_clock_mhz = device.clock_info(Clock::SM).ok();
    let processes = device.running_compute_processes().ok();
    let this_process = processes.iter().flatten().find(|process| process.pid == std::process::id());
    GpuState {
        sm_clock_mhz,
        memory_clock_mhz: device.clock_info(Clock::Memory).ok(),
        power_state: device.performance_state().ok().map(|state| state.as_c()),
        power_watts: device.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
        free_memory_bytes: device.memory_info().ok().map(|memory| memory.free),
        other_processes: processes.as_ref().map(|all| all.len() - usize::from(this_process.is_some())),
        // Windows' display driver model does not tell, and a container has other process numbers.
        peak_memory_bytes: this_process.and_then(|process| match process.used_gpu_memory {
            UsedGpuMemory::Used(bytes) => Some(bytes),
            UsedGpuMemory::Unavailable => None,
        }),
    }
}

/// The newest CUDA that the driver runs, as 12040 for 12.4, and its devices.
fn cuda() -> Option<(c_int, Vec<CudaDevice>)> {
    type Out = unsafe extern "system" fn(*mut c_int) -> c_int;
    type Text = unsafe extern "system" fn(*mut c_char, c_int, c_int) -> c_int;
    let library = Box::leak(Box::new(
        os::load_library(Path::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })).ok()?,
    ));
    // SAFETY: the signatures are those of the CUDA driver API, and each buffer's length is passed with it.
    unsafe {
        let mut version = 0;
        let mut count = 0;
        // The toolkit's stub library loads too, and fails here.
        if library.get::<Out>(b"cuDriverGetVersion").ok()?(&mut version) != 0 || version <= 0 {
            return None;
        }
        if library.get::<unsafe extern "system" fn(c_uint) -> c_int>(b"cuInit").is_ok_and(|init| init(0) == 0) {
            library.get::<Out>(b"cuDeviceGetCount").ok()?(&mut count);
        }
        let describe = |ordinal: c_int| {
            let mut device = 0;
            let get = library.get::<unsafe extern "system" fn(*mut c_int, c_int) -> c_int>(b"cuDeviceGet").ok()?;
            get(&mut device, ordinal);
            let text = |function: &[u8]| {
                let mut buffer = [0u8; 256];
                library.get::<Text>(function).ok()?(buffer.as_mut_ptr().cast(), 255, device);
                Some(CStr::from_bytes_until_nul(&buffer).ok()?.to_string_lossy().into_owned())
            };
            let attribute = library
                .get::<unsafe extern "system" fn(*mut c_int, c_int, c_int) -> c_int>(b"cuDeviceGetAttribute")
                .ok()?;
            let [major, minor] = CAPABILITY.map(|which| {
                let mut value = 0;
                attribute(&mut value, which, device);
                value.unsigned_abs()
            });
            let name = text(b"cuDeviceGetName")?;
            let bus = text(b"cuDeviceGetPCIBusId")?;
            Some(CudaDevice { name, bus, capability: (major, minor) })
        };
        Some((version, (0..count).filter_map(describe).collect()))
    }
}
