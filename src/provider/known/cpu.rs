//! ONNX Runtime's own kernels, which every session has.

use crate::provider::device::Class;
use crate::provider::entry::{Keys, Provider, Route, Saves};
use crate::provider::packages::{PLAIN_RUNTIME, Packages};

pub static CPU: Provider = Provider {
    name: "cpu",
    ort_name: "CPUExecutionProvider",
    route: Route::Always,
    packages: Packages { runtime: Some(PLAIN_RUNTIME), ..Packages::NONE },
    class: Class::Cpu,
    keys: Keys::None,
    saves: Some(Saves::Optimised),
    knobs: &["spin=0", "flush_denormals=1", "opt=extended", "opt=basic", "arena=0"],
    start_knobs: &["saved=1", "opt=extended", "opt=basic"],
    ..Provider::PLAIN
};
