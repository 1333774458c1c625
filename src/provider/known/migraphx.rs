//! AMD's GPUs, on the system's ROCm.

use crate::model::Precision;
use crate::provider::device::Class;
use crate::provider::entry::{Argument, Choices, Compiles, Keys, Provider, Route};
use crate::provider::packages::Packages;

pub static MIGRAPHX: Provider = Provider {
    name: "migraphx",
    ort_name: "MIGraphXExecutionProvider",
    short_name: Some("MIGraphX"),
    route: Route::Named { older: Some((23, Argument::DeviceId)) },
    packages: Packages {
        runtime: Some("onnxruntime-migraphx"),
        library: Some("onnxruntime_providers_migraphx"),
        ..Packages::NONE
    },
    class: Class::Gpu,
    keys: Keys::LowerCase,
    shorthands: &[("fp16", "migraphx_fp16_enable")],
    compiles: Compiles::Graph,
    knobs: &["migraphx_fp16_enable=1", "migraphx_exhaustive_tune=1"],
    settle,
    options: None,
    ..Provider::PLAIN
};

fn settle(choices: &mut Choices) {
    choices.precision = choices.enabled_precision("migraphx").unwrap_or(Precision::Fp32);
}
