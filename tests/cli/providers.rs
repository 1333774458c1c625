//! Plugins, providers by ONNX Runtime's name, saved models and the session's options.

use std::process::Command;

use crate::setup::cached;
use crate::support::native::LINUX;
use crate::support::tools::needed;
use crate::support::{Desk, Done, each, holds, items, number, why_not};

#[test]
fn a_provider_goes_by_the_runtimes_name_and_must_take_nodes_too() {
    let specs = "--ep AzureExecutionProvider,xnnpack,DnnlExecutionProvider,NewExecutionProvider";
    let record = Desk::new().run(&format!("conv.onnx {specs} --json")).exits(3).json();
    let codes = items(&record["candidates"]).iter().map(|candidate| candidate["failure"]["code"].as_str().unwrap());
    assert_eq!(
        codes.collect::<Vec<_>>(),
        ["no-nodes", "provider-not-built", "provider-not-built", "provider-not-built"]
    );
    holds(&why_not(&record["candidates"][3]), "built without NewExecutionProvider (it has azure and cpu)");
}

#[test]
fn a_file_that_is_no_plugin_is_refused() {
    let desk = Desk::new();
    desk.library(LINUX, "libplain.so", "plain", "", "");
    desk.run("conv.onnx --ep plugin:library=libplain.so").exits(2).says("lacks CreateEpFactories");
    desk.run("conv.onnx --ep plugin:library=conv.onnx").exits(2).says("not a Windows or Linux library");
    desk.library(LINUX, "gone/libgone.so.1", "gone", "", "");
    desk.library(LINUX, "libneedy.so", "CreateEpFactories", "gone", "gone/libgone.so.1");
    desk.remove("gone/libgone.so.1");
    desk.run("conv.onnx --ep cpu,plugin:library=libneedy.so --rounds 1").exits(3).says("cannot find libgone.so.1");
}

#[test]
fn a_session_key_that_the_runtime_does_not_know_gets_a_warning() {
    let desk = Desk::new();
    let known = "session.disable_prepacking=1,session.load_model_format=ONNX,optimization.enable_gelu_approximation=1";
    let unknown = "ep.nothing=1";
    let newer = "session.record_ep_graph_assignment_info";
    let specs = format!("--ep cpu:{known},{newer}=1 --ep cpu:{unknown} --ep cpu:runtime=1.20.1,{known},{newer}=1");
    let record = desk.json(&format!("conv.onnx {specs} --rounds 1"));
    let expected = ["key ep.nothing. It may have no effect", newer];
    assert_eq!(items(&record["warnings"]).len(), expected.len(), "{}", record["warnings"]);
    items(&record["warnings"]).iter().zip(expected).for_each(|(warning, part)| holds(warning, part));
    for slip in [
        "conv.onnx --ep webgpu:prefered_layout=NHWC",
        "tune conv.onnx --ep cpu:session.disable_prepackin=1",
        "--ep as-is:session.intra_op.alow_spinning=0 -- app",
        "with as-is:session.intra_op.alow_spinning=0 -- app",
    ] {
        desk.run(slip).exits(2).says("would be ignored; write ");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn openvino_saves_a_compiled_model_and_loads_it_where_it_has_its_front_end() {
    let desk = Desk::new();
    let lacking = desk.run("conv.onnx --ep openvino:saved=1 --json").exits(3).json();
    assert_eq!(lacking["candidates"][0]["failure"]["code"], "not-saved");
    holds(&lacking["candidates"][0]["failure"]["fix"], "libopenvino-ir-frontend");

    let found = std::env::var_os("EPBENCH_TEST_OPENVINO_IR").map(std::path::PathBuf::from);
    let Some(front_end) = needed("OpenVINO's IR front end, in a folder named by EPBENCH_TEST_OPENVINO_IR", found)
    else {
        return;
    };
    let mut copy = Command::new("cp");
    copy.arg("-r")
        .arg(cached("onnxruntime-openvino-1.24.1").join("onnxruntime/capi"))
        .arg(desk.path("own"))
        .done()
        .exits(0);
    for file in ["libopenvino_ir_frontend.so.2541", "libpugixml.so.1"] {
        std::fs::copy(front_end.join(file), desk.path("own").join(file)).unwrap();
    }
    let kept = "ep.context_enable=1,ep.context_file_path=kept.onnx";
    let record =
        desk.json(&format!("conv.onnx --ep openvino,openvino:saved=1,openvino:{kept} --runtime own --rounds 1"));
    for saved in &items(&record["candidates"])[1..] {
        assert!(
            saved["agreement"]["agrees"] == true && number(&saved["placement"]["OpenVINOExecutionProvider"]) >= 1.0
        );
    }
    let compiled = std::fs::read(desk.path("kept.onnx")).unwrap();
    assert!(compiled.windows(9).any(|word| word == b"EPContext"));
    assert!(!desk.path("conv_ctx.onnx").exists());
    desk.run(&format!("conv.onnx --ep openvino:{kept} --runtime own")).exits(2).says("never overwritten");
}

#[test]
fn qnn_runs_on_its_emulator_and_is_called_software() {
    let Some(_) = needed("EPBENCH_TEST_QNN=1, to fetch 100 MB", std::env::var_os("EPBENCH_TEST_QNN")) else { return };
    let record = Desk::new().json("colours.onnx --ep cpu,qnn,qnn:saved=1 --rounds 1");
    assert_eq!(each(&record["candidates"], "setup/precision"), ["fp32", "fp16", "fp16"]);
    for candidate in &items(&record["candidates"])[1..] {
        assert!(candidate["agreement"]["agrees"] == true && candidate["device"]["software"] == true);
    }
    holds(&record["notes"][0], "says nothing of a real NPU's speed");
}
