//! Starts the program with the recorder on its way, and waits for it.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use super::capture::{self, CaptureStart};
use super::kit::Kit;
use super::python;
use super::sampler::{Cards, Sampler, Users};
use super::stacks::{StackSampler, Tick};
use super::steering::Steering;
use crate::error::{Error, Result};
use crate::files;
use crate::os::{self, Exit, Running};
use crate::plan::title;
use crate::progress::Progress;
use crate::recorder::{EVENTS, Keeps, Refusal, variable};
use crate::runtime::Runtime;
use crate::text::{Millis, json, millis};

/// How long the programs that a launcher leaves behind have to reach ONNX Runtime.
const PATIENCE: Duration = Duration::from_secs(10);
/// How often a running program is looked after.
pub const TICK: Duration = Duration::from_millis(20);
/// Questions come while a program starts, and it waits for their answers.
const FOR_QUESTIONS: (Duration, Duration) = (Duration::from_millis(2), Duration::from_secs(2));

#[derive(Debug, Clone, Default)]
pub struct WatchOptions {
    pub keeps: Keeps,
    /// Its stacks are sampled, and its kept calls are looked into.
    pub examines: bool,
    /// Only Python's binding is watched.
    pub only_python: bool,
    /// What a program that is built on the `ort` crate is to load.
    pub runtime: Option<Runtime>,
    /// The program's standard output goes to standard error.
    pub frees_stdout: bool,
    pub progress: Progress,
}

pub struct Ended {
    pub exit: i32,
    pub wall_ms: Millis,
    pub cpu_ms: Millis,
    /// The command's own file, and why the recorder is not in it.
    pub program: PathBuf,
    pub refusal: Option<Refusal>,
    pub missed_calls: u64,
    /// Processes that use ONNX Runtime still run.
    pub is_outlived: bool,
    pub ticks: Vec<Tick>,
    pub idle_cores: Option<f64>,
}

/// A program that has been started.
pub struct Launched<'a> {
    pub running: Running,
    pub events: PathBuf,
    /// How long it has waited for answers, and when it got the last.
    pub waited: Duration,
    pub last_answer: Instant,
    steering: Option<&'a mut Steering>,
    kit: &'a mut Kit,
    launch: CaptureStart,
    program: PathBuf,
    refusal: Option<Refusal>,
    sampler: Sampler,
    stacks: Option<StackSampler>,
}

/// Where a program runs.
pub enum Streams {
    /// It runs as in a shell, and the cards' memory is sampled too.
    InFront(Option<Cards>),
    /// It runs in front, and all that it prints goes to this file.
    Heard(File),
    /// It runs where epbench can stop it, with this input, output and error output.
    Behind([Stdio; 3], Option<Cards>),
}

