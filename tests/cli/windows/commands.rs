//! The commands that measure, on CUDA and TensorRT.

use serde_json::Value;

use super::Pc;
use crate::support::{each, finding, holds, in_repository, items, number, opening};

/// Its outputs are meaningless.
const ON_THE_DEVICE: &str = "--runtime runtime --lib-dir cuda --tolerance 1e30 --json";
/// Leaves `tune` nothing to search.
const CUDA: &str = "cuda:cudnn_conv_algo_search=HEURISTIC,saved=0,module_loading=LAZY";

impl Pc {
    fn with_cuda(settings: &str) -> Option<Self> {
        let pc = Self::new(settings)?;
        pc.install("device/runtime", "runtime");
        pc.install_libraries("cu", "cuda");
        ["nvinfer", "nvonnx"].into_iter().for_each(|start| pc.install_libraries(start, "cuda"));
        Some(pc)
    }

    #[track_caller]
    fn measures(&self, arguments: &str) -> Value {
        self.json(&format!("epbench {arguments} {ON_THE_DEVICE}"))
    }

    /// Runs the Python that `tune` printed, and then one call, beside pip's NVIDIA packages.
    #[track_caller]
    fn pastes(&self, tuning: &Value) {
        self.install_venv();
        self.install_nvidia_packages();
        let call = "import numpy; session.run(None, {'x': numpy.ones((1, 3, 224, 224), 'float32')})";
        self.write("paste.py", &format!("{}\n{call}", tuning["tuning"]["code"]["python"].as_str().unwrap()));
        self.types(r"venv\Scripts\python.exe paste.py").exits(0);
    }
}

#[test]
fn a_comparison_on_the_built_in_model_and_a_photo() {
    let Some(pc) = Pc::with_cuda("CUDA_CONTEXT_MS=100 CUDNN_LOAD_MS=500 CUDA_PLAN_MS=15 TRT_BUILD_MS=4000") else {
        return;
    };
    pc.copy(&in_repository("tests/data/rocket.jpg"), "my photo.jpg");
    let record = pc.measures(r#"--ep cpu,cuda,tensorrt --image "my photo.jpg" --rounds 3 --out out"#);
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 3], "{}", record["candidates"]);
    let (cuda, tensorrt) = (&record["candidates"][1], &record["candidates"][2]);
    assert!(number(&cuda["placement"]["CUDAExecutionProvider"]) > 26.0, "{}", cuda["placement"]);
    assert!(number(&tensorrt["placement"]["TensorrtExecutionProvider"]) > 26.0, "{}", tensorrt["placement"]);
    assert_eq!((pc.count("build"), finding(&record, "engine-build").is_some()), (1, true));

    let cause = |name: &str| items(&cuda["anatomy"]).iter().find(|cause| cause["cause"] == name).unwrap();
    assert!(cause("loading cuDNN")["paid"] == "process" && cause("Conv")["paid"] == "shape", "{}", cuda["anatomy"]);
    holds(&record["machine"]["nvidia"]["gpus"][0]["name"], "Null device");
    // WDDM keeps a process's memory to itself.
    let state = &cuda["details"]["gpu"];
    assert!(
        number(&state["free_memory_bytes"]) > 0.0 && state.get("peak_memory_bytes") == Some(&Value::Null),
        "{state}"
    );
    for file in ["result.json", "summary.md", "report.html"] {
        assert!(!std::fs::read_to_string(pc.path(&format!("out/{file}"))).unwrap().contains("José"), "{file}");
    }
}

#[test]
fn a_runtime_that_keeps_one_plan_gets_no_warm_up_for_each_shape() {
    let Some(pc) = Pc::with_cuda("CUDA_PLAN_MS=50") else { return };
    let shapes = "--dim height=8 --dim width=8,16";
    let tuning = pc.measures(&format!("tune conv.onnx --ep {CUDA} --goal first-call {shapes}"));
    let record = pc.measures(&format!("conv.onnx --ep cuda {shapes} --rounds 3"));
    for advice in [opening(&tuning).to_string(), each(&record["findings"], "advice").concat()] {
        assert!(advice.contains("Pad inputs to one shape") && !advice.contains("for each shape"), "{advice}");
    }
}

