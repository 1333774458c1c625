//! The slow line, the work that need not be done, and what `tune` measures of it.

use serde_json::Value;

use super::watching;
use crate::program::on;
use crate::support::{Desk, Done, each, finding, holds, items, number};

/// `START` has four lines, so the loop is in line 7 of `app.py`, and the sleep in line 12.
pub const SLOW_LINE: &str = "import json
def to_tensor(until):
    while time.process_time() < until: json.loads(TEXT)
TEXT = json.dumps(list(range(20000)))
session = ort.InferenceSession(MODEL)
for _ in range(12): call(session)
to_tensor(time.process_time() + 1.5)
time.sleep(0.5)";
/// Rows of 2 to 9 tokens, four to a call.
const PADDED: &str = "session = ort.InferenceSession('embedder.onnx')
for step in range(400):
    used = numpy.array([2 + (step + 3 * row) % 8 for row in range(4)])[:, None]
    mask = (numpy.arange(LENGTH or used.max()) < used).astype('int64')
    session.run(None, {'input_ids': mask * (1 + step % 19), 'attention_mask': mask})";
const ONE_AT_A_TIME: &str = "session = ort.InferenceSession(MODEL)
def score(row): return session.run(None, {'x': row})[0]
rows = numpy.random.default_rng(0).random((20000, 1, 3, 4, 4), 'float32')
";

fn watched(desk: &Desk, program: &str) -> Option<Value> {
    let _ = std::fs::remove_dir_all(desk.path("seen"));
    Some(watching(desk, "--json", program)?.done().exits(0).json())
}

#[test]
fn the_slow_line_is_named_with_its_library_and_waiting_is_told_apart() {
    let desk = Desk::new();
    // NumPy's import can be over before the first sample, so line 13 has one whose length is known.
    let heavy = "import time\nuntil = time.process_time() + 0.6\nwhile time.process_time() < until: pass";
    desk.write("site-packages/heavy.py", heavy);
    let program = format!("{SLOW_LINE}\nsys.path.append('site-packages'); import heavy");
    let Some(report) = watched(&desk, &program) else { return };
    holds(&report["recommendation"], "Speed up to_tensor at app.py:7, in Python's loads");
    assert_eq!(
        [&report["findings"][0]["code"], &report["findings"][0]["decides"]],
        [&Value::from("outside-runtime"), &true.into()]
    );
    let first = |doing: &str| items(&report["own_code"]).iter().find(|line| line["doing"] == doing).unwrap();
    assert_eq!([&first("work")["function"], &first("work")["file"]], ["to_tensor", "app.py"]);
    assert_eq!(first("waiting")["line"], 12);
    let import = items(&report["own_code"]).iter().find(|line| line["line"] == 13).unwrap();
    assert_eq!([&import["doing"], &import["callee"]["library"]], ["import", "heavy"]);
    let all_ms: f64 = items(&report["own_code"]).iter().map(|line| number(&line["ms"])).sum();
    assert!(all_ms <= number(&report["time"]["outside_ms"]) + 0.01);

    let text = desk.read("seen/trace.json");
    let trace: Value = text.parse().unwrap();
    let count = |name: &str| items(&trace["traceEvents"]).iter().filter(|event| event["name"] == name).count();
    assert_eq!([count("creating sessions"), count("first calls"), count("warm calls")], [1, 1, 11]);
    assert!(count("to_tensor (app.py)") > 0 && text.contains("conv.onnx"), "{text}");
    assert!(!text.contains(['/', '\\']), "{text}");
    assert!(!desk.read("seen/report.html").contains("process_time"));
}

/// Texts take the memory of functions that have just ended. A child holds epbench up, as a busy machine does.
#[cfg(target_os = "linux")]
const REUSES_MEMORY: &str = "import gc, random, signal
epbench, until = os.getppid(), time.time() + 8
if os.fork() == 0:
    while time.time() < until:
        for order in (signal.SIGSTOP, signal.SIGCONT):
            time.sleep(random.uniform(0.0002, 0.003)); os.kill(epbench, order)
    os._exit(0)
call(ort.InferenceSession(MODEL))
def churn():
    while time.time() < until:
        number = random.randrange(1000)
        exec(compile(f'def made_{number}(): sum(range(30000))\\nmade_{number}()', f'made{number}.py', 'exec'), {})
        gc.collect(0)
        texts = [f'secret{index}' + 'x' * (index % 9) for index in range(3000)]
        del texts
churn(); os.wait()";

#[cfg(target_os = "linux")]
#[test]
fn a_text_of_the_program_is_never_taken_for_the_name_of_a_function() {
    let desk = Desk::new();
    let Some(report) = watched(&desk, REUSES_MEMORY) else { return };
    assert!(each(&report["own_code"], "function").contains(&"churn"), "{report}");
    for file in ["trace.json", "result.json", "report.html", "summary.md"] {
        assert!(!desk.read(&format!("seen/{file}")).contains("secret"), "{file}");
    }
}

