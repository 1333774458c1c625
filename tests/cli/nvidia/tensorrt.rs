//! Engines, their cache, and shape profiles.

use serde_json::json;

use super::{Rig, finding};
use crate::support::{each, holds, items, number};

const SHAPES: &str = "--shape 2x3x8x8 --shape 1x3x8x8 --shape 4x3x8x8";

#[test]
fn only_the_first_ever_start_builds_the_engine() {
    let Some(rig) = Rig::new("TRT_BUILD_MS=8000 TRT_LOAD_MS=100") else { return };
    let record = rig.json(&format!("conv.onnx --ep tensorrt --rounds 2 {SHAPES}"));
    let tensorrt = &record["candidates"][0];
    assert_eq!(rig.count("build"), 1);
    assert!(number(&tensorrt["first_ever"]["session"]["ms"]) >= 8000.0);
    assert!(number(&tensorrt["phases"]["session"]["ms"]) >= 100.0);
    assert_eq!(tensorrt["setup"]["own"]["options"]["trt_profile_max_shapes"], "x:4x3x8x8");
    holds(&finding(&record, "engine-build").unwrap()["evidence"], "empty cache builds the engine");
}

#[test]
fn with_no_cache_every_start_builds_it() {
    let Some(rig) = Rig::new("") else { return };
    let record = rig.json("conv.onnx --ep tensorrt:trt_engine_cache_enable=0 --rounds 2");
    // The first-ever start, the placement check and two rounds.
    assert_eq!(rig.count("build"), 4);
    holds(&finding(&record, "engine-build").unwrap()["evidence"], "every start builds the engine");
}

#[test]
fn a_model_that_cannot_have_profiles_runs_without_and_builds_only_at_first() {
    let Some(rig) = Rig::new("TRT_UNSUPPORTED=Erf") else { return };
    for model in ["colon-name.onnx", "erf-between.onnx"] {
        let record = rig.json(&format!("{model} --ep tensorrt --rounds 2 {SHAPES}"));
        holds(&record["warnings"][0], "cannot take shape profiles");
        assert!(!record["candidates"][0]["setup"]["own"]["options"].to_string().contains("trt_profile"));
        let log = rig.desk.read("log");
        // Each process makes one context: the last three are the placement check and the rounds.
        assert!(log.contains("build") && log.rsplit("context").take(3).all(|process| !process.contains("build")));
    }
    let fixed = "tensorrt:fp16=0,trt_builder_optimization_level=3";
    let tuning = rig.json(&format!("tune erf-between.onnx --ep {fixed} --budget 1s"));
    assert!(!tuning["tuning"]["code"].to_string().contains("trt_profile"), "{tuning}");
    holds(
        &rig.json(&format!("tune conv.onnx --ep {fixed} --budget 1s"))["tuning"]["code"]["python"],
        "trt_profile_min_shapes",
    );
}

#[test]
fn the_users_own_profiles_are_never_dropped() {
    let Some(rig) = Rig::new("TRT_UNSUPPORTED=Erf") else { return };
    let own = ["min", "opt", "max"].map(|bound| format!("trt_profile_{bound}_shapes=x:1x3x8x8")).join(",");
    rig.run(&format!("erf-between.onnx --ep tensorrt:{own}")).exits(3).says("cover every such input, or none");
}

#[test]
fn an_engine_counts_as_the_nodes_that_it_replaced() {
    let Some(rig) = Rig::new("TRT_UNSUPPORTED=Softmax") else { return };
    let record = rig.json("--ep tensorrt --rounds 1");
    let tensorrt = &record["candidates"][0];
    assert_eq!(tensorrt["model"]["nodes"], 96);
    assert_eq!(tensorrt["placement"], json!({"CUDAExecutionProvider": 1, "TensorrtExecutionProvider": 95}));
    holds(
        &finding(&record, "partial-placement").unwrap()["evidence"],
        "1 of its 96 nodes ran elsewhere: 1 Softmax on cuda",
    );
}

#[test]
fn a_provider_that_gets_no_nodes_has_no_timing() {
    let Some(rig) = Rig::new("TRT_UNSUPPORTED=Conv") else { return };
    for (arguments, reason) in [
        ("conv.onnx --ep tensorrt", "no nodes were placed on tensorrt: cuda ran them all (Conv)"),
        ("only-cpu.onnx --ep cuda", "no nodes were placed on cuda: cpu ran them all (Hardmax)"),
    ] {
        let record = rig.run(&format!("{arguments} --json")).exits(3).json();
        assert_eq!(each(&record["candidates"], "status"), ["failed"]);
        assert!(items(&record["candidates"][0]["rounds"]).is_empty() && record["candidates"][0]["priming"].is_null());
        holds(&record["recommendation"], reason);
    }
}

#[test]
fn a_saved_model_is_built_once_and_only_if_it_is_whole() {
    let Some(rig) = Rig::new("") else { return };
    let record = rig.json("conv.onnx --ep tensorrt:saved=1 --rounds 2");
    assert_eq!(
        (rig.count("build"), &record["candidates"][0]["setup"]["own"]["options"]["trt_engine_cache_enable"]),
        (1, &"0".into())
    );
    // What it saves of this one has the model's input, and would run.
    let Some(rig) = Rig::new("TRT_UNSUPPORTED=Softmax") else { return };
    rig.run("--ep tensorrt:saved=1").exits(3).says("saved only the part of the model that it takes");
}
