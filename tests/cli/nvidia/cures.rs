//! The cures of a slow start, and the code that `tune` prints for them.

use std::process::Command;

use serde_json::Value;

use super::Rig;
use crate::manual;
use crate::support::tools::python;
use crate::support::{Done, finding, holds, number, opening};

/// Leaves nothing to search.
const CUDA: &str = "cuda:cudnn_conv_algo_search=HEURISTIC,saved=0,module_loading=EAGER";

impl Rig {
    /// How many convolutions were planned by a program, which must succeed.
    fn plans_of(&self, mut program: Command) -> usize {
        let like = self.command("");
        program.envs(like.get_envs().filter_map(|(name, value)| Some((name, value?)))).current_dir(self.desk.path(""));
        program.done().exits(0);
        assert_eq!(self.count("eager"), 1);
        self.count("plan")
    }

    /// Runs the Python and the Rust, each followed by lines of its own.
    fn paste(&self, tuning: &Value, [after_python, after_rust]: [&str; 2]) -> Option<[usize; 2]> {
        let runtime = self.folder.join("runtime");
        self.desk.write("paste.py", format!("{}{after_python}", tuning["tuning"]["code"]["python"].as_str().unwrap()));
        let mut script = Command::new(python()?.1);
        script.arg("paste.py").env("PYTHONPATH", &runtime);
        let library = std::fs::read_dir(runtime.join("onnxruntime/capi")).unwrap().flatten().map(|file| file.path());
        let mut program = Command::new(
            self.desk.compile_rust(&format!("{}{after_rust}", tuning["tuning"]["code"]["rust"].as_str().unwrap())),
        );
        program.env(
            "ORT_DYLIB_PATH",
            library.filter(|file| file.to_str().unwrap().contains("libonnxruntime.so")).last().unwrap(),
        );
        Some([script, program].map(|program| self.plans_of(program)))
    }
}

#[test]
fn a_warm_up_for_each_shape_is_measured_and_its_code_does_it() {
    let Some(rig) = Rig::new("CUDA_PLAN_MS=200") else { return };
    let tuning = rig.json(&format!(
        "tune conv.onnx --ep {CUDA} --goal first-call --dim height=8 --dim width=8,16 --budget 1s --tolerance 1e30"
    ));
    assert!(
        number(&tuning["before_ms"]) >= 200.0 && number(&tuning["after_ms"]) < number(&tuning["before_ms"]),
        "{tuning}"
    );
    holds(&tuning["recommendation"], "for each shape");
    holds(&tuning["reasons"][0], "cpu gives its first result sooner");
    holds(&tuning["tuning"]["code"]["csharp"], "new int[] { 1, 3, 8, 16 }");
    assert!(rig.paste(&tuning, ["", ""]).is_none_or(|plans| plans == [2, 2]));
}

#[test]
fn the_processor_answers_while_the_card_warms_up_unless_they_disagree() {
    let Some(rig) = Rig::new("CUDA_CONTEXT_MS=500 CUDA_PLAN_MS=20 CUDA_BUS_GB_S=100") else { return };
    let tune = |flags: &str| {
        rig.json(&format!("tune conv-eight-times.onnx --ep {CUDA} --goal first-result --budget 1s {flags}"))
    };
    let tuning = tune("--tolerance 1e30");
    assert!(tuning["answers_from_cpu_first"] == true && number(&tuning["before_ms"]) >= 660.0, "{tuning}");
    assert!(number(&tuning["after_ms"]) < number(&tuning["before_ms"]));
    let wait = "if let Some(thread) = loading { session = thread.join().unwrap()?; }\ndrop(session);";
    assert!(rig.paste(&tuning, ["", wait]).is_none_or(|plans| plans == [8, 8]));
    let tuning = tune("");
    assert_eq!(tuning["answers_from_cpu_first"], false);
    assert!(
        opening(&tuning).to_string().contains("cpu: Its outputs differ from those of cuda"),
        "{}",
        opening(&tuning)
    );
}

#[test]
fn a_kept_engine_is_held_against_the_start_that_built_it() {
    let Some(rig) = Rig::new("TRT_BUILD_MS=1500") else { return };
    let fixed = "tensorrt:trt_engine_cache_enable=1,saved=0,module_loading=LAZY";
    let tuning = rig.json(&format!("tune conv.onnx --ep {fixed} --goal first-result --budget 1s"));
    assert!(number(&tuning["before_ms"]) >= 1500.0 && number(&tuning["after_ms"]) < number(&tuning["before_ms"]));
    holds(&tuning["tuning"]["code"]["python"], "\"trt_engine_cache_path\": \"engine_cache\"");
}

#[test]
fn int8_keeps_its_biases_on_the_card_and_cuda_is_said_to_gain_nothing() {
    let (Some(rig), Some(_)) = (Rig::new(""), python()) else { return };
    rig.desk.copy("tests/data/rocket.jpg", "rocket.jpg");
    let model = "yolov8n-cls --image rocket.jpg";
    let nodes_on_the_cpu = |record: &Value| record["candidates"][0]["placement"]["CPUExecutionProvider"].as_u64();
    let record = rig.json(&format!("{model} --ep cuda:convert=int8 --rounds 1"));
    assert_eq!(nodes_on_the_cpu(&record), None, "{}", record["candidates"][0]["operators"]);
    holds(&finding(&record, "slow-int8").unwrap()["message"], "cuda gains nothing from int8");
    let optimised = "cuda:convert=int8,optimization.disable_specified_optimizers=None";
    assert_eq!(nodes_on_the_cpu(&rig.json(&format!("{model} --ep {optimised} --rounds 1"))), Some(27));
    let tuning = rig.json(&format!("tune {model} --ep {CUDA},convert=int8 --goal first-call --budget 1s"));
    for language in ["python", "rust", "csharp"] {
        holds(
            &tuning["tuning"]["code"][language],
            "\"optimization.disable_specified_optimizers\", \"WeightBiasQuantization\"",
        );
    }
    assert!(opening(&tuning).to_string().contains("cuda gains nothing from int8"), "{}", opening(&tuning));
}

#[test]
fn the_guide_to_a_slow_gpu_can_be_followed() {
    let Some(rig) = Rig::new("CUDA_PLAN_MS=15") else { return };
    let start = |arguments: &str| match arguments.starts_with("model ") {
        true => rig.desk.command(arguments),
        false => rig.command(&format!("{arguments} --tolerance 200%")),
    };
    let printed = manual::follow(&rig.desk, "why-is-my-gpu-slower", start);
    manual::page::assert_shows(&printed, "cuda ran on Null device 0 ... Use cuda with a warm-up. ... # Warm-up:");
}
