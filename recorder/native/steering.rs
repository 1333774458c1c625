//! Applies epbench's orders to a program that uses the C API.
//!
//! No provider can be taken off a set of options. So where every session gets other providers, the program's own are
//! never registered. Where only some do, a copy is made before the first is.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::Arc;

use ort_sys::{
    OrtAllocatorType, OrtEnv, OrtExecutionProviderDevicePolicy, OrtMemType, OrtMemoryInfo, OrtRunOptions, OrtSession,
    OrtSessionOptions, OrtStatusPtr,
};

use super::applying::OwnOptions;
use super::ffi::{c_text, os_text, text};
use super::options::{self, Bare, Noted};
use super::runtime::{Runtime, hooks};
use crate::format::orders::{Note, Obstacle, Orders, Provider, Route, SHRINK, WITH_PLUGINS};
use crate::guarded::{Guarded, safely};
use crate::recording::Key;
use crate::recording::kept::Model;
use crate::steering::{self, Plan, Rebinding, Steered, Twins};

type Options = *const OrtSessionOptions;

/// It is the first that registers a provider by its name.
const OLDEST_MINOR: u32 = 12;
pub const STREAM: &str = "user_compute_stream";

static TRACED: Guarded<BTreeMap<Key, Steered>> = Guarded::new(BTreeMap::new());
/// By session, the value of [`SHRINK`], and run options that have it, for calls that come with none.
static SHRINKING: Guarded<BTreeMap<Key, (String, usize)>> = Guarded::new(BTreeMap::new());
/// The program's run options that have been given it.
static GIVEN: Guarded<Vec<usize>> = Guarded::new(Vec::new());

/// The providers of all its changes, if no session is to keep the program's.
fn replacing(orders: &Orders) -> Option<impl Iterator<Item = &Provider>> {
    let covers_all = orders.changes.iter().any(|change| change.model.is_none());
    (covers_all && orders.changes.iter().all(|change| change.settings.providers.is_some()))
        .then(|| orders.changes.iter().flat_map(|change| change.settings.providers.iter().flatten()))
}

/// Whether the program's requests for providers are all held back, so that it need not have those.
pub fn replaces_all(runtime: &Runtime) -> bool {
    runtime.orders.as_ref().and_then(replacing).is_some()
}

/// Whether no session will have that provider, so that its libraries need not load.
pub fn is_unwanted(runtime: &Runtime, name: &str) -> bool {
    runtime.ready_orders().and_then(replacing).is_some_and(|mut all| all.all(|provider| provider.name != name))
}

/// Whether the program's own request for a provider is to reach the runtime.
pub unsafe fn lets_through(runtime: &'static Runtime, options: Options, name: &str) -> bool {
    let Some(orders) = runtime.ready_orders() else { return true };
    let noted = options::change(options, |noted| noted.clone()).unwrap_or_default();
    if let Some(all) = replacing(orders) {
        // Then all that the program gives it stays, even what cannot be noted.
        let is_as_ordered =
            matches!(all.collect::<Vec<_>>()[..], [only] if only.name == name && only.options.is_empty());
        return is_as_ordered && orders.changes.len() == 1 && noted.registered == 0;
    }
    if noted.bare.is_none() && orders.changes.iter().any(|change| change.settings.providers.is_some()) {
        let bare = unsafe { OwnOptions::copy(runtime, options) }.ok();
        let bare = bare.map(|options| Arc::new(Bare { options, setup: noted.setup }));
        options::change(options, |noted| noted.bare = bare);
    }
    true
}

/// A session that the program asks for. `create` makes it from the program's model, with some options.
pub struct Wanted<'a> {
    pub runtime: &'static Runtime,
    pub environment: *const OrtEnv,
    pub options: Options,
    pub session: *mut *mut OrtSession,
    pub create: &'a dyn Fn(Options) -> OrtStatusPtr,
}

pub struct Made {
    /// The answer for the program.
    pub status: OrtStatusPtr,
    /// The session's, if they are not those that the program registered.
    pub providers: Option<Vec<String>>,
    pub rebinding: Option<Rebinding>,
    pub twins: Option<Twins>,
}

