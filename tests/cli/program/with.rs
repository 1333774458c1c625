//! `epbench with`

use super::on;
use crate::support::{Desk, Done};

/// It prints what each of its two sessions really has.
const TWO_MODELS: &str =
    "options = ort.SessionOptions(); options.intra_op_num_threads = 2; options.enable_mem_pattern = False
for model in (MODEL, 'hues.onnx'):
    session = ort.InferenceSession(model, options); real = session.get_session_options()
    print(session.get_providers()[0][:4], real.intra_op_num_threads, real.enable_cpu_mem_arena, real.enable_mem_pattern)
    if model == MODEL: call(session)
print(options.intra_op_num_threads, sys.argv[1:]); sys.exit(len(sys.argv) - 1)";

#[test]
fn a_set_up_is_laid_over_the_programs_own_for_all_models_or_for_one() {
    let desk = Desk::new();
    for (spec, expected) in [
        ("as-is:threads=1,arena=0", "CPUE 1 False False\nCPUE 1 False False\n"),
        ("as-is:threads=1,for=hues", "CPUE 2 True False\nCPUE 1 True False\n"),
        ("cpu:arena=0,as-is:threads=3,for=conv.onnx", "CPUE 3 True False\nCPUE 2 False False\n"),
    ] {
        let Some(mut command) = on(&desk, &format!("with {spec}"), TWO_MODELS) else { return };
        let output = command.arg("--json").done().exits(1).says("epbench ran ");
        assert_eq!(output.stdout.replace('\r', ""), format!("{expected}2 ['--json']\n"), "{spec}");
    }
}

#[test]
fn what_cannot_be_applied_is_said_and_the_program_keeps_its_own() {
    let desk = Desk::new();
    for (spec, why) in [
        ("as-is:threads=1,for=absent.onnx", "opens no model named absent.onnx; it opens conv.onnx and hues.onnx"),
        ("cpu:session.intra_op_thread_affinities=9x", "conv.onnx cannot be opened with it"),
    ] {
        let Some(mut command) = on(&desk, &format!("with {spec}"), TWO_MODELS) else { return };
        command.done().exits(3).says("was not applied").says(why).says("CPUE 2 True False");
    }
    on(&desk, "with as-is:spin=0", "").unwrap().done().exits(0).says("no ONNX Runtime session was seen");
    for (words, why) in [
        ("with cpu,openvino -- app", "one set-up for each model"),
        ("with cpu:convert=int8 -- app", "cannot be applied to a program"),
        ("with cpu:model=conv.onnx -- app", "name the model that the file replaces"),
        ("with cpu -- no-such-program", "cannot start"),
        ("with cpu app", "unexpected argument"),
        ("conv.onnx --ep as-is", "as-is is for a program"),
    ] {
        desk.run(words).exits(2).says(why);
    }
}

#[test]
fn a_saved_model_is_kept_between_runs_until_the_model_changes() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL)
print(session.get_session_options().graph_optimization_level, call(session)[0].sum())";
    let run = || {
        let output = on(&desk, "with as-is:saved=1", program)?.env("EPBENCH_CACHE", desk.path("cache")).done().exits(0);
        output.stdout.trim().split_once(' ').map(|(level, sum)| (level.ends_with("DISABLE_ALL"), sum.to_owned()))
    };
    let before = crate::support::tools::python().map(|_| desk.path("").read_dir().unwrap().count());
    let (Some(first), Some(second)) = (run(), run()) else { return };
    assert_eq!((first.0, second.0, &first.1), (false, true, &second.1));
    desk.copy("tests/data/models/conv-other-weights.onnx", "conv.onnx");
    assert!(run().is_some_and(|(is_loaded, sum)| !is_loaded && sum != first.1));
    // The program, and the cache.
    assert_eq!(Some(desk.path("").read_dir().unwrap().count() - 2), before);
}

