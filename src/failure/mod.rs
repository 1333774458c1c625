//! Why something could not be done: a code, a cause and a fix.

mod code;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::code::Code;
use crate::text::Message;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "WrittenFailure")]
pub struct Failure {
    #[serde(default)]
    pub code: Code,
    pub cause: String,
    /// Each command in it stands between backticks.
    pub fix: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct WrittenFailure {
    code: Code,
    cause: String,
    fix: Option<String>,
    /// The `epbench` command that the fix names.
    command: Option<String>,
}

impl From<Failure> for WrittenFailure {
    fn from(failure: Failure) -> Self {
        Self { command: failure.command(), code: failure.code, cause: failure.cause, fix: failure.fix }
    }
}

impl Code {
    pub fn because(self, cause: impl Into<String>) -> Failure {
        Failure { code: self, cause: cause.into(), fix: None }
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
        self.fix(format!("run `{command}`{rest}"))
    }

    pub fn advice(&self) -> Message {
        Message::from_stored(self.fix.as_deref().unwrap_or_default())
    }

    /// The command of epbench's that the fix tells the reader to run.
    pub fn command(&self) -> Option<String> {
        self.advice().commands().find(|command| command.starts_with("epbench ")).map(str::to_owned)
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
