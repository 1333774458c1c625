//! Creates sessions on one provider, with no way to fall back silently.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ort::device::Device;
use ort::environment::Environment;
use ort::ep::{ArbitrarilyConfigurableExecutionProvider, CUDA, DirectML, ExecutionProvider, TensorRT};
use ort::logging::LogLevel;
use ort::memory::DeviceType;
use ort::session::Session;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};

use super::adapter;
use super::api::{self, Version};
use super::protocol::{Job, Reply, Stage};
use crate::os;
use crate::provider::{self, GraphLevel, Provider, Registration, SessionSettings};
use crate::record::DeviceFacts;

/// A loaded runtime, and the provider to use on it.
pub struct Factory {
    environment: Environment,
    pub version: Version,
    pub provider: &'static Provider,
    /// Taken when it is registered, which is once per process.
    plugin: Option<PathBuf>,
    pub device: Option<DeviceFacts>,
}

impl Factory {
    /// The `load` phase.
    pub fn load(job: &Job) -> Reply<Self> {
        let version = api::open(&job.library).map_err(|cause| Stage::Load.failure(cause))?;
        let environment = ort::init()
            .with_name("epbench")
            .with_telemetry(false)
            .build()
            .map_err(|cause| Stage::Load.failure(cause))?;
        // Why a provider takes no nodes is often only a warning.
        environment.set_log_level(LogLevel::Warning);
        Ok(Self {
            environment,
            version,
            provider: Provider::named(&job.provider)?,
            plugin: job.plugin.clone(),
            device: None,
        })
    }

    /// The `provider` phase.
    pub fn builder(&mut self, settings: &SessionSettings) -> Reply<SessionBuilder> {
        let builder = configure(Session::builder(&self.environment)?, settings)?;
        self.register(builder, &settings.provider).map_err(|cause| Stage::Provider.failure(cause))
    }

    /// A small session on the same device, for copies and waits.
    pub fn helper(&mut self, model: &[u8], beside: &SessionSettings) -> Reply<Session> {
        let options = only_the_device(&beside.provider);
        let settings =
            SessionSettings { threads: Some(1), level: Some(GraphLevel::None), ..SessionSettings::default() };
        let mut builder = configure(Session::builder(&self.environment)?, &settings)?;
        match self.provider.device {
            // TensorRT shares CUDA's memory, and would build an engine.
            provider::Device::Nvidia => with_options(CUDA::default(), &options).register(&mut builder)?,
            _ => builder = self.register(builder, &options)?,
        }
        Ok(builder.commit_from_memory(model)?)
    }

    fn register(
        &mut self,
        mut builder: SessionBuilder,
        options: &BTreeMap<String, String>,
    ) -> ort::Result<SessionBuilder> {
        let provider = self.provider;
        if provider.registration == Registration::BuiltIn {
            return Ok(builder);
        }
        let built_in = api::built_in_providers()?;
        match provider.registration {
            Registration::Plugin { .. } if !built_in.iter().any(|name| name == provider.ort_name) => {
                return self.register_plugin(builder, options);
            }
            _ if !built_in.iter().any(|name| name == provider.ort_name) => {
                let (name, has) = (provider.ort_name, built_in.join(", "));
                return Err(ort::Error::new(format!("{name} is not in available provider names: {has}")));
            }
            Registration::BuiltIn => {}
            Registration::Cuda => with_options(CUDA::default(), options).register(&mut builder)?,
            Registration::TensorRt => {
                with_options(TensorRT::default(), options).register(&mut builder)?;
                with_options(CUDA::default(), &only_the_device(options)).register(&mut builder)?;
            }
            Registration::DirectMl => {
                let wanted = options.get("device_id").and_then(|id| id.parse().ok());
                let (id, device) = adapter::choose(&os::display_adapters(), wanted).map_err(ort::Error::new)?;
                self.device = Some(device);
                builder = builder.with_memory_pattern(false)?;
                DirectML::default().with_device_id(id as i32).register(&mut builder)?;
            }
            Registration::Named(name) | Registration::Plugin { name, .. } => {
                api::append_provider(&mut builder, name, options)?
            }
        }
        Ok(builder)
    }

    fn register_plugin(
        &mut self,
        builder: SessionBuilder,
        options: &BTreeMap<String, String>,
    ) -> ort::Result<SessionBuilder> {
        let Provider { name, ort_name, .. } = self.provider;
        if self.version.minor < api::PLUGIN_MINOR {
            return Err(ort::Error::new(format!(
                "ONNX Runtime {} cannot load plugins; give a newer --runtime",
                self.version.text
            )));
        }
        if let Some(plugin) = self.plugin.take() {
            self.environment.register_ep_library(*name, plugin)?;
        }
        let index = options.get("device_id").and_then(|id| id.parse().ok()).unwrap_or(0);
        // An empty list of devices would be accepted, and the CPU would run the model.
        let device = self.environment.devices().filter(|device| device.ep().is_ok_and(|ep| ep == *ort_name)).nth(index);
        let device = device.ok_or_else(|| {
            ort::Error::new(format!(
                "{name} found no GPU number {index}; it needs a Vulkan, Direct3D 12 or Metal driver"
            ))
        })?;
        self.device = Some(describe(&device));
        let options: Vec<_> = options
            .iter()
            .filter(|(key, _)| *key != "device_id")
            .map(|(key, value)| (format!("{ort_name}.{key}"), value.clone()))
            .collect();
        Ok(builder.with_devices([device], Some(&options))?)
    }
}

fn only_the_device(options: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    options.get_key_value("device_id").map(|(key, id)| (key.clone(), id.clone())).into_iter().collect()
}

fn with_options<E: ArbitrarilyConfigurableExecutionProvider>(provider: E, options: &BTreeMap<String, String>) -> E {
    options.iter().fold(provider, |provider, (key, value)| provider.with_arbitrary_config(key, value))
}

fn configure(mut builder: SessionBuilder, settings: &SessionSettings) -> ort::Result<SessionBuilder> {
    if let Some(threads) = settings.threads {
        builder = builder.with_intra_threads(threads)?;
    }
    if let Some(level) = settings.level {
        builder = builder.with_optimization_level(match level {
            GraphLevel::None => GraphOptimizationLevel::Disable,
            GraphLevel::Basic => GraphOptimizationLevel::Level1,
            GraphLevel::Extended => GraphOptimizationLevel::Level2,
            GraphLevel::All => GraphOptimizationLevel::All,
        })?;
    }
    for (key, value) in &settings.config {
        builder = builder.with_config_entry(key, value)?;
    }
    Ok(builder)
}

fn describe(device: &Device<'_>) -> DeviceFacts {
    let hardware = device.hardware_device();
    let metadata = api::device_metadata(&hardware);
    let name = metadata
        .get("Description")
        .cloned()
        .unwrap_or_else(|| format!("{} GPU", hardware.vendor().unwrap_or_default()).trim().to_owned());
    let software = hardware.ty() == DeviceType::CPU || name.contains("Basic Render");
    DeviceFacts { name: if software { "software GPU on the processor".to_owned() } else { name }, software }
}