#[test]
fn a_gpu_that_was_asked_for_is_told_above_a_larger_cause() {
    let desk = Desk::new();
    let program = SLOW_LINE.replace("(MODEL)", "(MODEL, providers=['CUDAExecutionProvider', 'CPUExecutionProvider'])");
    let Some(mut command) = watching(&desk, "", &program) else { return };
    let screen = command.done().exits(0).stderr.replace("\n  ", " ");
    let [warning, headline] = ["asked for a GPU, and ran on the CPU. A GPU could save", "Speed up to_tensor"];
    assert!(screen.find(warning).unwrap() < screen.find(headline).unwrap(), "{screen}");
    assert!(screen.contains("This machine has"), "{screen}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_function_in_node_is_named_and_the_program_keeps_its_options() {
    let Some(modules) = crate::support::tools::node_modules() else { return };
    let desk = Desk::new();
    desk.copy("tests/programs/slow.js", "slow.js");
    let watch = |words: &str| {
        let mut command = desk.command(&format!("watch --json -- node {words}"));
        command.env("NODE_PATH", &modules).env("NODE_OPTIONS", "--no-deprecation").done().exits(0)
    };
    let report = watch("slow.js").says("NODE_OPTIONS is --no-deprecation\n").json();
    holds(&report["recommendation"], "Speed up toTensor at slow.js:");
    // With such a flag Node could refuse the sampler, so it gets none.
    assert_eq!(items(&watch("--title=permission slow.js cured").json()["own_code"]).len(), 0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_slow_method_in_dotnet_is_named() {
    let desk = Desk::new();
    let Some(program) = super::native::dotnet(&desk, super::native::runtime(&desk).parent().unwrap()) else { return };
    let mut command = desk.command("watch --json --");
    command.args(&program).args(["model.onnx", "cpu", "40", "slow"]).env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
    let report = command.done().exits(0).json();
    holds(&report["recommendation"], "Speed up Picture.Normalize");
    assert!(report["own_code"][0]["file"].is_null());
}

#[test]
fn padding_is_suspected_and_then_measured_with_the_same_answers() {
    let desk = Desk::new();
    let padded = format!("LENGTH = 16384\n{PADDED}");
    let Some(report) = watched(&desk, &padded) else { return };
    holds(&finding(&report, "padding").unwrap()["evidence"], "of its 16,384 positions on average");
    assert!(finding(&watched(&desk, &format!("LENGTH = 0\n{PADDED}")).unwrap(), "padding").is_none());

    let tuned = on(&desk, "tune --json --offline --budget 2s --out tuned", &padded).unwrap().done().exits(0).json();
    let edit = &tuned["tuning"]["examined"]["edits"][0];
    assert_eq!(each(&edit["twins"], "way"), ["trimmed", "sorted"]);
    assert!(items(&edit["twins"]).iter().all(|twin| twin["agrees"] == true && twin["max_rel_error"] == 0.0), "{edit}");
    let measured = finding(&tuned, "padding").unwrap();
    holds(&measured["evidence"], "with the same answers");
    assert!(number(&measured["at_stake_ms"]) < number(&edit["calls_ms"]));
    assert_eq!(desk.json("report tuned")["findings"], tuned["findings"]);
}

#[test]
fn an_edit_that_changes_the_answers_is_not_advised() {
    let desk = Desk::new();
    let Some(mut tune) = on(
        &desk,
        "tune --json --offline --budget 2s",
        &format!("LENGTH = 512\n{PADDED}").replace("embedder", "ignores-its-mask"),
    ) else {
        return;
    };
    let tuned = tune.done().exits(0).json();
    assert!(
        finding(&tuned, "padding").is_none() && tuned["reasons"].to_string().contains("changes its answers"),
        "{tuned}"
    );
}

#[test]
fn only_calls_that_are_independent_and_not_paced_could_be_batched() {
    let desk = Desk::new();
    let could_batch =
        |calls: &str| Some(finding(&watched(&desk, &format!("{ONE_AT_A_TIME}{calls}"))?, "could-batch").is_some());
    let Some(is_suspected) = could_batch("for row in rows: score(row)") else { return };
    assert!(is_suspected);
    let replay = desk.json("tune seen --goal throughput --ep cpu --budget 4s");
    assert!(replay.to_string().contains("batch=4"), "{replay}");

    let fed_back = "last = rows[0]\nfor row in rows: row.flat[:8] = last.flat[:8]; last = score(row)";
    assert_eq!(could_batch(fed_back), Some(false));
    assert_eq!(could_batch("for row in rows[:1500]: score(row); time.sleep(0.002)"), Some(false));
}

#[cfg(unix)]
#[test]
fn a_server_is_watched_under_a_load_and_the_next_command_repeats_all_of_it() {
    let desk = Desk::new();
    let server = "session = ort.InferenceSession(open('prepared').read().strip())
while not os.path.exists('request'): time.sleep(0.05)
call(session); open('answer', 'w').close(); time.sleep(600)";
    desk.write("app.py", format!("{}{server}", super::START));
    let Some((_, python)) = crate::support::tools::python() else { return };
    let load = "touch request; until test -e answer; do sleep 0.1; done";
    let mut command = desk.command("watch --out seen --prepare");
    command.args(["echo conv.onnx > prepared", "--load", load, "--"]).arg(&python).args(["app.py", "a secret"]);
    let next =
        format!("tune --load '{load}' --prepare 'echo conv.onnx > prepared' -- {} app.py 'a secret'", python.display());
    command.done().exits(0).says(&next).says("1x3x8x8");
    assert!(!desk.read("seen/summary.md").contains("secret") && desk.json("report seen")["exit"].is_null());

    let mut stopped = watching(&Desk::new(), "--json --duration 0s", "").unwrap();
    stopped.current_dir(desk.path("")).done().exits(2).says("would do nothing");
}
