//! A worker process, seen from the parent. Whatever it does costs only the command in hand.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::clock::HostClock;
use super::traits::Worker;
use crate::failure::{Code, Failure};
use crate::text::{millis, pattern, printable, privacy, shorten, units};
use crate::worker::protocol::{Command, Envelope, Reply, Stage, Start};
use crate::{interrupt, os};

/// How often a waiting parent wakes to look for Ctrl-C.
const WAKE: Duration = Duration::from_millis(250);
const FLOOD_BYTES: u64 = 64_000_000;
const KEPT_BYTES: usize = 32 * 1024;
const KEPT_LINES: usize = 12;

enum Event {
    Reply(String),
    Closed,
    Flood,
    OutputEnded,
}

pub struct WorkerProcess {
    child: Child,
    exit: Option<ExitStatus>,
    commands: Sender<String>,
    events: Receiver<Event>,
    output: Arc<Mutex<VecDeque<u8>>>,
    output_ended: bool,
    timeout: Duration,
    clock: HostClock,
    origin: Instant,
    /// How many sets of inputs and how many callers its job has.
    load: (usize, usize),
    /// The time spent waiting for this process.
    busy: Duration,
    /// It gets to close its session before it is killed.
    tidies_up: bool,
}

impl WorkerProcess {
    pub fn start(
        mut command: std::process::Command,
        timeout: Duration,
        clock: HostClock,
        origin: Instant,
    ) -> std::io::Result<Self> {
        let begun = clock.now();
        // Native libraries print to stdout, so replies have a pipe of their own.
        let (replies, replies_end) = std::io::pipe()?;
        let (printed, printed_end) = std::io::pipe()?;
        command.stdin(Stdio::piped()).stdout(printed_end.try_clone()?).stderr(printed_end);
        let (mut child, greeting) = os::spawn(&mut command, replies_end)?;
        drop(command);
        let (sender, events) = mpsc::channel();
        let (commands, queue) = mpsc::channel::<String>();
        let _ = commands.send(greeting);
        // Written from a thread, because a worker that has hung no longer empties its pipe.
        if let Some(mut input) = child.stdin.take() {
            std::thread::spawn(move || queue.iter().try_for_each(|line| input.write_all((line + "\n").as_bytes())));
        }
        let output = Arc::default();
        std::thread::spawn({
            let output = Arc::clone(&output);
            let sender = sender.clone();
            move || keep_tail(printed, &output, &sender)
        });
        std::thread::spawn(move || {
            let lines = BufReader::new(replies).lines().map_while(Result::ok).map(Event::Reply);
            lines.chain([Event::Closed]).try_for_each(|event| sender.send(event)).is_ok()
        });
        Ok(Self {
            child,
            exit: None,
            commands,
            events,
            output,
            output_ended: false,
            timeout,
            origin,
            load: (1, 1),
            busy: clock.now() - begun,
            clock,
            tidies_up: false,
        })
    }

    /// Waits for a program that sends no reply to end. Gives its exit code, unless that is one of those with which
    /// Windows reports a crash.
    pub fn wait_for_exit(&mut self) -> Result<u8, Failure> {
        let Err(failure) = self.wait_for_reply(self.clock.now() + self.timeout) else { return Ok(0) };
        let code = self.exit.and_then(|exit| u8::try_from(exit.code()?).ok());
        if failure.code == Code::Crashed { code.ok_or(failure) } else { Err(failure) }
    }

    fn wait_for_reply(&mut self, deadline: Instant) -> Result<String, Failure> {
        let failure = loop {
            if interrupt::requested() {
                return Err(Code::Interrupted.because("interrupted"));
            }
            match self.events.recv_timeout(WAKE.min(deadline.saturating_duration_since(self.clock.now()))) {
                Ok(Event::Reply(line)) => return Ok(line),
                Ok(Event::OutputEnded) => self.output_ended = true,
                Ok(Event::Flood) => {
                    let limit = units::size(FLOOD_BYTES);
                    break Code::Crashed.because(format!("the worker was stopped after it printed more than {limit}"));
                }
                Ok(Event::Closed) | Err(RecvTimeoutError::Disconnected) => break self.obituary(),
                Err(RecvTimeoutError::Timeout) if self.clock.now() < deadline => {}
                Err(RecvTimeoutError::Timeout) => {
                    let cause = format!("the worker timed out after {}", humantime::format_duration(self.timeout));
                    break Code::TimedOut.because(cause).fix("raise --timeout if it needs longer");
                }
            }
        };
        self.end();
        Err(failure)
    }

