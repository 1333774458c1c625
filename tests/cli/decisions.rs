//! Every job's decision, and what it may never be. Replays on made-up times are in `src/explain/tests`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::tools::python;
use crate::support::{Desk, Done, each, holds, in_repository, items};
use crate::watch::START;

/// A desk with the capture `seen` of that program.
fn watched(program: &str) -> Option<Desk> {
    let desk = Desk::new();
    desk.write("app.py", format!("{START}{program}"));
    desk.command("watch --out seen --").arg(python()?.1).arg("app.py").done().exits(0);
    Some(desk)
}

/// Runs the command that a result advises.
fn follow(desk: &Desk, result: &Value) -> Value {
    desk.json(result["next"].as_str().unwrap().split_once(": epbench ").unwrap().1)
}

fn stored(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(in_repository(&format!("tests/data/records/{name}.json"))).unwrap()).unwrap()
}

#[test]
fn each_job_has_its_decision() {
    for (name, job, choice, baseline, reason) in [
        ("example", "compare", json!("openvino"), "cpu:threads=1", "break-even"),
        ("loads", "compare", Value::Null, "cpu batch=4 callers=1", "by-load"),
        ("shipping", "ship", json!("cpu:convert=int8"), "cpu", "faster-warm"),
        ("capacity", "capacity", json!("cpu:threads=2"), "cpu:threads=1", "highest-rate"),
        (
            "replay",
            "replay",
            json!("openvino ch_PP-OCRv4_det_infer.onnx"),
            "cpu ch_PP-OCRv4_det_infer.onnx",
            "less-time",
        ),
        ("tune", "tune", json!("openvino"), "openvino", "none-faster"),
    ] {
        let desk = Desk::new();
        desk.write("result.json", stored(name).to_string());
        let result = desk.json("report result.json");
        let found = ["choice", "baseline", "reason"].map(|key| &result["decision"][key]);
        assert_eq!(json!([result["job"], found]), json!([job, [choice, baseline, reason]]), "{name}");
    }
}

#[test]
fn a_converted_model_is_not_chosen_without_its_original() {
    let program = "session = ort.InferenceSession('conv-beyond-fp16.onnx'); [call(session) for _ in range(30)]";
    let Some(desk) = watched(program) else { return };
    for command in ["seen --rounds 3", "tune seen --budget 1s"] {
        let alone = desk.json(&format!("{command} --ep cpu:convert=fp16"));
        assert!(alone["decision"]["choice"].is_null() && alone["decision"]["reason"] == "no-original", "{command}");
        let beside = follow(&desk, &alone);
        let choice = beside["decision"]["choice"].as_str();
        assert!(
            choice.is_none_or(|name| !name.contains("fp16")) && beside["decision"]["baseline"] == "cpu",
            "{choice:?}"
        );
        assert!(beside.to_string().contains("ts outputs differ"), "{command}");
    }
    let printed = desk.run("tune conv.onnx --ep cpu:convert=fp16").exits(0).says("without the original").stdout;
    assert!(!printed.contains("Python"), "{printed}");
}

#[test]
fn the_programs_own_set_up_is_known_by_its_settings() {
    let program = "options = ort.SessionOptions(); options.intra_op_num_threads = 1
session = ort.InferenceSession(MODEL, options); [call(session) for _ in range(30)]";
    let Some(desk) = watched(program) else { return };
    let replay = desk.json("seen --ep cpu:threads=2 --ep cpu:threads=1 --rounds 1");
    assert_eq!(replay["decision"]["baseline"], "cpu:threads=1");
    assert!(replay["decision"]["choice"].is_null() && replay["program"]["models"][0]["best"].is_null());
    assert!(follow(&desk, &replay)["decision"]["choice"].is_string());

    let tuning = desk.json("tune seen --ep cpu:threads=2 --ep cpu --budget 1s");
    assert_eq!(tuning["models"][0]["default"], "cpu:intra_op_num_threads=1");
}

