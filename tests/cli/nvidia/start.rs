//! A start's causes, and what is said of them.

use serde_json::Value;

use super::{Rig, finding};
use crate::support::{each, holds, items, number};

fn cause<'a>(candidate: &'a Value, name: &str) -> &'a Value {
    let found = items(&candidate["anatomy"]).iter().filter(|cause| cause["cause"] == name);
    found
        .max_by(|a, b| number(&a["ms"]).total_cmp(&number(&b["ms"])))
        .unwrap_or_else(|| panic!("no {name} in {}", candidate["anatomy"]))
}

fn of_row<'a>(record: &'a Value, name: &str) -> Vec<&'a str> {
    items(&record["findings"])
        .iter()
        .filter(|finding| finding["candidate"] == name)
        .map(|finding| finding["code"].as_str().unwrap())
        .collect()
}

#[test]
fn a_slow_first_call_is_traced_to_its_convolutions_and_said_once() {
    let Some(rig) = Rig::new("CUDA_CONTEXT_MS=150 CUDA_PLAN_MS=70") else { return };
    let record = rig.json("conv-eight-times.onnx --ep cuda --rounds 3 --dim height=8 --dim=width=8 --out out");
    let [context, conv] = ["device context", "Conv"].map(|name| cause(&record["candidates"][0], name));
    assert!(
        context["phase"] == "provider" && context["paid"] == "process" && number(&context["ms"]) > 100.0,
        "{context}"
    );
    assert!(
        conv["phase"] == "first_run" && conv["paid"] == "shape" && conv["count"] == 8 && number(&conv["ms"]) > 400.0,
        "{conv}"
    );
    holds(
        &record["reasons"][0],
        "cuda's first call is slow because its 8 convolutions each choose an algorithm. That takes ",
    );
    holds(
        &record["reasons"][1],
        "To get the code: epbench tune --goal first-call conv-eight-times.onnx --ep cuda --runtime",
    );
    holds(&record["reasons"][1], " --dim height=8 --dim width=8");
    let codes = of_row(&record, "cuda");
    assert!(codes[0] == "slow-warmup" && !codes.contains(&"startup-dominates"), "{codes:?}");
    assert!(rig.desk.read("out/summary.md").starts_with("**Use cuda, the only candidate"));
}

#[test]
fn loading_cudnn_is_told_from_planning() {
    let Some(rig) = Rig::new("CUDNN_LOAD_MS=1000 CUDA_PLAN_MS=20") else { return };
    let record = rig.json("conv-eight-times.onnx --ep cuda --rounds 3 --dim height=8 --dim=width=8");
    let [loading, conv] = ["loading cuDNN", "Conv"].map(|name| cause(&record["candidates"][0], name));
    assert!(loading["paid"] == "process" && number(&loading["ms"]) > 800.0, "{loading}");
    assert!(conv["paid"] == "shape" && number(&conv["ms"]) > 120.0, "{conv}");
    holds(&record["reasons"][0], "is slow because its first Conv loads 2 parts of cuDNN (");
    holds(&record["reasons"][0], "Also, its 8 convolutions each choose an algorithm. That takes ");
}

#[test]
fn several_shapes_need_a_warm_up_call_each() {
    let Some(rig) = Rig::new("CUDA_PLAN_MS=100") else { return };
    let record = rig.json("conv.onnx --ep cuda --rounds 3 --dim height=8 --dim width=8,16,24");
    holds(&finding(&record, "shape-change").unwrap()["advice"], "3 warm-up calls, one for each shape,");
    holds(&finding(&record, "shape-change").unwrap()["advice"], "there, pad inputs to one shape, or keep a session");
    assert!(!of_row(&record, "cuda").contains(&"slow-warmup"));
}

#[test]
fn an_engines_time_is_told_from_the_rest_of_its_session() {
    let Some(rig) = Rig::new("TRT_BUILD_MS=900 TRT_LOAD_MS=300") else { return };
    let record = rig.json(
        "conv.onnx --ep tensorrt,tensorrt:saved=1,tensorrt:trt_engine_cache_enable=0 --rounds 3 --tolerance 1e30",
    );
    for (place, name, least) in
        [(0, "loading the engine", 200.0), (1, "loading the engine", 200.0), (2, "building the engine", 900.0)]
    {
        assert!(
            number(&cause(&record["candidates"][place], name)["ms"]) > least,
            "{}",
            record["candidates"][place]["anatomy"]
        );
    }
    assert!(!each(&record["findings"], "code").contains(&"cache-helps"));
}

#[test]
fn module_loading_reaches_the_driver() {
    let Some(rig) = Rig::new("") else { return };
    rig.run("conv.onnx --ep cuda:module_loading=soon").exits(2).says("LAZY or EAGER");
    let record = rig.json("conv.onnx --ep cuda:module_loading=eager --rounds 1");
    assert_eq!(record["candidates"][0]["setup"]["variables"]["CUDA_MODULE_LOADING"], "EAGER");
    assert!(rig.count("eager") > 0 && rig.count("eager") == rig.count("context"));
}
