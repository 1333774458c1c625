//! The NPU and the GPU of Qualcomm's Snapdragon.

use crate::model::Precision;
use crate::provider::device::Class;
use crate::provider::entry::{Choices, Compiles, Provider, Route, Saves};
use crate::provider::packages::{Packages, PluginPackage};

pub static QNN: Provider = Provider {
    name: "qnn",
    ort_name: "QNNExecutionProvider",
    short_name: Some("QNN"),
    route: Route::Plugin,
    packages: Packages {
        plugin: Some(PluginPackage {
            name: "onnxruntime-qnn",
            module: "onnxruntime_qnn",
            oldest_runtime: 24,
            preloads: None,
            needs: "it needs a Snapdragon processor",
        }),
        library: Some("onnxruntime_providers_qnn"),
        ..Packages::NONE
    },
    compiles: Compiles::Graph,
    saves: Some(Saves::Compiled),
    knobs: &["htp_performance_mode=burst", "htp_graph_finalization_optimization_mode=3"],
    start_knobs: &["saved=1"],
    settle,
    options: Some(
        "backend_path backend_type disable_file_mapped_weights dump_json_qnn_graph dump_qnn_ir_dlc \
         dump_qnn_ir_dlc_dir enable_htp_fp16_precision enable_htp_shared_memory_allocator \
         enable_htp_spill_fill_buffer enable_vtcm_backup_buffer_sharing extended_udma htp_arch htp_bf16_enable \
         htp_graph_finalization_optimization_mode htp_performance_mode json_qnn_graph_dir \
         offload_graph_io_quantization op_packages profiling_file_path profiling_level qnn_context_priority \
         qnn_ir_backend_path qnn_saver_path rpc_control_latency skip_qnn_version_check soc_model vtcm_mb",
    ),
    ..Provider::PLAIN
};

fn settle(choices: &mut Choices) {
    if !choices.options.contains_key("backend_path") {
        choices.default_to("backend_type", "htp");
    }
    let backend = choices.word("backend_type") + &crate::files::name_of(choices.word("backend_path").as_ref());
    let classes = [("CPU", Class::Cpu), ("GPU", Class::Gpu)];
    choices.class = classes.iter().find(|(name, _)| backend.contains(name)).map_or(Class::Npu, |known| known.1);
    if choices.class == Class::Npu {
        choices.precision = Precision::Fp16;
    }
}