#[test]
fn a_replay_has_one_shape_for_any_number_of_models_and_diff_reads_it() {
    let program = |models| {
        format!("for name in {models}: session = ort.InferenceSession(name); [call(session) for _ in range(9)]")
    };
    let (Some(one), Some(two)) = (watched(&program("[MODEL]")), watched(&program("[MODEL, 'conv-eight-times.onnx']")))
    else {
        return;
    };
    let fields = |desk: &Desk| {
        let replay = desk.json("seen --ep cpu --rounds 3 --out old");
        [&replay, &replay["candidates"][0]].map(|own| own.as_object().unwrap().keys().cloned().collect::<Vec<_>>())
    };
    assert_eq!(fields(&one), fields(&two));

    let mut slower: Value = serde_json::from_str(&two.read("old/result.json")).unwrap();
    for round in slower["records"][1]["candidates"][0]["rounds"].as_array_mut().unwrap() {
        round["session_ms"] = 1e6.into();
    }
    two.write("new.json", slower.to_string());
    two.run("diff old old").exits(0).says("No regression");
    let diff = two.run("diff old new.json --json").exits(1).json();
    assert_eq!(items(&diff["regressions"]).len(), 1);
    holds(&diff["regressions"][0], "cpu conv-eight-times.onnx is");
}

#[test]
fn diff_gates_on_the_rate_and_on_accuracy() {
    let desk = Desk::new();
    let mut slower = stored("capacity");
    desk.write("old.json", slower.to_string());
    for level in slower["candidates"][1]["capacity"]["levels"].as_array_mut().unwrap() {
        level["rate"] = (level["rate"].as_f64().unwrap() / 3.0).into();
    }
    desk.write("new.json", slower.to_string());
    desk.run("diff old.json old.json --strict").exits(0).says("cpu:threads=2  rate     within limit  242  242");
    desk.run("diff new.json old.json --strict").exits(0);
    desk.run("diff old.json new.json").exits(1).says("cpu:threads=2 serves a lower rate: 242 (232-264) -> 80.6");
    desk.run("diff old.json new.json --max-slowdown 70%").exits(0);
    slower["settings"]["slo"]["limit_ms"] = 20.into();
    desk.write("new.json", slower.to_string());
    desk.run("diff old.json new.json --strict").exits(1).says("with one --slo");

    let mut worse = stored("shipping");
    desk.write("old.json", worse.to_string());
    worse["candidates"][1]["accuracy"]["top1"] = 0.45.into();
    desk.write("new.json", worse.to_string());
    desk.run("diff old.json old.json --strict").exits(0);
    desk.run("diff old.json new.json").exits(1).says("cpu:convert=int8 loses accuracy: 50.0% -> 45.0%.");
    desk.run("diff old.json new.json --max-drop 5%").exits(0);
    desk.run("diff old.json new.json --gate rate --strict").exits(1).says("not judged");
}

#[test]
fn tune_writes_a_record_and_a_page_with_no_private_path() {
    let desk = Desk::new();
    let model = desk.copy("tests/data/models/conv.onnx", "people/zaphod/conv.onnx");
    let home = model.parent().unwrap();
    let mut command: Command = desk.command("tune --ep cpu:threads=1 --budget 2s --out out --json");
    let tuning =
        command.arg(&model).envs([("HOME", home), ("USERPROFILE", home)]).env("USER", "zaphod").done().exits(0).json();
    holds(&tuning["tuning"]["code"]["python"], "zaphod");
    for file in ["result.json", "summary.md", "report.html"] {
        let text = desk.read(&format!("out/{file}"));
        assert!(text.contains("intra_op_num_threads") && !text.contains("zaphod"), "{file}");
    }
    let again = desk.json("report out");
    for field in ["job", "decision", "recommendation", "winner", "before_ms", "after_ms", "tuning"] {
        assert!(!tuning[field].is_null() && again[field] == tuning[field], "{field}");
    }
    assert!(each(&tuning["candidates"], "name").contains(&tuning["winner"].as_str().unwrap()));
}
