//! The one error type, and the exit code that each kind stands for.

use std::fmt::Display;
use std::path::Path;

use crate::failure::{Code, Failure};

/// What went wrong, in a sentence that names the cause and the fix.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{failure}")]
pub struct Error {
    kind: ErrorKind,
    failure: Failure,
}

/// The broad cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad option, or a file that cannot be used.
    Input,
    /// A provider or a runtime could not be fetched or run.
    Unavailable,
    /// Results could not be written.
    Output,
    /// The user pressed Ctrl-C.
    Interrupted,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, failure: Code::Unknown.because(message) }
    }

    /// The failure, if it costs one candidate and not the whole command.
    pub(crate) fn into_absence(self) -> Result<Failure> {
        if self.kind == ErrorKind::Unavailable { Ok(self.failure) } else { Err(self) }
    }

    pub(crate) fn into_failure(self) -> Failure {
        self.failure
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    pub(crate) fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::input(format!("cannot read {}: {cause}; check the path", path.display()))
    }

    pub(crate) fn unwritable(path: &Path, cause: impl Display) -> Self {
        let path = path.display();
        let message = format!("cannot write {path}: {cause}; free some space or choose another place with --out");
        Self::new(ErrorKind::Output, message)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self { kind: ErrorKind::Unavailable, failure }
    }
}

impl ErrorKind {
    pub(crate) fn exit_code(self) -> u8 {
        match self {
            Self::Input => 2,
            Self::Unavailable => 3,
            Self::Output => 4,
            Self::Interrupted => 130,
        }
    }
}
