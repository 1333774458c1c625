//! What the watcher must not do to a program, or to its user.

use serde_json::Value;

use super::{counts, watching};
use crate::support::{Desk, Done, holds, items, number};

#[test]
fn a_program_that_closes_every_file_keeps_those_that_it_opens_next() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL); os.closerange(3, 1024)
files = [open(f'own-{number}', 'w') for number in range(8)]
for _ in range(5000): call(session)
for file in files: file.write('kept'); file.close()";
    let Some(mut command) = watching(&desk, "--json", program) else { return };
    assert_eq!(counts(&command.done().exits(0).json()), [[1.0, 5000.0, 1.0]]);
    assert!((0..8).all(|number| desk.read(&format!("own-{number}")) == "kept"));
}

#[test]
fn texts_are_kept_only_if_they_are_small_and_the_replay_says_so() {
    let desk = Desk::new();
    let program = "session, texts = ort.InferenceSession('text.onnx'), ['short'] * 20_000 + ['long' * 12_500]
for given in (texts, numpy.array(texts, object), ['né', 'b']): session.run(None, {'text': given})";
    let Some(mut command) = watching(&desk, "--json", program) else { return };
    assert!(number(&command.done().exits(0).json()["process"]["peak_bytes"]) < 300e6);
    assert_eq!(desk.path("seen/private/inputs").read_dir().unwrap().count(), 1);
    desk.run("seen --ep cpu --rounds 1").exits(0).says("invented values for text, where the program's were not kept");
}

#[test]
fn sessions_of_any_class_and_their_copies_are_counted() {
    let desk = Desk::new();
    let program = "import copy, threading
class Odd(ort.InferenceSession):
    def __eq__(self, other): return True
options = ort.SessionOptions(); options.intra_op_num_threads = 2
session, ended = Odd(MODEL, options), threading.Event(); call(session); call(copy.copy(session))
feed = {'x': image(8)}; session.run_async(None, feed, lambda *_: ended.set(), None); ended.wait()";
    let Some(mut command) = watching(&desk, "--json", program) else { return };
    assert_eq!(counts(&command.done().exits(0).json()), [[1.0, 3.0, 1.0]]);
}

#[cfg(unix)]
#[test]
fn a_full_disk_puts_nothing_into_the_programs_standard_error() {
    let desk = Desk::new();
    let program =
        "import resource; session = ort.InferenceSession(MODEL); os.dup2(os.open('err', os.O_CREAT | os.O_WRONLY), 2)
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)); call(session, 200)";
    let Some(mut command) = watching(&desk, "--json", program) else { return };
    assert_eq!(counts(&command.done().exits(0).json()), [[1.0, 1.0, 1.0]]);
    assert_eq!((&*desk.read("err"), desk.path("seen/private/inputs").read_dir().unwrap().count()), ("", 0));
}

#[cfg(unix)]
#[test]
fn a_temporary_folder_that_cannot_be_written_is_named() {
    Desk::new().command("watch -- true").env("TMPDIR", "/dev/null").done().exits(4).says("set TMPDIR to another");
}

#[cfg(unix)]
#[test]
fn a_daemon_is_followed() {
    let desk = Desk::new();
    let program = "if os.fork(): os._exit(0)
os.setsid()
if os.fork(): os._exit(0)
time.sleep(1.5); call(ort.InferenceSession(MODEL))";
    let Some(mut command) = watching(&desk, "--json", program) else { return };
    assert_eq!(counts(&command.done().exits(0).json()), [[1.0, 1.0, 1.0]]);
}

#[cfg(unix)]
#[test]
fn calls_that_cannot_be_written_are_counted_in_a_note() {
    let desk = Desk::new();
    let program = "session = ort.InferenceSession(MODEL)
if os.getuid() == 0: os.setuid(65534)
else: os.rename('seen/private/events', 'seen/private/away')
for _ in range(3000): call(session)
if os.path.exists('seen/private/away'): os.rename('seen/private/away', 'seen/private/events')";
    let Some(mut command) = watching(&desk, "--json", program) else { return };
    let report = command.done().exits(0).json();
    let missed = 3000.0 - counts(&report)[0][1];
    holds(&report["notes"][0], &format!("{missed} calls could not be recorded"));
    holds(&report["recommendation"], "Too many calls could not be recorded");
}

