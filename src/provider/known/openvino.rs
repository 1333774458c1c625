//! Intel's compiler for processors, and for its own GPUs and NPUs.

use crate::model::Precision;
use crate::provider::device::Class;
use crate::provider::entry::{Choices, Compiles, Keys, Provider, Saves};
use crate::provider::packages::{Companion, Packages};

pub static OPENVINO: Provider = Provider {
    name: "openvino",
    ort_name: "OpenVINOExecutionProvider",
    short_name: Some("OpenVINO"),
    aliases: &["ov"],
    rust_type: Some("OpenVINO"),
    packages: Packages {
        runtime: Some("onnxruntime-openvino"),
        library: Some("onnxruntime_providers_openvino"),
        companion: Some(Companion { name: "openvino", release }),
        folder: Some("openvino/libs"),
        ..Packages::NONE
    },
    keys: Keys::LowerCase,
    compiles: Compiles::Graph,
    saves: Some(Saves::Compiled),
    reloads_with: Some((
        "openvino_ir_frontend",
        "OpenVINO needs its IR front end for that, which the Linux package leaves out. Copy libopenvino_ir_frontend \
         and libpugixml of the same OpenVINO release, from conda-forge's libopenvino-ir-frontend, beside libopenvino; \
         or leave saved=1 out",
    )),
    knobs: &["opt=none"],
    start_knobs: &["opt=none", "saved=1"],
    settle,
    options: Some(
        "cache_dir device_luid device_type disable_dynamic_shapes enable_causallm enable_opencl_throttling \
         enable_qdq_optimizer layout load_config model_priority num_of_threads num_streams precision \
         reshape_input",
    ),
    ..Provider::PLAIN
};

/// The Windows wheel leaves OpenVINO itself out, and needs the release that it was built on.
fn release(minor: u32, host: &str) -> Option<&'static str> {
    host.starts_with("windows").then(|| ["2025.0", "2025.1", "2025.3", "2025.4"][minor.clamp(21, 24) as usize - 21])
}

fn settle(choices: &mut Choices) {
    choices.default_to("device_type", "CPU");
    // It runs its own pool, which the session's count does not reach. It would take 0 for 1.
    if let Some(threads @ 1..) = choices.session.threads {
        choices.default_to("num_of_threads", threads);
    }
    let [device, precision, config] = ["device_type", "precision", "load_config"].map(|key| choices.word(key));
    let classes = [("CPU", Class::Cpu), ("GPU", Class::Gpu), ("NPU", Class::Npu)];
    choices.class = classes.iter().find(|(name, _)| device.starts_with(name)).map_or(Class::Unknown, |known| known.1);
    let is_half_by_default = precision.is_empty() && (device.contains("GPU") || device.contains("NPU"));
    if config.contains("BF16") {
        choices.precision = Precision::Bf16;
    } else if precision == "FP16" || config.contains("F16") || is_half_by_default {
        choices.precision = Precision::Fp16;
    }
}
