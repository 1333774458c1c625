//! A worker process, seen from the parent. Whatever it does costs only the command in hand.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::Fault;
use crate::error::{Error, Result};
use crate::text::units::{self, millis};
use crate::text::{pattern, printable, shorten};
use crate::worker::protocol::{Command, Reply, Request, Stage, WORKER_FLAG};
use crate::{interrupt, os};

/// How often a waiting parent wakes to look for Ctrl-C.
const WAKE: Duration = Duration::from_millis(250);
const FLOOD_BYTES: u64 = 64_000_000;
const KEPT_BYTES: usize = 32 * 1024;
const KEPT_LINES: usize = 12;
/// Drivers that keep compiled code on disk, and the variables that move their caches.
const CACHE_VARIABLES: [&str; 4] =
    ["CUDA_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH", "NEO_CACHE_DIR"];

#[derive(Debug, Clone)]
pub struct Launcher {
    program: PathBuf,
    timeout: Duration,
}

/// What a process that loads a runtime finds around it.
#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    /// Goes in front of the library search path.
    pub search: Vec<PathBuf>,
    /// Leaves this process's own search path out.
    pub isolated: bool,
    /// A private folder for on-disk caches.
    pub caches: Option<PathBuf>,
}

enum Event {
    Reply(String),
    Closed,
    Flood,
    OutputEnded,
}

pub struct Worker {
    child: Child,
    exit: Option<ExitStatus>,
    commands: Sender<String>,
    events: Receiver<Event>,
    output: Arc<Mutex<VecDeque<u8>>>,
    output_ended: bool,
    timeout: Duration,
    origin: Instant,
    /// The time spent waiting for this process.
    pub busy: Duration,
    /// It gets to close its session before it is killed.
    pub tidies_up: bool,
}

impl Surroundings {
    pub fn apply(&self, command: &mut std::process::Command) -> Result<()> {
        let inherited = std::env::var_os(os::SEARCH_PATH).filter(|path| !path.is_empty() && !self.isolated);
        let folders = self.search.iter().cloned().chain(inherited.iter().flat_map(std::env::split_paths));
        let path: OsString = std::env::join_paths(folders).map_err(|cause| {
            Error::input(format!("a library folder cannot go on the search path ({cause}); rename it"))
        })?;
        command.env(os::SEARCH_PATH, path).env("ORT_DISABLE_TELEMETRY", "1");
        if let Some(folder) = &self.caches {
            command.envs(CACHE_VARIABLES.map(|name| (name, folder)));
        }
        Ok(())
    }
}

impl Launcher {
    pub fn new(program: Option<PathBuf>, timeout: Duration) -> Result<Self> {
        // A program that ignored the flag would start a comparison of its own, and so on for ever.
        if std::env::args_os().nth(1).is_some_and(|argument| argument == WORKER_FLAG) {
            return Err(Error::input(
                "this program was started as a worker; call epbench::serve_if_worker() first in main",
            ));
        }
        let program = program.map_or_else(std::env::current_exe, Ok);
        Ok(Self {
            program: program
                .map_err(|cause| Error::unavailable(format!("cannot find this program's own file: {cause}")))?,
            timeout,
        })
    }

    /// `origin` is the start of the comparison's clock.
    pub fn spawn(&self, surroundings: &Surroundings, origin: Instant) -> Reply<Worker> {
        let mut command = std::process::Command::new(&self.program);
        surroundings.apply(command.arg(WORKER_FLAG))?;
        self.connect(command, origin)
            .map_err(|cause| Stage::Process.failure(format!("cannot start {}: {cause}", self.program.display())))
    }

    /// Runs another program under the same guards. The failure's message is empty if it succeeds.
    pub fn run_to_end(&self, mut command: std::process::Command, surroundings: &Surroundings) -> Fault {
        let started = surroundings.apply(&mut command).map_err(std::io::Error::other);
        let mut worker = match started.and_then(|()| self.connect(command, Instant::now())) {
            Ok(worker) => worker,
            Err(cause) => return (Stage::Process.failure(format!("it cannot be started: {cause}")), Vec::new()),
        };
        // It sends no reply, so the wait ends when it does.
        let failure = worker.wait_for_reply(Instant::now() + self.timeout).err();
        let failure = failure.filter(|_| !worker.exit.is_some_and(|exit| exit.success()));
        worker.fault(failure.unwrap_or(Stage::Process.failure("")))
    }

    fn connect(&self, mut command: std::process::Command, origin: Instant) -> std::io::Result<Worker> {
        let begun = Instant::now();
        // Native libraries print to stdout, so replies have a pipe of their own.
        let ((replies, replies_end), (printed, printed_end)) = (std::io::pipe()?, std::io::pipe()?);
        command.stdin(Stdio::piped()).stdout(printed_end.try_clone()?).stderr(printed_end);
        let (mut child, greeting) = os::spawn(&mut command, replies_end)?;
        drop(command);
        let ((sender, events), (commands, queue)) = (mpsc::channel(), mpsc::channel::<String>());
        let _ = commands.send(greeting);
        // Written from a thread, because a worker that has hung no longer empties its pipe.
        if let Some(mut input) = child.stdin.take() {
            std::thread::spawn(move || queue.iter().try_for_each(|line| input.write_all((line + "\n").as_bytes())));
        }
        let output = Arc::default();
        std::thread::spawn({
            let (output, sender) = (Arc::clone(&output), sender.clone());
            move || keep_tail(printed, &output, &sender)
        });
        std::thread::spawn(move || {
            let lines = BufReader::new(replies).lines().map_while(Result::ok).map(Event::Reply);
            lines.chain([Event::Closed]).try_for_each(|event| sender.send(event)).is_ok()
        });
        Ok(Worker {
            child,
            exit: None,
            commands,
            events,
            output,
            output_ended: false,
            timeout: self.timeout,
            origin,
            busy: begun.elapsed(),
            tidies_up: false,
        })
    }
}