    fn obituary(&mut self) -> Failure {
        // Its channel can close just before it exits, and killing it then would hide why it did.
        self.wait_for_output(Duration::from_secs(1));
        self.end();
        let status = self.exit.map_or_else(|| "unknown".to_owned(), |status| status.to_string());
        if self.exit.is_some_and(os::was_killed) {
            let failure = Code::Crashed.because(format!("the worker was killed ({status})"));
            failure.fix("if you did not do that, the system ran out of memory")
        } else {
            Code::Crashed.because(format!("the worker crashed ({status})"))
        }
    }

    fn wait_for_output(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while let (false, Some(left)) = (self.output_ended, deadline.checked_duration_since(Instant::now())) {
            self.output_ended =
                matches!(self.events.recv_timeout(left), Ok(Event::OutputEnded) | Err(RecvTimeoutError::Disconnected));
        }
    }
}

impl Worker for WorkerProcess {
    fn exchange(&mut self, command: Command) -> Reply<String> {
        if let Command::Start(Start { task }) = &command {
            self.tidies_up = task.setup.leaves_files();
            self.load = (task.feeds.len(), task.callers);
        }
        let begun = self.clock.now();
        let deadline = begun + self.timeout + command.most_idle(self.load.0, self.load.1);
        let request = serde_json::to_string(&Envelope { clock_ms: millis(begun - self.origin), command });
        let refuse = |cause| Code::BadInput.because(format!("{cause}")).fix("rename the file or its folder");
        let _ = self.commands.send(request.map_err(|cause| Stage::Input.fault(refuse(cause)))?);
        let line = self.wait_for_reply(deadline).map_err(|failure| Stage::Process.fault(failure))?;
        self.busy += self.clock.now() - begun;
        Ok(line)
    }

    fn suspend(&mut self) {
        if self.exit.is_none() {
            os::suspend(&self.child);
        }
    }

    fn resume(&mut self) {
        if self.exit.is_none() {
            os::resume(&self.child);
        }
    }

    /// Ends its input, at which it drops its session and exits.
    fn retire(&mut self) {
        self.commands = mpsc::channel().0;
        self.wait_for_output(Duration::from_secs(5));
    }

    fn end(&mut self) -> Duration {
        if self.exit.is_none() {
            let begun = self.clock.now();
            if self.tidies_up {
                self.resume();
                self.retire();
            }
            os::kill(&mut self.child);
            self.exit = os::wait(&mut self.child);
            self.busy += self.clock.now() - begun;
        }
        self.busy
    }

    fn last_lines(&mut self) -> Vec<String> {
        self.end();
        self.wait_for_output(Duration::from_secs(1));
        // On Windows the runtime logs in UTF-16 among other libraries' plain text.
        let bytes: Vec<u8> =
            self.output.lock().map(|tail| tail.iter().copied().filter(|&byte| byte != 0).collect()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let text = pattern!(r"\x1b\[[\d;]*m").replace_all(&text, "");
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = &lines[lines.len().saturating_sub(KEPT_LINES)..];
        last.iter().map(|line| shorten(&printable(&privacy::scrub(line)), 700)).collect()
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        self.end();
    }
}

fn keep_tail(mut printed: impl Read, tail: &Mutex<VecDeque<u8>>, events: &Sender<Event>) {
    let mut chunk = vec![0; KEPT_BYTES];
    let mut total = 0;
    while let (Ok(count @ 1..), Ok(mut tail)) = (printed.read(&mut chunk), tail.lock()) {
        tail.extend(&chunk[..count]);
        let surplus = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..surplus);
        total += count as u64;
        if total > FLOOD_BYTES {
            let _ = events.send(Event::Flood);
            total = 0;
        }
    }
    let _ = events.send(Event::OutputEnded);
}
