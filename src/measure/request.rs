//! What the user asked for, before any file is opened.

use std::path::PathBuf;
use std::time::Duration;

use crate::model::shapes::Wishes;
use crate::provider::Spec;
use crate::record::Schedule;
use crate::runtime::nvidia::CudaMajor;
use crate::vision::Preset;

#[derive(Debug, Clone)]
pub struct Request {
    /// Each list may be empty, for its default.
    pub models: Vec<PathBuf>,
    pub specs: Vec<Spec>,
    pub batches: Vec<usize>,
    pub callers: Vec<usize>,
    /// The specs and loads that go together, if not all of them do.
    pub only: Option<Vec<(Spec, Load)>>,
    pub runtime: Option<String>,
    pub lib_dirs: Vec<PathBuf>,
    pub cuda: Option<CudaMajor>,
    pub offline: bool,
    pub wishes: Wishes,
    pub image: ImageRequest,
    pub gap: Option<Duration>,
    pub rounds: Option<usize>,
    pub budget: Duration,
    pub timeout: Duration,
    pub schedule: Schedule,
    pub profile: bool,
    pub tolerance: Option<f64>,
    /// The program that serves as a worker, if it is not this one.
    pub worker: Option<PathBuf>,
    /// The arguments that repeat the run.
    pub command: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Load {
    pub batch: Option<usize>,
    pub callers: usize,
}

#[derive(Debug, Clone, Default)]
pub struct ImageRequest {
    pub path: Option<PathBuf>,
    /// Images will follow, so the model must take them even with no `path`.
    pub required: bool,
    pub preset: Option<Preset>,
    pub mean: Option<[f32; 3]>,
    pub std: Option<[f32; 3]>,
}

impl Default for Request {
    fn default() -> Self {
        Self {
            models: Vec::new(),
            specs: Vec::new(),
            batches: Vec::new(),
            callers: Vec::new(),
            only: None,
            runtime: None,
            lib_dirs: Vec::new(),
            cuda: None,
            offline: false,
            wishes: Wishes::default(),
            image: ImageRequest::default(),
            gap: None,
            rounds: None,
            budget: Duration::from_secs(20),
            timeout: Duration::from_secs(600),
            schedule: Schedule::default(),
            profile: false,
            tolerance: None,
            worker: None,
            command: Vec::new(),
        }
    }
}
