//! `epbench capacity`. Its rates are held against theory in `measure` and `scripts/capacity-check.py`.

use crate::support::{Desk, each, holds, items, number};

/// Which rates pass depends on the machine, so that is tested on scripted workers.
#[test]
fn each_number_of_callers_serves_requests_and_gets_a_chart() {
    let desk = Desk::new();
    let record =
        desk.json("capacity conv.onnx --ep cpu:threads=1 --slo p50=200ms --concurrency 1,2 --budget 3s --out out");
    assert_eq!(each(&record["candidates"], "name"), ["cpu:threads=1 callers=1", "cpu:threads=1 callers=2"]);
    assert_eq!(record["candidates"][1]["workload"]["shared_session"], true);
    for candidate in items(&record["candidates"]) {
        let levels = items(&candidate["capacity"]["levels"]);
        assert!(!levels.is_empty(), "{candidate}");
        assert!(levels.iter().all(|level| number(&level["percentile_ms"]) >= number(&level["call_ms"]) / 2.0));
    }
    assert!(desk.path("out/capacity.png").is_file() && desk.read("out/summary.md").contains("Rates tried"));
    assert_eq!(desk.json("report out")["recommendation"], record["recommendation"]);
}

#[test]
fn a_limit_that_cannot_be_kept_or_tested_gets_its_reason() {
    let desk = Desk::new();
    let record = desk.json("capacity conv.onnx --ep cpu --slo p99=1us --budget 1s");
    assert_eq!(record["candidates"][0]["rate"], 0.0);
    holds(&record["reasons"][0], "one call alone breaks the limit");
    let record = desk.json("capacity conv.onnx --ep cpu --slo p99.99=1s --budget 10ms");
    assert!(record["candidates"][0]["rate"].is_null());
    holds(&record["reasons"][0], "the budget was too small for a rate to pass: a p99.99 needs 29,956 calls");
    desk.run("capacity conv.onnx --slo 50ms").exits(2).says("such as p99=50ms");
    desk.run("capacity conv.onnx --slo p99=1s --dim width=8..16").exits(2).says("no range of sizes");
}
