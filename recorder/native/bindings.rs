//! I/O bindings: what is bound, and the values that a call reads.
//!
//! A program may release a value as soon as it has bound it. Where the recorder still needs that value, the release
//! waits until the value is no longer bound.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ort_sys::{OrtAllocator, OrtIoBinding, OrtSession, OrtStatusPtr, OrtValue};

use super::ffi::{c_text, list, text};
use super::runtime::{Runtime, hooks};
use super::values::{self, Form};
use crate::format::Millis;
use crate::format::orders::Note;
use crate::guarded::{Guarded, safely};
use crate::recording::kept::{Input, Values};
use crate::recording::{self, Key, clock};
use crate::steering::{self, Rebinding};

type Handle = *const OrtIoBinding;

static STATE: Guarded<State> =
    Guarded::new(State { sessions: BTreeMap::new(), bindings: BTreeMap::new(), held: BTreeMap::new() });
/// Most programs bind nothing, and their values are released with no lock.
static HAS_HELD: AtomicBool = AtomicBool::new(false);

/// Each is found by its address.
struct State {
    sessions: BTreeMap<Key, Reading>,
    bindings: BTreeMap<usize, Binding>,
    held: BTreeMap<usize, Hold>,
}

/// How a session reads its bound inputs.
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// From the program's memory, at each call.
    pub is_on_host: bool,
    pub rebinding: Option<Rebinding>,
}

struct Binding {
    session: Key,
    reading: Reading,
    inputs: BTreeMap<String, Bound>,
}

struct Bound {
    form: Form,
    /// The address of a value in host memory that is held.
    value: Option<usize>,
    /// Of its numbers when it was last bound, for [`Rebinding::IfChanged`].
    checksum: Option<u32>,
    /// For the sample. It serves the next call only.
    copy: Option<Values<'static>>,
}

#[derive(Default)]
struct Hold {
    times_bound: usize,
    is_released: bool,
}

pub fn session_created(session: Key, reading: Reading) {
    STATE.with(|state| state.sessions.insert(session, reading));
}

pub fn session_released(session: Key) {
    STATE.with(|state| state.sessions.remove(&session));
}

fn with<T>(binding: Handle, work: impl FnOnce(&mut Binding) -> T) -> Option<T> {
    STATE.with(|state| state.bindings.get_mut(&(binding as usize)).map(work))?
}

/// `count_as` adds the step's time to one of the session's calls.
fn timed(binding: Handle, real: impl FnOnce() -> OrtStatusPtr, count_as: fn(Key, Millis)) -> OrtStatusPtr {
    let begun = clock::now();
    let status = real();
    let ended = clock::now();
    if let Some(session) = with(binding, |noted| noted.session) {
        count_as(session, ended - begun);
    }
    status
}

unsafe fn bind(runtime: &Runtime, binding: Handle, name: String, value: *const OrtValue) -> Option<()> {
    let (session, reading) = with(binding, |noted| (noted.session, noted.reading))?;
    let form = unsafe { Form::of(runtime, value) };
    let is_needed = reading.rebinding.is_some() || (reading.is_on_host && recording::keeps_values());
    let is_held = is_needed && unsafe { form.host_bytes(runtime, value) }.is_some();
    let is_checked = reading.rebinding == Some(Rebinding::IfChanged);
    let bound = Bound {
        form,
        value: is_held.then_some(value as usize),
        checksum: is_checked.then(|| unsafe { form.host_bytes(runtime, value) }.map(crc32fast::hash)).flatten(),
        copy: recording::keeps_next_call(session).then(|| unsafe { copy_of(runtime, form, value) }).flatten(),
    };
    if is_held {
        HAS_HELD.store(true, Relaxed);
        STATE.with(|state| state.held.entry(value as usize).or_default().times_bound += 1)?;
    }
    let replaced = with(binding, |noted| noted.inputs.insert(name, bound))?;
    unsafe { let_go(runtime, replaced) };
    Some(())
}

unsafe fn copy_of(runtime: &Runtime, form: Form, value: *const OrtValue) -> Option<Values<'static>> {
    Some(match unsafe { form.values(runtime, value) }.filter(Values::fit)? {
        Values::Numbers { kind, bytes } => Values::Numbers { kind, bytes: Cow::Owned(bytes.into_owned()) },
        Values::Texts(texts) => Values::Texts(texts),
    })
}

/// Of inputs that are no longer bound, releases the values that the program has released meanwhile.
unsafe fn let_go(runtime: &Runtime, unbound: impl IntoIterator<Item = Bound>) {
    for value in unbound.into_iter().filter_map(|bound| bound.value) {
        let ended = STATE.with(|state| {
            let hold = state.held.get_mut(&value)?;
            hold.times_bound -= 1;
            if hold.times_bound == 0 { state.held.remove(&value) } else { None }
        });
        if ended.flatten().is_some_and(|hold| hold.is_released) {
            unsafe { (runtime.real.ReleaseValue)(value as *mut _) };
        }
    }
}

