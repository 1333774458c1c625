//! From a request to a record: plan, prepare each candidate, then measure in rounds.

mod agreement;
mod cause;
mod images;
pub mod machine;
pub mod plan;
mod prepare;
pub mod process;
pub mod profile;
mod reason;
mod request;
mod rounds;

use std::time::{Instant, SystemTime};

use self::plan::Plan;
use self::process::Worker;
pub use self::request::{ImageRequest, Load, Request};
pub use self::rounds::Budget;
use crate::error::Result;
use crate::provider::shape_profiles;
use crate::record::{Ending, FORMAT, Record, Round, Status};
use crate::text::units::millis;
use crate::worker::protocol::{Command, Failure, Job, Reply, Stage, Started};

/// A comparison under way.
pub struct Bench {
    pub plan: Plan,
    /// With `--profile`: each candidate's index and ONNX Runtime's trace.
    pub traces: Vec<(usize, String)>,
    origin: Instant,
    processes: usize,
}

/// A worker that has given its first result, and what it has measured so far.
pub struct Live {
    pub worker: Worker,
    pub round: Round,
}

/// A failure, with the last lines of the worker that it happened in.
pub type Fault = (Failure, Vec<String>);

impl Bench {
    pub fn new(request: &Request) -> Result<Self> {
        Ok(Self { plan: Plan::new(request)?, traces: Vec::new(), origin: Instant::now(), processes: 0 })
    }

    /// Prepares and measures every candidate. After Ctrl-C the record holds the complete rounds.
    pub fn run(&mut self) -> Result<Record> {
        let ending = match self.prepare() {
            Err(error) if error.kind() == crate::ErrorKind::Interrupted => Ending::Interrupted,
            Err(error) => return Err(error),
            Ok(()) => self.measure(),
        };
        Ok(self.record(ending))
    }

    /// The candidates that can still be measured.
    pub fn active(&self) -> Vec<usize> {
        (0..self.plan.entries.len()).filter(|&index| self.plan.entries[index].launch.is_some()).collect()
    }

    /// Starts a new process for a candidate, and takes it to its first result.
    pub fn start(&mut self, index: usize, adjust: impl Fn(&mut Job)) -> Result<Live, Fault> {
        match self.start_once(index, &adjust) {
            // TensorRT wants a profile for each input of each part that it is given, and only the
            // model's own inputs are known beforehand.
            Err((Failure { stage: Stage::Session | Stage::Run, .. }, _))
                if self.plan.entries[index].drop_untried_profiles() =>
            {
                self.start_once(index, &adjust).inspect(|_| self.plan.warn(shape_profiles::ABSENT))
            }
            other => other,
        }
    }

    fn start_once(&mut self, index: usize, adjust: &impl Fn(&mut Job)) -> Result<Live, Fault> {
        let entry = &mut self.plan.entries[index];
        let launch =
            entry.launch.as_mut().ok_or_else(|| (Stage::Process.failure("it has failed already"), Vec::new()))?;
        let mut job = launch.job.clone();
        adjust(&mut job);
        let mut worker =
            self.plan.launcher.spawn(&launch.surroundings, self.origin).map_err(|failure| (failure, Vec::new()))?;
        worker.tidies_up = entry.spec.provider.leaves_files;
        let started: Started = worker.ask(Command::Start(Box::new(job))).map_err(|failure| worker.fault(failure))?;
        launch.untried_profiles = false;
        entry.candidate.runtime.version = Some(started.version);
        entry.candidate.device = started.device.or(entry.candidate.device.take());
        self.processes += 1;
        Ok(Live { worker, round: Round { process: self.processes - 1, startup: started.startup, ..Round::default() } })
    }

    /// Takes a candidate out of the comparison, with the reason. Ctrl-C is passed on instead.
    pub fn fail(&mut self, index: usize, (failure, log): Fault) -> Result<()> {
        if failure.stage == Stage::Interrupted {
            return Err(crate::Error::interrupted());
        }
        let entry = &mut self.plan.entries[index];
        let (status, reason) = reason::explain(&failure, &log, entry, &self.plan.machine.nvidia);
        entry.candidate.runtime.version = entry.candidate.runtime.version.take().or(failure.version);
        entry.candidate.log = log;
        entry.give_up(status, reason);
        Ok(())
    }

    pub fn record(&self, ending: Ending) -> Record {
        let mut record = Record {
            format: FORMAT,
            epbench: env!("CARGO_PKG_VERSION").to_owned(),
            created: humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string(),
            command: self.plan.command.clone(),
            machine: self.plan.machine.clone(),
            settings: self.plan.settings.clone(),
            ending,
            warnings: self.plan.warnings.clone(),
            candidates: self.plan.entries.iter().map(|entry| entry.candidate.clone()).collect(),
        };
        for candidate in record.candidates.iter_mut().filter(|candidate| candidate.rounds.is_empty()) {
            // Its placement may never have been checked, so its first-ever start could be another provider's.
            (candidate.priming, candidate.details) = Default::default();
            if candidate.status == Status::Measured {
                (candidate.status, candidate.reason) =
                    (Status::Failed, Some("interrupted before its first complete round".to_owned()));
            }
        }
        record.scrub();
        record
    }
}

impl Live {
    /// Runs `steps` on the worker, keeping its last lines if one fails.
    pub fn attempt<T>(&mut self, steps: impl FnOnce(&mut Worker, &mut Round) -> Reply<T>) -> Result<T, Fault> {
        steps(&mut self.worker, &mut self.round).map_err(|failure| self.worker.fault(failure))
    }

    /// Ends the process.
    pub fn finish(mut self) -> Round {
        self.worker.end();
        Round { wall_ms: millis(self.worker.busy), ..self.round }
    }
}