#[test]
fn the_printed_python_loads_pips_libraries_and_hands_over_only_where_that_works() {
    let Some(pc) = Pc::with_cuda("CUDA_CONTEXT_MS=1000 CUDA_PLAN_MS=20 CUDA_BUS_GB_S=100") else { return };
    pc.copy(&in_repository("tests/data/models/conv-eight-times.onnx"), "eight.onnx");
    let tuning = pc.measures(&format!("tune eight.onnx --ep {CUDA} --goal first-result --budget 1s"));
    assert_eq!(tuning["answers_from_cpu_first"], true, "{tuning}");
    holds(&tuning["tuning"]["code"]["rust"], "thread::spawn");
    assert!(!tuning["tuning"]["code"]["python"].as_str().unwrap().contains("threading"));
    pc.pastes(&tuning);
    assert_eq!(pc.count("plan"), 8);
}

#[test]
fn int8_is_made_under_a_path_that_is_not_ascii() {
    let Some(mut pc) = Pc::with_cuda("") else { return };
    pc.install("python", "bin");
    // The tools need NumPy 2, which calls functions that Wine's own C library lacks.
    pc.set("WINEDLLOVERRIDES", "ucrtbase=n,b;winedbg.exe=");
    pc.copy(&in_repository("tests/data/rocket.jpg"), "photos/rocket.jpg");
    let record = pc.measures("conv.onnx --ep cpu,cpu:convert=int8,cuda:convert=fp16 --image photos --rounds 1");
    assert_eq!(each(&record["candidates"], "setup/precision"), ["fp32", "int8", "fp16"], "{}", record["candidates"]);
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 3], "{}", record["candidates"]);
    pc.copy(&in_repository("tests/data/models/spelt-out.onnx"), "slow.onnx");
    let record = pc.measures("slow.onnx --ep cpu,cpu:rewrite=1 --rounds 1");
    let other = &record["candidates"][1];
    assert!(other["standing"] == "agrees" && other["rewrites"][0]["file"].is_string(), "{}", other["failure"]);
}

/// A call takes 10 ms, so no more than 100 a second can pass.
#[test]
fn capacity_finds_a_rate_that_the_device_can_serve() {
    let Some(pc) = Pc::with_cuda("CUDA_KERNEL_US=10000 CUDA_BUS_GB_S=100") else { return };
    let found = pc.measures("capacity conv.onnx --shape 1x3x8x8 --ep cuda --slo p50=300ms --budget 10s");
    let rate = number(&found["candidates"][0]["rate"]);
    assert!(rate > 0.0 && rate < 120.0, "{rate}");
}

#[test]
fn the_doctor_sees_what_a_running_python_has_loaded() {
    let Some(pc) = Pc::new("") else { return };
    pc.install_venv();
    pc.install_nvidia_packages();
    for (preload, loaded) in [("ort.preload_dlls()", true), ("", false)] {
        let program = format!(
            "import onnxruntime as ort, os, subprocess\n{preload}
session = ort.InferenceSession('conv.onnx', providers=['CUDAExecutionProvider'])
with open('diagnosis.json', 'w') as file: subprocess.run(f'epbench doctor --json --pid {{os.getpid()}}', stdout=file)"
        );
        pc.write("app.py", &program);
        pc.types(r"venv\Scripts\python.exe app.py").exits(0);
        let diagnosis: Value = serde_json::from_slice(&std::fs::read(pc.path("diagnosis.json")).unwrap()).unwrap();
        assert_eq!(
            items(&diagnosis["runtimes"][0]["loaded_providers"]).contains(&"cuda".into()),
            loaded,
            "{diagnosis}"
        );
        let first_error = items(&diagnosis["findings"]).iter().find(|found| found["severity"] == "error");
        assert_eq!(
            first_error.map(|found| found["cause"].clone()),
            (!loaded).then(|| "off-path".into()),
            "{diagnosis}"
        );
    }
}
