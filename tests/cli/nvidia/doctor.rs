//! The doctor on the real GPU package.

use std::io::Read;
use std::process::{Command, Stdio};

use serde_json::json;

use super::Rig;
use crate::support::tools::python;
use crate::support::{Done, each, finding, holds, items};

#[test]
fn the_providers_own_code_is_held_against_each_card() {
    for (settings, expected) in [
        ("CUDA_CAPABILITY=87", None),
        ("CUDA_CAPABILITY=100", Some("error")),
        ("CUDA_CAPABILITY=120", None),
        ("CUDA_CAPABILITY=121", Some("error")),
        ("CUDA_CAPABILITY=89,61 CUDA_DEVICES=2", Some("warning")),
    ] {
        let Some(rig) = Rig::new(settings) else { return };
        let diagnosis = rig.bare("doctor --no-probe --json").arg(rig.folder.join("runtime")).done().json();
        assert_eq!(
            diagnosis["runtimes"][0]["gpu_code"],
            json!({"machine": [75, 80, 86, 89, 90, 120], "exact": [90, 120], "ptx": null})
        );
        let found = items(&diagnosis["findings"]).iter().find(|finding| finding["code"] == "gpu-architecture");
        assert_eq!(found.and_then(|finding| finding["severity"].as_str()), expected, "{settings}");
    }
}

#[test]
fn a_program_that_never_asks_for_tensorrt_hears_nothing_of_it() {
    let (Some(rig), Some((_, python))) = (Rig::new(""), python()) else { return };
    for library in rig.folder.join("lib").read_dir().unwrap().flatten() {
        let name = library.file_name().into_string().unwrap();
        if !["libnvinfer", "libnvonnx"].iter().any(|start| name.starts_with(start)) {
            std::os::unix::fs::symlink(library.path(), rig.desk.write("lib/none", "").with_file_name(name)).unwrap();
        }
    }
    let program = "import sys, onnxruntime; onnxruntime.InferenceSession('conv.onnx', providers=sys.argv[1:])";
    let diagnose = |provider| {
        let mut command = rig.bare("doctor --");
        command.arg(&python).args(["-c", program, provider]).env("PYTHONPATH", rig.folder.join("runtime"));
        command.env("LD_LIBRARY_PATH", rig.desk.path("lib")).done()
    };
    let said = diagnose("CUDAExecutionProvider").exits(0).stdout;
    assert!(!said.contains("nvinfer"), "{said}");
    assert!(diagnose("TensorrtExecutionProvider").exits(1).stdout.contains("nvinfer"));
}

#[test]
fn a_program_on_cuda_is_told_from_one_on_the_cpu() {
    const PROGRAM: &str = "import sys, onnxruntime
session = onnxruntime.InferenceSession('conv.onnx', providers=sys.argv[1:])
print('ready', flush=True)
sys.stdin.read()";
    let (Some(rig), Some((_, python))) = (Rig::new(""), python()) else { return };
    let examine = |provider| {
        let mut program = Command::new(&python);
        program.args(["-c", PROGRAM, provider]).current_dir(rig.desk.path("")).stdin(Stdio::piped());
        program.envs(rig.bare("").get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut program = program.env("PYTHONPATH", rig.folder.join("runtime")).stdout(Stdio::piped()).spawn().unwrap();
        program.stdout.as_mut().unwrap().read_exact(&mut [0; 5]).unwrap();
        let diagnosis = rig.bare(&format!("doctor --no-probe --json --pid {}", program.id())).done().exits(0).json();
        program.wait().unwrap();
        diagnosis
    };
    let (on_cuda, on_cpu) = (examine("CUDAExecutionProvider"), examine("CPUExecutionProvider"));
    assert_eq!(on_cuda["runtimes"][0]["loaded_providers"], json!(["cuda"]));
    holds(&finding(&on_cuda, "in-use").unwrap()["message"], "has not used tensorrt");
    assert!(!each(&on_cuda["findings"], "code").contains(&"cpu-fallback"));
    assert_eq!(on_cpu["runtimes"][0]["loaded_providers"], json!([]));
    holds(&finding(&on_cpu, "cpu-fallback").unwrap()["message"], "no session of it has run on cuda");
}
