//! Workers that misbehave, and parents that are stopped.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::native::LINUX;
use crate::support::{Desk, Done, Output, each, holds, items, why_not};

/// A runtime that does this as soon as it is loaded.
fn runtime(desk: &Desk, name: &str, body: &str) {
    let headers = ["stdio", "unistd"].map(|header| format!("#include <{header}.h>\n")).concat();
    desk.compile(LINUX, name, &format!("{headers}__attribute__((constructor)) void start(void) {{ {body} }}"), "");
}

#[track_caller]
fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let begun = Instant::now();
    while begun.elapsed() < Duration::from_secs(300) {
        if let Some(found) = look() {
            return found;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    panic!("it did not happen")
}

fn start(desk: &Desk, arguments: &str) -> Child {
    desk.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A process's state letter and its parent, while it exists.
fn state(pid: &str) -> Option<(String, String)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').map(str::to_owned);
    fields.next().zip(fields.next())
}

/// The workers that have been seen waiting for their turn, once there have been that many.
fn waiting_workers(parent: &Child, count: usize) -> Vec<String> {
    let mut seen = Vec::new();
    eventually(|| {
        let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name().display().to_string());
        let waiting =
            all.filter(|pid| state(pid) == Some(("T".into(), parent.id().to_string())) && !seen.contains(pid));
        seen.extend(waiting.collect::<Vec<_>>());
        (seen.len() >= count).then(|| seen.clone())
    })
}

fn signal(name: &str, pid: &str) {
    Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).done().exits(0);
}

#[test]
fn the_converter_ends_with_a_killed_epbench() {
    let desk = Desk::new();
    desk.run("setup convert").exits(0);
    let mut parent = start(&desk, "conv-eight-times.onnx --ep cpu:convert=fp16 --rounds 1");
    let converter = eventually(|| {
        let converts = |pid: &String| {
            std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|words| words.contains("job.json"))
        };
        let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name().display().to_string());
        all.filter(converts).find(|pid| state(pid).is_some_and(|(_, of)| of == parent.id().to_string()))
    });
    // It could otherwise just finish.
    signal("STOP", &converter);
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually(|| state(&converter).is_none_or(|(letter, _)| letter == "Z").then_some(()));
}

#[test]
fn a_worker_that_crashes_hangs_or_floods_costs_only_its_candidate() {
    let desk = Desk::new();
    runtime(
        &desk,
        "crash.so",
        r#"fprintf(stderr, "\033[31mlast words in /home/jo/x on hostname=secret\n"); *(volatile int *)0 = 1;"#,
    );
    runtime(&desk, "hang.so", "for (;;) pause();");
    runtime(&desk, "flood.so", r#"for (;;) printf("%4000s\n", "{\"Ok\": 1}");"#);
    let specs = "--ep cpu:runtime=crash.so --ep cpu:runtime=hang.so --ep cpu:runtime=flood.so --ep cpu";
    let record = desk.run(&format!("conv.onnx {specs} --rounds 1 --timeout 15s --json")).exits(3).json();
    let candidates = &record["candidates"];
    assert_eq!(each(candidates, "status"), ["failed", "failed", "failed", "measured"]);
    for (place, cause) in ["SIGSEGV", "raise --timeout", "printed more than"].into_iter().enumerate() {
        holds(&why_not(&candidates[place]), cause);
    }
    assert_eq!(candidates[0]["log"][0], "last words in ~/x on hostname=HOST");
}

#[test]
fn a_candidate_with_a_killed_round_is_not_compared() {
    let desk = Desk::new();
    let parent = start(&desk, "conv.onnx --ep cpu,cpu --rounds 4 --gap 100ms --json");
    signal("KILL", &waiting_workers(&parent, 3)[2]);
    let record = Output::from(parent.wait_with_output().unwrap()).exits(3).json();
    let failed: Vec<_> =
        items(&record["candidates"]).iter().filter(|candidate| candidate["status"] == "failed").collect();
    assert_eq!((failed.len(), items(&record["comparisons"]).len()), (1, 0));
    holds(&why_not(failed[0]), "was killed");
}

#[test]
fn ctrl_c_saves_the_complete_rounds() {
    let desk = Desk::new();
    let parent = start(&desk, "conv.onnx --ep cpu,cpu --rounds 5000 --out out");
    waiting_workers(&parent, 5);
    signal("INT", &parent.id().to_string());
    Output::from(parent.wait_with_output().unwrap()).exits(130).says("interrupted");
    let record = desk.json("report out");
    let rounds = [0, 1].map(|place| items(&record["candidates"][place]["rounds"]).len());
    assert!(rounds[0] >= 2 && rounds[0] == rounds[1], "{rounds:?}");
}

#[test]
fn no_worker_outlives_a_killed_parent() {
    let desk = Desk::new();
    runtime(
        &desk,
        "hang.so",
        r#"FILE *file = fopen("pid", "w"); fprintf(file, "%d", getpid()); fclose(file); for (;;) pause();"#,
    );
    let mut parent = start(&desk, "conv.onnx --ep cpu:runtime=hang.so");
    let worker = eventually(|| std::fs::read_to_string(desk.path("pid")).ok().filter(|pid| !pid.is_empty()));
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually(|| state(&worker).is_none_or(|(letter, _)| letter == "Z").then_some(()));
}

#[test]
fn a_driver_with_no_libraries_gives_the_setup_command() {
    let desk = Desk::new();
    desk.driver(12080);
    let record = desk.json("conv.onnx --lib-dir driver --rounds 1");
    holds(&record["recommendation"], "The made-up GPU in this machine was not measured. Run: epbench setup cuda");
    assert_eq!(each(&record["candidates"], "status"), ["measured", "unavailable", "unavailable"]);
    holds(&why_not(&record["candidates"][2]), "several GB for TensorRT");
    desk.library(LINUX, "driver/libnvinfer.so.10", "infer", "", "");
    let by_hand = desk.run("conv.onnx --ep tensorrt --lib-dir driver").exits(3).says("\n    epbench setup cuda\n");
    assert!(!by_hand.stdout.contains("several GB"), "{}", by_hand.stdout);
}

#[test]
fn a_gpu_runtime_that_crashes_without_a_driver_blames_the_driver() {
    let desk = Desk::new();
    runtime(&desk, "crash.so", "*(volatile int *)0 = 1;");
    // The toolkit's stub, which hides any real driver.
    desk.driver(0);
    desk.run("conv.onnx --ep cuda --runtime crash.so --lib-dir driver").exits(3).says("no NVIDIA driver found");
}
