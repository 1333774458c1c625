//! The commands that a worker obeys, one JSON line each, and its replies.

use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::failure::{Code, Failure};
use crate::machine::{CardMemory, GpuState, Nvidia};
use crate::model::Feed;
use crate::model::tensor::Form;
use crate::provider::{Class, Plugin, Setup};
use crate::record::floors::WhyLeft;
use crate::record::{self, Block, BlockKind, DeviceFacts, ImageTimes, LoadedLibrary, Startup};
use crate::stats::warmup;
use crate::text::{Millis, units};
use crate::vision::Preprocess;
use crate::vision::scores::Score;

/// The only argument of a worker process.
pub const WORKER_FLAG: &str = "--epbench-worker";
/// The oldest release that a worker can drive.
pub const OLDEST_MINOR: u32 = 15;

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    /// The comparison's clock as the command was sent.
    pub clock_ms: Millis,
    pub command: Command,
}

/// A command, and what it is answered with.
pub trait Ask: Into<Command> {
    type Answer: Serialize + DeserializeOwned;

    /// The line that answers it.
    fn answer(self, work: impl FnOnce(Self) -> Reply<Self::Answer>) -> String {
        serde_json::to_string(&work(self)).unwrap_or_default()
    }
}

macro_rules! commands {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Command {
            $($name($name)),*
        }
        $(
            $(#[$doc])*
            #[derive(Debug, Serialize, Deserialize)]
            pub struct $name {
                $(pub $field: $type),*
            }

            impl From<$name> for Command {
                fn from(command: $name) -> Self {
                    Self::$name(command)
                }
            }

            impl Ask for $name {
                type Answer = $answer;
            }
        )*
    };
}

