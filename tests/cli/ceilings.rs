//! What `--profile` counts. `nvidia/cuda` has its times.

use crate::support::{Desk, holds, items, number};

#[test]
fn operations_are_counted_at_the_measured_shapes_on_any_provider() {
    let desk = Desk::new();
    let providers = if cfg!(target_arch = "x86_64") && !cfg!(target_os = "macos") { "cpu,openvino" } else { "cpu" };
    let record =
        desk.json(&format!("conv-eight-times.onnx --ep {providers} --shape 2x3x32x16 --profile --rounds 1 --out out"));
    for candidate in items(&record["candidates"]) {
        let ceiling = &candidate["ceiling"];
        assert_eq!(number(&ceiling["flops"]), f64::from(8 * (2 * 3 * 32 * 16) * 27 * 2));
        let share = number(&ceiling["floor_ms"]) / number(&candidate["phases"]["steady"]["ms"]);
        assert!(share > 0.0 && (share - number(&ceiling["share"])).abs() < 1e-9, "{ceiling}");
        let hidden = &candidate["details"]["floors"]["hidden"];
        assert_eq!(hidden == "compiled", candidate["name"] == "openvino");
    }
    assert!(desk.path("out/ceiling.png").is_file() && desk.read("out/report.html").contains("of its top speed"));
    assert!(desk.json("conv.onnx --ep cpu --rounds 1")["candidates"][0]["ceiling"].is_null());
}

#[test]
fn a_loop_counts_for_each_of_its_turns_and_several_shapes_for_their_mean() {
    let desk = Desk::new();
    let flops = |flags: &str| {
        let record = desk.json(&format!("{flags} --ep cpu --profile --rounds 1"));
        number(&record["candidates"][0]["ceiling"]["flops"])
    };
    let [few, many] = [3, 13].map(|steps| flops(&format!("loop.onnx --input steps={steps} --dim sequence=100")));
    assert_eq!(many - few, 10.0 * 100.0);
    let mean = flops("conv.onnx --shape 1x3x8x8 --shape 1x3x16x16");
    assert_eq!(mean, f64::from(3 * (64 + 256) / 2 * 27 * 2));
}

#[test]
fn what_cannot_be_counted_gets_no_share() {
    let desk = Desk::new();
    let output = desk.run("only-cpu.onnx --ep cpu --profile --rounds 1 --out out").exits(0);
    output.says("epbench cannot tell how much faster cpu could be").says("not that of Hardmax");
    let candidate = &desk.json("report out")["candidates"][0];
    assert!(candidate["ceiling"]["share"].is_null() && candidate["ceiling"]["counted"] == 0.0);
    holds(&candidate["details"]["floors"]["not_counted"], "Hardmax");
}
