//! Why something could not be done: a code, a cause and a fix. Its text is made last, and never read back.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(default)]
    pub code: Code,
    pub cause: String,
    pub fix: Option<String>,
    /// The `epbench` command that the fix names.
    pub command: Option<String>,
}

/// Those that the doctor gives come first, in the order in which they are to be fixed: an earlier one often causes
/// the later ones.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    ConflictingPackages,
    ProviderNotBuilt,
    DamagedFile,
    WrongArchitecture,
    ShadowedRuntime,
    SystemRuntime,
    MixedVersions,
    MissingLibrary,
    MissingSymbol,
    Driver,
    GpuArchitecture,
    BadOption,
    OutOfMemory,
    ModelTooNew,
    UnknownOperator,
    BadModel,
    BadInput,
    GpuFailure,
    EngineBuild,
    NodeFailed,
    SessionFailed,
    Crash,
    ProbeFailed,
    CpuFallback,
    PartialPlacement,
    NoRuntime,
    NotChecked,
    InUse,
    Harmless,
    Unrecognised,

    NotInstalled,
    NoPackage,
    FetchFailed,
    OldRuntime,
    NotLoaded,
    NoDriver,
    NoDevice,
    NoSuchDevice,
    GpuBusy,
    NoGraph,
    ShapeProfiles,
    NoNodes,
    NotSaved,
    NotConverted,
    NotApplied,
    Crashed,
    TimedOut,
    Interrupted,
    /// Only the runtime's own words are known. Also any code of a later release.
    #[default]
    #[serde(other)]
    Unknown,
}

impl Code {
    pub fn because(self, cause: impl Into<String>) -> Failure {
        Failure { code: self, cause: cause.into(), fix: None, command: None }
    }

    /// Whether the provider is missing here, whatever the model and the options.
    pub fn is_absence(self) -> bool {
        use Code::*;
        let of_files =
            matches!(self, NotInstalled | NoPackage | FetchFailed | ProviderNotBuilt | OldRuntime | NotLoaded);
        of_files || matches!(self, NoDriver | Driver | GpuArchitecture | NoDevice)
    }
}

impl Failure {
    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// A fix that is to run `command`. `rest` ends its sentence.
    pub fn run(self, command: String, rest: &str) -> Self {
        Self { fix: Some(format!("run `{command}`{rest}")), command: Some(command), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fix {
            None => f.write_str(&self.cause),
            Some(fix) if self.cause.ends_with('.') => write!(f, "{} {fix}", self.cause),
            Some(fix) => write!(f, "{}; {fix}", self.cause),
        }
    }
}
