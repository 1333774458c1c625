//! Calls: plain ones, those that end in a callback, and bound ones.

use std::ffi::{CString, c_char, c_void};

use ort_sys::{OrtIoBinding, OrtRunOptions, OrtSession, OrtStatusPtr, OrtValue, RunAsyncCallbackFn};

use super::ffi::{c_text, list, text};
use super::runtime::{Runtime, hooks};
use super::values::{self, Feed};
use super::{bindings, steering, twins};
use crate::guarded::safely;
use crate::recording::kept::Input;
use crate::recording::{Call, Key};

type Session = *mut OrtSession;
type Settings = *const OrtRunOptions;
type Names = *const *const c_char;

unsafe fn begin(runtime: &Runtime, session: Session, feed: Feed) -> Call {
    Call::begin(session as Key, safely(|| unsafe { feed.hash(runtime) }).unwrap_or(0))
}

/// `inputs` is told whether their values are needed.
unsafe fn end<'a>(
    runtime: &Runtime,
    (call, status): (Call, OrtStatusPtr),
    inputs: impl Fn(bool) -> Vec<Input<'a>>,
    outputs: impl Fn() -> Vec<Input<'a>>,
) {
    if !unsafe { runtime.succeeded(status) } {
        return call.abandon();
    }
    let session = call.session;
    let mut wanted = call.end();
    while let Some(now) = wanted {
        let give = || {
            let outputs = if now.needs_outputs() { outputs() } else { Vec::new() };
            let inputs = inputs(now.needs_values());
            now.give(inputs, outputs)
        };
        wanted = safely(give).flatten();
    }
    unsafe { steering::after_call(runtime, session) };
}

unsafe fn names_in(names: Names, count: usize) -> Vec<String> {
    unsafe { list(names, count).iter().map(|&name| text(name)).collect() }
}

/// A call that ends in a callback.
struct Later {
    runtime: &'static Runtime,
    begun: Call,
    arrays: Arrays,
    callback: unsafe extern "C" fn(*mut c_void, *mut *mut OrtValue, usize, OrtStatusPtr),
    state: *mut c_void,
}

/// Copies of a call's arrays. C# pins its own only until `RunAsync` returns, and may move them after that.
struct Arrays {
    input_names: Vec<CString>,
    inputs: Vec<*const OrtValue>,
    output_names: Vec<String>,
    /// Null where the runtime is to make the value.
    outputs: Vec<*mut OrtValue>,
}

unsafe extern "C" fn on_end(later: *mut c_void, outputs: *mut *mut OrtValue, count: usize, status: OrtStatusPtr) {
    unsafe {
        let Later { runtime, begun, arrays, callback, state } = *Box::from_raw(later.cast());
        let names: Vec<_> = arrays.input_names.iter().map(|name| name.as_ptr()).collect();
        let feed = Feed { names: names.as_ptr(), values: arrays.inputs.as_ptr(), count: names.len() };
        let output =
            |(index, &given): (usize, &*mut OrtValue)| if given.is_null() { *outputs.add(index) } else { given };
        let all_outputs = || {
            let all: Vec<_> = arrays.outputs.iter().take(count).enumerate().map(output).collect();
            values::outputs(runtime, arrays.output_names.clone(), &all)
        };
        end(runtime, (begun, status), |with_values| feed.inputs(runtime, with_values), all_outputs);
        callback(state, outputs, count, status);
    }
}

hooks! {
    1 Run(
        session: Session, settings: Settings, names: Names, values: *const *const OrtValue, count: usize,
        wanted: Names, how_many: usize, outputs: *mut *mut OrtValue
    ) -> OrtStatusPtr = |runtime, _| {
        let feed = Feed { names, values, count };
        let begun = begin(runtime, session, feed);
        let (status, maker) = twins::call(runtime, session as Key, feed, |maker| {
            let settings = steering::before_call(runtime, maker, settings);
            (runtime.real.Run)(maker as Session, settings, names, values, count, wanted, how_many, outputs)
        });
        let all_outputs = || values::outputs(runtime, names_in(wanted, how_many), list(outputs, how_many));
        end(runtime, (begun, status), |with_values| feed.inputs(runtime, with_values), all_outputs);
        if maker != session as Key && status.0.is_null() {
            steering::after_call(runtime, maker);
        }
        status
    };
    16 RunAsync(
        session: Session, settings: Settings, names: Names, values: *const *const OrtValue, count: usize,
        wanted: Names, how_many: usize, outputs: *mut *mut OrtValue, callback: RunAsyncCallbackFn, state: *mut c_void
    ) -> OrtStatusPtr = |runtime, real| {
        let Some(callback) = callback else { return real() };
        if values.is_null() {
            return real();
        }
        let arrays = Arrays {
            input_names: names_in(names, count).iter().map(|name| c_text(name)).collect(),
            inputs: list(values, count).to_vec(),
            output_names: names_in(wanted, how_many),
            outputs: list(outputs, how_many).to_vec(),
        };
        let settings = steering::before_call(runtime, session as Key, settings);
        let begun = begin(runtime, session, Feed { names, values, count });
        let later = Box::into_raw(Box::new(Later { runtime, begun, arrays, callback, state }));
        let status = (runtime.real.RunAsync)(
            session, settings, names, values, count, wanted, how_many, outputs, Some(on_end), later.cast(),
        );
        // A call that was refused has no callback.
        if !status.0.is_null() {
            end(runtime, (Box::from_raw(later).begun, status), |_| Vec::new(), Vec::new);
        }
        status
    };
    5 RunWithBinding(session: Session, settings: Settings, binding: *const OrtIoBinding) -> OrtStatusPtr
        = |runtime, _| {
            let settings = steering::before_call(runtime, session as Key, settings);
            let refusal = safely(|| bindings::before_call(runtime, binding)).flatten();
            let call = Call::begin(session as Key, bindings::hash(binding));
            let status = refusal.unwrap_or_else(|| (runtime.real.RunWithBinding)(session, settings, binding));
            let outputs = || bindings::outputs(runtime, binding).unwrap_or_default();
            end(runtime, (call, status), |_| bindings::take_inputs(binding), outputs);
            status
        };
}
