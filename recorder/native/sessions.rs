//! Creating environments and sessions.

use std::ffi::{c_char, c_void};

use ort_sys::{
    OrtEnv, OrtLoggingFunction, OrtLoggingLevel, OrtPrepackedWeightsContainer, OrtSession, OrtSessionOptions,
    OrtStatusPtr, OrtThreadingOptions, os_char,
};

use super::bindings::{self, Reading};
use super::ffi::{list, path};
use super::runtime::{Runtime, hooks};
use super::steering::{self, Made, Wanted};
use super::{providers, twins};
use crate::guarded::safely;
use crate::recording::kept::Model;
use crate::recording::{self, Created, Creation, clock};
use crate::steering::copies_at_binding;

type Environment = *const OrtEnv;
type Options = *const OrtSessionOptions;
type Weights = *mut OrtPrepackedWeightsContainer;

/// It is the part of Python's import that a native program can be seen to do.
unsafe fn start(runtime: &Runtime, real: impl FnOnce() -> OrtStatusPtr) -> OrtStatusPtr {
    let begun = clock::now();
    let status = real();
    recording::imported((begun, clock::now()));
    unsafe { runtime.succeeded(status) };
    status
}

/// `create` calls the real function with some options.
unsafe fn create(
    (runtime, environment, options, session): (&'static Runtime, Environment, Options, *mut *mut OrtSession),
    model: Model,
    create: impl Fn(Options) -> OrtStatusPtr,
) -> OrtStatusPtr {
    let creation = safely(Creation::begin);
    let wanted = Wanted { runtime, environment, options, session, create: &create };
    let Made { status, providers: steered_to, rebinding, twins } = unsafe { wanted.create(&model) };
    safely(|| unsafe { twins::created(&wanted, twins?) });
    let ended = clock::now();
    let Some(creation) = creation else { return status };
    safely(|| unsafe {
        if !runtime.succeeded(status) {
            return creation.abandon();
        }
        let (setup, preparations) = providers::settle(runtime, environment, options, steered_to);
        let session = *session as usize;
        let runtime = runtime.seen();
        let is_on_host = !setup.providers.iter().any(|name| copies_at_binding(name));
        bindings::session_created(session, Reading { is_on_host, rebinding });
        creation.end(ended, Created { session, setup, model, runtime, preparations });
    });
    status
}

unsafe fn in_memory<'a>(model: *const c_void, bytes: usize) -> Model<'a> {
    Model::Bytes(unsafe { list(model.cast(), bytes) })
}

hooks! {
    1 CreateEnv(level: OrtLoggingLevel, name: *const c_char, out: *mut *mut OrtEnv) -> OrtStatusPtr
        = |runtime, real| start(runtime, real);
    1 CreateEnvWithCustomLogger(
        log: OrtLoggingFunction, state: *mut c_void, level: OrtLoggingLevel, name: *const c_char, out: *mut *mut OrtEnv
    ) -> OrtStatusPtr = |runtime, real| start(runtime, real);
    3 CreateEnvWithGlobalThreadPools(
        level: OrtLoggingLevel, name: *const c_char, threads: *const OrtThreadingOptions, out: *mut *mut OrtEnv
    ) -> OrtStatusPtr = |runtime, real| start(runtime, real);

    1 CreateSession(environment: Environment, file: *const os_char, options: Options, out: *mut *mut OrtSession)
        -> OrtStatusPtr = |runtime, _| create((runtime, environment, options, out), Model::File(path(file)), |options| {
            (runtime.real.CreateSession)(environment, file, options, out)
        });
    8 CreateSessionWithPrepackedWeightsContainer(
        environment: Environment, file: *const os_char, options: Options, weights: Weights, out: *mut *mut OrtSession
    ) -> OrtStatusPtr = |runtime, _| create((runtime, environment, options, out), Model::File(path(file)), |options| {
        (runtime.real.CreateSessionWithPrepackedWeightsContainer)(environment, file, options, weights, out)
    });
    1 CreateSessionFromArray(
        environment: Environment, model: *const c_void, bytes: usize, options: Options, out: *mut *mut OrtSession
    ) -> OrtStatusPtr = |runtime, _| create((runtime, environment, options, out), in_memory(model, bytes), |options| {
        (runtime.real.CreateSessionFromArray)(environment, model, bytes, options, out)
    });
    8 CreateSessionFromArrayWithPrepackedWeightsContainer(
        environment: Environment, model: *const c_void, bytes: usize, options: Options, weights: Weights,
        out: *mut *mut OrtSession
    ) -> OrtStatusPtr = |runtime, _| create((runtime, environment, options, out), in_memory(model, bytes), |options| {
        let real = runtime.real.CreateSessionFromArrayWithPrepackedWeightsContainer;
        real(environment, model, bytes, options, weights, out)
    });
    1 ReleaseSession(session: *mut OrtSession) = |runtime, real| {
        recording::released(session as usize);
        bindings::session_released(session as usize);
        steering::released(runtime, session as usize);
        twins::released(runtime, session as usize);
        real()
    };
}
