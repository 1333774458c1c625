//! Starts real workers, and other programs under the same guards.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use super::clock::HostClock;
use super::meter::Meter;
use super::process::WorkerProcess;
use super::survey;
use super::traits::{Host, Surroundings, Worker};
use crate::error::{Error, Result};
use crate::failure::{Code, Failure};
use crate::os;
use crate::worker::protocol::{Reply, Stage, WORKER_FLAG};

/// Drivers that keep compiled code on disk, and the variables that move their caches.
const CACHE_VARIABLES: [&str; 4] =
    ["CUDA_CACHE_PATH", "MESA_SHADER_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH", "NEO_CACHE_DIR"];

#[derive(Debug, Clone)]
pub struct Launcher {
    program: PathBuf,
    timeout: Duration,
    clock: HostClock,
}

/// How a process did, and its last lines.
pub struct EndedWorker {
    /// The process's exit code, or how it crashed.
    pub outcome: Result<u8, Failure>,
    pub printed: Vec<String>,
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
        let program =
            program.map_err(|cause| Error::unavailable(format!("cannot find this program's own file: {cause}")))?;
        Ok(Self { program, timeout, clock: HostClock::start() })
    }

    pub fn run_to_end(&self, command: Command, surroundings: &Surroundings) -> EndedWorker {
        match self.start(command, surroundings, self.now()) {
            Ok(mut process) => EndedWorker { outcome: process.wait_for_exit(), printed: process.last_lines() },
            Err(fault) => EndedWorker { outcome: Err(*fault.failure), printed: Vec::new() },
        }
    }

    fn start(&self, mut command: Command, surroundings: &Surroundings, origin: Instant) -> Reply<WorkerProcess> {
        let path = if surroundings.isolated {
            std::env::join_paths(&surroundings.search)
        } else {
            os::with_folders_first(os::SEARCH_PATH, surroundings.search.clone())
        };
        let path = path.map_err(|cause| {
            Error::input(format!("a library folder cannot go on the search path ({cause}); rename it"))
        })?;
        command.env(os::SEARCH_PATH, path).env("ORT_DISABLE_TELEMETRY", "1").envs(&surroundings.variables);
        if let Some(folder) = &surroundings.caches {
            command.envs(CACHE_VARIABLES.map(|name| (name, folder)));
            // Windows seeks libraries in the current folder too.
            if surroundings.isolated {
                command.current_dir(folder);
            }
        }
        let program = command.get_program().display().to_string();
        WorkerProcess::start(command, self.timeout, self.clock.clone(), origin)
            .map_err(|cause| Stage::Process.fault(Code::Crashed.because(format!("cannot start {program}: {cause}"))))
    }
}

impl Host for Launcher {
    fn spawn(&self, surroundings: &Surroundings, origin: Instant) -> Reply<Box<dyn Worker>> {
        let mut command = Command::new(&self.program);
        command.arg(WORKER_FLAG);
        Ok(Box::new(self.start(command, surroundings, origin)?))
    }

    fn now(&self) -> Instant {
        self.clock.now()
    }

    fn suspended(&self) -> Duration {
        self.clock.suspended()
    }

    fn meter(&self) -> Option<Meter> {
        Meter::start()
    }

    fn free_memory(&self) -> u64 {
        survey::memory().available
    }
}
