//! The gates, on a stored record, on edited copies of it, and on real runs.

use serde_json::Value;

use crate::support::{Desk, holds, in_repository};

fn desk_with(edit: impl FnOnce(&mut Value)) -> Desk {
    let desk = Desk::new();
    desk.copy("tests/data/records/example.json", "old.json");
    let mut record =
        serde_json::from_slice(&std::fs::read(in_repository("tests/data/records/example.json")).unwrap()).unwrap();
    edit(&mut record);
    desk.write("new.json", record.to_string());
    desk
}

fn slow_down(record: &mut Value, factor: f64) {
    let rounds = record["candidates"][0]["rounds"].as_array_mut().unwrap();
    for block in rounds.iter_mut().flat_map(|round| round["blocks"].as_array_mut().unwrap()) {
        block["ms"].as_array_mut().unwrap().iter_mut().for_each(|ms| *ms = (factor * ms.as_f64().unwrap()).into());
    }
}

#[test]
fn a_made_up_slowdown_fails_the_gate() {
    let desk = desk_with(|record| {
        record["candidates"][0]["runtime"]["version"] = "9.9.9".into();
        slow_down(record, 3.0);
    });
    desk.run("diff old.json old.json").exits(0).says("No regression");
    let diff = desk.run("diff old.json new.json --json").exits(1).json();
    assert_eq!(diff["regression"], true);
    holds(&diff["regressions"][0], "threads=1 is 200% slower in its warm call");
    holds(&diff["changes"][0], "-> ONNX Runtime 9.9.9");
    desk.run("diff new.json old.json").exits(0).says("faster");
    for lenient in ["--max-slowdown 250%", "--allowance 250%", "--gate first_result"] {
        desk.run(&format!("diff old.json new.json {lenient}")).exits(0);
    }
}

#[test]
fn records_of_other_work_are_refused() {
    let desk = desk_with(|record| record["candidates"][0]["model"]["inputs"][0]["shapes"][0][0] = 8.into());
    desk.run("diff old.json new.json").exits(2).says("was 1x3x224x224 and is 8x3x224x224");
}

fn with_two_rounds(slowdown: f64) -> Desk {
    desk_with(|record| {
        slow_down(record, slowdown);
        let candidates = record["candidates"].as_array_mut().unwrap();
        candidates.iter_mut().for_each(|own| own["rounds"].as_array_mut().unwrap().truncate(2));
    })
}

#[test]
fn what_is_far_beyond_noise_fails_without_proof() {
    let said = with_two_rounds(2.05).run("diff old.json new.json").exits(1);
    said.says("slower in its warm call").says("It is not proved").says("\n    epbench --rounds 10 --ep cpu:threads=1,");
    let specs = "--ep cpu:threads=1 --ep cpu:threads=1,model=conv-eight-times.onnx";
    let said = Desk::new().run(&format!("conv.onnx {specs} --max-slowdown 5% --tolerance 1e30 --rounds 2")).exits(1);
    said.says("far beyond noise").says("--rounds 10");
}

#[test]
fn what_cannot_be_judged_is_never_called_no_regression() {
    let desk = with_two_rounds(1.9);
    let said =
        desk.run("diff old.json new.json").exits(0).says("were not judged:").says("The warm call of cpu:threads=1");
    assert!(!said.stdout.contains("No regression"));
    let diff = desk.run("diff old.json new.json --strict --json").exits(1).json();
    assert_eq!(diff["regression"], false);
    holds(&diff["not_judged"][0], "too few rounds");
    desk.run("diff old.json old.json --strict").exits(0);
    desk.run("diff old.json old.json --strict --gate outputs").exits(1).says("no digest");
    desk.run("diff old.json old.json --strict --gate p99").exits(1).says("webgpu has no p99").says("--calls 300");
}

#[test]
fn other_outputs_fail_their_gate_and_rounding_does_not() {
    let desk = Desk::new();
    let measure = |name: &str, model: &str, flags: &str| {
        std::fs::copy(desk.path(model), desk.path("model.onnx")).unwrap();
        desk.run(&format!("model.onnx --rounds 1 --out {name} {flags}")).exits(0);
    };
    let judge = |old: &str, new: &str| desk.run(&format!("diff {old} {new} --gate outputs --strict"));
    measure("old", "conv.onnx", "--ep cpu");
    measure("other", "conv-other-weights.onnx", "--ep cpu");
    judge("old", "other").exits(1).says("gives other outputs than before").says("0.100% is accepted");
    let trained = desk.run("diff old other --max-slowdown 9999%").exits(0).says("The answers changed.");
    assert!(!trained.stdout.contains("No regression"));
    // The same model, with a runtime that computes something else.
    let [old, mut broken] =
        ["old", "other"].map(|name| desk.read(&format!("{name}/result.json")).parse::<Value>().unwrap());
    broken["candidates"][0]["model"] = old["candidates"][0]["model"].clone();
    desk.write("broken.json", broken.to_string());
    desk.run("diff old broken.json --max-slowdown 9999%").exits(1).says("Regression:\n- cpu gives other outputs");
    measure("nan", "conv-nan.onnx", "--ep cpu");
    judge("old", "nan").exits(1).says("had 0 NaN");
    measure("fed", "conv.onnx", "--ep cpu --input x=1");
    judge("old", "fed").exits(1).says("the inputs differ");
    measure("full", "detector.onnx", "--ep cpu");
    measure("half", "detector-fp16.onnx", "--ep cpu");
    measure("blind", "detector-no-scores.onnx", "--ep cpu");
    judge("full", "half").exits(0).says("the same");
    judge("full", "blind").exits(1).says("Regression");
    measure("dice", "random.onnx", "--ep cpu");
    assert!(!judge("dice", "dice").stdout.contains("Regression"));
}

#[test]
fn snapshot_of_markdown() {
    let desk = desk_with(|record| {
        slow_down(record, 3.0);
        record["candidates"][0]["runtime"]["version"] = "<b>|x".into();
    });
    let said = desk.run("diff old.json new.json --markdown --gate steady,p99,memory").exits(1);
    insta::assert_snapshot!(said.stdout);
}

#[test]
fn one_run_gates_on_time_and_on_outputs() {
    let desk = Desk::new();
    let gate = |old: &str, new: &str, flags: &str| {
        desk.run(&format!("{old} --ep cpu:threads=1 --ep cpu:threads=1,model={new} --max-slowdown {flags}"))
    };
    let lenient = "--rounds 8 --tolerance 1e30";
    gate("conv.onnx", "conv-eight-times.onnx", &format!("5% {lenient}")).exits(1).says("The gate of 5% failed");
    gate("conv-eight-times.onnx", "conv.onnx", &format!("5% {lenient} --strict")).exits(0).says("5% passed");
    let differing = gate("conv.onnx", "conv-other-weights.onnx", "5000% --rounds 1 --json").exits(1).json();
    holds(&differing["gate"]["failures"][0], "outputs of");
    gate("conv.onnx", "conv.onnx", "5% --rounds 2").exits(0).says("not judged");
    gate("conv.onnx", "conv.onnx", "5% --rounds 2 --strict").exits(1);
    desk.run("conv.onnx --ep cpu --max-slowdown 5%").exits(2).says("cpu:model=new.onnx");
}
