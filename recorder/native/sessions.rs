//! Creating environments and sessions.

use std::ffi::{c_char, c_void};

use ort_sys::{
    OrtEnv, OrtLoggingFunction, OrtLoggingLevel, OrtPrepackedWeightsContainer, OrtSession, OrtSessionOptions,
    OrtStatusPtr, OrtThreadingOptions, os_char,
};

use super::providers;
use super::runtime::{Runtime, hooks, list, path};
use crate::guarded::safely;
use crate::recording::kept::Model;
use crate::recording::{self, Created, Creation, clock};

type Environment = *const OrtEnv;
type Options = *const OrtSessionOptions;
type Weights = *mut OrtPrepackedWeightsContainer;

/// It is the part of Python's import that a native program can be seen to do.
unsafe fn start(runtime: &Runtime, real: impl FnOnce() -> OrtStatusPtr) -> OrtStatusPtr {
    let (begun, status) = (clock::now(), real());
    recording::imported((begun, clock::now()));
    unsafe { runtime.succeeded(status) };
    status
}

unsafe fn create<'a>(
    (runtime, environment, options, session): (&Runtime, Environment, Options, *mut *mut OrtSession),
    real: impl FnOnce() -> OrtStatusPtr,
    model: impl FnOnce() -> Model<'a>,
) -> OrtStatusPtr {
    let (creation, status, ended) = (safely(Creation::begin), real(), clock::now());
    let Some(creation) = creation else { return status };
    safely(|| unsafe {
        if !runtime.succeeded(status) {
            return creation.abandon();
        }
        let (setup, preparations) = providers::settle(runtime, environment, options);
        let (session, model, runtime) = (*session as usize, model(), runtime.seen());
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
        -> OrtStatusPtr
        = |runtime, real| create((runtime, environment, options, out), real, || Model::File(path(file)));
    8 CreateSessionWithPrepackedWeightsContainer(
        environment: Environment, file: *const os_char, options: Options, weights: Weights, out: *mut *mut OrtSession
    ) -> OrtStatusPtr = |runtime, real| create((runtime, environment, options, out), real, || Model::File(path(file)));
    1 CreateSessionFromArray(
        environment: Environment, model: *const c_void, bytes: usize, options: Options, out: *mut *mut OrtSession
    ) -> OrtStatusPtr
        = |runtime, real| create((runtime, environment, options, out), real, || in_memory(model, bytes));
    8 CreateSessionFromArrayWithPrepackedWeightsContainer(
        environment: Environment, model: *const c_void, bytes: usize, options: Options, weights: Weights,
        out: *mut *mut OrtSession
    ) -> OrtStatusPtr
        = |runtime, real| create((runtime, environment, options, out), real, || in_memory(model, bytes));
    1 ReleaseSession(session: *mut OrtSession) = |_, real| {
        recording::released(session as usize);
        real()
    };
}
