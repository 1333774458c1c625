//! RTX cards, through a plugin that brings its own TensorRT and CUDA runtime.
//!
//! Its CUDA graph is its own affair, and follows new addresses, so it is no replay. It has no
//! `memory` because no card has shown how to wait for its copies.

use super::cuda;
use crate::provider::device::Class;
use crate::provider::entry::{Cache, Compiles, Provider, Route, Saves};
use crate::provider::packages::{NvidiaLibraries, Packages, PluginPackage};

pub static TENSORRT_RTX: Provider = Provider {
    name: "tensorrt-rtx",
    ort_name: "NvTensorRTRTXExecutionProvider",
    short_name: Some("NvTensorRtRtx"),
    aliases: &["tensorrt_rtx", "trt-rtx", "rtx"],
    route: Route::Plugin,
    packages: Packages {
        plugin: Some(PluginPackage {
            name: "onnxruntime-ep-nv-tensorrt-rtx",
            module: "onnxruntime_ep_nv_tensorrt_rtx",
            oldest_runtime: 24,
            preloads: Some("libtensorrt_"),
            needs: "it needs a GeForce RTX 30 or later card that `nvidia-smi` lists",
        }),
        library: Some("onnxruntime_providers_nv_tensorrt_rtx"),
        nvidia: Some(NvidiaLibraries::Bundled),
        ..Packages::NONE
    },
    class: Class::Gpu,
    shorthands: &[("graph", "enable_cuda_graph")],
    // It holds the kernels that are compiled for the card, and not the engine.
    caches: &[Cache { switch: None, folder_key: "nv_runtime_cache_path", holds_engine: false }],
    profiles: Some("nv_profile_"),
    compiles: Compiles::Engine,
    saves: Some(Saves::Compiled),
    // Its header and its code disagree on the graph's default.
    knobs: &["enable_cuda_graph=1", "enable_cuda_graph=0", "nv_persistent_context_memory=1"],
    start_knobs: &["saved=1"],
    settle: |choices| choices.precision = cuda::precision(choices),
    options: Some(
        "enable_cuda_graph has_user_compute_stream user_compute_stream nv_detailed_build_log nv_dump_subgraphs \
         nv_enable_profiling nv_max_shared_mem_size nv_max_workspace_size nv_multi_profile_enable \
         nv_op_types_to_exclude nv_persistent_context_memory nv_profile_index nv_profile_max_shapes \
         nv_profile_min_shapes nv_profile_opt_shapes nv_profiling_output_file nv_runtime_cache_path nv_target_sm \
         nv_use_external_data_initializer nv_use_sync_gpu_allocator nv_weight_streaming_budget",
    ),
    ..Provider::PLAIN
};
