//! The providers that a program asks for, and those that it gets.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};

use ort_sys::OrtHardwareDeviceType::{OrtHardwareDeviceType_GPU as GPU, OrtHardwareDeviceType_NPU as NPU};
use ort_sys::{self as sys, OrtEnv, OrtEpDevice, OrtSessionOptions, OrtStatusPtr, os_char};

use super::ffi::{list, text};
use super::options::{self, Noted, Options};
use super::runtime::{Runtime, hooks};
use super::steering::{self, STREAM};
use crate::format::{self, CHOSEN_BY_POLICY, Millis, Requested, SessionSetup};
use crate::guarded::{Guarded, safely};
use crate::recording::{self, clock};

type Texts = *const *const c_char;

const ENDING: &str = "ExecutionProvider";
const CPU: &str = "CPUExecutionProvider";
const MOST_PREPARATIONS: usize = 100;

/// What has happened for the sake of the next session.
#[derive(Default)]
struct Pending {
    /// A program that is refused a provider often starts again with new options.
    refused: Vec<Requested>,
    preparations: Vec<(Millis, Millis)>,
}

static PENDING: Guarded<Pending> = Guarded::new(Pending { refused: Vec::new(), preparations: Vec::new() });
/// By the address of a provider's own options, what they were given.
static GIVEN: Guarded<BTreeMap<usize, format::Options>> = Guarded::new(BTreeMap::new());

/// A step that may load a provider's libraries. That counts as a part of creating the next session.
unsafe fn prepare(runtime: &Runtime, real: impl FnOnce() -> OrtStatusPtr) -> OrtStatusPtr {
    let begun = clock::now();
    let status = real();
    let ended = clock::now();
    unsafe { runtime.succeeded(status) };
    PENDING.with(|pending| {
        pending.preparations.extend((pending.preparations.len() < MOST_PREPARATIONS).then_some((begun, ended)))
    });
    status
}

