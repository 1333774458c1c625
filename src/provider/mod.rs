//! What epbench knows of each execution provider. A new provider is one entry in [`ALL`].

mod options;
pub mod shape_profiles;
mod spec;

pub use options::{GraphLevel, Options, Precision, SessionSettings};
pub use spec::Spec;

use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub struct Provider {
    pub name: &'static str,
    /// The name in ONNX Runtime's own lists and profiles.
    pub ort_name: &'static str,
    aliases: &'static [&'static str],
    pub registration: Registration,
    /// The package that holds a runtime for it.
    pub package: &'static str,
    /// The stem of its own library, where it is not built into the runtime.
    pub library: Option<&'static str>,
    pub device: Device,
    /// Options that are set unless the user sets them.
    defaults: &'static [(&'static str, &'static str)],
    /// Short keys that epbench accepts, and the provider's own key for each.
    shorthands: &'static [(&'static str, &'static str)],
    /// Each on-disk cache: the option that turns it on, and the one that names its folder.
    caches: &'static [(&'static str, &'static str)],
    /// It keeps files in the system's temporary folder until its session is closed.
    pub leaves_files: bool,
    /// Settings that `tune` tries, each alone at first.
    pub knobs: &'static [&'static str],
    /// Those that can change only the start.
    pub start_knobs: &'static [&'static str],
}

/// Which of ONNX Runtime's entry points registers a provider.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Registration {
    BuiltIn,
    Cuda,
    /// With CUDA behind it, for the nodes that it does not take.
    TensorRt,
    DirectMl,
    /// By this short name, which old runtimes know as well as new ones.
    Named(&'static str),
    /// From a library in this package, unless the runtime has it built in under this name.
    Plugin {
        package: &'static str,
        name: &'static str,
    },
}

/// Where a provider computes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Device {
    /// It takes its inputs from host memory.
    Host,
    Nvidia,
    /// Any GPU. `memory` is ONNX Runtime's name for its allocator.
    Gpu {
        memory: &'static str,
    },
}

const PLAIN: Provider = Provider {
    name: "cpu",
    ort_name: "CPUExecutionProvider",
    aliases: &[],
    registration: Registration::BuiltIn,
    package: "onnxruntime",
    library: None,
    device: Device::Host,
    defaults: &[],
    shorthands: &[],
    caches: &[],
    leaves_files: false,
    knobs: &[],
    start_knobs: &[],
};

pub static CPU: Provider =
    Provider { knobs: &["spin=0", "opt=extended", "opt=basic"], start_knobs: &["saved=1"], ..PLAIN };

pub static CUDA: Provider = Provider {
    name: "cuda",
    ort_name: "CUDAExecutionProvider",
    registration: Registration::Cuda,
    package: "onnxruntime-gpu",
    library: Some("onnxruntime_providers_cuda"),
    device: Device::Nvidia,
    shorthands: &[("tf32", "use_tf32"), ("graph", "enable_cuda_graph")],
    knobs: &[
        "cudnn_conv_algo_search=HEURISTIC",
        "cudnn_conv_algo_search=DEFAULT",
        "use_tf32=0",
        "prefer_nhwc=1",
        "enable_cuda_graph=1",
    ],
    start_knobs: &["saved=1"],
    ..PLAIN
};

pub static TENSORRT: Provider = Provider {
    name: "tensorrt",
    ort_name: "TensorrtExecutionProvider",
    aliases: &["trt"],
    registration: Registration::TensorRt,
    package: "onnxruntime-gpu",
    library: Some("onnxruntime_providers_tensorrt"),
    device: Device::Nvidia,
    shorthands: &[("fp16", "trt_fp16_enable"), ("graph", "trt_cuda_graph_enable")],
    caches: &[
        ("trt_engine_cache_enable", "trt_engine_cache_path"),
        ("trt_timing_cache_enable", "trt_timing_cache_path"),
    ],
    knobs: &["trt_fp16_enable=1", "trt_builder_optimization_level=5", "trt_builder_optimization_level=1"],
    start_knobs: &["trt_engine_cache_enable=0"],
    ..PLAIN
};

pub static OPENVINO: Provider = Provider {
    name: "openvino",
    ort_name: "OpenVINOExecutionProvider",
    aliases: &["ov"],
    registration: Registration::Named("OpenVINO"),
    package: "onnxruntime-openvino",
    library: Some("onnxruntime_providers_openvino"),
    defaults: &[("device_type", "CPU")],
    knobs: &["opt=none"],
    ..PLAIN
};

pub static WEBGPU: Provider = Provider {
    name: "webgpu",
    ort_name: "WebGpuExecutionProvider",
    registration: Registration::Plugin { package: "onnxruntime-ep-webgpu", name: "WebGPU" },
    library: Some("onnxruntime_providers_webgpu"),
    device: Device::Gpu { memory: "WebGPU_Buffer" },
    knobs: &["preferredLayout=NCHW"],
    ..PLAIN
};

pub static DIRECTML: Provider = Provider {
    name: "directml",
    ort_name: "DmlExecutionProvider",
    aliases: &["dml"],
    registration: Registration::DirectMl,
    package: "onnxruntime-directml",
    device: Device::Gpu { memory: "DML" },
    ..PLAIN
};

pub static COREML: Provider = Provider {
    name: "coreml",
    ort_name: "CoreMLExecutionProvider",
    registration: Registration::Named("CoreML"),
    leaves_files: true,
    ..PLAIN
};

pub static ALL: [&Provider; 7] = [&CPU, &CUDA, &TENSORRT, &OPENVINO, &WEBGPU, &DIRECTML, &COREML];

impl Provider {
    /// Finds a provider by any of its names, in any letter case.
    pub fn named(name: &str) -> Result<&'static Self> {
        let name = name.trim();
        let matches = |provider: &&Self| {
            [provider.name, provider.ort_name]
                .iter()
                .chain(provider.aliases)
                .any(|known| known.eq_ignore_ascii_case(name))
        };
        ALL.into_iter().find(matches).ok_or_else(|| {
            let known = ALL.map(|provider| provider.name).join(", ");
            Error::input(format!("unknown provider \"{name}\"; use one of {known}"))
        })
    }

    /// The short name for one of ONNX Runtime's names, or that name itself.
    pub fn short_name(ort_name: &str) -> &str {
        Self::named(ort_name).map_or(ort_name, |provider| provider.name)
    }

    pub fn has_shorthand_for(&self, key: &str) -> bool {
        self.shorthands.iter().any(|(_, own)| *own == key)
    }

    /// ONNX Runtime's name for the allocator of this provider's device.
    pub fn device_memory(&self) -> Option<&'static str> {
        match self.device {
            Device::Host => None,
            Device::Nvidia => Some("Cuda"),
            Device::Gpu { memory } => Some(memory),
        }
    }
}
