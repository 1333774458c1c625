//! Programs whose models epbench rewrites.

use super::on;
use crate::support::{Desk, Done, Output, each};

/// It prints a sum for each call. `CALLS` has the feeds.
const SUMS: &str = "options = ort.SessionOptions(); options.log_severity_level = 1
session = ort.InferenceSession(MODEL, options)
print(session.get_inputs()[0].shape, session.get_modelmeta().custom_metadata_map)
for feed in CALLS: print(repr(session.run(None, feed)[0].astype('float64').sum().item()))";

/// Runs that as it is and with `keys`, and gives what the second run printed. Both must show the same model, and the
/// same sums but for rounding.
#[track_caller]
fn same_answers(desk: &Desk, keys: &str, model: &str, calls: &str) -> Option<(Output, Output)> {
    let noise = "def noise(side): return {'x': numpy.random.default_rng(side).random((1, 3, side, side), 'float32')}";
    let program = format!("{noise}\nMODEL, CALLS = {model}, [{calls}]\n{SUMS}");
    let run = |spec: &str| Some(on(desk, &format!("with {spec}"), &program)?.done().exits(0));
    let (own, other) = (run("as-is")?, run(&format!("as-is:{keys}"))?);
    assert_eq!(own.stdout.lines().count(), other.stdout.lines().count());
    for (expected, actual) in own.stdout.lines().zip(other.stdout.lines()) {
        match (expected.parse::<f64>(), actual.parse::<f64>()) {
            (Ok(expected), Ok(actual)) => assert!((actual / expected - 1.0).abs() < 1e-4, "{expected} {actual}"),
            _ => assert_eq!(expected, actual),
        }
    }
    Some((own, other))
}

fn sessions(output: &Output) -> usize {
    output.stderr.matches("Session successfully initialized").count()
}

#[test]
fn a_file_and_a_model_in_memory_are_rewritten() {
    let desk = Desk::new();
    for model in ["'spelt-out.onnx'", "open('spelt-out.onnx', 'rb').read()"] {
        let Some((own, other)) = same_answers(&desk, "rewrite=1", model, "noise(8), noise(30)") else { return };
        // Folded weights round in another way.
        assert!(own.stdout != other.stdout && sessions(&other) == 1);
        other.says("epbench fused 1 activation");
    }
}

#[test]
fn a_model_that_takes_no_invented_sizes_is_checked_with_those_of_its_first_call() {
    let desk = Desk::new();
    // Its content is new, so no earlier test has left its rewrite in the cache.
    let unique = desk.path("").to_string_lossy().into_owned().into_bytes();
    let description = [vec![6 << 3 | 2, unique.len().min(127) as u8], unique.into_iter().take(127).collect()].concat();
    desk.write("new.onnx", [std::fs::read(desk.path("spelt-out-in-fives.onnx")).unwrap(), description].concat());
    for expected in [2, 1] {
        let Some((own, other)) = same_answers(&desk, "rewrite=1", "'new.onnx'", "noise(10), noise(30)") else { return };
        assert!(own.stdout != other.stdout && !other.stderr.contains("warning: "), "{}", other.stderr);
        assert_eq!(sessions(&other), expected);
    }
}

#[test]
fn a_call_with_another_size_or_with_its_own_weights_gets_the_original() {
    let desk = Desk::new();
    let calls = "noise(8), noise(8), noise(8), noise(30), noise(30), noise(8)";
    let Some((_, fixed)) = same_answers(&desk, "fixed=1", "'external.onnx'", calls) else { return };
    assert_eq!(sessions(&fixed.says("fixed 3 free axes")), 2);
    same_answers(&desk, "fixed=1", "'conv.onnx'", "noise(8), noise(9)").unwrap().1.says("fixed=1 changed nothing");

    let calls = "noise(8), {**noise(8), 'w': numpy.ones((3, 3, 3, 3), 'float32')}, noise(8)";
    let (_, other) = same_answers(&desk, "rewrite=1", "'listed-weights.onnx'", calls).unwrap();
    assert_eq!(sessions(&other.says("made constants of 1 weight")), 2);
}

#[test]
fn a_program_keeps_a_model_whose_rewrite_cannot_be_checked() {
    let desk = Desk::new();
    let program = "print(numpy.isnan(call(ort.InferenceSession('listed-nan.onnx'))[0]).all())";
    let Some(mut command) = on(&desk, "with as-is:rewrite=1", program) else { return };
    command.done().exits(3).says("True").says("for listed-nan.onnx, a rewrite that cannot be checked is not used");
}

#[test]
fn a_comparison_takes_fp32_and_a_rewrite_and_leaves_their_files() {
    let desk = Desk::new();
    let program = "call(ort.InferenceSession('spelt-out.onnx'))
print(ort.InferenceSession('conv-fp16.onnx').run(None, {'x': image(8).astype('float16')})[0].dtype)";
    let words = "--ep as-is:rewrite=1,as-is:convert=fp32 --rounds 1 --json --out out";
    let Some(mut command) = on(&desk, words, program) else { return };
    let record = command.done().exits(0).json();
    for (place, model) in [(1, 0), (2, 1)] {
        let candidate = &record["candidates"][place];
        assert_eq!(each(&candidate["rewrites"], "from"), ["spelt-out.onnx", "conv-fp16.onnx"]);
        assert_eq!(candidate["standing"], "agrees", "{}", candidate["agreement"]);
        assert!(desk.path("out/private").join(candidate["rewrites"][model]["file"].as_str().unwrap()).is_file());
    }
}

#[test]
fn tuned_code_says_which_model_its_new_file_is_for() {
    let desk = Desk::new();
    // It sleeps unless it rounds in another way than in its first run, which is as it is.
    let program = "import pathlib, time
feed, first = {'x': numpy.random.default_rng(1).random((1, 3, 30, 30), 'float32')}, pathlib.Path('first')
answers = [ort.InferenceSession(model).run(None, feed)[0] for model in ['spelt-out.onnx', 'listed-weights.onnx']]
first.exists() or first.write_bytes(answers[0].tobytes())
time.sleep(0.5 * (first.read_bytes() == answers[0].tobytes()))";
    let Some(mut command) = on(&desk, "tune --ep as-is:rewrite=1 --budget 12s --json", program) else { return };
    let record = command.done().exits(0).json();
    let code = record["tuning"]["code"]["python"].to_string();
    let names =
        |model| code.contains(&format!("only for {model}.onnx")) && code.contains(&format!("{model}-rewritten"));
    assert!(names("spelt-out") != names("listed-weights"), "{code}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_native_program_gets_a_rewritten_model_with_fixed_sizes() {
    use crate::watch::native::{LINKED, link_to};

    let desk = Desk::new();
    desk.copy("tests/data/models/spelt-out.onnx", "conv.onnx");
    link_to(&desk, "cpu", "linked.exe", LINKED);
    let record = desk.run("--ep as-is:rewrite=1,fixed=1 --rounds 1 --json -- ./linked.exe").exits(0).json();
    let other = &record["candidates"][1];
    assert_eq!(each(&other["rewrites"][0]["changes"], "step"), ["activations", "folded", "fixed"]);
    assert!(other["standing"] == "agrees" && other["whole"]["models"][0]["calls"] == 5, "{}", other["whole"]);
}
