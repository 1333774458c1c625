//! The commands that a worker obeys, one JSON line each, and its replies.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Element;
use crate::model::feed::Feed;
use crate::provider::SessionSettings;
use crate::record::{BlockKind, DeviceFacts, Startup};
use crate::text::units::Millis;
use crate::vision::Preprocess;

/// The only argument of a worker process.
pub const WORKER_FLAG: &str = "--epbench-worker";

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// The comparison's clock as the command was sent.
    pub clock_ms: Millis,
    pub command: Command,
}

/// Each variant names its reply.
#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    /// [`Started`]: everything up to the first inference.
    Start(Box<Job>),
    /// `Vec<Block>`: each new shape, then calls until they settle.
    WarmUp { gap: Option<Duration> },
    /// `Vec<Block>`: one block per entry, with no pause between them.
    Run(Vec<Calls>),
    /// `Vec<ImageTimes>`: these images in turn, until the time is up.
    Pipeline { images: Vec<PathBuf>, time: Duration },
    /// `SecondSession`
    SecondSession,
    /// `Copies`
    Copies,
    /// `Vec<Output>`: one call, its outputs written one after another to `file`.
    Outputs { shape: usize, image: Option<PathBuf>, file: PathBuf },
    /// `(usize, Vec<Score>)`: the number of classes, and the likeliest.
    Classify { image: PathBuf, top: usize },
    /// `PathBuf`: the trace.
    EndProfile,
    /// `Usage`
    Usage,
    /// `Nvidia`
    Nvidia,
    /// `Option<GpuState>`: that GPU's state straight after some calls.
    GpuState { device_id: u32 },
    /// `()`: closes the session in order, so that caches are written.
    Stop,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub library: PathBuf,
    pub plugin: Option<PathBuf>,
    pub provider: String,
    pub settings: SessionSettings,
    pub on_device: bool,
    pub model: PathBuf,
    pub feeds: Vec<Vec<Feed>>,
    pub callers: usize,
    pub image: Option<(PathBuf, Preprocess)>,
    pub profile_to: Option<PathBuf>,
    pub save_to: Option<PathBuf>,
}

/// A block ends once it has `least` calls and `time` has passed, or at `most` calls.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Calls {
    pub kind: BlockKind,
    pub least: usize,
    pub most: usize,
    pub time: Duration,
    /// Idle time before each call.
    pub gap: Option<Duration>,
    pub shape: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub version: String,
    pub device: Option<DeviceFacts>,
    pub startup: Startup,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub name: String,
    pub element: Element,
    pub dims: Vec<usize>,
}

pub type Reply<T> = Result<T, Failure>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    pub message: String,
    /// The runtime's, if it got as far as loading.
    pub version: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Load,
    Provider,
    Session,
    Input,
    Run,
    /// The process itself crashed, hung or could not start.
    Process,
    Interrupted,
}

impl Calls {
    /// Exactly `count` calls, back to back.
    pub fn exactly(kind: BlockKind, count: usize) -> Self {
        Self { kind, least: count, most: count, time: Duration::ZERO, gap: None, shape: None }
    }

    /// The first call with a shape.
    pub fn new_shape(shape: usize) -> Self {
        Self { shape: Some(shape), ..Self::exactly(BlockKind::NewShape, 1) }
    }
}

impl Stage {
    pub fn failure(self, cause: impl std::fmt::Display) -> Failure {
        Failure { stage: self, message: cause.to_string(), version: None }
    }
}

impl From<ort::Error> for Failure {
    fn from(error: ort::Error) -> Self {
        Stage::Run.failure(error)
    }
}

impl From<crate::Error> for Failure {
    fn from(error: crate::Error) -> Self {
        Stage::Input.failure(error)
    }
}
