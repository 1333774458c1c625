//! `rewrite=1`, `fixed=1` and `convert=fp32` on models. `program/rewrites` has them on programs.

use serde_json::{Value, json};

use crate::support::{Desk, each, finding, holds, items, why_not};

/// The second candidate, which must agree with the first.
#[track_caller]
fn beside_its_original(desk: &Desk, model: &str, keys: &str) -> Value {
    let other = desk.json(&format!("{model} --ep cpu,cpu:{keys} --rounds 1"))["candidates"][1].take();
    assert_eq!(other["standing"], "agrees", "{}", other["agreement"]);
    other
}

fn steps(candidate: &Value) -> Vec<&str> {
    each(&candidate["rewrites"][0]["changes"], "step")
}

#[test]
fn a_plain_run_remarks_on_the_export_and_its_command_makes_the_cure() {
    let desk = Desk::new();
    let mut remarks =
        vec![("spelt-out", "could-rewrite", "rewrite=1"), ("listed-weights", "weights-as-inputs", "rewrite=1")];
    remarks.extend(cfg!(target_arch = "x86_64").then_some(("conv-fp16", "fp16-on-cpu", "convert=fp32")));
    for (model, code, key) in remarks {
        let record = desk.json(&format!("{model}.onnx --ep cpu --rounds 1"));
        holds(&finding(&record, code).unwrap()["advice"], &format!("epbench {model}.onnx --ep cpu,cpu:{key} "));
        let cured = desk.json(&format!("{model}.onnx --ep cpu,cpu:{key} --rounds 1"));
        let other = &cured["candidates"][1];
        assert!(other["standing"] == "agrees" && other["setup"]["precision"] == "fp32", "{}", other["agreement"]);
        assert!(finding(&cured, code).is_none() && other["model"]["signs"].is_null(), "{}", other["model"]);
    }
    // A program is meant to set the one weight that `types` lists.
    for model in ["yolov8n-cls", "types.onnx"] {
        let record = desk.json(&format!("{model} --ep cpu --rounds 1"));
        assert!(["could-rewrite", "weights-as-inputs"].iter().all(|code| finding(&record, code).is_none()));
    }
}

#[test]
fn a_rewrite_says_what_changed_and_leaves_a_file_with_the_same_ends() {
    let desk = Desk::new();
    let output = desk.run("spelt-out.onnx --ep cpu,cpu:rewrite=1 --rounds 1 --out out").exits(0);
    output.says("In spelt-out.onnx, epbench fused 1 activation and folded 3 constants into the weights.");
    let record = desk.json("report out");
    let file = format!("out/private/{}", record["candidates"][1]["rewrites"][0]["file"].as_str().unwrap());
    assert!(String::from_utf8_lossy(&std::fs::read(desk.path(&file)).unwrap()).contains("maker"));
    let again = desk.json(&format!("spelt-out.onnx --ep cpu,cpu:model={file} --shape 2x3x5x9 --rounds 1"));
    let other = &again["candidates"][1];
    assert!(other["standing"] == "agrees" && other["model"]["nodes"] == 5, "{}", other["model"]);
}

#[test]
fn each_kind_of_slow_export_is_rewritten() {
    let desk = Desk::new();
    let spectrum = beside_its_original(&desk, "spectrum.onnx", "rewrite=1");
    assert_eq!(spectrum["rewrites"][0]["changes"], json!([{"step": "slow-operators", "count": 2}]));
    let late = beside_its_original(&desk, "late-opset.onnx", "rewrite=1");
    assert!(steps(&late) == ["normalisations", "opset"] && late["model"]["opset"] == 17, "{}", late["rewrites"]);
    let attention = beside_its_original(&desk, "spelt-out-attention.onnx", "rewrite=1");
    assert!(each(&attention["operators"], "op").contains(&"MultiHeadAttention"), "{}", attention["rewrites"]);
    let clean = beside_its_original(&desk, "external.onnx", "rewrite=1");
    assert!(steps(&clean).is_empty() && clean["model"]["name"] == "external.onnx");
}

#[test]
fn a_step_with_other_answers_is_left_out_and_what_cannot_be_checked_is_not_used() {
    let desk = Desk::new();
    let other = beside_its_original(&desk, "cannot-be-folded.onnx", "rewrite=1");
    assert!(steps(&other) == ["weights"] && other["rewrites"][0]["left_out"] == json!(["folded"]));
    for (model, spec, why) in [
        ("listed-nan.onnx", "rewrite=1", "a rewrite that cannot be checked is not used"),
        ("loop.ort", "rewrite=1", "an .ort file cannot be converted"),
        ("quantised.onnx", "convert=fp32", "is int8, which cannot be undone"),
        ("conv.onnx --shape 1x3x8x8 --shape 1x3x9x9", "fixed=1", "fixed=1 is for one size"),
    ] {
        let record = desk.run(&format!("{model} --ep cpu,cpu:{spec} --rounds 1 --json")).exits(3).json();
        holds(&why_not(&record["candidates"][1]), why);
    }
    desk.run("conv.onnx --ep cpu:rewrite=maybe").exits(2).says("bad option rewrite=maybe");
}

#[test]
fn fixed_sizes_let_the_runtime_compute_a_shape_once_and_go_with_the_other_keys() {
    let desk = Desk::new();
    let fixed = beside_its_original(&desk, "computes-a-shape.onnx --shape 1x3x8x4", "fixed=1");
    assert_eq!(fixed["rewrites"][0]["changes"], json!([{"step": "fixed", "count": 3}]));
    assert!(!each(&fixed["operators"], "op").contains(&"Shape"), "{}", fixed["operators"]);
    assert_eq!(steps(&beside_its_original(&desk, "external.onnx", "fixed=1")), ["fixed"]);

    let record = desk.json("spelt-out.onnx --ep cpu,cpu:rewrite=1,convert=fp16,fixed=1 --rounds 1 --out out");
    let all = &record["candidates"][1];
    assert!(steps(all) == ["activations", "folded", "fixed"] && all["setup"]["precision"] == "fp16");
    assert!(desk.path("out/private").join(all["model"]["name"].as_str().unwrap()).is_file());
}

#[test]
fn a_search_tries_the_rewrite_only_where_the_file_shows_a_reason() {
    let desk = Desk::new();
    for (model, expected) in [("spelt-out", true), ("conv", false)] {
        let record = desk.json(&format!("tune {model}.onnx --ep cpu --shape 1x3x64x64 --budget 6s"));
        let is_rewritten = |trial: &Value| trial["name"] == "cpu:rewrite=1";
        assert_eq!(items(&record["tuning"]["trials"]).iter().any(is_rewritten), expected, "{model}");
    }
}
