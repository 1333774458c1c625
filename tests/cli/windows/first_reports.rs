//! The five reports that the project began with. In each, a program fails as reported, the doctor names the cause,
//! its fix is typed as it was printed, and the program then runs on CUDA.
//!
//! A stand-in for pip fetches the null device. `scripts/windows-cure.py` fetches NVIDIA's real libraries.

use std::path::Path;

use regex::Regex;

use super::Pc;
use crate::support::native::WINDOWS;
use crate::support::{Desk, Output, each, number};

pub const DOTNET: &str = r"dotnet\dotnet\dotnet.exe app\Classify.dll model.onnx";
const RUNTIME: &str = "device/runtime/onnxruntime/capi";
pub const PYTHON: &str = "import numpy, onnxruntime
session = onnxruntime.InferenceSession('model.onnx', providers=['CUDAExecutionProvider', 'CPUExecutionProvider'])
session.run(None, {'images': numpy.zeros((1, 3, 224, 224), 'float32')})
print('It ran on', session.get_providers()[0])";
/// Of the model.
pub const CONVOLUTIONS: usize = 26;

impl Pc {
    pub fn with_a_model(settings: &str) -> Option<Self> {
        let mut pc = Self::new(settings)?;
        pc.install("pip.exe", "bin/pip.exe");
        pc.set("NULL_LIBRARIES", &format!("Z:{}", pc.machine.join("device/lib").display()));
        pc.types("epbench model yolov8n-cls --out model.onnx").exits(0);
        Some(pc)
    }

    pub fn install_dotnet_program(&self) {
        self.install("dotnet", "dotnet");
        self.install("classify", "app");
        self.install_runtime("app/runtimes/win-x64/native");
    }

    /// As NuGet's package and the `ort` crate's download have it: with no Python.
    pub fn install_runtime(&self, folder: &str) {
        for part in ["", "_providers_shared", "_providers_cuda", "_providers_tensorrt"] {
            self.install(&format!("{RUNTIME}/onnxruntime{part}.dll"), &format!("{folder}/onnxruntime{part}.dll"));
        }
    }

    /// The doctor's first problem, with its fix.
    #[track_caller]
    fn asks_the_doctor(&self, lines: &str) -> Output {
        let mut diagnosis = self.types(lines).exits(1);
        diagnosis.stdout.truncate(diagnosis.stdout.find("\n\n").unwrap());
        diagnosis.stderr.clear();
        diagnosis
    }

    /// Runs the doctor's `epbench setup`, and gives the line that this says to type.
    #[track_caller]
    fn fetches_as_printed(&self, diagnosis: &Output) -> String {
        printed(&self.types(&printed(diagnosis, "epbench setup ")).exits(0), "set ")
    }

    #[track_caller]
    fn runs_on_cuda(&self, lines: &str) -> Output {
        let output = self.types(lines).exits(0);
        assert_eq!(self.count("plan"), CONVOLUTIONS, "{}", output.stderr);
        output
    }
}

/// The first line to type that starts so.
#[track_caller]
fn printed(output: &Output, start: &str) -> String {
    let line = output.stdout.lines().map(str::trim).find(|line| line.starts_with(start));
    line.unwrap_or_else(|| panic!("no {start:?} in\n{}", output.stdout)).to_owned()
}

#[test]
fn dotnet_with_two_cudnn_releases_on_the_path() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install_dotnet_program();
    pc.install_libraries("cu", "cuda");
    let desk = Desk::new();
    pc.copy(&desk.library(WINDOWS, "cudnn_graph64_9.dll", "older", "", ""), "other/cudnn_graph64_9.dll");
    let path = r#"set "PATH=%CD%\other;%CD%\cuda;%PATH%""#;
    // Windows refuses the library with error 127. Wine loads it, and stops at the missing function.
    let failed = pc.types(&format!("{path}\n{DOTNET} cuda")).says("function cudnn_graph64_9.dll.null_graph_release");
    assert!(failed.code != 0 && pc.count("plan") == 0);

    let diagnosis = pc.asks_the_doctor(&format!("{path}\nepbench doctor app"));
    let diagnosis = diagnosis.says("different cuDNN releases").says(r"other\cudnn_graph64_9.dll (error 127)");
    pc.runs_on_cuda(&format!("{path}\n{}\n{DOTNET} cuda", printed(&diagnosis, "set ")));
}

#[test]
fn python_with_no_cuda() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install_venv();
    pc.write("app.py", PYTHON);
    let program = r"venv\Scripts\python.exe app.py";
    pc.types(program).says("Error 126").says("It ran on CPU");

    let diagnosis = pc.asks_the_doctor("epbench doctor venv").says("needs cublasLt64_12.dll, which was not found");
    pc.runs_on_cuda(&format!("{}\n{program}", pc.fetches_as_printed(&diagnosis))).says("It ran on CUDA");
}

