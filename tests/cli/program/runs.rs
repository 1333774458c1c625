//! What each of a program's many runs gets, does and leaves.

use std::io::Write;
use std::process::Stdio;

use super::on;
use crate::support::{Desk, Done, Output, each, holds, why_not};

const ONE_ROUND: &str = "--ep as-is:threads=1 --rounds 1 --out out --json";

#[test]
fn a_program_that_uses_its_input_up_is_stopped_unless_that_is_put_back() {
    let desk = Desk::new();
    let program = "import random; session = ort.InferenceSession(MODEL); call(session)
if os.path.exists('todo'): [call(session) for _ in range(random.randrange(140, 160))]; os.remove('todo')";
    desk.write("todo", "");
    let Some(mut command) = on(&desk, "--ep as-is:threads=1 --rounds 1", program) else { return };
    let output = command.done().exits(2).says("made 1 call, and not 1").says("give --prepare");
    assert_eq!(output.stdout, "");

    let prepared = |line: &str| {
        let mut command = desk.command("--ep as-is:threads=1 --rounds 2 --json --prepare");
        command.arg(line).arg("--").arg(crate::support::tools::python().unwrap().1).arg("app.py").done()
    };
    let record = prepared("echo more> todo").exits(0).json();
    assert_eq!(each(&record["candidates"], "status"), ["measured"; 2]);
    prepared("exit 7").exits(2).says("the --prepare command ended with exit code 7");
}

#[test]
fn a_set_up_under_which_the_program_does_other_work_gets_no_time() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL)
for _ in range(3 if session.get_session_options().intra_op_num_threads == 1 else 30): call(session)";
    let Some(mut command) = on(&desk, ONE_ROUND, program) else { return };
    let record = command.done().exits(3).json();
    holds(&why_not(&record["candidates"][1]), "made 3 calls, and not 30");
    assert_eq!(record["decision"]["choice"], "as-is");
}

#[test]
fn every_run_gets_all_that_is_piped_in_and_a_silent_pipe_holds_up_none() {
    let desk = Desk::new();
    let program = "call(ort.InferenceSession(MODEL)); first = input(); open('begun', 'w').close()
open('read', 'a').write(first + input() + ' ')";
    let Some(mut command) = on(&desk, ONE_ROUND, program) else { return };
    let mut running = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = running.stdin.take().unwrap();
    pipe.write_all(b"a\n").unwrap();
    while !desk.path("begun").exists() && running.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    std::thread::sleep(std::time::Duration::from_millis(1500));
    pipe.write_all(b"b\n").unwrap();
    // The pipe is still open.
    Output::from(running.wait_with_output().unwrap()).exits(0);
    assert_eq!(desk.read("read"), "ab ab ab ab ");
}

#[test]
fn of_a_long_output_the_start_and_the_end_are_kept() {
    let desk = Desk::new();
    let program = "call(ort.InferenceSession(MODEL)); print('start', '.' * 30_000_000, 'end', end='')";
    let Some(mut command) = on(&desk, ONE_ROUND, program) else { return };
    command.done().exits(0);
    let kept = desk.read("out/private/output/001-as-is.out.txt");
    assert!(kept.len() < 1_001_000 && kept.starts_with("start") && kept.ends_with("end") && kept.contains("29 MB"));
}

#[cfg(unix)]
#[test]
fn on_a_terminal_it_asks_once_for_each_command() {
    const TERMINAL: &str = "import os, pty, sys
answer, (child, terminal), said = sys.argv[1].encode(), pty.fork(), b''
if child == 0: os.execv(sys.argv[2], sys.argv[2:])
try:
    while piece := os.read(terminal, 4096):
        said += piece
        if answer and b'Go on?' in said: os.write(terminal, answer + b'\\n'); answer = None
except OSError: pass
sys.stdout.buffer.write(said); sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))";
    let (desk, Some((_, python))) = (Desk::new(), crate::support::tools::python()) else { return };
    let is_asked = |flags: &str, argument: &str, answer: &str, code: i32| {
        // A run that has no session ends the comparison at once.
        let mut typed = on(&desk, &format!("--ep cpu {flags}"), "open('ran', 'w')").unwrap();
        let mut command = std::process::Command::new(&python);
        command.args(["-c", TERMINAL, answer]).arg(typed.get_program()).args(typed.arg(argument).get_args());
        let output = command.current_dir(desk.path("")).env("EPBENCH_CACHE", desk.path("cache")).done().exits(code);
        assert_eq!(std::fs::remove_file(desk.path("ran")).is_ok(), code == 3, "{}", output.stdout);
        output.stdout.contains("Go on?")
    };
    assert!(is_asked("", "a", "n", 2) && is_asked("", "a", "y", 3) && !is_asked("", "a", "n", 3));
    assert!(!is_asked("--yes", "b", "n", 3) && is_asked("", "b", "n", 2));
}