commands! {
    /// Everything up to the first inference.
    Start { task: Box<Task> } -> Started;
    /// Calls until they settle: with `shape`, or else with every set of inputs in turn. Slow ones end after
    /// `patience`, once they no longer get much faster than the one before, which at first took `first_ms`.
    WarmUp { gap: Option<Duration>, shape: Option<usize>, patience: Duration, first_ms: Millis } -> Vec<Block>;
    /// One caller's call with each of these, which replace the first set. Making them is not timed.
    Replay { kind: BlockKind, sets: Vec<Vec<Feed>>, gap: Option<Duration> } -> Block;
    /// One block per entry, with no pause between them.
    Run { blocks: Vec<Calls> } -> Vec<Block>;
    /// Requests at these times from now, which the callers take in order. None is begun after `until_ms`.
    Serve { due_ms: Vec<Millis>, until_ms: Millis } -> Vec<Served>;
    /// One caller's calls, while the others are idle.
    Alone { calls: Calls } -> Block;
    /// These images in turn, until the time is up.
    Pipeline { images: Vec<PathBuf>, time: Duration } -> Vec<ImageTimes>;
    /// Creates a second session, and also gives its engine's time, as in [`BesideProfile`].
    SecondSession { profile_to: Option<PathBuf> } -> (record::SecondSession, Option<Millis>);
    /// The time until that job's session is warm, while the first one keeps answering.
    TakeOver { task: Box<Task> } -> Millis;
    Copies {} -> record::Copies;
    /// The outputs of a new call, or of the last one, written one after another to `file`. A `set` takes the place of
    /// the first one.
    Outputs { shape: usize, image: Option<PathBuf>, set: Option<Vec<Feed>>, of_last_call: bool, file: PathBuf } -> Vec<Form>;
    Classify { image: PathBuf, top: usize } -> Ranking;
    /// Gives the trace's file.
    EndProfile {} -> PathBuf;
    Usage {} -> record::Usage;
    /// NVIDIA's driver and cards.
    Survey {} -> Nvidia;
    /// Reads the memory of each of those cards, without touching CUDA.
    CardsMemory {} -> Vec<CardMemory>;
    /// What a runtime has, and what a plugin adds to it.
    Offers { library: PathBuf, plugin: Option<Plugin> } -> Offered;
    /// That card's state straight after some calls.
    CardState { card: u32 } -> Option<GpuState>;
    /// Closes the session in order, so that caches are written.
    Stop {} -> ();
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Task {
    pub library: PathBuf,
    pub setup: Setup,
    pub model: PathBuf,
    pub feeds: Vec<Vec<Feed>>,
    /// Libraries that those of the custom operators count on.
    pub preload: Vec<PathBuf>,
    pub callers: usize,
    pub shared_session: bool,
    pub image: Option<(PathBuf, Preprocess)>,
    pub profile_to: Option<PathBuf>,
    /// The runtime's log is read for why it leaves nodes on the CPU, and not for an engine's time.
    pub logs_placement: bool,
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
    pub beside_profile: BesideProfile,
}

/// What a profiled start shows that is not in the runtime's profile.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BesideProfile {
    /// The part of the session that its engine took.
    pub engine_ms: Option<Millis>,
    /// During the first run.
    pub loaded: Vec<LoadedLibrary>,
    /// The operators that have no kernel, and the names of the nodes that are left on purpose.
    pub left: Vec<(String, WhyLeft)>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Served {
    /// The time from when the request was due.
    pub latency_ms: Millis,
    pub call_ms: Millis,
    /// The time from when it was due and had a caller, until its call began.
    pub late_ms: Millis,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ranking {
    pub classes: usize,
    pub likeliest: Vec<Score>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Offered {
    /// The providers that are built in, by ONNX Runtime's names.
    pub built_in: Vec<String>,
    pub devices: Vec<Offer>,
}

/// One device of a plugin.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    pub provider: String,
    /// The kind of hardware that it is.
    pub class: Class,
    pub name: String,
}

pub type Reply<T> = Result<T, Fault>;

/// A failure in a worker. Where its code is unknown, its cause is the runtime's own words.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub stage: Stage,
    pub failure: Box<Failure>,
    /// The runtime's, if it got as far as loading.
    pub version: Option<String>,
    /// The worker's last lines, once it has been ended.
    #[serde(skip)]
    pub log: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Load,
    Provider,
    Session,
    /// A session on the model that the first-ever start has saved.
    Reload,
    Input,
    Run,
    /// The process itself crashed, hung or could not start.
    Process,
}

impl Command {
    /// The longest that it can spend in gaps, in a job with that many sets of inputs and callers.
    pub fn most_idle(&self, shapes: usize, callers: usize) -> Duration {
        let idle = |gap: Option<Duration>, calls: usize, time: Duration| {
            gap.map_or(Duration::ZERO, |gap| gap.mul_f64(calls as f64) + time)
        };
        match self {
            Self::Run(Run { blocks }) => {
                blocks.iter().map(|calls| idle(calls.gap, calls.least + shapes, calls.time)).sum()
            }
            Self::Replay(Replay { sets, gap, .. }) => idle(*gap, sets.len(), Duration::ZERO),
            Self::WarmUp(asked) => idle(asked.gap, (warmup::FEWEST + 1) * shapes, 2 * asked.cap()) * callers as u32,
            Self::Serve(asked) => units::duration(asked.until_ms),
            _ => Duration::ZERO,
        }
    }
}

impl WarmUp {
    /// This warm-up has every set of inputs and no gap, however slow its calls.
    pub const WHOLE: Self = Self { gap: None, shape: None, patience: Duration::from_secs(86_400), first_ms: 0.0 };

    /// One that has not settled by then is given up.
    pub fn cap(&self) -> Duration {
        (5 * self.patience).min(Duration::from_secs(3))
    }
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
    pub fn fault(self, failure: Failure) -> Fault {
        Fault { stage: self, failure: Box::new(failure), version: None, log: Vec::new() }
    }

    /// A fault of which only these words are known.
    pub fn said(self, words: impl std::fmt::Display) -> Fault {
        self.fault(Code::Unknown.because(words.to_string()))
    }
}

impl Fault {
    pub fn is_interrupt(&self) -> bool {
        self.failure.code == Code::Interrupted
    }
}

impl From<ort::Error> for Fault {
    fn from(error: ort::Error) -> Self {
        Stage::Run.said(error)
    }
}

impl From<crate::Error> for Fault {
    fn from(error: crate::Error) -> Self {
        Stage::Input.fault(Code::BadInput.because(error.to_string()))
    }
}
