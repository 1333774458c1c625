//! Calls: plain ones, those that end in a callback, and bound ones.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};

use ort_sys::{OrtAllocator, OrtIoBinding, OrtRunOptions, OrtSession, OrtStatusPtr, OrtValue, RunAsyncCallbackFn};

use super::runtime::{Runtime, hooks, list, text};
use super::steering;
use super::values::{self, Feed, Form};
use crate::format::Millis;
use crate::guarded::{Guarded, safely};
use crate::recording::kept::{Input, Values};
use crate::recording::{self, Call, Key, clock};

type Session = *mut OrtSession;
type Settings = *const OrtRunOptions;
type Names = *const *const c_char;

/// By their addresses.
static BINDINGS: Guarded<BTreeMap<usize, Binding>> = Guarded::new(BTreeMap::new());

struct Binding {
    session: Key,
    /// What is bound. The program may free it at once, so values are copied then, and serve the next call only.
    inputs: BTreeMap<String, (Form, Option<Values<'static>>)>,
}

unsafe fn begin(runtime: &Runtime, session: Session, feed: Feed) -> Call {
    Call::begin(session as Key, safely(|| unsafe { feed.hash(runtime) }).unwrap_or(0))
}

unsafe fn end(runtime: &Runtime, call: Call, status: OrtStatusPtr, feed: Feed, outputs: &[*mut OrtValue]) {
    if !unsafe { runtime.succeeded(status) } {
        return call.abandon();
    }
    let (session, mut wanted) = (call.session, call.end());
    while let Some(now) = wanted {
        let give = || unsafe {
            let outputs = if now.needs_outputs() { values::outputs(runtime, outputs) } else { Vec::new() };
            let inputs = feed.inputs(runtime, now.needs_values());
            now.give(inputs, outputs)
        };
        wanted = safely(give).flatten();
    }
    unsafe { steering::after_call(runtime, session) };
}

/// A call that ends in a callback.
struct Later {
    runtime: &'static Runtime,
    begun: Call,
    /// The runtime reads it in another thread, so the program must keep it until the callback.
    feed: Feed,
    callback: unsafe extern "C" fn(*mut c_void, *mut *mut OrtValue, usize, OrtStatusPtr),
    state: *mut c_void,
}

unsafe extern "C" fn on_end(later: *mut c_void, outputs: *mut *mut OrtValue, count: usize, status: OrtStatusPtr) {
    unsafe {
        let Later { runtime, begun, feed, callback, state } = *Box::from_raw(later.cast());
        end(runtime, begun, status, feed, list(outputs, count));
        callback(state, outputs, count, status);
    }
}

/// `count_as` adds the step's time to one of the session's calls.
fn copy(binding: *const OrtIoBinding, real: impl FnOnce() -> OrtStatusPtr, count_as: fn(Key, Millis)) -> OrtStatusPtr {
    let (begun, status, ended) = (clock::now(), real(), clock::now());
    if let Some(session) = session_of(binding) {
        count_as(session, ended - begun);
    }
    status
}

fn session_of(binding: *const OrtIoBinding) -> Option<Key> {
    BINDINGS.with(|all| Some(all.get(&(binding as usize))?.session))?
}

unsafe fn bind(runtime: &Runtime, binding: *const OrtIoBinding, name: String, value: *const OrtValue) -> Option<()> {
    let (form, is_sampled) = (unsafe { Form::of(runtime, value) }, recording::keeps_next_call(session_of(binding)?));
    let values = is_sampled.then(|| unsafe { form.values(runtime, value) }).flatten().filter(Values::fit);
    let values = values.map(|values| match values {
        Values::Numbers { kind, bytes } => Values::Numbers { kind, bytes: Cow::Owned(bytes.into_owned()) },
        Values::Texts(texts) => Values::Texts(texts),
    });
    BINDINGS.with(|all| all.get_mut(&(binding as usize))?.inputs.insert(name, (form, values)).map(drop))?
}

fn begin_bound(session: Session, binding: *const OrtIoBinding) -> Call {
    let hash_of = |all: &mut BTreeMap<usize, Binding>| {
        let inputs = &all.get(&(binding as usize))?.inputs;
        let hashes = inputs.iter().map(|(name, (form, _))| form.hash_with(name.as_bytes()));
        Some(hashes.fold(0, u64::wrapping_add))
    };
    Call::begin(session as Key, BINDINGS.with(hash_of).flatten().unwrap_or(0))
}

unsafe fn end_bound(runtime: &Runtime, call: Call, binding: *const OrtIoBinding) {
    let (session, mut wanted) = (call.session, call.end());
    while let Some(now) = wanted {
        let inputs = BINDINGS.with(|all| {
            let bound = all.get_mut(&(binding as usize))?.inputs.iter_mut();
            Some(bound.map(|(name, (form, values))| form.input(name.clone(), values.take())).collect())
        });
        let give = || {
            let outputs = now.needs_outputs().then(|| unsafe { bound_outputs(runtime, binding) }).flatten();
            now.give(inputs.flatten().unwrap_or_default(), outputs.unwrap_or_default())
        };
        wanted = safely(give).flatten();
    }
    unsafe { steering::after_call(runtime, session) };
}

/// Their memory is the binding's.
unsafe fn bound_outputs<'a>(runtime: &Runtime, binding: *const OrtIoBinding) -> Option<Vec<Input<'a>>> {
    let (api, mut allocator, mut all, mut count) = (&runtime.real, std::ptr::null_mut(), std::ptr::null_mut(), 0);
    unsafe {
        runtime.outcome((api.GetAllocatorWithDefaultOptions)(&mut allocator)).ok()?;
        runtime.outcome((api.GetBoundOutputValues)(binding, allocator, &mut all, &mut count)).ok()?;
        let outputs = values::outputs(runtime, list(all, count));
        list(all, count).iter().for_each(|&value| (api.ReleaseValue)(value));
        runtime.did((api.AllocatorFree)(allocator, all.cast()));
        Some(outputs)
    }
}

hooks! {
    1 Run(
        session: Session, settings: Settings, names: Names, values: *const *const OrtValue, count: usize,
        wanted: Names, how_many: usize, outputs: *mut *mut OrtValue
    ) -> OrtStatusPtr = |runtime, _| {
        let (feed, settings) = (Feed { names, values, count }, steering::before_call(runtime, session as Key, settings));
        let begun = begin(runtime, session, feed);
        let status = (runtime.real.Run)(session, settings, names, values, count, wanted, how_many, outputs);
        end(runtime, begun, status, feed, list(outputs, how_many));
        status
    };
    16 RunAsync(
        session: Session, settings: Settings, names: Names, values: *const *const OrtValue, count: usize,
        wanted: Names, how_many: usize, outputs: *mut *mut OrtValue, callback: RunAsyncCallbackFn, state: *mut c_void
    ) -> OrtStatusPtr = |runtime, real| {
        let (Some(callback), feed) = (callback, Feed { names, values, count }) else { return real() };
        let (settings, begun) = (steering::before_call(runtime, session as Key, settings), begin(runtime, session, feed));
        let later = Box::into_raw(Box::new(Later { runtime, begun, feed, callback, state }));
        let status = (runtime.real.RunAsync)(
            session, settings, names, values, count, wanted, how_many, outputs, Some(on_end), later.cast(),
        );
        // A call that was refused has no callback.
        if !status.0.is_null() {
            end(runtime, Box::from_raw(later).begun, status, feed, &[]);
        }
        status
    };

    5 CreateIoBinding(session: Session, binding: *mut *mut OrtIoBinding) -> OrtStatusPtr = |_, real| {
        let status = real();
        if status.0.is_null() {
            let own = Binding { session: session as Key, inputs: BTreeMap::new() };
            BINDINGS.with(|all| all.insert(*binding as usize, own));
        }
        status
    };
    5 ReleaseIoBinding(binding: *mut OrtIoBinding) = |_, real| {
        BINDINGS.with(|all| all.remove(&(binding as usize)));
        real()
    };
    5 BindInput(binding: *mut OrtIoBinding, name: *const c_char, value: *const OrtValue) -> OrtStatusPtr
        = |runtime, real| {
            let status = copy(binding, real, recording::copied_inputs);
            if runtime.succeeded(status) {
                safely(|| bind(runtime, binding, text(name), value));
            }
            status
        };
    5 ClearBoundInputs(binding: *mut OrtIoBinding) = |_, real| {
        BINDINGS.with(|all| all.get_mut(&(binding as usize)).map(|own| own.inputs.clear()));
        real()
    };
    10 SynchronizeBoundInputs(binding: *mut OrtIoBinding) -> OrtStatusPtr
        = |_, real| copy(binding, real, recording::copied_inputs);
    10 SynchronizeBoundOutputs(binding: *mut OrtIoBinding) -> OrtStatusPtr
        = |_, real| copy(binding, real, recording::copied_outputs);
    5 GetBoundOutputValues(
        binding: *const OrtIoBinding, allocator: *mut OrtAllocator, values: *mut *mut *mut OrtValue, count: *mut usize
    ) -> OrtStatusPtr = |_, real| copy(binding, real, recording::copied_outputs);
    5 RunWithBinding(session: Session, settings: Settings, binding: *const OrtIoBinding) -> OrtStatusPtr
        = |runtime, _| {
            let settings = steering::before_call(runtime, session as Key, settings);
            let (call, status) = (begin_bound(session, binding), (runtime.real.RunWithBinding)(session, settings, binding));
            if runtime.succeeded(status) { end_bound(runtime, call, binding) } else { call.abandon() }
            status
        };
}
