//! Watched programs on the null device.

use serde_json::{Value, json};

use super::Rig;
use crate::support::tools::python;
use crate::support::{Done, each, finding, holds, items, number};
use crate::watch::{START, native};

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

#[test]
fn the_headline_is_explained_by_the_session_that_asked_for_the_gpu() {
    let Some(rig) = Rig::new("CUDA_DRIVER=12080") else { return };
    let program = "for provider in ('CPU', 'CUDA'): call(ort.InferenceSession(MODEL, providers=[provider + 'ExecutionProvider']))";
    let Some(report) = watch(&rig, true, program) else { return };
    holds(&finding(&report, "cpu-fallback").unwrap()["message"], "It asked for CUDAExecutionProvider");
}

#[test]
fn a_session_that_loses_its_provider_in_a_call_stays_one_session() {
    let Some(rig) = Rig::new("CUDNN_MOST_PLANS=1") else { return };
    let program = "session = ort.InferenceSession(MODEL, providers=['CUDAExecutionProvider', 'CPUExecutionProvider'])
for side in (8, 8, 9, 9): call(session, side)
assert session.get_providers() == ['CPUExecutionProvider']";
    let Some(report) = watch(&rig, true, program) else { return };
    let [session] = items(&report["sessions"]) else { panic!("{report}") };
    assert!(
        session["created"] == 1 && session["calls"] == 4 && session["lost"] == "CUDAExecutionProvider",
        "{session}"
    );
    assert_eq!(session["providers"], json!(["CPUExecutionProvider"]));
    holds(&finding(&report, "cpu-fallback").unwrap()["message"], "lost that when a call failed. cuDNN could not run");
    assert!(rig.desk.read("seen/summary.md").contains("| cuda, then cpu "));
}

#[test]
fn a_program_that_falls_back_by_itself_gets_the_error_that_was_raised() {
    let Some(rig) = Rig::new("CUDNN_MOST_PLANS=0") else { return };
    let program = "session = ort.InferenceSession(MODEL, providers=['CUDAExecutionProvider'])
session.disable_fallback()
try: call(session)
except Exception: call(ort.InferenceSession(MODEL, providers=['CPUExecutionProvider']))";
    let Some(report) = watch(&rig, true, program) else { return };
    holds(&finding(&report, "cpu-fallback").unwrap()["message"], "this session asks for none. cuDNN could not run");
}

#[test]
fn a_program_pays_for_its_engine_unless_it_has_the_cache() {
    let cached = "{'trt_engine_cache_enable': True, 'trt_engine_cache_path': 'engines'}";
    for (options, rebuilds) in [("{}", true), ("{'trt_engine_cache_enable': False}", true), (cached, false)] {
        let Some(rig) = Rig::new("TRT_BUILD_MS=2000") else { return };
        let program =
            format!("call(ort.InferenceSession(MODEL, providers=[('TensorrtExecutionProvider', {options})]))");
        let Some(report) = watch(&rig, true, &program) else { return };
        assert_eq!(finding(&report, "engine-build").is_some(), rebuilds, "{report}");
        let replay = rig.bare("seen --ep tensorrt --rounds 4 --json").done().exits(0).json();
        // With the cache, only the run that was watched built the engine.
        assert_eq!(replay["decision"]["reason"], if rebuilds { "less-time" } else { "only-candidate" });
        if rebuilds {
            let start_ms = number(&replay["candidates"][0]["phases"]["first_result"]["ms"]);
            let gain = number(&replay["program"]["models"][0]["gain"]["speedup"]);
            assert!((gain - 1.0) * start_ms > 1000.0, "{}", replay["program"]);
            holds(&replay["recommendation"], "Try conv.onnx on tensorrt with its engine cache on.");
            holds(&replay["reasons"].to_string().into(), "Set trt_engine_cache_enable=True");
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
    holds(&replay["recommendation"], "Try large.onnx on cuda, and conv.onnx on cpu");
    holds(&replay["next"], "epbench --ep cuda --tolerance 1e30 -- python");
}

/// The null device computes nothing.
#[test]
fn a_verdict_names_what_it_leaves_out() {
    let Some(rig) = Rig::new("") else { return };
    let Some(_) = watch(&rig, true, "call(ort.InferenceSession(MODEL, providers=['CPUExecutionProvider']))") else {
        return;
    };
    let replay = rig.bare("seen --ep cpu,cuda --rounds 1 --json").done().json();
    assert!(replay["reasons"].to_string().contains("cuda: Its outputs differ from those of cpu"));
    let excluded = json!({"code": "excluded", "candidate": "cuda", "why": "outputs-differ"});
    assert!(items(&replay["decision"]["caveats"]).contains(&excluded));
}

#[test]
fn programs_in_rust_and_dotnet_on_cuda() {
    let (Some(rig), Some(rust)) = (Rig::new(""), native::example("calls")) else { return };
    let runtime = rig.folder.join("runtime/onnxruntime/capi");
    let mut command = rig.bare("watch --json --out rust --runtime");
    let report = command.arg(&runtime).arg("--").arg(rust).arg("cuda").done().exits(0).json();
    let session = &report["sessions"][0];
    assert_eq!([&session["providers"][0], &session["calls"]], [&json!("CUDAExecutionProvider"), &json!(4)]);
    assert_eq!(session["provider_options"][0], json!({"use_tf32": "false"}));

    let Some(program) = native::dotnet(&rig.desk, &runtime) else { return };
    let dotnet = |out: &str| {
        let mut command = rig.bare(&format!("watch --json --out {out} --"));
        command.args(&program).args(["model.onnx", "cuda", "2000"]).env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
        command
    };
    let report = dotnet("seen").done().exits(0).json();
    assert_eq!(report["sessions"][0]["providers"], json!(["CUDAExecutionProvider", "CPUExecutionProvider"]));
    assert!(number(&report["process"]["gpu"]["peak_bytes"]) > 10e6 && finding(&report, "gpu-memory-full").is_none());
    let replay = rig.bare("seen --ep cuda --rounds 1 --json").done().exits(0).json();
    assert_eq!(each(&replay["candidates"], "status"), ["measured"]);

    // The runtime's own message does not say which library.
    let failed = dotnet("failed").env_remove("LD_LIBRARY_PATH").done().exits(1).json();
    assert!(["libcu", "driver"].iter().any(|part| failed["notes"].to_string().contains(part)), "{failed}");
    assert!(!failed["notes"].to_string().contains("does not say which"), "{failed}");
    assert!(!rig.desk.read("failed/summary.md").contains(rig.desk.path("app").to_str().unwrap()));
}
