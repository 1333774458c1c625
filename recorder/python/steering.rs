//! What `epbench_steer.py` calls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::format::orders::{Note, Orders, Question, Sizes};
use crate::format::{RuntimeSeen, SessionSetup};
use crate::guarded::{Guarded, safely};
use crate::recording::Key;
use crate::recording::kept::Model;
use crate::steering::{self, Plan, Steered, Twins};

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "lowercase")]
enum Step {
    /// Before the import. Gives the folder of the package that is to be imported, which may be none.
    Orders {
        folder: PathBuf,
        python: u32,
    },
    /// Gives a [`Plan`], or nothing. A model without a path is at `address`.
    Plan {
        setup: Box<SessionSetup>,
        address: usize,
        runtime: RuntimeSeen,
        python: u32,
    },
    /// Gives the [`Plan`] of a twin of that session, or nothing.
    Twin {
        session: Key,
        sizes: Option<Sizes>,
    },
    /// Each ends this thread's plan.
    Succeeded {
        session: Key,
    },
    Failed {
        text: Option<String>,
    },
    Traced {
        session: Key,
        file: PathBuf,
    },
    Note {
        note: Note,
    },
}

static ORDERS: Guarded<Option<Orders>> = Guarded::new(None);
static TRACED: Guarded<BTreeMap<Key, Steered>> = Guarded::new(BTreeMap::new());
static TWINS: Guarded<BTreeMap<Key, Twins>> = Guarded::new(BTreeMap::new());
thread_local! {
    static PLAN: RefCell<Option<Plan>> = const { RefCell::new(None) };
    static ANSWER: RefCell<CString> = RefCell::default();
}

/// Takes a [`Step`] and gives its answer, both as JSON. The answer lasts until this thread's next step.
///
/// # Safety
/// `step` is a C string, and the memory that it names is valid.
#[unsafe(no_mangle)]
unsafe extern "C" fn epbench_steer(step: *const c_char) -> *const c_char {
    // SAFETY: the caller vouches for both.
    let answer = safely(|| unsafe { take(serde_json::from_slice(CStr::from_ptr(step).to_bytes()).ok()?) }).flatten();
    let keep = |kept: &mut CString| {
        *kept = CString::new(answer.unwrap_or_default().to_string()).unwrap_or_default();
        kept.as_ptr()
    };
    safely(|| ANSWER.with_borrow_mut(keep)).unwrap_or(c"null".as_ptr())
}

unsafe fn take(step: Step) -> Option<Value> {
    match step {
        Step::Orders { folder, python } => {
            let runtime = RuntimeSeen { folder, ..RuntimeSeen::default() };
            let orders = steering::ask(&Question { runtime, python: Some(python), libraries: None })?;
            let has_twins = orders.changes.iter().any(|change| change.rewrites || change.fixes);
            let answer = json!({"package": orders.runtime, "has_twins": has_twins});
            ORDERS.with(|stored| *stored = Some(orders));
            return Some(answer);
        }
        Step::Plan { setup, address, runtime, python } => {
            let orders = ORDERS.with(|stored| stored.clone())??;
            if orders.needs_libraries {
                let libraries = Some(steering::libraries());
                let is_supplied =
                    steering::ask(&Question { runtime: runtime.clone(), python: Some(python), libraries });
                ORDERS.with(|stored| *stored = is_supplied.map(|_| Orders { needs_libraries: false, ..orders }));
            }
            // SAFETY: Python holds the model's bytes during the call.
            let in_memory = || unsafe { std::slice::from_raw_parts(address as *const u8, setup.model.bytes as usize) };
            let model = setup.model.path.clone().map_or_else(|| Model::Bytes(in_memory()), Model::File);
            return begin(Plan::new(&ORDERS.with(|stored| stored.clone())??, &runtime, &model, &setup)?);
        }
        Step::Twin { session, sizes } => {
            let twins = TWINS.with(|all| all.get(&session).cloned())??;
            return begin(twins.plan(&ORDERS.with(|stored| stored.clone())??, sizes)?);
        }
        Step::Succeeded { session } => {
            let plan = PLAN.take()?;
            plan.trace.as_ref().map(|_| TRACED.with(|all| all.insert(session, plan.steered.clone())));
            plan.twins.clone().map(|twins| TWINS.with(|all| all.insert(session, twins)));
            plan.succeeded();
        }
        Step::Failed { text } => PLAN.take()?.failed(text),
        Step::Traced { session, file } => TRACED.with(|all| all.remove(&session))??.read_trace(&file),
        Step::Note { note } => drop(steering::note(note)),
    }
    None
}

fn begin(plan: Plan) -> Option<Value> {
    let answer = serde_json::to_value(&plan).ok();
    PLAN.set(Some(plan));
    answer
}
