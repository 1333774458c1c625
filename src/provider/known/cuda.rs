//! NVIDIA's cards, node by node.

use crate::model::Precision;
use crate::provider::device::{Class, Memory, Wait};
use crate::provider::entry::{Choices, Keys, Provider, Route, Saves, append, read_no_options};
use crate::provider::first_use::{FirstUse, Paid};
use crate::provider::packages::{NvidiaLibraries, Packages};

pub const PACKAGE: &str = "onnxruntime-gpu";
pub const MEMORY: Memory = Memory { name: "Cuda", wait: Wait::Device };
pub const VARIABLES: &[(&str, &str)] = &[("module_loading", "CUDA_MODULE_LOADING")];
/// Which of them is the default depends on the system and on CUDA's version.
pub const MODULES: [&str; 2] = ["module_loading=LAZY", "module_loading=EAGER"];
const FALLBACK: &str = "cudnn_conv_algo_search=DEFAULT";
const HEURISTIC: &str = "cudnn_conv_algo_search=HEURISTIC";

pub static CUDA: Provider = Provider {
    name: "cuda",
    ort_name: "CUDAExecutionProvider",
    route: Route::Function { append: append::<ort::ep::CUDA>, csharp: Some(("CUDA", "CUDA")) },
    loads: Some(read_no_options!(CreateCUDAProviderOptions, UpdateCUDAProviderOptions, ReleaseCUDAProviderOptions)),
    opens_device: true,
    // conv.cc and conv_transpose.cc ask cuDNN for a plan whenever their input has a new shape.
    first_use: Some(FirstUse {
        operators: &["Conv", "FusedConv", "ConvTranspose"],
        paid: Paid::Shape,
        does: ["convolution chooses an algorithm", "convolutions each choose an algorithm"],
        loads: Some("cuDNN"),
        shapes_remark: Some(
            "Before ONNX Runtime 1.32, cuda keeps only the last shape's plan: there, pad inputs to one shape, or keep \
             a session for each size.",
        ),
    }),
    variables: VARIABLES,
    blocking: Some("CUDA_LAUNCH_BLOCKING"),
    has_own_kernels: true,
    rust_type: Some("CUDA"),
    packages: Packages {
        runtime: Some(PACKAGE),
        library: Some("onnxruntime_providers_cuda"),
        folder: Some("nvidia"),
        nvidia: Some(NvidiaLibraries::Cuda),
        ..Packages::NONE
    },
    class: Class::Gpu,
    memory: Some(MEMORY),
    keys: Keys::LowerCase,
    shorthands: &[("tf32", "use_tf32"), ("graph", "enable_cuda_graph")],
    replay: Some("enable_cuda_graph"),
    saves: Some(Saves::Optimised),
    knobs: &["enable_cuda_graph=1", HEURISTIC, "prefer_nhwc=1", FALLBACK, "use_tf32=0"],
    start_knobs: &[HEURISTIC, FALLBACK, "saved=1", MODULES[0], MODULES[1]],
    search_knob: Some(HEURISTIC),
    lacks_int8: true,
    settle: |choices| choices.precision = precision(choices),
    options: None,
    ..Provider::PLAIN
};

pub fn precision(choices: &Choices) -> Precision {
    /// TF32 came with it.
    const AMPERE: (u32, u32) = (8, 0);
    let has_tf32 = choices.gpu.and_then(|gpu| gpu.compute_capability).is_some_and(|capability| capability >= AMPERE);
    if has_tf32 && choices.switch("use_tf32") != Some(false) { Precision::Tf32 } else { Precision::Fp32 }
}