impl<'a> Launched<'a> {
    pub fn start(
        command: &[OsString],
        streams: Streams,
        private: &Path,
        options: &WatchOptions,
        kit: &'a mut Kit,
        steering: Option<&'a mut Steering>,
    ) -> Result<Self> {
        let (name, arguments) =
            command.split_first().ok_or_else(|| Error::input("give the program's command after --"))?;
        let refuse = |why: &dyn std::fmt::Display| {
            let fix = "give the command as you would type it, such as -- python app.py";
            Error::input(format!("cannot start {}: {why}; {fix}", name.display()))
        };
        let program = files::find_program(name).unwrap_or(name.into());
        let mut child = Command::new(&program);
        child.args(python::through_start(&program, arguments, &kit.python_start()).as_deref().unwrap_or(arguments));
        kit.lead(&mut child).map_err(|cause| refuse(&cause))?;
        child.env(variable::FOLDER, private).env(variable::KEEPS, json::line(&options.keeps));
        child.env(variable::NATIVE, u8::from(!options.only_python).to_string());
        match options.examines {
            true => child.env(variable::NODE_SCRIPT, kit.node_script()),
            false => child.env_remove(variable::NODE_SCRIPT),
        };
        let mut search = steering.as_ref().map(|steering| steering.lead(&mut child)).unwrap_or_default();
        if let Some(runtime) = &options.runtime {
            child.env("ORT_DYLIB_PATH", &runtime.library);
            search.extend(runtime.search.clone());
        }
        if !search.is_empty() {
            child
                .env(os::SEARCH_PATH, os::with_folders_first(os::SEARCH_PATH, search).map_err(|cause| refuse(&cause))?);
        }
        if options.frees_stdout {
            child.stdout(std::io::stderr());
        }
        let library = (!options.only_python).then(|| kit.library());
        let not_preloaded = library.as_ref().and_then(|_| kit.preload(&mut child));

        // The recorder's times count from here, so the stacks' must too.
        let origin = Instant::now();
        let launch =
            CaptureStart { program: title(command), begun_ms: SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, millis) };
        capture::save_launch(private, &launch)?;
        let (started, cards) = match streams {
            Streams::InFront(cards) => (Running::in_front(&mut child, library.as_deref()), cards),
            Streams::Heard(file) => {
                // Python then prints at once, as on a terminal, and says where it crashes.
                child.envs([("PYTHONUNBUFFERED", "1"), ("PYTHONFAULTHANDLER", "1")]);
                child.stdout(file.try_clone().map_err(|cause| refuse(&cause))?).stderr(file);
                (Running::in_front(&mut child, library.as_deref()), None)
            }
            Streams::Behind([input, output, errors], cards) => {
                (Running::behind(child.stdin(input).stdout(output).stderr(errors), library.as_deref()), cards)
            }
        };
        let (running, not_injected) = started.map_err(|cause| refuse(&cause))?;
        let events = private.join(EVENTS);
        let sampler = Sampler::start(&events, running.id(), cards, running.begun);
        let stacks = options.examines.then(|| StackSampler::start(&events, origin));
        let refusal = not_preloaded.or(not_injected);
        let waited = Duration::ZERO;
        let last_answer = running.begun;
        Ok(Self { running, events, waited, last_answer, steering, kit, launch, program, refusal, sampler, stacks })
    }

    /// Answers the recorder's questions.
    pub fn serve(&mut self) {
        let begun = Instant::now();
        if self.steering.as_mut().is_some_and(|steering| steering.serve()) {
            self.waited += begun.elapsed();
            self.last_answer = Instant::now();
        }
    }

    /// Waits for the command to end, and for the program that it has launched. `None` if `gives_up` first.
    pub fn wait(&mut self, progress: Progress, mut gives_up: impl FnMut(&mut Self) -> bool) -> Option<Exit> {
        let exit = loop {
            let (often, until) = FOR_QUESTIONS;
            let may_ask = self.steering.is_some() && self.last_answer.elapsed() < until;
            match self.running.wait_for(if may_ask { often } else { TICK }) {
                Some(exit) => break exit,
                None if gives_up(self) => return None,
                None => self.serve(),
            }
        };
        // Once a process has used ONNX Runtime and ended, what is left is taken to be a service.
        if !self.running.has_left_some() || Users::now(&self.events).ended > 0 {
            return Some(exit);
        }
        progress.say("The command has ended, and epbench waits for what it started. Press Ctrl-C to end that wait.");
        loop {
            let users = Users::now(&self.events);
            let may_come = users.running > 0 || (users.ended == 0 && exit.at.elapsed() < PATIENCE);
            if !may_come || self.running.was_interrupted() || !self.running.has_left_some() {
                return Some(if users.running + users.ended > 0 { Exit { at: Instant::now(), ..exit } } else { exit });
            }
            if gives_up(self) {
                return None;
            }
            self.serve();
            std::thread::sleep(2 * TICK);
        }
    }

    pub fn finish(self, exit: Exit) -> (CaptureStart, Ended) {
        let Self { mut running, events, kit, launch, program, refusal, sampler, stacks, .. } = self;
        let idle_cores = sampler.stop();
        let ticks = stacks.map(|stacks| stacks.stop(launch.begun_ms)).unwrap_or_default();
        // Helpers, such as that of Python's multiprocessing, end a moment after their program.
        let still_run = |_| running.has_left_some().then(|| std::thread::sleep(Duration::from_millis(50))).is_some();
        let has_left_some = (0..10).all(still_run);
        kit.bytecode.keep();
        if has_left_some {
            kit.leave();
        }
        let wall_ms = millis(exit.at - running.begun);
        let cpu_ms = millis(running.processor_time());
        let missed_calls = kit.missed_calls();
        let is_outlived = has_left_some && Users::now(&events).running > 0;
        (
            launch,
            Ended { exit: exit.code, wall_ms, cpu_ms, program, refusal, missed_calls, is_outlived, ticks, idle_cores },
        )
    }
}
