//! Sends a plain call to a twin of its session, where one suits it better.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::Arc;

use ort_sys::{OrtEnv, OrtSession, OrtStatusPtr};

use super::applying::OwnOptions;
use super::options::{self, Noted};
use super::runtime::Runtime;
use super::steering::{self, Wanted};
use super::values::Feed;
use crate::format::orders::Sizes;
use crate::guarded::{Guarded, safely};
use crate::recording::Key;
use crate::steering::Twins;

static FAMILIES: Guarded<BTreeMap<Key, Family>> = Guarded::new(BTreeMap::new());

/// What it takes to create a session again.
struct Origin {
    twins: Twins,
    environment: usize,
    options: OwnOptions,
    noted: Noted,
}

struct Family {
    origin: Arc<Origin>,
    /// The hash of the last call's sizes.
    last: Option<u64>,
    /// The hash of the sizes that the faster twin was made for, and that twin once it exists. There is one attempt.
    faster: Option<(u64, Option<Key>)>,
    /// Threads that need it at the same time each make one.
    originals: Vec<Key>,
}

enum Choice {
    Use(Key),
    MakeFaster(Arc<Origin>),
    MakeOriginal(Arc<Origin>),
}

pub unsafe fn created(wanted: &Wanted, twins: Twins) -> Option<()> {
    let options = unsafe { OwnOptions::copy(wanted.runtime, wanted.options) }.ok()?;
    let noted = options::change(wanted.options, |noted| noted.clone())?;
    let origin = Arc::new(Origin { twins, environment: wanted.environment as usize, options, noted });
    let family = Family { origin, last: None, faster: None, originals: Vec::new() };
    FAMILIES.with(|all| drop(all.insert(unsafe { *wanted.session } as Key, family)))
}

/// Has `run` make the call, and gives its status with the session that made it. If the faster twin fails, the
/// program's own session gives the answer or the error.
pub unsafe fn call(
    runtime: &'static Runtime,
    session: Key,
    feed: Feed,
    run: impl Fn(Key) -> OrtStatusPtr,
) -> (OrtStatusPtr, Key) {
    let found = runtime.orders.as_ref().and_then(|_| safely(|| unsafe { twin_for(runtime, session, feed) })?);
    match found.map(|(twin, is_faster)| (run(twin), twin, is_faster)) {
        Some((status, twin, is_faster)) if !is_faster || unsafe { runtime.did(status) } => (status, twin),
        _ => (run(session), session),
    }
}

/// Also gives whether it is the faster one.
unsafe fn twin_for(runtime: &'static Runtime, session: Key, feed: Feed) -> Option<(Key, bool)> {
    let most_inputs = FAMILIES.with(|all| Some(all.get(&session)?.origin.twins.most_inputs))??;
    let sets_a_weight = most_inputs.is_some_and(|most| feed.count > most);
    let sizes = unsafe { feed.hash(runtime) };
    let twin = match FAMILIES.with(|all| all.get_mut(&session)?.choose(sizes, sets_a_weight))?? {
        Choice::Use(twin) => twin,
        Choice::MakeFaster(origin) => {
            let inputs = unsafe { feed.inputs(runtime, false) }.into_iter().map(|input| (input.name, input.dims));
            let twin = unsafe { make(runtime, &origin, Some(inputs.collect())) }?;
            FAMILIES.with(|all| all.get_mut(&session).map(|family| family.faster = Some((sizes, Some(twin)))));
            twin
        }
        Choice::MakeOriginal(origin) => {
            let twin = unsafe { make(runtime, &origin, None) }?;
            FAMILIES.with(|all| all.get_mut(&session).map(|family| family.originals.push(twin)));
            twin
        }
    };
    Some((twin, !sets_a_weight))
}

impl Family {
    fn choose(&mut self, sizes: u64, sets_a_weight: bool) -> Option<Choice> {
        if sets_a_weight {
            return Some(
                self.originals.first().map_or(Choice::MakeOriginal(self.origin.clone()), |&twin| Choice::Use(twin)),
            );
        }
        let is_repeated = self.last.replace(sizes) == Some(sizes);
        let Twins { fixes, is_late, .. } = self.origin.twins;
        match self.faster {
            Some((own, twin)) => twin.filter(|_| is_late || own == sizes).map(Choice::Use),
            None => (is_late || (fixes && is_repeated)).then(|| {
                self.faster = Some((sizes, None));
                Choice::MakeFaster(self.origin.clone())
            }),
        }
    }
}

unsafe fn make(runtime: &'static Runtime, origin: &Origin, sizes: Option<Sizes>) -> Option<Key> {
    let plan = origin.twins.plan(runtime.ready_orders()?, sizes)?;
    let mut twin: *mut OrtSession = null_mut();
    let (environment, options) = (origin.environment as *const OrtEnv, origin.options.address);
    // The plan of a twin always has a file, so `create` is not called.
    let wanted = Wanted { runtime, environment, options, session: &raw mut twin, create: &|_| OrtStatusPtr::default() };
    match unsafe { wanted.as_planned(&plan, &origin.noted) } {
        Ok(()) => unsafe { wanted.follow(plan, &origin.noted) },
        Err(error) => plan.failed(Some(error)),
    }
    (!twin.is_null()).then_some(twin as Key)
}

pub unsafe fn released(runtime: &Runtime, session: Key) {
    let Some(family) = FAMILIES.with(|all| all.remove(&session)).flatten() else { return };
    for twin in family.originals.into_iter().chain(family.faster.and_then(|(_, twin)| twin)) {
        unsafe {
            steering::released(runtime, twin);
            (runtime.real.ReleaseSession)(twin as *mut _);
        }
    }
}
