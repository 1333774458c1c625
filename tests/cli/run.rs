//! The comparison itself.

use std::collections::HashSet;

use crate::support::{Desk, Done, each, holds, items, number, why_not};

#[test]
fn the_default_comparison_measures_every_phase() {
    let desk = Desk::new();
    let record = desk.json("--rounds 3 --out out");
    let stored: serde_json::Value = desk.read("out/result.json").parse().unwrap();
    assert_eq!(record["candidates"][0]["rounds"], stored["candidates"][0]["rounds"]);
    assert_eq!(record, desk.json("report out"));
    let cpu = &record["candidates"][0];
    assert!(
        record["format"] == 2
            && record["subject"]["kind"] == "model"
            && cpu["name"] == "cpu"
            && cpu["model"]["untrained"] == true
    );
    for phase in ["load", "session", "first_run", "first_call", "first_result", "steady", "decode", "preprocess"] {
        let [low, ms, high] = ["low", "ms", "high"].map(|field| number(&cpu["phases"][phase][field]));
        assert!(0.0 < low && low <= ms && ms <= high, "{phase}: {low} {ms} {high}");
    }
    let parts: f64 =
        ["load", "provider", "session", "first_run"].iter().map(|phase| number(&cpu["first_ever"][phase]["ms"])).sum();
    assert!((parts - number(&cpu["first_ever"]["first_result"]["ms"])).abs() < 1e-6);
    assert!(number(&cpu["peak_memory_bytes"]) > 1e7 && number(&cpu["cpu_ms"]) > 0.0);
    assert!(number(&cpu["details"]["second_session"]["session_ms"]) > 0.0);
    let processes: HashSet<_> = items(&cpu["rounds"]).iter().map(|round| round["process"].as_u64()).collect();
    assert_eq!(processes.len(), 3);
    if cfg!(target_arch = "x86_64") && record["machine"]["nvidia"]["card_present"] == false {
        assert_eq!(each(&record["candidates"], "status"), ["measured", "measured", "unavailable", "unavailable"]);
        let openvino = &record["candidates"][1];
        assert_eq!(openvino["placement"], serde_json::json!({"OpenVINOExecutionProvider": 96}));
        assert_eq!(openvino["agreement"]["agrees"], true);
        assert_eq!(why_not(&record["candidates"][2]), "no NVIDIA driver found");
    }
    desk.run("report out").exits(0).says("untrained weights: timings only").says("first result");
}

#[test]
fn with_no_rounds_given_the_budget_ends_it_on_either_schedule() {
    for schedule in ["alternating", "sequential"] {
        let record = Desk::new().json(&format!("conv.onnx --ep cpu,cpu --budget 1ms --schedule {schedule}"));
        assert_eq!((&record["ending"], &record["settings"]["schedule"]), (&"budget".into(), &schedule.into()));
        let rounds = items(&record["candidates"][1]["rounds"]);
        assert_eq!(
            (rounds.len(), each(&rounds[0]["blocks"], "kind").contains(&"rewarm")),
            (5, schedule == "alternating")
        );
    }
}

#[test]
fn one_binary_drives_an_old_and_a_new_runtime() {
    let record = Desk::new().json("conv.onnx --ep cpu:runtime=1.20.1 --ep CPUExecutionProvider --rounds 1");
    let versions = [0, 1].map(|place| &record["candidates"][place]["runtime"]["version"]);
    assert_eq!(versions, ["1.20.1", "1.32.0"]);
    holds(&record["notes"][0], "The runtimes differ");
    assert!(record["comparisons"][0]["steady"]["low"].is_null());
}

#[test]
fn a_given_runtime_is_never_replaced() {
    let desk = Desk::new();
    desk.run("setup cpu").exits(0);
    let runtime = crate::setup::cached("onnxruntime-1.32.0");
    let mut command = desk.command("conv.onnx --ep cpu,openvino,cuda --rounds 1 --out out --json");
    let record = command.env("ORT_DYLIB_PATH", runtime).env("PATH", "").done().exits(3).json();
    assert_eq!(each(&record["candidates"], "status"), ["measured", "unavailable", "unavailable"]);
    holds(&why_not(&record["candidates"][1]), "built without openvino");
    assert_eq!(record["candidates"][1]["phases"], serde_json::json!({}));
    assert!(desk.path("out/report.html").is_file());
}

#[test]
fn results_are_never_overwritten_or_lost() {
    let desk = Desk::new();
    desk.write("out/result.json", "earlier");
    desk.run("conv.onnx --ep cpu --out out").exits(4).says("--out");
    assert_eq!(desk.read("out/result.json"), "earlier");
    assert_eq!(desk.run("conv.onnx --ep cpu --out conv.onnx/inside").exits(4).stdout, "");
    desk.write("blocked/report.html/in-the-way", "");
    desk.run("conv.onnx --ep cpu --rounds 1 --out blocked").exits(4).says("first result").says("cannot write");
}

