//! Users' own models, and the check that candidates agree.

use crate::support::{Desk, each, holds, number};

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

#[test]
fn every_kind_of_model_runs_with_no_flags() {
    let desk = Desk::new();
    for (model, precision) in [("types", "fp16"), ("tokens", "fp32"), ("external", "fp32"), ("quantised", "int8")] {
        let record = desk.json(&format!("{model}.onnx --ep cpu,cpu:opt=none --rounds 1"));
        let second = &record["candidates"][1];
        assert!(
            second["agreement"]["agrees"] == true && second["precision"] == precision,
            "{model}: {}",
            second["agreement"]
        );
    }
    desk.run("tokens.onnx --ep cpu --rounds 1").exits(0).says("assumed sequence=128");
}

#[test]
fn a_file_that_is_not_a_model_is_named_for_what_it_is() {
    let desk = Desk::new();
    let whole = std::fs::read(desk.path("conv.onnx")).unwrap();
    let files: [(&[u8], &str); 6] = [
        (b"", "is empty"),
        (&whole[..whole.len() / 2], "truncated"),
        (b"PK\x03\x04weights", "PyTorch checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html>", "HTML page"),
        (b"hello", "not an ONNX model"),
    ];
    for (bytes, cause) in files {
        desk.write("bad.onnx", bytes);
        assert_eq!(desk.run("bad.onnx").exits(2).says(cause).stderr.lines().count(), 1);
    }
    desk.run("absent.onnx").exits(2).says("does not exist");
    std::fs::remove_file(desk.path("external.bin")).unwrap();
    desk.run("external.onnx").exits(2).says("external.bin, which is missing");
    desk.run("unknown-op.onnx --ep cpu").exits(3).says("Frobnicate");
}

#[test]
fn impossible_shapes_are_refused_with_what_the_input_accepts() {
    let desk = Desk::new();
    for shape in ["x=1x4x8x8", "x=[3,8,8]", "x=99999x3x99999x99999", "y=1x3x8x8"] {
        desk.run(&format!("conv.onnx --shape {shape}")).exits(2).says("\"x\"").says("[batch, 3, height, width]");
    }
}

#[test]
fn real_inputs_reach_the_model() {
    let desk = Desk::new();
    desk.write("ids.npy", npy("<i8", "1, 2", &[5i64, 7].map(i64::to_le_bytes).concat()));
    let record = desk.json("tokens.onnx --ep cpu --rounds 1 --input input_ids=ids.npy");
    assert_eq!(record["candidates"][0]["model"]["inputs"][1]["shapes"], serde_json::json!([[1, 2]]));
    desk.write("ids.npy", npy("<i8", "1, 2", &[5i64, 4321].map(i64::to_le_bytes).concat()));
    desk.run("tokens.onnx --ep cpu --input input_ids=ids.npy").exits(3).says("4321");
}

#[test]
fn a_candidate_with_other_outputs_is_flagged_everywhere() {
    let desk = Desk::new();
    let record = desk.json("conv.onnx --ep cpu --ep cpu:model=conv-other-weights.onnx,label=wrong --ep cpu:model=conv-nan.onnx,label=nan --rounds 1 --out out");
    assert_eq!(each(&record["findings"], "code")[..2], ["outputs-differ"; 2]);
    assert!(number(&record["candidates"][1]["agreement"]["max_rel_error"]) > 0.3);
    assert_eq!(record["candidates"][2]["agreement"]["non_finite"], 3 * 224 * 224);
    holds(&record["verdict"][0], "wrong gives different outputs and is not recommended");
    for file in ["report.html", "summary.md", "summary.csv"] {
        assert!(desk.read(&format!("out/{file}")).replace('\\', "").contains("outputs-differ"), "{file}");
    }
    let lenient = desk.json("conv.onnx --ep cpu,cpu:model=conv-other-weights.onnx --rounds 1 --tolerance 10");
    assert_eq!(lenient["candidates"][1]["agreement"]["agrees"], true);
}

#[test]
fn the_built_in_model_is_written_and_depends_on_its_input() {
    let desk = Desk::new();
    desk.run("model yolov8n-cls --out yolo.onnx").exits(0).says("untrained");
    desk.run("model yolov8n-cls --out conv.onnx").exits(4).says("--force");
    desk.copy("models/chelsea.png", "cat.png");
    desk.copy("tests/data/rocket.jpg", "rocket.jpg");
    let answer = desk.run("classify yolo.onnx cat.png rocket.jpg --json").exits(0).says("labels mean nothing").json();
    let [cat, rocket] = [0, 1].map(|place| number(&answer["images"][place]["top"][0]["probability"]));
    // Neither flat, as after vanishing activations, nor saturated.
    assert!(
        [cat, rocket].iter().all(|top| (0.002..0.99).contains(top)) && (cat / rocket - 1.0).abs() > 0.02,
        "{cat} {rocket}"
    );
}
