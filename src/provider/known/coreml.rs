//! Apple's processors, GPUs and Neural Engine, among which it chooses by itself.

use crate::model::Precision;
use crate::provider::entry::{Argument, Compiles, Provider, Route};
use crate::provider::packages::{PLAIN_RUNTIME, Packages};

pub static COREML: Provider = Provider {
    name: "coreml",
    ort_name: "CoreMLExecutionProvider",
    short_name: Some("CoreML"),
    route: Route::Named { older: Some((21, Argument::Number(0))) },
    rust_type: Some("CoreML"),
    packages: Packages {
        runtime: Some(PLAIN_RUNTIME),
        only_on: Some(("macos", "Core ML exists only on macOS")),
        ..Packages::NONE
    },
    compiles: Compiles::Graph,
    leaves_files: true,
    settle: |choices| choices.precision = Precision::Fp16,
    options: Some(
        "AllowLowPrecisionAccumulationOnGPU EnableOnSubgraphs MLComputeUnits ModelCacheDirectory ModelFormat \
         ProfileComputePlan RequireStaticInputShapes SpecializationStrategy",
    ),
    ..Provider::PLAIN
};
