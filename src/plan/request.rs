//! What the user asked for, before any file is opened.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::command::Program;
use super::replay::Replay;
use crate::error::{Error, Result};
use crate::files;
use crate::host::{Host, Launcher, Surroundings, survey};
use crate::inputs::InputOverrides;
use crate::machine::Machine;
use crate::progress::Progress;
use crate::provider::Spec;
use crate::record::{Job, Kind, Looks, Schedule, Settings};
use crate::runtime::Supply;
use crate::runtime::fetch::{DownloadPolicy, Fetcher};
use crate::runtime::nvidia::CudaMajor;
use crate::text::{Millis, millis};
use crate::vision::Preset;

/// The time for each model of a watched program, with its checks.
pub const REPLAY_BUDGET_MS: Millis = 10_000.0;

#[derive(Debug, Clone, Default)]
pub struct Request {
    pub job: Job,
    /// Each list may be empty, for its default.
    pub models: Vec<PathBuf>,
    pub specs: Vec<Spec>,
    pub batches: Vec<usize>,
    pub callers: Vec<usize>,
    pub shared_session: bool,
    pub runtime: Option<String>,
    pub lib_dirs: Vec<PathBuf>,
    pub cuda: Option<CudaMajor>,
    pub offline: bool,
    /// The user has agreed to whatever would be asked.
    pub yes: bool,
    pub progress: Progress,
    pub overrides: InputOverrides,
    /// How a watched program used the model, if that is one of a capture's.
    pub replay: Option<Replay>,
    /// The program to measure in place of the models.
    pub program: Option<Program>,
    pub custom_ops: Vec<PathBuf>,
    pub image: ImageRequest,
    pub gap: Option<Duration>,
    pub rounds: Option<usize>,
    pub calls: Option<usize>,
    /// `None` leaves a slow model more time.
    pub budget: Option<Duration>,
    pub max_slowdown: Option<f64>,
    pub max_drop: Option<f64>,
    pub kind: Option<Kind>,
    pub timeout: Option<Duration>,
    pub schedule: Schedule,
    pub profile: bool,
    pub tolerance: Option<f64>,
    /// The program that serves as a worker, if it is not this one.
    pub worker: Option<PathBuf>,
    /// The arguments that repeat the run.
    pub command: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct ImageRequest {
    pub path: Option<PathBuf>,
    /// Images will follow, so the model must take them even with no `path`.
    pub required: bool,
    /// The classes' names, in place of the model's own.
    pub labels: Option<Vec<String>>,
    pub preset: Option<Preset>,
    pub mean: Option<[f32; 3]>,
    pub std: Option<[f32; 3]>,
}

impl Request {
    /// Makes a request for a scripted host, which never opens the runtime.
    #[cfg(test)]
    pub fn scripted(specs: &str) -> Self {
        Self {
            models: vec![concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/models/conv.onnx").into()],
            specs: Spec::parse_list(specs).unwrap(),
            runtime: std::env::current_exe().unwrap().to_str().map(str::to_owned),
            ..Self::default()
        }
    }

    /// The time for the rounds. A lone candidate has no verdict to wait for.
    pub fn budget_ms(&self, is_alone: bool) -> Millis {
        let usual_ms = match self {
            Self { program: Some(_), .. } | Self { job: Job::Tune(_), .. } => 60_000.0,
            _ if is_alone => 5000.0,
            Self { replay: Some(_), job: Job::Compare, .. } => REPLAY_BUDGET_MS,
            _ => 20_000.0,
        };
        self.budget.map_or(usual_ms, millis)
    }

    /// The most that the rounds for a verdict may take.
    pub fn limit_ms(&self) -> Millis {
        match self.budget {
            Some(budget) => limit_ms(millis(budget)),
            None if self.program.is_some() => 600_000.0,
            None if self.replay.is_some() && matches!(self.job, Job::Compare) => REPLAY_BUDGET_MS,
            None => 120_000.0,
        }
    }

    /// The most that one step of a worker may take.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(600))
    }

    pub fn settings(&self) -> Settings {
        Settings {
            budget_ms: self.budget_ms(false),
            calls: self.calls,
            max_slowdown: self.max_slowdown,
            max_drop: self.max_drop,
            looks: Looks::FromThree,
            rounds: self.rounds,
            timeout_ms: millis(self.timeout()),
            gap_ms: self.gap.filter(|gap| !gap.is_zero()).map(millis),
            schedule: self.schedule,
            profile: self.profile,
            images: None,
        }
    }

    /// This machine, and where its runtimes come from.
    pub fn survey(&self, host: &(dyn Host + 'static)) -> Result<(Machine, Supply)> {
        let lib_dirs = library_folders(&self.lib_dirs)?;
        let nvidia = survey::nvidia(host, &Surroundings { search: lib_dirs.clone(), ..Surroundings::default() });
        let policy = match self {
            Self { offline: true, .. } => DownloadPolicy::Never,
            Self { yes: true, .. } => DownloadPolicy::Agreed,
            _ => DownloadPolicy::AskIfLarge,
        };
        let fetcher = Fetcher { policy, progress: self.progress };
        Ok((survey::describe(nvidia.clone()), Supply { fetcher, lib_dirs, nvidia, cuda: self.cuda, python: None }))
    }

    /// What starts workers on this machine.
    pub fn host(&self) -> Result<Arc<dyn Host>> {
        Ok(Arc::new(Launcher::new(self.worker.clone(), self.timeout())?))
    }
}

/// How long a comparison or a search with that budget may take, for the sake of a verdict.
pub fn limit_ms(budget_ms: Millis) -> Millis {
    (budget_ms * 4.0 / 3.0).max(6000.0)
}

pub fn library_folders(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let check = |path: &PathBuf| match files::resolve(path) {
        folder if folder.is_dir() => Ok(folder),
        _ => Err(Error::input(format!(
            "--lib-dir {} is not a folder; give the folder that holds the libraries",
            path.display()
        ))),
    };
    given.iter().map(check).collect()
}