#[test]
fn dotnet_with_no_cuda_and_then_a_slow_first_call() {
    let Some(pc) = Pc::with_a_model("CUDNN_LOAD_MS=1500 CUDA_PLAN_MS=2") else { return };
    pc.install_dotnet_program();
    let failed = pc.types(&format!("{DOTNET} cuda")).exits(1).says("Error 126");
    pc.write("error.txt", &failed.stderr);
    pc.types("epbench doctor --log error.txt").exits(1).says("cublasLt64_12.dll is not installed");
    let path = pc.fetches_as_printed(&pc.asks_the_doctor("epbench doctor app"));

    let call_ms = |output: Output| -> f64 {
        Regex::new(r"took (\S+) ms").unwrap().captures(&output.stdout).unwrap()[1].parse().unwrap()
    };
    let on_cuda = |warm_ups: &str| call_ms(pc.runs_on_cuda(&format!("{path}\n{DOTNET} cuda {warm_ups}")));
    let (on_cpu, first) = (call_ms(pc.types(&format!("{DOTNET} cpu")).exits(0)), on_cuda("0"));
    assert!(first >= 1500.0 && first > on_cpu, "{first} ms against {on_cpu} ms");

    let flags = "model.onnx --runtime app --tolerance 1e30 --json";
    let record = pc.json(&format!("{path}\nepbench {flags} --ep cpu,cuda --rounds 3"));
    let causes = each(&record["findings"], "evidence").concat();
    assert!(causes.contains("its first Conv loads 2 parts of cuDNN"), "{causes}");
    let tuning = pc.json(&format!("{path}\nepbench tune {flags} --ep cuda --goal first-call --budget 1s"));
    assert!(number(&tuning["before_ms"]) >= 1500.0, "{tuning}");
    let advice = Regex::new(r"(One|\d+) warm-up calls? at start-up").unwrap();
    let warm_ups = advice.captures(tuning["recommendation"].as_str().unwrap()).unwrap()[1].replace("One", "1");
    assert!(on_cuda(&warm_ups) < first);
}

#[test]
fn rust_with_the_wrong_cuda_major() {
    let Some(pc) = Pc::with_a_model("") else { return };
    let exe = std::env::var_os("EPBENCH_TEST_EXE").unwrap();
    pc.copy(&Path::new(&exe).with_file_name("examples/classify.exe"), "target/release/classify.exe");
    pc.install_runtime("target/release");
    for (name, needed, installed) in [("cudart", 12, 13), ("cublas", 12, 13), ("cublasLt", 12, 13), ("cufft", 11, 12)] {
        pc.install(&format!("device/lib/{name}64_{needed}.dll"), &format!("CUDA 13/{name}64_{installed}.dll"));
    }
    pc.install_libraries("cudnn", "CUDA 13");
    let (path, program) = (r#"set "PATH=%CD%\CUDA 13;%PATH%""#, r"target\release\classify.exe");
    let silent = pc.types(&format!("{path}\n{program}")).exits(0).says("Classified.");
    assert!(pc.count("plan") == 0 && !silent.stderr.contains("Error 126"), "{}", silent.stderr);

    let diagnosis = pc.asks_the_doctor(&format!("{path}\nepbench doctor target"));
    let diagnosis = diagnosis.says("another major version is installed: cublasLt64_13.dll");
    pc.runs_on_cuda(&format!("{path}\n{}\n{program}", pc.fetches_as_printed(&diagnosis)));
}

#[test]
fn conda_with_its_libraries_off_the_path() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install("python", "envs/vision");
    pc.install_packages("envs/vision");
    pc.install_libraries("cu", "envs/vision/Library/bin");
    pc.write("app.py", PYTHON);
    let program = r"envs\vision\python.exe app.py";
    pc.types(program).says("Error 126").says("It ran on CPU");
    let cause = r"envs\vision\Library\bin, a folder that is not on the search path";
    pc.types(&format!("epbench watch -- {program}")).exits(0).says("cpu-fallback").says("conda activate");

    let diagnosis = pc.asks_the_doctor(r"epbench doctor envs\vision").says(cause);
    pc.runs_on_cuda(&format!("{}\n{program}", printed(&diagnosis, "set "))).says("It ran on CUDA");
}

#[test]
fn a_run_under_the_doctor_names_the_library_that_the_log_does_not() {
    let Some(pc) = Pc::with_a_model("") else { return };
    pc.install_dotnet_program();
    let diagnosis = pc.asks_the_doctor(&format!("epbench doctor -- {DOTNET} cuda"));
    let diagnosis = diagnosis.says("ERROR [missing-library]").says("cublasLt64_12.dll");
    pc.runs_on_cuda(&format!("{}\n{DOTNET} cuda", pc.fetches_as_printed(&diagnosis)));

    pc.install("classify", "bare");
    pc.asks_the_doctor(&format!("epbench doctor -- {} cpu", DOTNET.replace("app", "bare"))).says("there is none in");
}