/// Gives the session the values that the program counts on. An error of the runtime's is the call's.
pub unsafe fn before_call(runtime: &Runtime, binding: Handle) -> Option<OrtStatusPtr> {
    let held = |noted: &mut Binding| {
        let one = |(name, bound): (&String, &Bound)| Some((name.clone(), bound.form, bound.value?, bound.checksum));
        (noted.session, noted.reading, noted.inputs.iter().filter_map(one).collect::<Vec<_>>())
    };
    let (session, reading, held) = with(binding, held)?;
    let is_sampled = !held.is_empty() && recording::keeps_next_call(session);
    for (name, form, address, before) in held {
        let value = address as *const OrtValue;
        // A program that was written for a GPU may have freed that memory with its value.
        let is_released = || STATE.with(|state| Some(state.held.get(&address)?.is_released)).flatten() != Some(false);
        if before.is_some() && !reading.is_on_host && is_released() {
            continue;
        }
        let checksum = before.and_then(|_| unsafe { form.host_bytes(runtime, value) }).map(crc32fast::hash);
        if checksum != before {
            steering::note(Note::ChangedAfterBinding { input: name.clone() });
        }
        if checksum != before || reading.rebinding == Some(Rebinding::Always) {
            let again = || unsafe { (runtime.real.BindInput)(binding.cast_mut(), c_text(&name).as_ptr(), value) };
            let status = timed(binding, again, recording::copied_inputs);
            if !status.0.is_null() {
                return Some(status);
            }
        }
        let copy = is_sampled.then(|| unsafe { copy_of(runtime, form, value) }).flatten();
        with(binding, |noted| noted.inputs.get_mut(&name).map(|bound| (bound.checksum, bound.copy) = (checksum, copy)));
    }
    None
}

/// Of the names and sizes of its inputs.
pub fn hash(binding: Handle) -> u64 {
    let of_inputs = |noted: &mut Binding| {
        noted.inputs.iter().map(|(name, bound)| bound.form.hash_with(name.as_bytes())).fold(0, u64::wrapping_add)
    };
    with(binding, of_inputs).unwrap_or(0)
}

/// Those of the call that has just ended.
pub fn take_inputs(binding: Handle) -> Vec<Input<'static>> {
    let input = |(name, bound): (&String, &mut Bound)| bound.form.input(name.clone(), bound.copy.take());
    with(binding, |noted| noted.inputs.iter_mut().map(input).collect()).unwrap_or_default()
}

/// Their memory is the binding's.
pub unsafe fn outputs<'a>(runtime: &Runtime, binding: Handle) -> Option<Vec<Input<'a>>> {
    let api = &runtime.real;
    let mut allocator = null_mut();
    let mut count = 0;
    let mut letters = null_mut();
    let mut lengths = null_mut();
    let mut all = null_mut();
    unsafe {
        runtime.outcome((api.GetAllocatorWithDefaultOptions)(&mut allocator)).ok()?;
        runtime.outcome((api.GetBoundOutputNames)(binding, allocator, &mut letters, &mut lengths, &mut count)).ok()?;
        // They follow each other with nothing between.
        let mut names = Vec::new();
        let mut start = letters.cast::<u8>();
        for &length in list(lengths, count) {
            names.push(String::from_utf8_lossy(list(start, length)).into_owned());
            start = start.add(length);
        }
        runtime.did((api.AllocatorFree)(allocator, letters.cast()));
        runtime.did((api.AllocatorFree)(allocator, lengths.cast()));

        runtime.outcome((api.GetBoundOutputValues)(binding, allocator, &mut all, &mut count)).ok()?;
        let outputs = values::outputs(runtime, names, list(all, count));
        list(all, count).iter().for_each(|&value| (api.ReleaseValue)(value));
        runtime.did((api.AllocatorFree)(allocator, all.cast()));
        Some(outputs)
    }
}

hooks! {
    5 CreateIoBinding(session: *mut OrtSession, binding: *mut *mut OrtIoBinding) -> OrtStatusPtr = |_, real| {
        let status = real();
        let session = session as Key;
        if status.0.is_null() {
            STATE.with(|state| {
                let reading = state.sessions.get(&session).copied().unwrap_or_default();
                state.bindings.insert(*binding as usize, Binding { session, reading, inputs: BTreeMap::new() })
            });
        }
        status
    };
    5 ReleaseIoBinding(binding: *mut OrtIoBinding) = |runtime, real| {
        let noted = STATE.with(|state| state.bindings.remove(&(binding as usize))).flatten();
        let_go(runtime, noted.into_iter().flat_map(|binding| binding.inputs.into_values()));
        real()
    };
    5 BindInput(binding: *mut OrtIoBinding, name: *const c_char, value: *const OrtValue) -> OrtStatusPtr
        = |runtime, real| {
            let status = timed(binding, real, recording::copied_inputs);
            if runtime.succeeded(status) {
                safely(|| bind(runtime, binding, text(name), value));
            }
            status
        };
    5 ClearBoundInputs(binding: *mut OrtIoBinding) = |runtime, real| {
        let inputs = with(binding, |noted| std::mem::take(&mut noted.inputs));
        let_go(runtime, inputs.unwrap_or_default().into_values());
        real()
    };
    1 ReleaseValue(value: *mut OrtValue) = |_, real| {
        let put_off = |state: &mut State| state.held.get_mut(&(value as usize)).map(|hold| hold.is_released = true);
        if !HAS_HELD.load(Relaxed) || STATE.with(put_off).flatten().is_none() {
            real()
        }
    };
    10 SynchronizeBoundInputs(binding: *mut OrtIoBinding) -> OrtStatusPtr
        = |_, real| timed(binding, real, recording::copied_inputs);
    10 SynchronizeBoundOutputs(binding: *mut OrtIoBinding) -> OrtStatusPtr
        = |_, real| timed(binding, real, recording::copied_outputs);
    5 GetBoundOutputValues(
        binding: Handle, allocator: *mut OrtAllocator, values: *mut *mut *mut OrtValue, count: *mut usize
    ) -> OrtStatusPtr = |_, real| timed(binding, real, recording::copied_outputs);
}
