//! Any GPU, through Vulkan, Direct3D 12 or Metal.

use crate::provider::device::{Class, Memory, Wait};
use crate::provider::entry::{Provider, Route};
use crate::provider::first_use::FirstUse;
use crate::provider::packages::{Packages, PluginPackage};

pub static WEBGPU: Provider = Provider {
    name: "webgpu",
    ort_name: "WebGpuExecutionProvider",
    short_name: Some("WebGPU"),
    route: Route::Plugin,
    packages: Packages {
        plugin: Some(PluginPackage {
            name: "onnxruntime-ep-webgpu",
            module: "onnxruntime_ep_webgpu",
            oldest_runtime: 22,
            preloads: None,
            needs: "it needs a Vulkan, Direct3D 12 or Metal driver",
        }),
        library: Some("onnxruntime_providers_webgpu"),
        ..Packages::NONE
    },
    // webgpu_context.cc builds each program at its first use.
    first_use: Some(FirstUse {
        does: ["{op} node compiles its shader", "{op} nodes compile their shaders"],
        ..FirstUse::PER_SESSION
    }),
    class: Class::Gpu,
    memory: Some(Memory { name: "WebGPU_Buffer", wait: Wait::ReadBack }),
    replay: Some("enableGraphCapture"),
    knobs: &["preferredLayout=NCHW"],
    options: Some(
        "dawnBackendType defaultBufferCacheMode deviceId enableGraphCapture enableInt64 enablePIXCapture \
         enableRobustness forceCpuNodeNames kvCacheQuantizationBits maxNumPendingDispatches \
         maxStorageBufferBindingSize multiRotaryCacheConcatOffset powerPreference preferredLayout preserveDevice \
         queryResolveBufferCacheMode sessionBufferPoolGenerations storageBufferCacheMode uniformBufferCacheMode \
         validationMode",
    ),
    ..Provider::PLAIN
};
