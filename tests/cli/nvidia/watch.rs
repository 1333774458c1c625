//! Watched programs on the null device.

use serde_json::Value;

use super::Rig;
use crate::support::tools::python;
use crate::support::{Done, each, finding, holds};
use crate::watch::START;

/// The report on a program that has the GPU package, or else the plain one.
fn watch(rig: &Rig, has_gpu_package: bool, program: &str) -> Option<Value> {
    rig.desk.write("app.py", format!("{START}{program}"));
    let mut command = rig.bare("watch --json --out seen --");
    command.arg(python()?.1).arg("app.py").envs(has_gpu_package.then(|| ("PYTHONPATH", rig.folder.join("runtime"))));
    Some(command.done().exits(0).json())
}

#[test]
fn a_fallback_gets_the_doctors_cause() {
    let (cuda, cpu) = ("'CUDAExecutionProvider'", "'CPUExecutionProvider'");
    for (settings, has_gpu_package, providers, expected) in [
        ("", true, format!("{cuda}, {cpu}"), None),
        ("CUDA_DRIVER=12080", true, format!("{cuda}, {cpu}"), Some("driver is too old")),
        ("CUDA_DEVICES=0", true, cuda.to_owned(), Some("CUDA finds no GPU")),
        ("", true, format!("{cpu}, {cuda}"), Some("Put CUDAExecutionProvider first")),
        ("", true, cpu.to_owned(), Some("never asked for it. Its ONNX Runtime has that provider")),
        ("", false, cpu.to_owned(), Some("never asked for it. The ONNX Runtime that was loaded is built without")),
    ] {
        let Some(rig) = Rig::new(settings) else { return };
        let program = format!("call(ort.InferenceSession(MODEL, providers=[{providers}]))");
        let Some(report) = watch(&rig, has_gpu_package, &program) else { return };
        match (finding(&report, "cpu-fallback"), expected) {
            (Some(found), Some(cause)) => holds(&found["message"], cause),
            (found, _) => assert!(found.is_none() && expected.is_none(), "{settings} {providers}: {report}"),
        }
    }
}

/// Kernels are free, and each new shape costs a plan.
#[test]
fn each_model_gets_the_provider_that_suits_its_calls() {
    let Some(rig) = Rig::new("CUDA_PLAN_MS=100 CUDA_BUS_GB_S=1000") else { return };
    rig.desk.run("model yolov8s-cls --out large.onnx").exits(0);
    let program = "large, small = (ort.InferenceSession(model, providers=['CPUExecutionProvider']) for model in ('large.onnx', MODEL))
for side in range(8, 12): call(small, side)
call(large, 224); call(large, 224)";
    let Some(_) = watch(&rig, true, program) else { return };
    // As if it had gone on for long.
    let mut capture: Value = serde_json::from_str(&rig.desk.read("seen/private/capture.json")).unwrap();
    capture["sessions"][0]["calls"] = 100_000.into();
    rig.desk.write("seen/private/capture.json", capture.to_string());
    let replay = rig.bare("seen --ep cpu,cuda --tolerance 1e30 --rounds 4 --json").done().exits(0).json();
    assert_eq!(each(&replay["program"]["models"], "best"), ["cuda", "cpu"], "{}", replay["program"]);
    holds(&replay["recommendation"], "Run large.onnx on cuda, and conv.onnx on cpu");
}

/// The null device computes nothing.
#[test]
fn a_verdict_names_what_it_leaves_out() {
    let Some(rig) = Rig::new("") else { return };
    let Some(_) = watch(&rig, true, "call(ort.InferenceSession(MODEL, providers=['CPUExecutionProvider']))") else {
        return;
    };
    let replay = rig.bare("seen --ep cpu,cuda --rounds 1 --json").done().json();
    holds(&replay["program"]["reasons"][0], "For conv.onnx, this leaves out cuda (its outputs differ).");
}
