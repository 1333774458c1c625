//! Loads a plugin's library, and chooses among the devices that it adds.

use ort::AsPointer;
use ort::device::Device;
use ort::environment::Environment;
use ort::memory::DeviceType;

use super::api::{self, Library};
use super::protocol::{Offer, Reply, Stage};
use crate::failure::{Code, Failure};
use crate::provider::{Class, Plugin, Setup};
use crate::record::DeviceFacts;
use crate::recorder::orders::WITH_PLUGINS;
use crate::text::list;

#[derive(Default)]
pub struct Plugins {
    /// The addresses of the runtime's own devices. Known once a plugin is loaded, which is once per process.
    before: Option<Vec<usize>>,
}

impl Plugins {
    pub fn devices<'e>(&mut self, home: &'e Environment, runtime: &Library, plugin: &Plugin) -> Reply<Vec<Device<'e>>> {
        check_age(runtime, WITH_PLUGINS, "plugins")?;
        let before = match &mut self.before {
            Some(before) => before,
            unknown => {
                let before = home.devices().map(|device| device.ptr().addr()).collect();
                home.register_ep_library(&plugin.name, &plugin.library).map_err(|cause| Stage::Provider.said(cause))?;
                unknown.insert(before)
            }
        };
        Ok(home.devices().filter(|device| !before.contains(&device.ptr().addr())).collect())
    }

    /// An empty list of devices would be accepted, and the CPU would run the model.
    pub fn chosen<'e>(&mut self, home: &'e Environment, runtime: &Library, setup: &Setup) -> Reply<Device<'e>> {
        let package = setup.packages().plugin.as_ref();
        let id = setup.device.id.unwrap_or(0) as usize;
        check_age(runtime, package.map_or(0, |package| package.oldest_runtime), &setup.provider)?;
        let devices = setup.own.plugin.as_ref().map(|plugin| self.devices(home, runtime, plugin)).transpose()?;
        let all = devices.into_iter().flatten();
        let mut matching: Vec<_> = all.filter(|device| device.ep().is_ok_and(|name| name == setup.own.name)).collect();
        if id < matching.len() {
            return Ok(matching.swap_remove(id));
        }
        let offers: Vec<_> = matching.iter().map(offer).collect();
        Err(Stage::Provider.fault(no_device(&setup.provider, id, &offers, package.map(|package| package.needs))))
    }
}

fn check_age(runtime: &Library, oldest: u32, what: &str) -> Reply<()> {
    if runtime.minor >= oldest {
        return Ok(());
    }
    let failure = Code::OldRuntime.because(format!("ONNX Runtime {} cannot load {what}", runtime.version));
    // The first version with plugins is too old for most of them.
    let from = if oldest > WITH_PLUGINS { format!(", from 1.{oldest}") } else { String::new() };
    Err(Stage::Provider.fault(failure.fix(format!("give a newer --runtime{from}"))))
}

/// `needs` is what the plugin's devices need, if that is known.
pub fn no_device(name: &str, id: usize, offers: &[Offer], needs: Option<&str>) -> Failure {
    if offers.is_empty() {
        let failure = Code::NoDevice.because(format!("{name} loaded, and found no device"));
        return failure.fix(needs.unwrap_or("check that this machine has the hardware and the driver that it is for"));
    }
    Code::NoDevice.because(format!("{name} has no device number {id}")).fix(format!("give one of {}", choices(offers)))
}

/// One library can hold several providers, and each numbers its own devices.
pub fn place_among_its_own(offers: &[Offer], id: usize) -> u32 {
    offers[..id].iter().filter(|other| other.provider == offers[id].provider).count() as u32
}

pub fn choices(offers: &[Offer]) -> String {
    list(offers.iter().enumerate().map(|(id, offer)| format!("device_id={id} ({} on {})", offer.provider, offer.name)))
}

pub fn offer(device: &Device<'_>) -> Offer {
    let hardware = device.hardware_device();
    let (class, kind) = match hardware.ty() {
        DeviceType::CPU => (Class::Cpu, "processor"),
        DeviceType::GPU => (Class::Gpu, "GPU"),
        _ => (Class::Npu, "NPU"),
    };
    let plain = || format!("{} {kind}", hardware.vendor().unwrap_or_default()).trim().to_owned();
    let name = api::device_metadata(&hardware).remove("Description").unwrap_or_else(plain);
    Offer { provider: device.ep().unwrap_or_default().to_owned(), class, name }
}

pub fn facts(device: &Device<'_>, setup: &Setup) -> DeviceFacts {
    let Offer { class, name, .. } = offer(device);
    let on_processor = class == Class::Cpu || name.contains("Basic Render");
    match setup.device.class {
        Class::Gpu if on_processor => DeviceFacts { name: "software GPU on the processor".to_owned(), software: true },
        Class::Npu if on_processor => DeviceFacts { name: "software NPU on the processor".to_owned(), software: true },
        _ => DeviceFacts { name, software: false },
    }
}
