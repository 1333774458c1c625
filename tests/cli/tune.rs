//! The search for settings.

use std::process::Command;

use crate::support::tools::python;
use crate::support::{Desk, Done, each, holds, items, number};

#[test]
fn the_python_form_creates_a_session_with_the_settings() {
    let (desk, Some((_, python))) = (Desk::new(), python()) else { return };
    let tuning = desk.json("tune conv.onnx --ep cpu:threads=1,spin=0,saved=1 --goal first-result --budget 1s");
    assert_eq!(each(&tuning["tuning"]["trials"], "name")[1], "cpu:threads=1,spin=0,saved=1,opt=extended");
    let check = "import numpy\nused = session.get_session_options()\n\
        print(used.intra_op_num_threads, used.get_session_config_entry('session.intra_op.allow_spinning'), model)\n\
        print(session.run(None, {'x': numpy.ones((1, 3, 4, 4), 'float32')})[0].shape)";
    desk.write("paste.py", format!("{}{check}", tuning["tuning"]["code"]["python"].as_str().unwrap()));
    let paste = || {
        Command::new(&python)
            .arg("paste.py")
            .current_dir(desk.path(""))
            .env("ORT_DISABLE_TELEMETRY", "1")
            .done()
            .exits(0)
    };
    paste().says("1 0 conv.onnx").says("(1, 3, 4, 4)");
    paste().says("1 0 conv.optimised.onnx");
}

#[cfg(target_os = "linux")]
#[test]
fn every_rust_listing_compiles() {
    let read = |name| {
        std::fs::read_to_string(crate::support::in_repository(&format!(
            "src/tune/code/snapshots/epbench__tune__code__tests__{name}.snap"
        )))
        .unwrap()
    };
    let all = read("code") + &read("cures");
    let listings: Vec<_> = all
        .split("-- rust\n")
        .skip(1)
        .map(|rest| format!("{{\n{}}}", rest.split("-- python").next().unwrap()))
        .collect();
    assert!(listings.len() > 15);
    Desk::new().compile_rust(&listings.concat());
}

#[test]
fn the_goals_of_processor_time_and_memory_measure_those() {
    let desk = Desk::new();
    // The pool spins through each gap, unless it is told not to.
    let idle = desk.json("tune conv.onnx --ep cpu:threads=2 --shape 1x3x256x256 --gap 10ms --goal cpu --budget 15s");
    assert_eq!(each(&idle["tuning"]["trials"], "name")[1], "cpu:threads=2,spin=0");
    assert!(
        number(&idle["tuning"]["trials"][1]["ms"]) < number(&idle["tuning"]["trials"][0]["ms"]),
        "{}",
        idle["tuning"]["trials"]
    );
    let memory = desk.json("tune conv.onnx --ep cpu --goal memory --budget 1s");
    assert!(number(&memory["before_bytes"]) > 10e6 && memory["before_ms"].is_null());
    assert_eq!(each(&memory["tuning"]["trials"], "name")[1..3], ["cpu:arena=0", "cpu:shrink=1"]);
}

#[test]
fn a_winner_is_confirmed_anew_and_one_that_disagrees_cannot_win() {
    let desk = Desk::new();
    let specs = "cpu:threads=1,spin=0,opt=all,saved=0,flush_denormals=0,arena=1";
    let specs = format!("--ep {specs} --ep {specs},model=conv.onnx");
    let refused = desk.json(&format!("tune conv-eight-times.onnx {specs} --budget 1s"));
    assert_eq!(each(&refused["tuning"]["trials"], "reason"), ["null", "its outputs differ"]);
    assert_eq!(refused["decision"]["reason"], "none-faster");
    // An eighth of the work leads the search, and must still be measured again.
    let tuning = desk.json(&format!("tune conv-eight-times.onnx {specs} --budget 1s --tolerance 1e30"));
    let confirmations: Vec<_> =
        items(&tuning["tuning"]["trials"]).iter().filter(|trial| trial["stage"] == "confirmation").collect();
    assert!(confirmations.len() == 2 && confirmations.iter().all(|trial| trial["rounds"] == 5), "{tuning}");
    holds(&tuning["winner"], "model=conv.onnx");
    holds(&tuning["tuning"]["code"]["python"], "model = \"conv.onnx\"");
    assert_eq!(tuning["decision"]["reason"], "less-time");
    assert_eq!(tuning["tuning"]["agreement"]["agrees"], true);
}

#[test]
fn throughput_searches_batches_and_callers() {
    let desk = Desk::new();
    let fixed = "--ep cpu:threads=1,spin=0,opt=all,saved=0 --shape x=1x3x8x8 --budget 1s";
    let tuning = desk.json(&format!("tune conv.onnx {fixed} --goal throughput --batch 1,16 --concurrency 1,2"));
    assert!(each(&tuning["tuning"]["trials"], "name")[3].ends_with("batch=16 callers=2"), "{tuning}");
    desk.run("tune conv.onnx --batch 1,2").exits(2).says("--goal throughput");
}
