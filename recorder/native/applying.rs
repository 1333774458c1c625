//! Sets options and registers providers through the C API, for the recorder's own sake.

use std::path::Path;
use std::ptr::{null, null_mut};

use ort_sys::{ExecutionMode, GraphOptimizationLevel as Level, OrtEnv, OrtSessionOptions, OrtStatusPtr};

use super::ffi::{c_text, list, os_text, text};
use super::runtime::Runtime;
use super::swap;
use crate::format::orders::{Provider, Route};

/// The runtime's words.
pub type Outcome = Result<(), String>;

/// Session options that the recorder has made.
pub struct OwnOptions {
    runtime: &'static Runtime,
    pub address: *mut OrtSessionOptions,
}

// SAFETY: the runtime ties options to no thread, and those that are shared are only copied.
unsafe impl Send for OwnOptions {}
unsafe impl Sync for OwnOptions {}

impl Drop for OwnOptions {
    fn drop(&mut self) {
        unsafe { (self.runtime.real.ReleaseSessionOptions)(self.address) }
    }
}

impl OwnOptions {
    /// With no `options`, the defaults.
    pub unsafe fn copy(runtime: &'static Runtime, options: *const OrtSessionOptions) -> Result<Self, String> {
        let api = &runtime.real;
        let mut address = null_mut();
        unsafe {
            runtime.outcome(if options.is_null() {
                (api.CreateSessionOptions)(&mut address)
            } else {
                (api.CloneSessionOptions)(options, &mut address)
            })?
        };
        Ok(Self { runtime, address })
    }

    /// Names and values are those of Python's binding.
    pub unsafe fn set(&self, name: &str, value: &str) -> Outcome {
        let api = &self.runtime.real;
        let options = self.address;
        let number = value.parse().unwrap_or(0);
        let status = unsafe {
            match (name, value.rsplit('.').next().unwrap_or_default()) {
                ("intra_op_num_threads", _) => (api.SetIntraOpNumThreads)(options, number),
                ("inter_op_num_threads", _) => (api.SetInterOpNumThreads)(options, number),
                ("execution_mode", "ORT_PARALLEL") => {
                    (api.SetSessionExecutionMode)(options, ExecutionMode::ORT_PARALLEL)
                }
                ("execution_mode", _) => (api.SetSessionExecutionMode)(options, ExecutionMode::ORT_SEQUENTIAL),
                ("graph_optimization_level", level) => (api.SetSessionGraphOptimizationLevel)(options, level_of(level)),
                ("enable_cpu_mem_arena", "True") => (api.EnableCpuMemArena)(options),
                ("enable_cpu_mem_arena", _) => (api.DisableCpuMemArena)(options),
                ("enable_mem_pattern", "True") => (api.EnableMemPattern)(options),
                ("enable_mem_pattern", _) => (api.DisableMemPattern)(options),
                ("optimized_model_filepath", _) => {
                    (api.SetOptimizedModelFilePath)(options, os_text(value.as_ref()).as_ptr())
                }
                _ => (api.AddSessionConfigEntry)(options, c_text(name).as_ptr(), c_text(value).as_ptr()),
            }
        };
        unsafe { self.runtime.outcome(status) }
    }

    pub unsafe fn register(&self, provider: &Provider, environment: *const OrtEnv) -> Outcome {
        let runtime = self.runtime;
        let api = &self.runtime.real;
        let options = self.address;
        let texts: Vec<_> = provider.options.iter().map(|(key, value)| (c_text(key), c_text(value))).collect();
        let (keys, values): (Vec<_>, Vec<_>) = texts.iter().map(|(key, value)| (key.as_ptr(), value.as_ptr())).unzip();
        let keys = keys.as_ptr();
        let values = values.as_ptr();
        let count = texts.len();
        macro_rules! with_its_own {
            ($create:ident, $update:ident, $append:ident, $release:ident) => {{
                let mut own = null_mut();
                runtime.outcome((api.$create)(&mut own))?;
                let updated = runtime.outcome((api.$update)(own, keys, values, count));
                let outcome = updated.and_then(|()| runtime.outcome((api.$append)(options, own)));
                (api.$release)(own);
                outcome
            }};
        }
        unsafe {
            match (&provider.route, &provider.name[..]) {
                (Route::Plugin { name, library, device }, _) => {
                    let device = self.device_of(&provider.name, (name, library, *device), environment.cast_mut())?;
                    let append = api.SessionOptionsAppendExecutionProvider_V2;
                    runtime.outcome(append(options, environment.cast_mut(), &device, 1, keys, values, count))
                }
                (_, "CUDAExecutionProvider") => with_its_own!(
                    CreateCUDAProviderOptions,
                    UpdateCUDAProviderOptions,
                    SessionOptionsAppendExecutionProvider_CUDA_V2,
                    ReleaseCUDAProviderOptions
                ),
                (_, "TensorrtExecutionProvider") => with_its_own!(
                    CreateTensorRTProviderOptions,
                    UpdateTensorRTProviderOptions,
                    SessionOptionsAppendExecutionProvider_TensorRT_V2,
                    ReleaseTensorRTProviderOptions
                ),
                (Route::Named(name), _) => {
                    let append = api.SessionOptionsAppendExecutionProvider;
                    runtime.outcome(append(options, c_text(name).as_ptr(), keys, values, count))
                }
                (Route::Exported { function, argument }, _) => {
                    type Append = unsafe extern "system" fn(*mut OrtSessionOptions, usize, usize) -> OrtStatusPtr;
                    let append = std::mem::transmute::<usize, Append>(swap::export(&runtime.library, function)?);
                    runtime.outcome(swap::unseen(|| append(options, *argument as usize, 0)))
                }
            }
        }
    }

    unsafe fn device_of(
        &self,
        provider: &str,
        (name, library, index): (&str, &Path, usize),
        environment: *mut OrtEnv,
    ) -> Result<*const ort_sys::OrtEpDevice, String> {
        let runtime = self.runtime;
        let api = &self.runtime.real;
        let mut all = null();
        let mut count = 0;
        unsafe {
            // That fails from the second time on, so it counts only if there is no device.
            let status =
                (api.RegisterExecutionProviderLibrary)(environment, c_text(name).as_ptr(), os_text(library).as_ptr());
            let registered = runtime.outcome(status);
            runtime.outcome((api.GetEpDevices)(environment, &mut all, &mut count))?;
            let mut provider_options =
                list(all, count).iter().filter(|&&device| text((api.EpDevice_EpName)(device)) == provider);
            provider_options
                .nth(index)
                .copied()
                .ok_or_else(|| registered.err().unwrap_or(format!("{name} found no device")))
        }
    }
}

fn level_of(name: &str) -> Level {
    match name {
        "ORT_DISABLE_ALL" => Level::ORT_DISABLE_ALL,
        "ORT_ENABLE_BASIC" => Level::ORT_ENABLE_BASIC,
        "ORT_ENABLE_EXTENDED" => Level::ORT_ENABLE_EXTENDED,
        "ORT_ENABLE_LAYOUT" => Level::ORT_ENABLE_LAYOUT,
        _ => Level::ORT_ENABLE_ALL,
    }
}