/// `asked` gives the provider's name, with or without its ending, and its options.
pub unsafe fn append(
    (runtime, options): (&'static Runtime, Options),
    real: impl FnOnce() -> OrtStatusPtr,
    asked: impl FnOnce() -> (String, format::Options),
) -> OrtStatusPtr {
    let asked = safely(asked).map(|(name, given)| Requested { name: full_name(runtime, &name), options: given });
    if options.is_null() {
        return real();
    }
    let Some(asked) = asked else { return real() };
    let is_real = safely(|| unsafe { steering::lets_through(runtime, options, &asked.name) }).unwrap_or(true);
    let status = if is_real { unsafe { prepare(runtime, real) } } else { OrtStatusPtr::default() };
    safely(|| {
        let earlier = PENDING.with(|pending| pending.refused.clone()).unwrap_or_default();
        if !status.0.is_null() {
            refuse(runtime, asked.clone());
        }
        options::change(options, |Noted { setup, registered, .. }| {
            *registered += usize::from(is_real && status.0.is_null());
            add_refused(setup, earlier);
            setup.requested.retain(|known| known.name != asked.name);
            if status.0.is_null() && !setup.providers.contains(&asked.name) {
                setup.providers.push(asked.name.clone());
            }
            setup.requested.push(asked);
        })
    });
    status
}

fn full_name(runtime: &Runtime, name: &str) -> String {
    let full = format!("{}{ENDING}", name.trim_end_matches(ENDING));
    let is_it = |known: &&String| known.eq_ignore_ascii_case(&full) || *known == name;
    runtime.seen().available.iter().find(is_it).cloned().unwrap_or(full)
}

fn refuse(runtime: &Runtime, asked: Requested) {
    recording::refused(&asked.name, runtime.seen());
    PENDING.with(|pending| {
        pending.refused.retain(|known| known.name != asked.name);
        pending.refused.push(asked);
    });
}

/// They go before the processor, or the program would not seem to have wanted them.
fn add_refused(setup: &mut SessionSetup, refused: Vec<Requested>) {
    for asked in refused {
        if setup.requested.iter().all(|known| known.name != asked.name) {
            let index = setup.requested.iter().position(|known| known.name == CPU);
            setup.requested.insert(index.unwrap_or(setup.requested.len()), asked);
        }
    }
}

/// The set-up of a session that has just been created with these options, and when its providers were loaded.
pub unsafe fn settle(
    runtime: &Runtime,
    environment: *const OrtEnv,
    options: *const OrtSessionOptions,
    steered_to: Option<Vec<String>>,
) -> (SessionSetup, Vec<(Millis, Millis)>) {
    let Pending { refused, preparations } = PENDING.with(std::mem::take).unwrap_or_default();
    let with_refused = |noted: &mut Noted| {
        add_refused(&mut noted.setup, refused);
        noted.clone()
    };
    let Noted { mut setup, policy, .. } = options::change(options, with_refused).unwrap_or_default();
    if let Some(providers) = steered_to {
        setup.providers = providers;
    } else if setup.providers.is_empty() && !policy.is_empty() && unsafe { has_device(runtime, environment, policy) } {
        setup.providers.push(CHOSEN_BY_POLICY.to_owned());
    }
    if !setup.providers.iter().any(|name| name == CPU) {
        setup.providers.push(CPU.to_owned());
    }
    (setup, preparations)
}

/// Only a runtime that has policies is asked.
unsafe fn has_device(runtime: &Runtime, environment: *const OrtEnv, kinds: &[sys::OrtHardwareDeviceType]) -> bool {
    let api = &runtime.real;
    let mut devices = std::ptr::null();
    let mut count = 0;
    unsafe {
        let kind_of = |&device| (api.HardwareDevice_Type)((api.EpDevice_Device)(device));
        runtime.did((api.GetEpDevices)(environment, &mut devices, &mut count))
            && list(devices, count).iter().map(kind_of).any(|kind| kinds.contains(&kind))
    }
}

unsafe fn pairs(keys: Texts, values: Texts, count: usize) -> format::Options {
    unsafe {
        list(keys, count).iter().zip(list(values, count)).map(|(&key, &value)| (text(key), text(value))).collect()
    }
}

/// The runtime loads a provider's library to read its options, so this is where most programs learn that it cannot.
unsafe fn update(
    (runtime, name, provider_options): (&Runtime, &str, usize),
    real: impl FnOnce() -> OrtStatusPtr,
    given: format::Options,
) -> OrtStatusPtr {
    let is_unwanted = safely(|| steering::is_unwanted(runtime, &full_name(runtime, name))) == Some(true);
    let status = if is_unwanted { OrtStatusPtr::default() } else { unsafe { prepare(runtime, real) } };
    if status.0.is_null() {
        GIVEN.with(|all| all.entry(provider_options).or_default().extend(given))
    } else {
        safely(|| refuse(runtime, Requested { name: full_name(runtime, name), options: given }))
    };
    status
}

/// A runtime that was built without a provider refuses even to make its options.
unsafe fn create<T>(
    (runtime, name, provider_options): (&Runtime, &str, *mut *mut T),
    real: impl FnOnce() -> OrtStatusPtr,
) -> OrtStatusPtr {
    let status = real();
    // The program's own runtime may have had it. Such a runtime never reads or frees these options.
    if !status.0.is_null() && safely(|| steering::is_unwanted(runtime, &full_name(runtime, name))) == Some(true) {
        unsafe { runtime.did(status) };
        unsafe { *provider_options = std::ptr::dangling_mut::<u64>().cast() };
        return OrtStatusPtr::default();
    }
    if !unsafe { runtime.succeeded(status) } {
        safely(|| refuse(runtime, Requested { name: full_name(runtime, name), ..Requested::default() }));
    }
    status
}

fn note_stream(provider_options: usize, status: OrtStatusPtr) -> OrtStatusPtr {
    GIVEN.with(|all| all.entry(provider_options).or_default().insert(STREAM.to_owned(), "1".to_owned()));
    status
}

fn given_to(name: &str, provider_options: usize) -> (String, format::Options) {
    (name.to_owned(), GIVEN.with(|all| all.get(&provider_options).cloned()).flatten().unwrap_or_default())
}

/// Options from the fields of a structure. Each has its value, and whether that is another than the default.
pub fn fields<const N: usize>(name: &str, fields: [(&str, String, bool); N]) -> (String, format::Options) {
    let set = fields.into_iter().filter(|field| field.2).map(|(key, value, _)| (key.to_owned(), value));
    (name.to_owned(), set.collect())
}

pub fn number(key: &str, value: i32) -> (&str, String, bool) {
    (key, value.to_string(), value != 0)
}

pub unsafe fn word(key: &str, value: *const c_char) -> (&str, String, bool) {
    let value = unsafe { text(value) };
    (key, value.clone(), !value.is_empty())
}

hooks! {
    12 SessionOptionsAppendExecutionProvider(
        options: Options, name: *const c_char, keys: Texts, values: Texts, count: usize
    ) -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || (text(name), pairs(keys, values, count)));
    22 SessionOptionsAppendExecutionProvider_V2(
        options: Options, environment: *mut OrtEnv, devices: *const *const OrtEpDevice, how_many: usize,
        keys: Texts, values: Texts, count: usize
    ) -> OrtStatusPtr = |runtime, real| match list(devices, how_many).first().filter(|device| !device.is_null()) {
        Some(&device) => append((runtime, options), real, || {
            (text((runtime.real.EpDevice_EpName)(device)), pairs(keys, values, count))
        }),
        None => real(),
    };
    22 RegisterExecutionProviderLibrary(environment: *mut OrtEnv, name: *const c_char, file: *const os_char)
        -> OrtStatusPtr = |runtime, real| prepare(runtime, real);
    22 SessionOptionsSetEpSelectionPolicy(options: Options, policy: sys::OrtExecutionProviderDevicePolicy)
        -> OrtStatusPtr = |_, real| options::note(options, real(), |noted| {
            noted.policy = match policy as i32 {
                0 | 1 => &[],
                3 | 4 => &[GPU],
                _ => &[NPU],
            }
        });
    22 SessionOptionsSetEpSelectionPolicyDelegate(
        options: Options, choose: sys::EpSelectionDelegate, state: *mut c_void
    ) -> OrtStatusPtr = |_, real| options::note(options, real(), |noted| noted.policy = &[GPU, NPU]);

    11 CreateCUDAProviderOptions(provider_options: *mut *mut sys::OrtCUDAProviderOptionsV2) -> OrtStatusPtr
        = |runtime, real| create((runtime, "CUDA", provider_options), real);
    11 UpdateCUDAProviderOptions(provider_options: *mut sys::OrtCUDAProviderOptionsV2, keys: Texts, values: Texts, count: usize)
        -> OrtStatusPtr = |runtime, real| update((runtime, "CUDA", provider_options as usize), real, pairs(keys, values, count));
    16 UpdateCUDAProviderOptionsWithValue(provider_options: *mut sys::OrtCUDAProviderOptionsV2, key: *const c_char, value: *mut c_void)
        -> OrtStatusPtr = |_, real| note_stream(provider_options as usize, real());
    11 ReleaseCUDAProviderOptions(provider_options: *mut sys::OrtCUDAProviderOptionsV2) = |_, real| {
        GIVEN.with(|all| all.remove(&(provider_options as usize)));
        real()
    };
    11 SessionOptionsAppendExecutionProvider_CUDA_V2(options: Options, provider_options: *const sys::OrtCUDAProviderOptionsV2)
        -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || given_to("CUDA", provider_options as usize));
    6 SessionOptionsAppendExecutionProvider_CUDA(options: Options, provider_options: *const sys::OrtCUDAProviderOptions)
        -> OrtStatusPtr = |runtime, real| if provider_options.is_null() { real() } else {
            append((runtime, options), real, || {
                let search = *(&raw const (*provider_options).cudnn_conv_algo_search).cast::<i32>();
                let limit = (*provider_options).gpu_mem_limit;
                let way = if search == 1 { "HEURISTIC" } else { "DEFAULT" };
                fields("CUDA", [
                    number("device_id", (*provider_options).device_id),
                    number(STREAM, (*provider_options).has_user_compute_stream),
                    ("cudnn_conv_algo_search", way.to_owned(), search != 0),
                    ("gpu_mem_limit", limit.to_string(), limit != usize::MAX && limit != 0),
                    ("arena_extend_strategy", "kSameAsRequested".to_owned(), (*provider_options).arena_extend_strategy == 1),
                ])
            })
        };

    9 CreateTensorRTProviderOptions(provider_options: *mut *mut sys::OrtTensorRTProviderOptionsV2) -> OrtStatusPtr
        = |runtime, real| create((runtime, "Tensorrt", provider_options), real);
    9 UpdateTensorRTProviderOptions(
        provider_options: *mut sys::OrtTensorRTProviderOptionsV2, keys: Texts, values: Texts, count: usize
    ) -> OrtStatusPtr = |runtime, real| update((runtime, "Tensorrt", provider_options as usize), real, pairs(keys, values, count));
    16 UpdateTensorRTProviderOptionsWithValue(
        provider_options: *mut sys::OrtTensorRTProviderOptionsV2, key: *const c_char, value: *mut c_void
    ) -> OrtStatusPtr = |_, real| note_stream(provider_options as usize, real());
    9 ReleaseTensorRTProviderOptions(provider_options: *mut sys::OrtTensorRTProviderOptionsV2) = |_, real| {
        GIVEN.with(|all| all.remove(&(provider_options as usize)));
        real()
    };
    9 SessionOptionsAppendExecutionProvider_TensorRT_V2(options: Options, provider_options: *const sys::OrtTensorRTProviderOptionsV2)
        -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || given_to("Tensorrt", provider_options as usize));
    7 SessionOptionsAppendExecutionProvider_TensorRT(options: Options, provider_options: *const sys::OrtTensorRTProviderOptions)
        -> OrtStatusPtr = |runtime, real| if provider_options.is_null() { real() } else {
            append((runtime, options), real, || fields("Tensorrt", [
                number("device_id", (*provider_options).device_id),
                number(STREAM, (*provider_options).has_user_compute_stream),
                number("trt_fp16_enable", (*provider_options).trt_fp16_enable),
                number("trt_int8_enable", (*provider_options).trt_int8_enable),
                number("trt_engine_cache_enable", (*provider_options).trt_engine_cache_enable),
            ]))
        };

    6 SessionOptionsAppendExecutionProvider_OpenVINO(options: Options, provider_options: *const sys::OrtOpenVINOProviderOptions)
        -> OrtStatusPtr = |runtime, real| if provider_options.is_null() { real() } else {
            append((runtime, options), real, || fields("OpenVINO", [word("device_type", (*provider_options).device_type)]))
        };
    17 SessionOptionsAppendExecutionProvider_OpenVINO_V2(options: Options, keys: Texts, values: Texts, count: usize)
        -> OrtStatusPtr
        = |runtime, real| append((runtime, options), real, || ("OpenVINO".to_owned(), pairs(keys, values, count)));
    18 SessionOptionsAppendExecutionProvider_VitisAI(options: Options, keys: Texts, values: Texts, count: usize)
        -> OrtStatusPtr
        = |runtime, real| append((runtime, options), real, || ("VitisAI".to_owned(), pairs(keys, values, count)));
    6 SessionOptionsAppendExecutionProvider_ROCM(options: Options, provider_options: *const sys::OrtROCMProviderOptions)
        -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || fields("ROCM", []));
    11 SessionOptionsAppendExecutionProvider_MIGraphX(options: Options, provider_options: *const sys::OrtMIGraphXProviderOptions)
        -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || fields("MIGraphX", []));
    13 SessionOptionsAppendExecutionProvider_CANN(options: Options, provider_options: *const sys::OrtCANNProviderOptions)
        -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || fields("CANN", []));
    15 SessionOptionsAppendExecutionProvider_Dnnl(options: Options, provider_options: *const sys::OrtDnnlProviderOptions)
        -> OrtStatusPtr = |runtime, real| append((runtime, options), real, || fields("Dnnl", []));
}
