//! NVIDIA's cards, through an engine that is built for one of them.

use super::cuda;
use crate::provider::device::Class;
use crate::provider::entry::{Cache, Choices, Compiles, Keys, Provider, Route, Saves, append, read_no_options};
use crate::provider::first_use::{COMPILED, EngineLog, FirstUse};
use crate::provider::packages::{NvidiaLibraries, Packages};
use crate::text::pattern;

const ENGINE_CACHE: &str = "trt_engine_cache_enable";

pub static TENSORRT: Provider = Provider {
    name: "tensorrt",
    ort_name: "TensorrtExecutionProvider",
    aliases: &["trt"],
    route: Route::Function { append: append::<ort::ep::TensorRT>, csharp: Some(("TensorRT", "Tensorrt")) },
    loads: Some(read_no_options!(
        CreateTensorRTProviderOptions,
        UpdateTensorRTProviderOptions,
        ReleaseTensorRTProviderOptions
    )),
    opens_device: true,
    // An engine waits for its first input where a dynamic one has no shape profile.
    first_use: Some(FirstUse {
        operators: &[COMPILED],
        does: ["engine is built or loaded only then", "engines are built or loaded only then"],
        ..FirstUse::PER_SESSION
    }),
    // The switch has been without effect since TensorRT 8.6.
    engine_log: Some(EngineLog {
        signature: "[TensorRT EP]",
        marks: &["DeSerialized", "deserialized it", "] Serialized"],
        opener: "trt_build_heuristics_enable",
        opening: "heuristics",
    }),
    variables: cuda::VARIABLES,
    rust_type: Some("TensorRT"),
    behind: Some(&cuda::CUDA),
    packages: Packages {
        runtime: Some(cuda::PACKAGE),
        library: Some("onnxruntime_providers_tensorrt"),
        folder: Some("tensorrt_libs"),
        nvidia: Some(NvidiaLibraries::CudaAndTensorRt),
        ..Packages::NONE
    },
    class: Class::Gpu,
    memory: Some(cuda::MEMORY),
    keys: Keys::LowerCase,
    shorthands: &[("fp16", "trt_fp16_enable"), ("graph", "trt_cuda_graph_enable")],
    replay: Some("trt_cuda_graph_enable"),
    is_python_switch: |key| {
        key.starts_with("trt_") && !pattern!("_(level|size|iterations|streams|mode|core)$").is_match(key)
    },
    caches: &[
        Cache { switch: Some(ENGINE_CACHE), folder_key: "trt_engine_cache_path", holds_engine: true },
        Cache { switch: Some("trt_timing_cache_enable"), folder_key: "trt_timing_cache_path", holds_engine: false },
    ],
    profiles: Some("trt_profile_"),
    compiles: Compiles::Engine,
    // Only the C API hands the session's own entries on to it.
    saves: Some(Saves::CompiledBy("trt_dump_ep_context_model", "trt_ep_context_file_path")),
    knobs: &["trt_fp16_enable=1", "trt_builder_optimization_level=5", "trt_builder_optimization_level=1"],
    start_knobs: &["trt_engine_cache_enable=0", "saved=1", cuda::MODULES[0], cuda::MODULES[1]],
    settle,
    options: None,
    ..Provider::PLAIN
};

fn settle(choices: &mut Choices) {
    if choices.saved {
        // An engine beside the model would need a relative cache path.
        choices.default_to("trt_ep_context_embed_mode", 1);
        choices.default_to(ENGINE_CACHE, 0);
    }
    // The builder uses no precision that is not switched on, whatever the model holds.
    if let Some(precision) = choices.converted {
        choices.default_to(&format!("trt_{}_enable", precision.name()), 1);
    }
    choices.precision = choices.enabled_precision("trt").unwrap_or(cuda::precision(choices));
}
