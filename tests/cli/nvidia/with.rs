//! Programs that are given a GPU provider, on the null device.

use super::Rig;
use crate::support::tools::python;
use crate::support::{Done, Output, each, holds, why_not};
use crate::watch::{START, native};

const ON_THE_CPU: &str = "session = ort.InferenceSession(MODEL, providers=['CPUExecutionProvider']); call(session)
print(session.get_providers()[0])";

/// On a program that has the GPU package, or else the plain one and that as `--runtime`.
fn run(rig: &Rig, words: &str, has_gpu_package: bool, program: &str) -> Option<Output> {
    rig.desk.write("app.py", format!("{START}{program}"));
    rig.desk.write("log", "");
    let mut command = if has_gpu_package { rig.bare(words) } else { rig.command(words) };
    command.env("EPBENCH_CACHE", rig.desk.path("cache")).arg("--offline").arg("--").arg(python()?.1).arg("app.py");
    Some(command.envs(has_gpu_package.then(|| ("PYTHONPATH", rig.folder.join("runtime")))).done())
}

#[test]
fn a_python_program_runs_on_cuda_with_its_own_runtime_or_with_another() {
    let Some(rig) = Rig::new("") else { return };
    for has_gpu_package in [true, false] {
        let Some(output) = run(&rig, "with cuda", has_gpu_package, ON_THE_CPU) else { return };
        assert_eq!((&*output.exits(0).stdout, rig.count("plan")), ("CUDAExecutionProvider\n", 1));
    }
    // The null device computes nothing.
    let record = run(&rig, "--ep cuda --rounds 1 --json", true, ON_THE_CPU).unwrap().exits(0).json();
    assert_eq!(record["candidates"][1]["whole"]["models"][0]["provider"], "cuda");
    assert_eq!(record["decision"]["caveats"][0]["why"], "outputs-differ");
}

#[test]
fn other_answers_rule_a_provider_out_though_no_two_runs_have_the_same_inputs() {
    let Some(rig) = Rig::new("") else { return };
    let program = "session = ort.InferenceSession(MODEL, providers=['CPUExecutionProvider'])
session.run(None, {'x': numpy.random.rand(1, 3, 8, 8).astype('f')})";
    let Some(output) = run(&rig, "--ep cuda --rounds 1 --json", true, program) else { return };
    let record = output.exits(0).json();
    assert_eq!([&record["decision"]["choice"], &record["decision"]["caveats"][0]["why"]], ["as-is", "outputs-differ"]);
}

#[test]
fn a_runtime_with_no_code_for_the_card_is_not_kept() {
    let Some(rig) = Rig::new("CUDA_CAPABILITY=100") else { return };
    let Some(output) = run(&rig, "with cuda", true, ON_THE_CPU) else { return };
    output.exits(3).says("cuda was not applied").says("epbench setup cuda");
    assert_eq!(rig.count("plan"), 0);
}

#[test]
fn a_program_that_changes_a_bound_input_under_its_own_gpu_provider_is_told_so() {
    let Some(rig) = Rig::new("") else { return };
    let program = format!("sys.argv.append('CUDAExecutionProvider')\n{}", crate::program::bindings::REFILLS);
    let Some(output) = run(&rig, "with cpu", true, &program) else { return };
    output.exits(3).says("changes its input x after binding it");
    run(&rig, "with cuda:use_tf32=0", true, &program).unwrap().exits(0);
}

#[test]
fn a_provider_that_does_not_do_the_work_is_never_passed_off_as_having_done_it() {
    let no_nodes = "session = ort.InferenceSession('text.onnx')
session.run(None, {session.get_inputs()[0].name: numpy.array(['a', 'b'], object)})";
    for (settings, program, why) in [
        ("CUDA_DEVICES=0", ON_THE_CPU, "GPU"),
        ("CUDNN_MOST_PLANS=0", ON_THE_CPU, "cuDNN could not run"),
        ("", no_nodes, "cuda took no node of text.onnx"),
    ] {
        let Some(rig) = Rig::new(settings) else { return };
        let Some(output) = run(&rig, "with cuda", true, program) else { return };
        output.exits(3).says("cuda was not applied").says(why);
        let record = run(&rig, "--ep cuda --rounds 1 --json", true, program).unwrap().exits(3).json();
        holds(&why_not(&record["candidates"][1]), why);
        assert!(record["candidates"][1]["whole"].is_null());
    }
}

#[test]
fn a_provider_whose_work_cannot_be_seen_gets_no_time() {
    let Some(rig) = Rig::new("") else { return };
    let program = "options = ort.SessionOptions(); options.enable_profiling = True
call(ort.InferenceSession(MODEL, options, ['CPUExecutionProvider']))";
    let Some(output) = run(&rig, "with cuda", true, program) else { return };
    assert!(!output.exits(0).says("cannot see whether cuda runs it").stderr.contains("epbench ran"));
    let record = run(&rig, "--ep cuda,cpu:threads=1 --rounds 1 --json", true, program).unwrap().exits(3).json();
    assert_eq!(each(&record["candidates"], "status"), ["measured", "failed", "measured"]);
}

#[test]
fn a_program_that_binds_device_memory_cannot_leave_its_device() {
    let Some(rig) = Rig::new("") else { return };
    let program =
        "session = ort.InferenceSession(MODEL, providers=['CUDAExecutionProvider']); binding = session.io_binding()
binding.bind_cpu_input('x', image(8)); binding.bind_output('y', 'cuda'); session.run_with_iobinding(binding)";
    let Some(output) = run(&rig, "with cpu", true, program) else { return };
    output.exits(3).says("cpu was not applied: the program binds cuda device memory itself");
    run(&rig, "with cuda:use_tf32=0", true, program).unwrap().exits(0).says("ran conv.onnx with cuda:use_tf32=0");
}

#[test]
fn an_engine_is_built_once_for_all_later_runs() {
    let Some(rig) = Rig::new("") else { return };
    for builds in [1, 0] {
        let Some(output) = run(&rig, "with tensorrt", true, ON_THE_CPU) else { return };
        assert_eq!((&*output.exits(0).stdout, rig.count("build")), ("TensorrtExecutionProvider\n", builds));
    }
}

#[test]
fn a_dotnet_program_with_the_plain_runtime_runs_on_cuda_and_back() {
    let Some(rig) = Rig::new("") else { return };
    let plain = native::runtime(&rig.desk);
    let Some(program) = native::dotnet(&rig.desk, plain.parent().unwrap()) else { return };
    let dotnet = |mut command: std::process::Command, asked: &str| {
        command.arg("--").args(&program).args(["model.onnx", asked]).env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
        command.done()
    };
    dotnet(rig.bare("doctor"), "cuda").exits(1).says("EntryPointNotFoundException").says("epbench with ");
    for asked in ["cpu", "cuda"] {
        dotnet(rig.command("with cuda"), asked).exits(0).says("The call took").says("ran model.onnx with cuda");
        assert_eq!(rig.count("plan"), 26);
    }
    let record = dotnet(rig.command("--ep cuda,cpu:threads=1 --rounds 1 --json"), "cpu").exits(0).json();
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 3]);
    assert_eq!(record["candidates"][2]["agreement"]["agrees"], true);
}
