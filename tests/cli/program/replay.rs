//! How far a replay stands for its program, and what else takes a capture.

use serde_json::json;

use super::on;
use crate::support::{Desk, Done, each, finding, holds, items, number};

#[test]
fn one_large_call_among_many_is_timed_and_counts_as_one() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL)
for number in range(201): call(session, 1200 if number == 77 else 8)";
    let Some(mut command) = on(&desk, "watch --json --out seen", program) else { return };
    let seen = command.done().exits(0).json();
    let own = &desk.json("tune seen --ep cpu --goal memory --budget 1s")["candidates"][0];
    let shapes = items(&own["model"]["inputs"][0]["shapes"]);
    let large = shapes.iter().position(|shape| shape[2] == 1200).unwrap();
    let is_one_in_200 = |share: &serde_json::Value| (200.0 * number(share) - 1.0).abs() < 1e-9;
    assert!(is_one_in_200(&own["model"]["weights"][large]));
    assert!(number(&own["peak_memory_bytes"]) > 0.5 * number(&seen["process"]["peak_bytes"]));
    assert!(number(&own["phases"]["steady"]["ms"]) < number(&own["latency"]["max"]) / 50.0);

    // With no time for it in every turn, it is made once.
    let hurried = &desk.json("seen --ep cpu,cpu:threads=1 --rounds 1 --budget 1ms")["candidates"][1];
    assert!(is_one_in_200(&hurried["details"]["outsized"]["share"]) && hurried["agreement"]["agrees"] == true);
    assert!(number(&hurried["peak_memory_bytes"]) > 0.5 * number(&seen["process"]["peak_bytes"]));

    let capacity = desk.json("capacity seen --ep cpu --slo p50=1s --budget 1s");
    assert_eq!([&capacity["job"], &capacity["candidates"][0]["model"]["inputs"][0]["origin"]], ["capacity", "given"]);
}

#[test]
fn a_warm_up_with_zeros_neither_calibrates_nor_judges_alone() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL)
for number in range(200): session.run(None, {'x': image(8) * number})";
    let Some(mut command) = on(&desk, "watch --out seen", program) else { return };
    command.done().exits(0);
    let record = desk.json("seen --ep cpu --ep cpu:convert=int8 --ep cpu:model=conv-eight-times.onnx --rounds 1");
    assert_eq!(record["candidates"][1]["model"]["conversion"]["calibration"]["samples"], 16);
    assert!(number(&record["candidates"][1]["agreement"]["max_rel_error"]) > 0.0);
    assert_eq!(record["candidates"][2]["agreement"]["agrees"], false);
}

#[test]
fn calls_that_overlapped_get_a_caveat_and_are_capacitys_callers() {
    let desk = Desk::new();
    let program = "import threading; session = ort.InferenceSession(MODEL); start = threading.Barrier(3)
def work(): feed = {'x': image(400)}; start.wait(); [session.run(None, feed) for _ in range(30)]
threads = [threading.Thread(target=work) for _ in range(3)]
[thread.start() for thread in threads]; [thread.join() for thread in threads]";
    let Some(mut command) = on(&desk, "watch --json --out seen", program) else { return };
    let seen = command.done().exits(0).json();
    let record = desk.json("seen --ep cpu,cpu:threads=1 --rounds 3");
    assert!(each(&record["decision"]["caveats"], "code").contains(&"calls-overlapped"));
    holds(&record["next"], "epbench --ep cpu:threads=1 -- python");
    let load = &desk.json("capacity seen --ep cpu --slo p50=1s --budget 1s")["candidates"][0]["workload"];
    assert_eq!([&load["callers"], &load["shared_session"]], [&seen["process"]["most_in_flight"], &json!(true)]);
}

#[test]
fn two_captures_show_whether_a_fix_helped() {
    let desk = Desk::new();
    let program = "for _ in range(int(sys.argv[1])): session = ort.InferenceSession(MODEL)
call(session); time.sleep(4 * (sys.argv[1] != '1'))";
    for (out, sessions) in [("slow", "3"), ("fixed", "1")] {
        let Some(mut command) = on(&desk, &format!("watch --json --out {out}"), program) else { return };
        let seen = command.arg(sessions).done().exits(0).json();
        assert_eq!(finding(&seen, "session-recreated").is_some(), out == "slow");
    }
    desk.run("diff slow fixed").exits(0).says("Better:\n- as-is, whole run").says("[session-recreated] is gone");
    desk.run("diff fixed slow").exits(1).says("slower in its whole run").says("[session-recreated] is new");
    desk.run_with("diff slow", crate::support::in_repository("results/example")).exits(2).says("give two of one kind");
}