fn keep_tail(mut printed: impl Read, tail: &Mutex<VecDeque<u8>>, events: &Sender<Event>) {
    let (mut chunk, mut total) = (vec![0; KEPT_BYTES], 0);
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

impl Worker {
    /// Sends a command and sleeps until its reply.
    pub fn ask<T: DeserializeOwned>(&mut self, command: Command) -> Reply<T> {
        let begun = Instant::now();
        let request = serde_json::to_string(&Request { clock_ms: millis(self.origin.elapsed()), command });
        let _ = self
            .commands
            .send(request.map_err(|cause| Stage::Input.failure(format!("{cause}; rename the file or its folder")))?);
        let line = self.wait_for_reply(begun + self.timeout)?;
        let reply = serde_json::from_str(&line)
            .map_err(|cause| Stage::Process.failure(format!("the worker's reply was garbled ({cause})")))?;
        self.busy += begun.elapsed();
        reply
    }

    fn wait_for_reply(&mut self, deadline: Instant) -> Reply<String> {
        let problem = loop {
            if interrupt::requested() {
                return Err(Stage::Interrupted.failure("interrupted"));
            }
            match self.events.recv_timeout(WAKE.min(deadline.saturating_duration_since(Instant::now()))) {
                Ok(Event::Reply(line)) => return Ok(line),
                Ok(Event::OutputEnded) => self.output_ended = true,
                Ok(Event::Flood) => {
                    break format!("the worker was stopped after it printed more than {}", units::size(FLOOD_BYTES));
                }
                Ok(Event::Closed) | Err(RecvTimeoutError::Disconnected) => break self.obituary(),
                Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => {}
                Err(RecvTimeoutError::Timeout) => {
                    break format!(
                        "the worker timed out after {}; raise --timeout if it needs longer",
                        humantime::format_duration(self.timeout)
                    );
                }
            }
        };
        self.end();
        Err(Stage::Process.failure(problem))
    }

    fn obituary(&mut self) -> String {
        // Its channel can close just before it exits, and killing it then would hide why it did.
        self.wait_for_output(Duration::from_secs(1));
        self.end();
        let status = self.exit.map_or_else(|| "unknown".to_owned(), |status| status.to_string());
        if status.contains("SIGKILL") {
            format!("the worker was killed ({status}); if you did not do that, the system ran out of memory")
        } else {
            format!("the worker crashed ({status})")
        }
    }

    pub fn suspend(&self) {
        if self.exit.is_none() {
            os::suspend(&self.child);
        }
    }

    pub fn resume(&self) {
        if self.exit.is_none() {
            os::resume(&self.child);
        }
    }

    /// Kills the process and waits until it is gone, so that its teardown overlaps no timing.
    pub fn end(&mut self) {
        if self.exit.is_none() {
            let begun = Instant::now();
            if self.tidies_up {
                self.resume();
                self.hang_up();
            }
            os::kill(&mut self.child);
            self.exit = self.child.wait().ok();
            self.busy += begun.elapsed();
        }
    }

    /// Lets the process close its session and exit by itself, so that drivers write their caches.
    pub fn retire(&mut self) -> Reply<()> {
        self.ask::<()>(Command::Stop).map(|()| self.hang_up())
    }

    /// Ends its input, at which it drops its session and exits.
    fn hang_up(&mut self) {
        self.commands = mpsc::channel().0;
        self.wait_for_output(Duration::from_secs(5));
    }

    fn wait_for_output(&mut self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while let (false, Some(left)) = (self.output_ended, deadline.checked_duration_since(Instant::now())) {
            self.output_ended =
                matches!(self.events.recv_timeout(left), Ok(Event::OutputEnded) | Err(RecvTimeoutError::Disconnected));
        }
    }

    /// Ends the process, and pairs the failure with its last lines.
    pub fn fault(&mut self, failure: crate::worker::protocol::Failure) -> Fault {
        self.end();
        self.wait_for_output(Duration::from_secs(1));
        // On Windows the runtime logs in UTF-16 among other libraries' plain text.
        let bytes: Vec<u8> =
            self.output.lock().map(|tail| tail.iter().copied().filter(|&byte| byte != 0).collect()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let text = pattern!(r"\x1b\[[\d;]*m").replace_all(&text, "");
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        (
            failure,
            lines[lines.len().saturating_sub(KEPT_LINES)..]
                .iter()
                .map(|line| shorten(&printable(&crate::text::privacy::scrub(line)), 700))
                .collect(),
        )
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}