#[test]
fn a_temporary_model_is_replayed_with_its_weights_and_lost_inputs_are_named() {
    let desk = Desk::new();
    let program = "import shutil, tempfile
with tempfile.TemporaryDirectory() as folder:
    for name in ('external.onnx', 'external.bin'): shutil.copy(name, folder)
    call(ort.InferenceSession(os.path.join(folder, 'external.onnx')))";
    let Some(mut command) = watching(&desk, "", program) else { return };
    command.done().exits(0);
    let origin = |replay: &Value| replay["candidates"][0]["model"]["inputs"][0]["origin"].clone();
    let whole = desk.json("seen --ep cpu --rounds 1");
    assert!(origin(&whole) == "given" && !whole["warnings"].to_string().contains("invented"));
    std::fs::remove_dir_all(desk.path("seen/private/inputs")).unwrap();
    let without = desk.json("seen --ep cpu --rounds 1");
    assert_eq!(origin(&without), "invented");
    holds(&items(&without["warnings"])[0], "are gone from the capture");
}

#[cfg(unix)]
mod signals {
    use std::io::{BufRead, BufReader, Read};
    use std::os::unix::process::CommandExt;
    use std::process::{Child, ChildStdout, Stdio};

    use super::*;

    struct Running {
        watcher: Child,
        program: i32,
        output: BufReader<ChildStdout>,
    }

    /// The program has made five calls, and then does `rest`. Nothing reads epbench's standard error.
    fn start(desk: &Desk, before: &str, rest: &str) -> Option<Running> {
        let program = format!(
            "import signal\n{before}\nsession = ort.InferenceSession(MODEL); [call(session) for _ in range(5)]
print(os.getpid(), flush=True)\n{rest}"
        );
        let mut command = watching(desk, "", &program)?;
        // SAFETY: `signal` may be called after a fork. Tests that run in the background inherit an ignored Ctrl-C.
        unsafe {
            command.process_group(0).pre_exec(|| {
                [libc::SIGINT, libc::SIGHUP].into_iter().for_each(|signal| _ = libc::signal(signal, libc::SIG_DFL));
                Ok(())
            });
        }
        let mut watcher = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut pid, mut output) = (String::new(), BufReader::new(watcher.stdout.take().unwrap()));
        output.read_line(&mut pid).unwrap();
        drop(watcher.stderr.take());
        Some(Running { watcher, program: pid.trim().parse().unwrap(), output })
    }

    impl Running {
        fn send(&self, signal: i32, whom: &str) {
            let epbench = self.watcher.id() as i32;
            let target = [("program", self.program), ("epbench", epbench), ("group", -epbench)];
            // SAFETY: a plain system call, to processes that this test started.
            unsafe { libc::kill(target.into_iter().find(|(name, _)| *name == whom).unwrap().1, signal) };
        }
    }

    #[test]
    fn a_program_that_is_ended_still_gets_its_report() {
        use libc::{SIGHUP, SIGINT, SIGKILL, SIGSEGV, SIGTERM};
        let cases = [(SIGKILL, "program"), (SIGSEGV, "program"), (SIGTERM, "epbench"), (SIGINT, "epbench")];
        for (signal, whom) in cases.into_iter().chain([(SIGINT, "group"), (SIGHUP, "group")]) {
            let desk = Desk::new();
            let Some(mut running) = start(&desk, "", "time.sleep(600)") else { return };
            running.send(signal, whom);
            assert_eq!(running.watcher.wait().unwrap().code(), Some(128 + signal));
            let report: Value = serde_json::from_str(&desk.read("seen/result.json")).unwrap();
            assert_eq!((counts(&report), number(&report["exit"])), (vec![[1.0, 5.0, 1.0]], (128 + signal).into()));
        }
    }

    #[test]
    fn a_signal_that_the_program_handles_reaches_it_once() {
        for (signal, whom) in [(libc::SIGUSR1, "epbench"), (libc::SIGUSR1, "group"), (libc::SIGINT, "group")] {
            let desk = Desk::new();
            let handler = format!("got = []; signal.signal({signal}, lambda *_: got.append(1))");
            let rest = "while not got: time.sleep(0.01)\ntime.sleep(1.5); print(len(got))";
            let Some(mut running) = start(&desk, &handler, rest) else { return };
            running.send(signal, whom);
            let mut times = String::new();
            running.output.read_to_string(&mut times).unwrap();
            assert_eq!((running.watcher.wait().unwrap().code(), times.trim()), (Some(0), "1"), "{signal} {whom}");
        }
    }

    #[test]
    fn what_was_recorded_before_epbench_was_killed_is_reported_and_replayed() {
        let desk = Desk::new();
        let Some(mut running) = start(&desk, "", "time.sleep(600)") else { return };
        running.send(libc::SIGKILL, "group");
        running.watcher.wait().unwrap();
        let report = desk.json("report seen");
        assert_eq!((counts(&report), &report["exit"]), (vec![[1.0, 5.0, 1.0]], &Value::Null));
        assert!(desk.read("seen/summary.md").contains("did not see the program end"));
        assert_eq!(desk.json("seen --ep cpu --rounds 1")["candidates"][0]["model"]["inputs"][0]["origin"], "given");
    }
}