impl Wanted<'_> {
    pub unsafe fn create(&self, model: &Model) -> Made {
        let Self { runtime, options, .. } = *self;
        let Some(orders) = safely(|| runtime.ready_orders()).flatten() else { return self.unchanged() };
        let noted = options::change(options, |noted| noted.clone()).unwrap_or_default();
        let plan = safely(|| Plan::new(orders, runtime.seen(), model, &noted.setup)).flatten();
        let Some(plan) = plan else { return unsafe { self.as_it_was(orders, &noted) } };
        if let Some(obstacle) = self.obstacle(&plan, &noted) {
            plan.steered.refuse(obstacle);
            plan.failed(None);
            return unsafe { self.as_it_was(orders, &noted) };
        }
        match safely(|| unsafe { self.as_planned(&plan, &noted) }).unwrap_or(Err(String::new())) {
            Ok(()) => {
                let names = |all: &Vec<Provider>| all.iter().map(|one| one.name.clone()).collect();
                let providers = plan.settings.providers.as_ref().map(names);
                let (rebinding, twins) = (plan.rebinding, plan.twins.clone());
                safely(|| unsafe { self.follow(plan, &noted) });
                Made { status: OrtStatusPtr::default(), providers, rebinding, twins }
            }
            Err(error) => {
                let made @ Made { status, .. } = unsafe { self.as_it_was(orders, &noted) };
                let own_error =
                    (!status.0.is_null()).then(|| unsafe { text((runtime.real.GetErrorMessage)(status.0)) });
                safely(|| plan.failed(Some(error).filter(|error| own_error.as_ref() != Some(error))));
                made
            }
        }
    }

    fn unchanged(&self) -> Made {
        Made { status: (self.create)(self.options), providers: None, rebinding: None, twins: None }
    }

    fn obstacle(&self, plan: &Plan, noted: &Noted) -> Option<Obstacle> {
        let providers = || plan.settings.providers.iter().flatten();
        let has_plugin = providers().any(|provider| matches!(provider.route, Route::Plugin { .. }));
        let is_late = |bare: &Arc<Bare>| {
            bare.setup.not_replayed != noted.setup.not_replayed || bare.setup.custom_ops != noted.setup.custom_ops
        };
        if self.runtime.minor < if has_plugin { WITH_PLUGINS } else { OLDEST_MINOR } {
            Some(Obstacle::OldRuntime)
        } else if plan.settings.providers.is_some() && noted.bare.as_ref().is_some_and(is_late) {
            Some(Obstacle::LateOptions)
        } else {
            let mut to_register = providers().skip(if noted.bare.is_some() { 0 } else { noted.registered });
            to_register.any(|provider| provider.options.contains_key(STREAM)).then_some(Obstacle::OwnStream)
        }
    }

    pub unsafe fn as_planned(&self, plan: &Plan, noted: &Noted) -> Result<(), String> {
        let runtime = self.runtime;
        let api = &self.runtime.real;
        let bare = if plan.settings.providers.is_some() { noted.bare.as_ref() } else { None };
        unsafe {
            let copied = OwnOptions::copy(runtime, bare.map_or(self.options, |bare| bare.options.address))?;
            // An entry that is set twice makes the runtime warn.
            let has = bare.map_or(&noted.setup.options, |bare| &bare.setup.options);
            let is_needed = |(name, value): &(&String, &String)| !name.contains('.') || has.get(*name) != Some(value);
            let all: BTreeMap<_, _> = noted.setup.options.iter().chain(&plan.settings.options).collect();
            all.into_iter().filter(is_needed).try_for_each(|(name, value)| copied.set(name, value))?;

            if let Some(providers) = &plan.settings.providers {
                let done = if bare.is_some() { 0 } else { noted.registered };
                providers.iter().skip(done).try_for_each(|provider| copied.register(provider, self.environment))?;
                if providers.is_empty() && !noted.policy.is_empty() {
                    let policy = OrtExecutionProviderDevicePolicy::OrtExecutionProviderDevicePolicy_PREFER_CPU;
                    runtime.outcome((api.SessionOptionsSetEpSelectionPolicy)(copied.address, policy))?;
                }
            }
            if let Some(prefix) = &plan.trace {
                runtime.outcome((api.EnableProfiling)(copied.address, os_text(prefix).as_ptr()))?;
            }
            runtime.outcome(match &plan.file {
                Some(file) => {
                    (api.CreateSession)(self.environment, os_text(file).as_ptr(), copied.address, self.session)
                }
                None => (self.create)(copied.address),
            })
        }
    }

    /// With the program's own set-up. Providers that were held back are registered now, as far as they load.
    unsafe fn as_it_was(&self, orders: &Orders, noted: &Noted) -> Made {
        let is_whole = replacing(orders).is_none() || noted.registered > 0 || self.runtime.minor < OLDEST_MINOR;
        let Some(copied) = (!is_whole).then(|| unsafe { OwnOptions::copy(self.runtime, self.options) }.ok()).flatten()
        else {
            return self.unchanged();
        };
        let mut names = Vec::new();
        for asked in noted.setup.requested.iter().filter(|asked| !asked.options.contains_key(STREAM)) {
            let route = Route::Named(asked.name.trim_end_matches("ExecutionProvider").replace("Dml", "DML"));
            let provider = Provider { name: asked.name.clone(), options: asked.options.clone(), route };
            names.extend(unsafe { copied.register(&provider, self.environment) }.ok().map(|()| provider.name));
        }
        Made { status: (self.create)(copied.address), providers: Some(names), rebinding: None, twins: None }
    }

    pub unsafe fn follow(&self, plan: Plan, noted: &Noted) {
        let api = &self.runtime.real;
        let session = unsafe { *self.session } as Key;
        if plan.trace.is_some() {
            TRACED.with(|all| all.insert(session, plan.steered.clone()));
        }
        // Without an arena, a call that asks to shrink it fails.
        let arena = plan.settings.options.get(options::ARENA).or(noted.setup.options.get(options::ARENA));
        let mut settings = null_mut();
        if let Some(value) = plan.shrinks.clone()
            && arena.map(String::as_str) != options::OFF
            && unsafe { self.runtime.did((api.CreateRunOptions)(&mut settings)) }
        {
            unsafe { shrink(self.runtime, settings, &value) };
            SHRINKING.with(|all| all.insert(session, (value, settings as usize)));
        }
        plan.succeeded();
    }
}

