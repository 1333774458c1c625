//! A session's options. The API cannot be asked for most of them, so they are noted as they are set.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::Arc;

use ort_sys::{
    ExecutionMode, GraphOptimizationLevel, OrtCustomOpDomain, OrtHardwareDeviceType, OrtSessionOptions, OrtStatusPtr,
    OrtValue, os_char,
};

use super::applying::OwnOptions;
use super::ffi::{path, text};
use super::runtime::hooks;
use crate::format::SessionSetup;
use crate::guarded::Guarded;

pub type Options = *mut OrtSessionOptions;

/// By the address of the options.
static NOTED: Guarded<BTreeMap<usize, Noted>> = Guarded::new(BTreeMap::new());

#[derive(Clone, Default)]
pub struct Noted {
    /// Its providers are those that were registered.
    pub setup: SessionSetup,
    /// The kinds of device that the runtime may choose by itself, if no provider is registered.
    pub policy: &'static [OrtHardwareDeviceType],
    /// How many providers have really been registered. Some may have been held back.
    pub registered: usize,
    pub bare: Option<Arc<Bare>>,
}

/// A copy of some options from before their first provider.
pub struct Bare {
    pub options: OwnOptions,
    pub setup: SessionSetup,
}

pub fn change<T>(options: *const OrtSessionOptions, change: impl FnOnce(&mut Noted) -> T) -> Option<T> {
    NOTED.with(|all| change(all.entry(options as usize).or_default()))
}

/// Only if the runtime took it.
pub fn note(options: Options, status: OrtStatusPtr, note: impl FnOnce(&mut Noted)) -> OrtStatusPtr {
    if status.0.is_null() {
        change(options, note);
    }
    status
}

/// Names and values are those of Python's binding. `None` is the default.
pub fn set(options: Options, status: OrtStatusPtr, name: &str, value: Option<impl ToString>) -> OrtStatusPtr {
    note(options, status, |noted| match value {
        Some(value) => drop(noted.setup.options.insert(name.to_owned(), value.to_string())),
        None => drop(noted.setup.options.remove(name)),
    })
}

fn not_replayed(options: Options, status: OrtStatusPtr, way: &str) -> OrtStatusPtr {
    note(options, status, |Noted { setup, .. }| {
        if !setup.not_replayed.iter().any(|known| known == way) {
            setup.not_replayed.push(way.to_owned());
        }
    })
}

fn custom_ops(options: Options, status: OrtStatusPtr, library: impl FnOnce() -> PathBuf) -> OrtStatusPtr {
    note(options, status, |Noted { setup, .. }| {
        setup.custom_ops.extend(std::path::absolute(library()).ok().filter(|file| file.to_str().is_some()));
        // The library has added its own.
        setup.not_replayed.retain(|way| way != "AddCustomOpDomain");
    })
}

const DEFAULT: Option<&str> = None;
pub const OFF: Option<&str> = Some("False");
pub const ARENA: &str = "enable_cpu_mem_arena";

hooks! {
    1 ReleaseSessionOptions(options: Options) = |_, real| {
        NOTED.with(|all| all.remove(&(options as usize)));
        real()
    };
    1 CloneSessionOptions(options: *const OrtSessionOptions, clone: *mut Options) -> OrtStatusPtr = |_, real| {
        let status = real();
        if status.0.is_null() && let Some(noted) = change(options, |noted| noted.clone()) {
            change(*clone, |copy| *copy = noted);
        }
        status
    };
    1 SetIntraOpNumThreads(options: Options, threads: c_int) -> OrtStatusPtr
        = |_, real| set(options, real(), "intra_op_num_threads", (threads != 0).then_some(threads));
    1 SetInterOpNumThreads(options: Options, threads: c_int) -> OrtStatusPtr
        = |_, real| set(options, real(), "inter_op_num_threads", (threads != 0).then_some(threads));
    1 SetSessionExecutionMode(options: Options, mode: ExecutionMode) -> OrtStatusPtr
        = |_, real| set(options, real(), "execution_mode", (mode as i32 != 0).then_some("ExecutionMode.ORT_PARALLEL"));
    1 SetSessionGraphOptimizationLevel(options: Options, level: GraphOptimizationLevel) -> OrtStatusPtr = |_, real| {
        let name = ["DISABLE_ALL", "ENABLE_BASIC", "ENABLE_EXTENDED", "ENABLE_LAYOUT"].get(level as usize);
        set(options, real(), "graph_optimization_level", name.map(|name| format!("GraphOptimizationLevel.ORT_{name}")))
    };
    1 EnableCpuMemArena(options: Options) -> OrtStatusPtr = |_, real| set(options, real(), ARENA, DEFAULT);
    1 DisableCpuMemArena(options: Options) -> OrtStatusPtr = |_, real| set(options, real(), ARENA, OFF);
    1 EnableMemPattern(options: Options) -> OrtStatusPtr
        = |_, real| set(options, real(), "enable_mem_pattern", DEFAULT);
    1 DisableMemPattern(options: Options) -> OrtStatusPtr = |_, real| set(options, real(), "enable_mem_pattern", OFF);
    5 AddSessionConfigEntry(options: Options, key: *const c_char, value: *const c_char) -> OrtStatusPtr
        = |_, real| set(options, real(), &text(key), Some(text(value)));

    1 EnableProfiling(options: Options, prefix: *const os_char) -> OrtStatusPtr
        = |_, real| note(options, real(), |noted| noted.setup.is_profiled = true);

    1 SetOptimizedModelFilePath(options: Options, file: *const os_char) -> OrtStatusPtr = |_, real| {
        let saves = !path(file).as_os_str().is_empty();
        if saves { not_replayed(options, real(), "SetOptimizedModelFilePath") } else { real() }
    };
    1 RegisterCustomOpsLibrary(options: Options, file: *const c_char, handle: *mut *mut c_void) -> OrtStatusPtr
        = |_, real| custom_ops(options, real(), || text(file).into());
    14 RegisterCustomOpsLibrary_V2(options: Options, file: *const os_char) -> OrtStatusPtr
        = |_, real| custom_ops(options, real(), || path(file));
    1 AddCustomOpDomain(options: Options, domain: *mut OrtCustomOpDomain) -> OrtStatusPtr
        = |_, real| not_replayed(options, real(), "AddCustomOpDomain");
    3 DisablePerSessionThreads(options: Options) -> OrtStatusPtr
        = |_, real| not_replayed(options, real(), "DisablePerSessionThreads");
    1 AddFreeDimensionOverride(options: Options, axis: *const c_char, size: i64) -> OrtStatusPtr
        = |_, real| not_replayed(options, real(), "AddFreeDimensionOverride");
    3 AddFreeDimensionOverrideByName(options: Options, axis: *const c_char, size: i64) -> OrtStatusPtr
        = |_, real| not_replayed(options, real(), "AddFreeDimensionOverrideByName");
    6 AddInitializer(options: Options, name: *const c_char, value: *const OrtValue) -> OrtStatusPtr
        = |_, real| not_replayed(options, real(), "AddInitializer");
    12 AddExternalInitializers(
        options: Options, names: *const *const c_char, values: *const *const OrtValue, count: usize
    ) -> OrtStatusPtr = |_, real| not_replayed(options, real(), "AddExternalInitializers");
}