#[test]
fn an_arena_shrinks_after_each_call() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL); call(session); call(session, 2500); call(session)
print(int(open('/proc/self/statm').read().split()[1]) >> 8)";
    let held =
        |spec: &str| on(&desk, &format!("with {spec}"), program)?.done().exits(0).stdout.trim().parse::<u32>().ok();
    let Some(kept) = cfg!(target_os = "linux").then(|| held("as-is")).flatten() else { return };
    assert!(held("as-is:shrink=1").unwrap() + 50 < kept, "{kept} MB");
}

#[cfg(target_os = "linux")]
#[test]
fn a_runtime_that_has_the_provider_takes_the_place_of_the_programs() {
    let desk = Desk::new();
    crate::watch::native::link(&desk, "linked.exe");
    desk.run("with openvino -- ./linked.exe").exits(0).says("called").says("ran conv.onnx with openvino");
    let record = desk.run("--ep openvino --rounds 1 --json -- ./linked.exe").exits(0).json();
    let [own, other] = [0, 1].map(|place| &record["candidates"][place]);
    assert_eq!([&other["whole"]["models"][0]["provider"], &own["whole"]["models"][0]["provider"]], ["openvino", "cpu"]);
    assert!(other["agreement"]["agrees"] == true && other["runtime"]["version"] != own["runtime"]["version"]);

    let program = "session = ort.InferenceSession(MODEL, providers=['CPUExecutionProvider']); call(session)
print(session.get_providers()[0])";
    let Some(mut command) = on(&desk, "with openvino", program) else { return };
    assert_eq!(command.done().exits(0).stdout, "OpenVINOExecutionProvider\n");
    on(&desk, "with webgpu", program).unwrap().done().says("WebGpuExecutionProvider");
    let mut offline = on(&desk, "with openvino --offline", program).unwrap();
    offline
        .env("EPBENCH_CACHE", desk.path("empty"))
        .done()
        .exits(3)
        .says("was not applied")
        .says("CPUExecutionProvider");
}

#[cfg(target_os = "linux")]
#[test]
fn programs_in_rust_and_node_get_it_in_every_way_that_they_call() {
    let (desk, Some(rust)) = (Desk::new(), crate::watch::native::example("calls")) else { return };
    let runtime = crate::watch::native::runtime(&desk);
    for spec in ["as-is:threads=2,shrink=1", "cpu:saved=1", "cpu:saved=1", "as-is:arena=0,for=text"] {
        let mut command = desk.command(&format!("with {spec} --"));
        command
            .arg(&rust)
            .arg("cuda")
            .env("ORT_DYLIB_PATH", &runtime)
            .done()
            .exits(0)
            .says("true\n")
            .says("text.onnx with");
    }
    let Some(modules) = std::env::var_os("EPBENCH_TEST_NODE") else { return };
    desk.copy("tests/programs/calls.js", "calls.js");
    let mut command = desk.command("--ep as-is:opt=basic --rounds 1 --json -- node calls.js");
    assert_eq!(command.env("NODE_PATH", modules).done().exits(0).json()["candidates"][1]["agreement"]["agrees"], true);
}

#[cfg(unix)]
#[test]
fn a_script_does_the_same_from_any_folder() {
    let desk = Desk::new();
    let Some(mut command) = on(&desk, "with as-is:threads=1 --script run.sh", TWO_MODELS) else { return };
    assert_eq!(command.arg("it's $HOME").done().exits(0).stdout, "");
    let mut script = std::process::Command::new(desk.path("run.sh"));
    script.arg("more").current_dir("/").env("EPBENCH_CACHE", desk.path("cache"));
    script.done().exits(2).says("CPUE 1 True False").says(r#"["it's $HOME", 'more']"#);
    on(&desk, "with cpu --script run.sh", "").unwrap().done().exits(0);
    on(&desk, "with cpu --script app.py", "").unwrap().done().exits(4).says("epbench did not write it");
}
