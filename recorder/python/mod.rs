//! What `epbench_record.py` calls. Python's binding does not go through the C API, so that file sees its calls.

mod steering;

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};

use serde::Deserialize;

use crate::format::{Millis, RuntimeSeen, SessionSetup};
use crate::guarded::safely;
use crate::recording::kept::{Input, MOST_INPUT_BYTES, MOST_TEXT_BYTES, Model, Values};
use crate::recording::{self, Call, Created, Creation, Key, Wanted, clock};

/// What is too rare to need a function of its own. An address is of memory that Python keeps during the call.
#[derive(Deserialize)]
#[serde(tag = "news", rename_all = "lowercase")]
enum News {
    Imported {
        ms: Millis,
        ago_ms: Millis,
    },
    Error {
        text: String,
    },
    /// A model without a path is at `address`.
    Created {
        session: Key,
        setup: Box<SessionSetup>,
        address: usize,
        runtime: RuntimeSeen,
    },
    Lost {
        old: Key,
        new: Key,
        providers: Vec<String>,
        text: String,
    },
    Inputs {
        inputs: Vec<Given>,
        outputs: Vec<Given>,
    },
}

#[derive(Deserialize)]
struct Given {
    name: String,
    dims: Vec<usize>,
    /// NumPy's name for their type, their address and their bytes.
    numbers: Option<(String, usize, usize)>,
    texts: Option<Vec<String>>,
}

/// What a thread is in the middle of.
#[derive(Default)]
struct Open {
    creation: Option<(Creation, Millis)>,
    calls: Vec<Call>,
    wanted: Option<Wanted>,
}

fn open<T>(work: impl FnOnce(&mut Open) -> T) -> Option<T> {
    thread_local!(static OPEN: RefCell<Open> = RefCell::default());
    safely(|| OPEN.with_borrow_mut(work))
}

#[unsafe(no_mangle)]
static EPBENCH_MOST_INPUT_BYTES: usize = MOST_INPUT_BYTES;
#[unsafe(no_mangle)]
static EPBENCH_MOST_TEXT_BYTES: usize = MOST_TEXT_BYTES;

#[unsafe(no_mangle)]
extern "C" fn epbench_begin_creation() {
    epbench_abandon_creation();
    open(|open| open.creation = Some((Creation::begin(), 0.0)));
}

/// [`News::Created`] follows.
#[unsafe(no_mangle)]
extern "C" fn epbench_end_creation() {
    open(|open| open.creation.iter_mut().for_each(|(_, ended)| *ended = clock::now()));
}

#[unsafe(no_mangle)]
extern "C" fn epbench_abandon_creation() {
    open(|open| open.creation.take().map(|(creation, _)| creation.abandon()));
}

#[unsafe(no_mangle)]
extern "C" fn epbench_begin_call(session: Key, hash: u64) {
    open(|open| open.calls.push(Call::begin(session, hash)));
}

/// Gives 1 if [`News::Inputs`] is to follow, 2 if that is to have their values, and 3 for the outputs too.
#[unsafe(no_mangle)]
extern "C" fn epbench_end_call() -> i32 {
    let end = |open: &mut Open| {
        open.wanted = open.calls.pop()?.end();
        open.wanted.as_ref().map(level)
    };
    open(end).flatten().unwrap_or(0)
}

/// The same, after [`News::Inputs`].
#[unsafe(no_mangle)]
extern "C" fn epbench_still_wanted() -> i32 {
    open(|open| open.wanted.as_ref().map(level)).flatten().unwrap_or(0)
}

fn level(wanted: &Wanted) -> i32 {
    1 + i32::from(wanted.needs_values()) + i32::from(wanted.needs_outputs())
}

#[unsafe(no_mangle)]
extern "C" fn epbench_abandon_call() {
    open(|open| open.calls.pop().map(Call::abandon));
}

/// Takes this thread's call away, to end in another.
#[unsafe(no_mangle)]
extern "C" fn epbench_hand_call_over() -> Option<Box<Call>> {
    open(|open| open.calls.pop().map(Box::new)).flatten()
}

#[unsafe(no_mangle)]
extern "C" fn epbench_take_call_over(call: Option<Box<Call>>) {
    open(|open| open.calls.extend(call.map(|call| *call)));
}

#[unsafe(no_mangle)]
extern "C" fn epbench_copied_inputs(session: Key, ms: Millis) {
    recording::copied_inputs(session, ms);
}

#[unsafe(no_mangle)]
extern "C" fn epbench_copied_outputs(session: Key, ms: Millis) {
    recording::copied_outputs(session, ms);
}

/// # Safety
/// `news` is a C string, and the memory that it names is valid.
#[unsafe(no_mangle)]
unsafe extern "C" fn epbench_tell(news: *const c_char) {
    // SAFETY: the caller vouches for both.
    let (news, memory) = unsafe {
        let memory = |address: usize, bytes| {
            if bytes == 0 { &[] } else { std::slice::from_raw_parts(address as *const u8, bytes) }
        };
        (CStr::from_ptr(news), memory)
    };
    safely(|| {
        match serde_json::from_slice(news.to_bytes()).ok()? {
            News::Imported { ms, ago_ms } => recording::imported((clock::now() - ago_ms - ms, clock::now() - ago_ms)),
            News::Error { text } => recording::error(&text),
            News::Lost { old, new, providers, text } => recording::lost((old, new), providers, text),
            News::Created { session, setup, address, runtime } => {
                let (creation, ended) = open(|open| open.creation.take())??;
                let in_memory = || Model::Bytes(memory(address, setup.model.bytes as usize));
                let model = setup.model.path.clone().map_or_else(in_memory, Model::File);
                creation
                    .end(ended, Created { session, setup: *setup, model, runtime: &runtime, preparations: Vec::new() });
            }
            News::Inputs { inputs, outputs } => {
                let input = |Given { name, dims, numbers, texts }| {
                    let numbers = numbers
                        .map(|(kind, at, bytes)| Values::Numbers { kind, bytes: Cow::Borrowed(memory(at, bytes)) });
                    Input { name, dims, values: numbers.or(texts.map(Values::Texts)) }
                };
                let [inputs, outputs] = [inputs, outputs].map(|all| all.into_iter().map(input).collect());
                let again = open(|open| open.wanted.take())??.give(inputs, outputs);
                open(|open| open.wanted = again);
            }
        }
        Some(())
    });
}