#[test]
fn bad_usage_is_refused_in_a_sentence() {
    let desk = Desk::new();
    for (arguments, cause) in [
        ("--ep gpu", "use one of cpu, cuda"),
        ("--ep cpu:threads=many", "whole number"),
        ("--ep cpu:colour=red", "use threads"),
        ("--runtime 1.16.3", "hold no library"),
        ("--runtime nowhere", "does not exist"),
        ("--lib-dir nowhere", "not a folder"),
        ("--budget 30", "with its unit"),
        ("--rounds 0", "from 1"),
    ] {
        desk.run(&format!("conv.onnx {arguments}")).exits(2).says(cause);
    }
    assert!(!desk.path("results").exists() || desk.path("results").read_dir().unwrap().next().is_none());
}

#[test]
fn a_gap_is_idle_time_and_shapes_take_turns() {
    let record = Desk::new().json("conv.onnx --ep cpu --rounds 1 --gap 20ms --shape x=1x3x8x8 --shape x:1x3x16x16");
    let cpu = &record["candidates"][0];
    let steady = items(&cpu["rounds"][0]["blocks"]).iter().find(|block| block["kind"] == "steady").unwrap();
    let first_end = number(&steady["start_ms"][0]) + number(&steady["ms"][0]);
    assert!(number(&steady["start_ms"][1]) - first_end >= 19.9, "{steady}");
    for phase in ["back_to_back", "new_shape", "same_shape"] {
        assert!(number(&cpu["phases"][phase]["ms"]) > 0.0);
    }
}

#[test]
fn loads_and_models_are_compared_only_with_their_like() {
    let desk = Desk::new();
    let record = desk.json("conv.onnx --ep cpu,cpu --batch 1,2 --concurrency 1,2 --rounds 1 --out out");
    assert_eq!((items(&record["candidates"]).len(), items(&record["comparisons"]).len()), (8, 4));
    assert_eq!(record["candidates"][7]["model"]["inputs"][0]["shapes"][0][0], 2);
    assert!(desk.read("out/report.html").contains("Each concurrent caller has a session of its own"));
    let record = desk.json("conv.onnx conv-eight-times.onnx --ep cpu --rounds 1");
    assert_eq!(each(&record["candidates"], "name"), ["cpu conv.onnx", "cpu conv-eight-times.onnx"]);
}

#[test]
fn a_profile_names_the_operators_and_keeps_its_trace() {
    let desk = Desk::new();
    desk.run("partly-cpu.onnx --ep cpu --rounds 1 --profile --out out")
        .exits(0)
        .says("Costliest operators")
        .says("Hardmax");
    assert!(desk.read("out/trace-1-cpu.json").contains("Hardmax"));
}

#[test]
fn completions_know_the_commands() {
    Desk::new().run("completions powershell").exits(0).says("--max-slowdown");
}

#[test]
fn a_refusal_names_the_flag_that_was_given() {
    let desk = Desk::new();
    desk.run("--batch 1000000").exits(2).says("use a smaller --batch\n");
    desk.run("conv.onnx --dim height=1000000,width=1000000").exits(2).says("use a smaller --dim\n");
    desk.copy("tests/data/models/conv.onnx", "a,b/m.onnx");
    desk.run("conv.onnx --ep cpu:model=a,b/m.onnx").exits(2).says("--ep \"cpu:model='a,b/m.onnx'\"");
    desk.run("conv.onnx --ep cpu:model='a,b/m.onnx' --rounds 1").exits(0);
    desk.run("conv.onnx --ep cpu:threads=1,cudaa").exits(2).says("unknown provider \"cudaa\"");
}

#[cfg(unix)]
#[test]
fn a_newline_in_a_name_starts_no_line() {
    let desk = Desk::new();
    desk.copy("tests/data/models/colours.onnx", "a\nFORGED.onnx");
    desk.copy("tests/data/rocket.jpg", "photos/b\nFORGED.jpg");
    desk.write("photos/c\nFORGED.jpg", "no image");
    for words in [
        &["--rounds=1", "--image=photos", "--out=d\nFORGED", "--details"][..],
        &["classify", "photos"],
        &["tune", "--budget=1s"],
    ] {
        let (command, flags) = words.split_at(usize::from(!words[0].starts_with('-')));
        let done = desk.command("").args(command).arg("a\nFORGED.onnx").args(flags).arg("--ep=cpu").done();
        let printed = done.stdout + &done.stderr;
        assert!(printed.contains("FORGED") && !printed.contains("\nFORGED"), "{printed}");
    }
}
