//! Creates sessions as a [`Setup`] says, with no way to fall back silently.

use std::path::Path;
use std::time::{Duration, Instant};

use ort::environment::Environment;
use ort::ep::{CPU as Base, ExecutionProvider};
use ort::logging::{LogLevel, LoggerFunction};
use ort::session::Session;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};

use super::api::{self, Library};
use super::plugin::Plugins;
use super::protocol::{Fault, Offered, Reply, Stage};
use super::{adapter, plugin};
use crate::failure::Code;
use crate::os;
use crate::provider::{GraphLevel, Plugin, Provider, Registration, Route, SessionSettings, Setup};
use crate::record::DeviceFacts;
use crate::text::list;

/// A loaded runtime.
pub struct Factory {
    environment: Environment,
    pub library: Library,
    plugins: Plugins,
    /// The one that was last chosen, where a provider is given its device.
    pub device: Option<DeviceFacts>,
    /// The time that it has spent loading providers' and operators' libraries.
    pub loading: Duration,
    /// Of its sessions.
    pub log_level: LogLevel,
}

impl Factory {
    /// Makes the `load` phase. A `logger` gets even the most detailed lines that belong to no session.
    pub fn load(library: &Path, logger: Option<LoggerFunction>) -> Reply<Self> {
        let library = api::open(library).map_err(|cause| Stage::Load.said(cause))?;
        // Why a provider takes no nodes is often only a warning.
        let level = if logger.is_some() { LogLevel::Verbose } else { LogLevel::Warning };
        let builder = logger.into_iter().fold(ort::init(), |builder, logger| builder.with_logger(logger));
        let environment =
            builder.with_name("epbench").with_telemetry(false).build().map_err(|cause| Stage::Load.said(cause))?;
        environment.set_log_level(level);
        Ok(Self {
            environment,
            library,
            plugins: Plugins::default(),
            device: None,
            loading: Duration::ZERO,
            log_level: LogLevel::Warning,
        })
    }

    pub fn offers(&mut self, plugin: Option<&Plugin>) -> Reply<Offered> {
        let devices =
            plugin.map(|plugin| self.plugins.devices(&self.environment, &self.library, plugin)).transpose()?;
        let devices = devices.iter().flatten().map(plugin::offer).collect();
        Ok(Offered { built_in: api::built_in_providers()?, devices })
    }

    /// Makes the `provider` phase.
    pub fn builder(&mut self, setup: &Setup) -> Reply<SessionBuilder> {
        let begun = Instant::now();
        let builder = configure(
            Session::builder(&self.environment)?.with_log_level(self.log_level).map_err(ort::Error::from)?,
            &setup.session,
        )
        .map_err(|cause| Stage::Session.said(cause))?;
        self.loading += if setup.session.custom_ops.is_empty() { Duration::ZERO } else { begun.elapsed() };
        let registered = setup.registrations().try_fold(builder, |builder, one| {
            let begun = Instant::now();
            let builder = self.register(builder, one, setup)?;
            self.loading += if one.is_only_a_library() { begun.elapsed() } else { Duration::ZERO };
            Ok(builder)
        });
        registered.map_err(|fault| Fault { stage: Stage::Provider, ..fault })
    }

    /// A small session on the same device, for copies and waits.
    pub fn helper(&mut self, model: &[u8], beside: &Setup) -> Reply<Session> {
        Ok(self.builder(&beside.helper())?.commit_from_memory(model)?)
    }

    fn register(&mut self, mut builder: SessionBuilder, one: &Registration, setup: &Setup) -> Reply<SessionBuilder> {
        let route = one.route();
        if !matches!(route, Route::Always | Route::Plugin) {
            check_built_in(one)?;
        }
        if let Some(load) = one.loader() {
            let begun = Instant::now();
            load()?;
            self.loading += begun.elapsed();
        }
        match route {
            Route::Always => {}
            Route::Function { append, .. } => append(&mut builder, &one.options)?,
            Route::Adapter { append } => {
                let chosen = adapter::choose(&setup.provider, &os::display_adapters(), setup.device.id);
                let (id, device) = chosen.map_err(|failure| Stage::Provider.fault(failure))?;
                self.device = Some(device);
                append(&mut builder, id)?;
            }
            Route::Named { older: Some((since, argument)) } if self.library.minor < since => {
                if one.options.keys().any(|key| key != "device_id") {
                    let version = &self.library.version;
                    let name = &setup.provider;
                    let failure =
                        Code::BadOption.because(format!("ONNX Runtime {version} takes no options for {name}"));
                    return Err(
                        Stage::Provider.fault(failure.fix(format!("leave them out, or use 1.{since} or newer")))
                    );
                }
                self.library.append_exported(&mut builder, &one.export(), argument.value(setup.device.id))?;
            }
            Route::Named { .. } => api::append_named(&mut builder, one.short_name(), &one.options)?,
            Route::Exported(argument) => {
                self.library.append_exported(&mut builder, &one.export(), argument.value(setup.device.id))?;
            }
            Route::Plugin => {
                let device = self.plugins.chosen(&self.environment, &self.library, setup)?;
                self.device = Some(plugin::facts(&device, setup));
                builder = builder.with_devices([device], Some(&one.prefixed_options())).map_err(ort::Error::from)?;
            }
        }
        Ok(builder)
    }
}

fn check_built_in(one: &Registration) -> Reply<()> {
    let built_in = api::built_in_providers()?;
    if built_in.contains(&one.name) {
        return Ok(());
    }
    let has = list(built_in.iter().map(|name| Provider::short_name(name)));
    let name = Provider::short_name(&one.name);
    Err(Stage::Provider
        .fault(Code::ProviderNotBuilt.because(format!("this runtime was built without {name} (it has {has})"))))
}

fn configure(mut builder: SessionBuilder, settings: &SessionSettings) -> ort::Result<SessionBuilder> {
    let SessionSettings {
        threads,
        inter_threads,
        parallel,
        arena,
        shrinks: _,
        mem_pattern,
        level,
        entries,
        custom_ops,
        optimised_file,
    } = settings;
    if let Some(threads) = *threads {
        builder = builder.with_intra_threads(threads)?;
    }
    if let Some(threads) = *inter_threads {
        builder = builder.with_inter_threads(threads)?;
    }
    if let Some(parallel) = *parallel {
        builder = builder.with_parallel_execution(parallel)?;
    }
    if let Some(arena) = *arena {
        // In `ort` this sets the session's option, and registers nothing.
        Base::default().with_arena_allocator(arena).register(&mut builder)?;
    }
    if let Some(pattern) = *mem_pattern {
        builder = builder.with_memory_pattern(pattern)?;
    }
    if let Some(level) = level {
        builder = builder.with_optimization_level(match level {
            GraphLevel::None => GraphOptimizationLevel::Disable,
            GraphLevel::Basic => GraphOptimizationLevel::Level1,
            GraphLevel::Extended => GraphOptimizationLevel::Level2,
            GraphLevel::All => GraphOptimizationLevel::All,
        })?;
    }
    for library in custom_ops {
        builder = builder.with_operator_library(library)?;
    }
    if let Some(file) = optimised_file {
        builder = builder.with_optimized_model_path(file)?;
    }
    for (key, value) in entries {
        builder = builder.with_config_entry(key, value)?;
    }
    Ok(builder)
}
