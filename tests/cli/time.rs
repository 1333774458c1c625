//! What takes a run's time besides its calls: gaps, suspensions, other programs and the profiler.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{Desk, finding, holds, items, number};

#[test]
fn a_gap_does_not_count_against_the_timeout() {
    Desk::new()
        .run("conv.onnx --ep cpu --gap 2s --timeout 3s --rounds 1")
        .exits(0)
        .says("Expected to take about")
        .says("After ");
}

#[test]
fn a_missing_p99_says_how_to_get_it() {
    let desk = Desk::new();
    let record = desk.json("conv.onnx --ep cpu --gap 5ms --rounds 1");
    assert!(
        items(&record["notes"]).iter().any(|note| note.as_str().unwrap().contains("--calls 300")),
        "{}",
        record["notes"]
    );
    let latency = &desk.json("conv.onnx --ep cpu --gap 5ms --rounds 1 --calls 300")["candidates"][0]["latency"];
    assert!(number(&latency["samples"]) >= 300.0 && number(&latency["p99"]) > 0.0);
}

#[test]
fn a_busy_machine_is_named() {
    let (desk, is_over) = (Desk::new(), AtomicBool::new(false));
    let done = std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get().div_ceil(2) {
            scope.spawn(|| {
                while !is_over.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        let done = desk.run("conv.onnx --ep cpu:threads=1 --rounds 4 --json");
        is_over.store(true, Ordering::Relaxed);
        done
    });
    let record = done.exits(0).json();
    holds(&finding(&record, "machine-busy").expect("no finding")["evidence"], "Other programs used");
    assert!(number(&record["other_programs"]["cores_used"]) <= number(&record["other_programs"]["cores"]));
}

#[cfg(unix)]
#[test]
fn a_suspension_counts_against_neither_the_timeout_nor_the_times() {
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use crate::support::{Done, Output};

    let desk = Desk::new();
    let mut command = desk.command("conv.onnx --ep cpu --rounds 12 --timeout 5s --json");
    let mut child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(said.any(|line| line.starts_with("Expected")));
    for (wait_s, signal) in [(1, "-STOP"), (6, "-CONT")] {
        std::thread::sleep(Duration::from_secs(wait_s));
        Command::new("sh").args(["-c", &format!("kill {signal} -{}", child.id())]).done().exits(0);
    }
    let record = Output::from(child.wait_with_output().unwrap()).exits(0).json();
    holds(&record["warnings"][0], "suspended");
    assert_eq!(items(&record["candidates"][0]["rounds"]).len(), 12);
    assert!(number(&record["candidates"][0]["latency"]["max"]) < 6000.0);
}
