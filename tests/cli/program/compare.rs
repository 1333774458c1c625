//! `epbench -- COMMAND` and `epbench tune -- COMMAND`. Where a set-up must win, the program sleeps without it.

use serde_json::json;

use super::on;
use crate::support::{Desk, Done, each, finding, holds, items, number, why_not};

/// `threads` is what its session really has.
const SESSION: &str =
    "session = ort.InferenceSession(MODEL); threads = session.get_session_options().intra_op_num_threads
for side in (8, 9, 8): call(session, side)
";

#[test]
fn each_round_runs_the_program_once_with_each_set_up() {
    let desk = Desk::new();
    let program =
        format!("{SESSION}open('runs', 'a').write(str(threads)); print(input()); time.sleep(0 if threads == 1 else 2)");
    let Some(mut command) = on(&desk, "--ep as-is:threads=1 --rounds 4 --out out --json", &program) else { return };
    let input = std::fs::File::open(desk.write("in", "typed")).unwrap();
    let record = command.arg("a secret").stdin(input).done().exits(0).says("many times").json();

    let runs = desk.read("runs");
    assert!(runs.len() == 10 && runs.as_bytes().chunks(2).all(|round| round[0] != round[1]), "{runs}");
    assert_eq!(desk.read("out/private/output/002-as-is.out.txt").trim(), "typed");
    assert_eq!([&record["decision"]["choice"], &record["decision"]["baseline"]], ["as-is:threads=1", "as-is"]);
    holds(&record["next"], "epbench with as-is:threads=1 -- ");
    holds(&record["next"], "a secret");
    let whole = &record["candidates"][0]["whole"];
    let [wall, runtime, cpu, peak] = ["wall_ms", "runtime_ms", "cpu_ms", "peak_bytes"].map(|key| number(&whole[key]));
    assert!(wall > 2000.0 + runtime && runtime > 0.0 && cpu > 0.0 && peak > 10e6, "{whole}");
    assert!(number(&whole["intervals"]["wall_ms"]["low"]) <= wall && whole["models"][0]["calls"] == 3);
    assert_eq!(record["candidates"][1]["agreement"]["max_rel_error"], 0.0);

    assert!(desk.path("out/program.png").is_file());
    assert_eq!(desk.json("report out")["decision"], record["decision"]);
    desk.run("diff out out").exits(0).says("No regression").says("whole run");
}

#[test]
fn other_answers_or_another_exit_code_rule_a_set_up_out() {
    let desk = Desk::new();
    let program = format!("{SESSION}sys.exit(5 if threads == 1 else 0)");
    let words = "--ep as-is:threads=1 --ep as-is:for=conv,model=conv-other-weights.onnx --rounds 1 --json";
    let Some(mut command) = on(&desk, words, &program) else { return };
    let record = command.done().exits(3).json();
    assert_eq!(each(&record["candidates"], "status"), ["measured", "failed", "measured"]);
    holds(&why_not(&record["candidates"][1]), "the exit code was 5, and not 0");
    holds(&finding(&record, "outputs-differ").unwrap()["message"], "for conv.onnx differ from those of as-is");
    assert_eq!(record["decision"]["choice"], "as-is");
}

#[test]
fn calls_with_new_inputs_are_made_again_and_what_cannot_be_compared_says_so() {
    let desk = Desk::new();
    let program =
        "session = ort.InferenceSession(MODEL); session.run(None, {'x': numpy.random.rand(1, 3, 8, 8).astype('f')})
random = ort.InferenceSession('random.onnx'); ort.set_seed(os.getpid()); random = ort.InferenceSession('random.onnx')
first = random.get_inputs()[0]; random.run(None, {first.name: numpy.ones(first.shape, 'f')})";
    let specs = "--ep as-is:threads=1 --ep as-is:for=conv,model=conv-other-weights.onnx";
    let Some(mut command) = on(&desk, &format!("{specs} --rounds 1 --json"), program) else { return };
    let record = command.done().exits(0).json();
    let [same, other] = [1, 2].map(|place| &record["candidates"][place]);
    assert_eq!(same["outputs"]["not_compared"], json!({"random.onnx": "random"}));
    assert!(same["agreement"]["agrees"] == true && record["reasons"].to_string().contains("were not compared"));
    assert_eq!([&other["agreement"]["agrees"], &other["agreement"]["model"]], [&json!(false), &json!("conv.onnx")]);
}

