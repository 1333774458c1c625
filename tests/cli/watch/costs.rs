//! Memory, threads and overlap. What needs an idle machine is in `scripts/watch-waste.py`.

use serde_json::Value;

use super::watching;
use crate::support::{Desk, Done, finding, holds, number};

fn report(program: &str) -> Option<Value> {
    let desk = Desk::new();
    Some(watching(&desk, "--json", &format!("options = ort.SessionOptions()\n{program}"))?.done().exits(0).json())
}

#[cfg(any(target_os = "linux", windows))]
#[test]
fn memory_that_the_arena_keeps_is_found_and_is_gone_without_it() {
    let calls = "session = ort.InferenceSession(MODEL, options)
for step in range(20): call(session, 4000 if step == 10 else 8); time.sleep(0.02)";
    let Some(held) = report(calls) else { return };
    holds(&finding(&held, "memory-held").unwrap()["message"], "1 of its 20 calls had large inputs");
    let cured = report(&format!("options.enable_cpu_mem_arena = False\n{calls}")).unwrap();
    assert!(finding(&cured, "memory-held").is_none());
    // The output alone is 192 MB.
    assert!(number(&held["process"]["final_bytes"]) > 190e6 && number(&cured["process"]["peak_bytes"]) > 380e6);
    assert!(number(&cured["process"]["final_bytes"]) < 150e6, "{}", cured["process"]["final_bytes"]);
    let own = report("session = ort.InferenceSession(MODEL); kept = [call(session, 800) for _ in range(20)]").unwrap();
    assert!(finding(&own, "memory-held").is_none() && number(&own["process"]["final_bytes"]) > 150e6);
}

#[test]
fn an_output_that_was_freed_just_before_the_end_is_not_held() {
    let program = "options.enable_cpu_mem_arena = False; session = ort.InferenceSession(MODEL, options)
large = image(4000); output = session.run(None, {'x': large}); time.sleep(0.02)
call(session); del large, output; call(session)";
    let Some(seen) = report(program) else { return };
    // The large input and its output are 192 MB each.
    let [peak, end] = ["peak_bytes", "final_bytes"].map(|key| number(&seen["process"][key]));
    assert!(peak > 380e6 && end < 150e6, "{peak} and {end}");
}

#[cfg(target_os = "linux")]
#[test]
fn threads_and_calls_are_held_against_the_cores_that_the_process_may_use() {
    let program = |threads: usize, callers: usize| {
        report(&format!(
            "import threading
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); options.intra_op_num_threads = {threads}
session, feed, end = ort.InferenceSession(MODEL, options), {{'x': image(1000)}}, time.time() + 1.5
def work():
    while time.time() < end: session.run(None, feed)
callers = [threading.Thread(target=work) for _ in range({callers})]
[caller.start() for caller in callers]; [caller.join() for caller in callers]"
        ))
    };
    let Some(crowded) = program(4, 1) else { return };
    holds(&finding(&crowded, "too-many-threads").unwrap()["message"], "4 threads, and the process may use 1 core");
    let server = program(1, 4).unwrap();
    holds(&finding(&server, "calls-overlap").unwrap()["message"], "and 4 at most");
    assert!(finding(&server, "too-many-threads").is_none() && finding(&crowded, "calls-overlap").is_none());
    let cured = program(1, 1).unwrap();
    assert!(finding(&cured, "too-many-threads").is_none() && finding(&cured, "calls-overlap").is_none());
    let (process, session) = (&cured["process"], &cured["sessions"][0]);
    assert_eq!([&process["cores"], &process["most_in_flight"], &session["threads"]], [1; 3]);
    assert!(number(&process["cpu_in_calls_ms"]) > number(&process["cpu_between_calls_ms"]));
    assert!(number(&session["p99_ms"]) >= number(&session["p50_ms"]) && number(&session["calls_per_second"]) > 0.0);
}

#[test]
fn a_decoders_first_steps_are_apart_from_its_later_ones() {
    let program = "session = ort.InferenceSession('decoder.onnx')
for prompt in (5, 9):
    for past, new in [(0, prompt)] + [(prompt + step, 1) for step in range(3)]:
        tokens, mask = numpy.ones((1, new), 'int64'), numpy.ones((1, past + new), 'int64')
        session.run(None, {'input_ids': tokens, 'attention_mask': mask, 'past_key': numpy.ones((1, past, 2), 'float32')})";
    let Some(report) = report(program) else { return };
    let steps = &report["sessions"][0]["steps"];
    assert_eq!([&steps["first"]["calls"], &steps["later"]["calls"]], [2, 6]);
}

#[test]
fn preloading_counts_as_importing_and_a_bindings_copies_as_the_call() {
    // Each of them is made to take a known time, inside the binding.
    let program = "session = ort.InferenceSession(MODEL); binding = session.io_binding(); binding.bind_output('y')
class Slow:
    def __getattr__(self, name): time.sleep(0.2); return getattr(native, name)
for _ in range(2):
    native, binding._iobinding = binding._iobinding, Slow(); binding.bind_cpu_input('x', image(8))
    binding._iobinding = native; session.run_with_iobinding(binding)
    binding._iobinding = Slow(); binding.copy_outputs_to_cpu(); binding._iobinding = native
import platform
def system(): time.sleep(2); return 'Unknown'
platform.system = system; ort.preload_dlls()";
    let Some(report) = report(program) else { return };
    assert!(number(&report["time"]["import_ms"]) >= 2000.0, "{report}");
    assert!(number(&report["sessions"][0]["p50_ms"]) >= 400.0, "{report}");
}

#[test]
fn a_pool_of_live_sessions_is_not_one_that_is_created_again() {
    let pool = "pool = [ort.InferenceSession(MODEL) for _ in range(4)]\nfor session in pool * 3: call(session)";
    let Some(pooled) = report(pool) else { return };
    assert_eq!(finding(&pooled, "session-recreated"), None);
    let again = report("for _ in range(4): session = ort.InferenceSession(MODEL); call(session)").unwrap();
    assert!(finding(&again, "session-recreated").is_some());
}
