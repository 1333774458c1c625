//! How epbench tells the recorder to change a program's sessions, and what the recorder tells back. They talk through
//! the files of one folder, which is not stored.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Options, RuntimeSeen};

/// [`Orders`] that hold for any runtime. Without them, the recorder asks.
pub const ORDERS: &str = "orders.json";
/// epbench keeps it locked for as long as it answers.
pub const OPEN: &str = "open";
/// A [`Note`] on each line.
pub const NOTES: &str = "notes";
/// The endings of a [`Question`], and of its answer: [`Orders`], or `null` to leave the program as it is.
pub const QUESTION: &str = "question";
pub const ANSWER: &str = "answer";
/// The ending of a [`Wish`]. Its answer is a [`Substitute`], or `null` to keep the model.
pub const WISH: &str = "wish";

/// On Windows, a library that is only looked for. It shows whether a program searches `PATH`.
pub const PROBE: &str = "epbench_probe.dll";

/// In an option, these stand for a folder that lasts between runs, and for the saved model. Each model has its own.
pub const KEPT: &str = "{kept}";
pub const SAVED: &str = "{saved}";
/// The run option that shrinks arenas after a call.
pub const SHRINK: &str = "memory.enable_memory_arena_shrinkage";
/// The first minor version that loads plugins and lists devices.
pub const WITH_PLUGINS: u32 = 22;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    /// The program's own. Before Python has imported it, only its folder is known.
    pub runtime: RuntimeSeen,
    /// Python's minor version.
    pub python: Option<u32>,
    /// `None` as the runtime loads. Before the first provider loads, what the process can find and has loaded.
    pub libraries: Option<Libraries>,
}

/// Asks for a model that computes what this one does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wish {
    pub change: usize,
    /// What the program's model is called.
    pub model: String,
    pub file: PathBuf,
    pub custom_ops: Vec<PathBuf>,
    /// The name and the shape of each input of a call. With `fixes`, the new model takes only those.
    pub sizes: Option<Sizes>,
}

pub type Sizes = Vec<(String, Vec<usize>)>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Substitute {
    /// `most_inputs` is how many it takes, if the original takes its weights as inputs too.
    Made { file: PathBuf, most_inputs: Option<usize> },
    /// The model does not run with invented sizes, so it can be checked only with those of a call.
    NeedsSizes,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Libraries {
    pub search: Vec<PathBuf>,
    pub loaded: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Orders {
    /// In place of the program's: a library, or for Python the folder that holds a package.
    pub runtime: Option<PathBuf>,
    /// For Windows' search path. Linux reads its own only once, so there epbench fills a folder that is on it.
    pub search: Vec<PathBuf>,
    /// For a Windows program that ignores its search path, and so must have these loaded by their full paths.
    pub preload: Vec<PathBuf>,
    /// Without epbench the program could not have the provider that is ordered, even if it asks for it.
    pub lacks_the_provider: bool,
    /// The recorder is to ask again before the first provider loads.
    pub needs_libraries: bool,
    /// A session gets the first that is for its model.
    pub changes: Vec<Change>,
    /// The parent of the folders that [`KEPT`] stands for.
    pub kept: PathBuf,
    /// Where the hashes of models are noted.
    pub hashes: PathBuf,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Change {
    /// `None` for every model.
    pub model: Option<String>,
    /// Another export, which is opened in place of that model.
    pub export: Option<PathBuf>,
    /// epbench is asked for a [`Substitute`] for each model.
    pub rewrites: bool,
    /// It is asked for one with fixed sizes, once two calls in a row have had the same.
    pub fixes: bool,
    pub settings: Settings,
    /// In place of `settings`, which then load the saved model, until that exists.
    pub saving: Option<Settings>,
    /// The value of [`SHRINK`].
    pub shrinks: Option<String>,
}

/// They are laid over the program's own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    /// With the names and values of Python's binding. A key with a dot is a config entry.
    pub options: Options,
    /// Without the processor's, which every session has. `None` keeps the program's.
    pub providers: Option<Vec<Provider>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Provider {
    pub name: String,
    pub options: Options,
    pub route: Route,
}

/// How the C API registers a provider, unless that has functions of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Route {
    Named(String),
    Exported { function: String, argument: u32 },
    Plugin { name: String, library: PathBuf, device: usize },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Note {
    /// A session got the change of that index.
    Applied {
        change: usize,
        model: String,
    },
    /// A session has the program's own set-up. `text` is the runtime's error, if it raised one.
    Failed {
        change: usize,
        model: String,
        text: String,
    },
    /// The same, for what the program does.
    Refused {
        change: usize,
        model: String,
        obstacle: Obstacle,
    },
    /// Whether its first provider ran any node in its first call.
    Traced {
        change: usize,
        model: String,
        has_worked: bool,
    },
    /// That cannot be told, since the program profiles the session itself.
    Untraced {
        change: usize,
        model: String,
    },
    Saved {
        change: usize,
        original: Option<PathBuf>,
        file: PathBuf,
    },
    /// The runtime of the orders did not load, and the program has its own.
    NotSwapped {
        text: String,
    },
    /// The program called a function that is newer than that runtime.
    TooOld,
    /// A program that asks for a GPU changed an input's values between binding it and the call.
    ChangedAfterBinding {
        input: String,
    },
    /// The program names memory of that kind, such as `Cuda`.
    DeviceMemory {
        name: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    /// It gives its provider a stream.
    OwnStream,
    /// It changes the model through its options, or saves it itself.
    OwnModel,
    /// It sets options that cannot be copied, after it has registered a provider.
    LateOptions,
    OldRuntime,
}

impl Change {
    /// A name is that of the model's file, with or without its ending or its folders.
    pub fn is_for(&self, file: Option<&Path>) -> bool {
        let plain = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
        let Some(names) = &self.model else { return true };
        let is_its_name = |name: &str| {
            let name = plain(name.as_ref());
            let name = name.strip_prefix(".").unwrap_or(&name);
            file.map(plain).is_some_and(|file| file.ends_with(name) || file.with_extension("").ends_with(name))
        };
        // A plus joins several names, unless it is a part of one.
        is_its_name(names) || names.split('+').filter(|name| !name.is_empty()).any(is_its_name)
    }
}

/// How many functions the C API's table has in a minor version. It only ever grows at its end.
pub fn functions_in(minor: u32) -> usize {
    const FROM_1_10: [usize; 22] =
        [204, 210, 219, 225, 239, 255, 266, 276, 280, 280, 285, 285, 318, 390, 415, 419, 419, 422, 424, 425, 426, 428];
    FROM_1_10[(minor.saturating_sub(10) as usize).min(FROM_1_10.len() - 1)]
}