#[test]
fn a_program_that_cannot_be_measured_is_refused_with_the_cause() {
    let desk = Desk::new();
    let once = format!("open('result', 'x')\n{SESSION}");
    for (words, program, code, why) in [
        ("--ep cpu", "sys.exit(9)", 3, "It ended with exit code 9"),
        ("--ep cpu", &once, 2, "does not do the same each time"),
        ("--ep cpu --timeout 1s", "time.sleep(100)", 2, "give --duration or --load"),
        ("--batch 2 --gap 1s", "", 2, "leave out --batch and --gap"),
    ] {
        let Some(mut command) = on(&desk, words, program) else { return };
        command.done().exits(code).says(why);
    }
    desk.run("--duration 1s conv.onnx").exits(2).says("are for a program");
    assert_eq!(desk.run("--ep cpu --rounds 1 --json -- conv.onnx").exits(0).json()["job"], "compare");
}

#[test]
fn a_program_that_never_ends_is_measured_for_a_time_or_under_a_load() {
    let desk = Desk::new();
    let serves = format!(
        "{SESSION}open('pids', 'a').write(f'{{os.getpid()}} ')
while True:
    if os.path.exists('request'): call(session); os.remove('request')
    time.sleep(0.05)"
    );
    desk.write(
        "load.py",
        "import os, time\nopen('request', 'w').close()\nwhile os.path.exists('request'): time.sleep(0.01)",
    );
    let Some(mut command) = on(&desk, "--ep as-is:spin=0 --rounds 1 --duration 4s --json", &serves) else { return };
    let record = command.done().exits(0).json();
    assert_eq!(record["subject"]["measure"], "call");
    assert!(number(&record["candidates"][1]["whole"]["wall_ms"]) >= 4000.0);

    let python = crate::support::tools::python().unwrap().1;
    let load = |line: String| {
        let mut command = desk.command("--ep as-is:spin=0 --rounds 1 --json --load");
        command.arg(line).arg("--").arg(&python).arg("app.py").done()
    };
    let record = load(format!("\"{}\" load.py", python.display())).exits(0).json();
    assert_eq!(
        [&record["subject"]["until"], &record["candidates"][1]["whole"]["models"][0]["calls"]],
        [&json!("load"), &json!(4)]
    );
    load("no-such-load".to_owned()).exits(2).says("the load command ended with exit code");
    let mut hangs = desk.command("--ep cpu --timeout 5s --load");
    hangs.arg(format!("\"{}\" app.py", python.display())).arg("--").arg(&python).arg("app.py");
    hangs.done().exits(2).says("give a shorter load");
    let is_left = |pid: &str| std::path::Path::new("/proc").join(pid).exists();
    assert!(!desk.read("pids").split_whitespace().any(is_left));
}

#[test]
fn a_search_tries_the_findings_cure_first_and_not_what_the_program_has() {
    let desk = Desk::new();
    let program = "options = ort.SessionOptions(); options.enable_mem_pattern = False
session = ort.InferenceSession(MODEL, options)
for side in (8, 8, 8, 2500, 8, 8): call(session, side)";
    let Some(mut command) = on(&desk, "tune --goal memory --budget 20s --json", program) else { return };
    let record = command.done().exits(0).json();
    let tried = each(&record["tuning"]["trials"], "name");
    assert_eq!(tried[..2], ["as-is", "as-is:arena=0"]);
    assert!(!tried.concat().contains("mem_pattern") && record["decision"]["reason"] == "less-memory", "{tried:?}");
    let [before, after] = [0, 1].map(|place| number(&record["candidates"][place]["whole"]["final_bytes"]));
    assert!(after < before - 50e6);
    holds(&record["next"], &format!("epbench with {} -- ", record["spec"].as_str().unwrap()));
    assert!(
        ["enable_cpu_mem_arena", "shrinkage"]
            .iter()
            .any(|key| record["tuning"]["code"]["python"].to_string().contains(key))
    );
    assert!(items(&record["tuning"]["trials"]).iter().any(|trial| trial["stage"] == "confirmation"));
}
