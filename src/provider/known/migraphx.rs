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
    ..Provider::PLAIN
};

fn settle(choices: &mut Choices) {
    let coarse = [("int8", Precision::Int8), ("bf16", Precision::Bf16), ("fp16", Precision::Fp16)];
    let chosen = coarse.into_iter().find(|(name, _)| choices.is_on(&format!("migraphx_{name}_enable")));
    choices.precision = chosen.map_or(Precision::Fp32, |(_, precision)| precision);
}
