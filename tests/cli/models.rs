//! Users' own models, and what tells one from another.

use crate::support::tools::{needed, python};
use crate::support::{Desk, Done, holds, number};

#[test]
fn every_kind_of_model_runs_with_no_flags() {
    let desk = Desk::new();
    for (model, precision) in [("types", "fp16"), ("tokens", "fp32"), ("external", "fp32"), ("quantised", "int8")] {
        let record = desk.json(&format!("{model}.onnx --ep cpu,cpu:opt=none --rounds 1"));
        let second = &record["candidates"][1];
        assert!(
            second["agreement"]["agrees"] == true && second["setup"]["precision"] == precision,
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

#[test]
fn the_runtimes_own_format_is_read_like_onnx() {
    let desk = Desk::new();
    let [ort, onnx] = ["ort", "onnx"].map(|ending| desk.json(&format!("loop.{ending} --ep cpu --rounds 1")));
    assert_eq!(ort["candidates"][0]["model"]["inputs"], onnx["candidates"][0]["model"]["inputs"]);
    let whole = std::fs::read(desk.path("loop.ort")).unwrap();
    desk.write("cut.ort", &whole[..whole.len() / 3]);
    desk.run("cut.ort").exits(2).says("truncated");
    desk.write("misnamed.onnx", whole);
    desk.run("misnamed.onnx").exits(2).says("ends in .ort");
}

#[test]
fn custom_operators_come_from_their_library() {
    let (desk, Some((_, python))) = (Desk::new(), python()) else { return };
    desk.run("custom-op.onnx --ep cpu").exits(3).says("--custom-ops LIBRARY");
    assert!(!desk.run("unknown-op.onnx --ep cpu").exits(3).stdout.contains("--custom-ops"));
    desk.run("custom-op.onnx --custom-ops conv.onnx").exits(2).says("get_library_path");
    let loads =
        "import ctypes, sys; sys.platform == 'linux' and ctypes.CDLL('libpython3.%d.so.1.0' % sys.version_info[1])";
    let has_library = std::process::Command::new(&python).args(["-c", loads]).done().code == 0;
    let Some(()) = needed("Python's shared library", has_library.then_some(())) else { return };
    let find = "import onnxruntime_extensions as e; print(e.get_library_path(), end='')";
    let library = std::process::Command::new(python).args(["-c", find]).done().exits(0).stdout;
    let record = desk.run_with("custom-op.onnx --ep cpu --rounds 1 --json --custom-ops", &library).exits(0).json();
    assert_eq!(record["candidates"][0]["operators"][0]["op"], "NegPos");
    desk.run_with("tune custom-op.onnx --ep cpu --budget 1s --custom-ops", &library)
        .exits(0)
        .says("register_custom_ops_library");
}

#[test]
fn a_change_of_external_weights_shows_in_the_hash_and_in_diff() {
    use sha2::Digest;
    let desk = Desk::new();
    let record = desk.json("external.onnx --ep cpu --rounds 1 --out old");
    let [model, weights] =
        ["onnx", "bin"].map(|ending| std::fs::read(desk.path(format!("external.{ending}"))).unwrap());
    let hash: String =
        sha2::Sha256::digest([&model[..], &weights].concat()).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(record["candidates"][0]["model"]["sha256"], hash);
    desk.write("external.bin", vec![0; weights.len()]);
    desk.json("external.onnx --ep cpu --rounds 1 --out new");
    holds(&desk.json("diff old new --max-slowdown 9999%")["changes"][0], &format!("SHA-256: {} ->", &hash[..16]));
    desk.run("diff old old").exits(0).says("model and machine are the same");
    desk.run("report old new --out both").exits(0).says("models differ");
}

#[test]
fn denormal_weights_and_dynamic_int8_convolutions_are_named() {
    let desk = Desk::new();
    let said = |arguments: &str, code: &str| {
        crate::support::finding(&desk.json(&format!("{arguments} --rounds 1")), code)
            .map(|found| found["message"].to_string())
    };
    assert!(said("denormal.onnx --ep cpu", "denormals").unwrap().contains("25.93% of its weights"));
    assert!(said("dynamic-int8.onnx --ep cpu", "slow-int8").unwrap().contains("1 ConvInteger node"));
    assert_eq!(said("denormal.onnx --ep cpu:flush_denormals=1", "denormals"), None);
    assert_eq!(
        [said("external.onnx --ep cpu", "denormals"), said("quantised.onnx --ep cpu", "slow-int8")],
        [None, None]
    );
}