unsafe fn shrink(runtime: &Runtime, settings: *mut OrtRunOptions, value: &str) {
    unsafe { runtime.did((runtime.real.AddRunConfigEntry)(settings, c_text(SHRINK).as_ptr(), c_text(value).as_ptr())) };
}

/// The run options for a call that came with these.
pub unsafe fn before_call(runtime: &Runtime, session: Key, settings: *const OrtRunOptions) -> *const OrtRunOptions {
    let shrinking = runtime.orders.as_ref().and_then(|_| SHRINKING.with(|all| all.get(&session).cloned())?);
    let Some((value, shrinking_options)) = shrinking else { return settings };
    if settings.is_null() {
        return shrinking_options as *const _;
    }
    // The program's own stay in use, since it may stop a call through them.
    GIVEN.with(|given| {
        if !given.contains(&(settings as usize)) {
            given.push(settings as usize);
            unsafe { shrink(runtime, settings.cast_mut(), &value) };
        }
    });
    settings
}

pub unsafe fn after_call(runtime: &Runtime, session: Key) {
    let traced = runtime.orders.as_ref().and_then(|_| TRACED.with(|all| all.remove(&session))?);
    let Some(steered) = traced else { return };
    let api = &runtime.real;
    let mut allocator = null_mut();
    let mut name = null_mut();
    safely(|| unsafe {
        if runtime.did((api.GetAllocatorWithDefaultOptions)(&mut allocator))
            && runtime.did((api.SessionEndProfiling)(session as *mut _, allocator, &mut name))
        {
            steered.read_trace(text(name).as_ref());
            runtime.did((api.AllocatorFree)(allocator, name.cast()));
        }
    });
}

pub unsafe fn released(runtime: &Runtime, session: Key) {
    TRACED.with(|all| all.remove(&session));
    if let Some((_, settings)) = SHRINKING.with(|all| all.remove(&session)).flatten() {
        unsafe { (runtime.real.ReleaseRunOptions)(settings as *mut _) };
    }
}

hooks! {
    1 ReleaseRunOptions(settings: *mut OrtRunOptions) = |runtime, real| {
        runtime.orders.as_ref().map(|_| GIVEN.with(|given| given.retain(|&known| known != settings as usize)));
        real()
    };
    1 CreateMemoryInfo(
        name: *const c_char, allocator: OrtAllocatorType, device: i32, kind: OrtMemType, out: *mut *mut OrtMemoryInfo
    ) -> OrtStatusPtr = |runtime, real| {
        if runtime.orders.is_some() {
            safely(|| Some(text(name)).filter(|name| name != "Cpu").map(|name| steering::note(Note::DeviceMemory { name })));
        }
        real()
    };
}
