//! What the doctor says about one problem.

use serde::{Deserialize, Serialize};

use crate::failure::{Code, Failure};
use crate::provider::{BASE, Provider};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    #[default]
    Error,
    Warning,
    Note,
}

/// Why the loader does not find a library.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum MissingCause {
    Absent,
    OffPath,
    WrongMajor,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Problem {
    pub code: Code,
    pub severity: Severity,
    /// The name of the file concerned, or nothing.
    pub subject: String,
    pub message: String,
    /// Lines that start with a space are to be typed.
    pub fix: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<MissingCause>,
    /// The provider that it keeps from loading. [`BASE`] stands for the runtime itself.
    #[serde(skip)]
    pub blocks: Option<&'static Provider>,
    #[serde(skip)]
    pub in_run: Option<&'static InRun>,
    /// Whether the other workers of a round can be what causes it.
    #[serde(skip)]
    pub is_crowding: bool,
    /// The log does not settle its cause.
    #[serde(skip)]
    pub is_open: bool,
}

/// What `run` says of a candidate that failed in this way. `explain` fills in each `{name}`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InRun {
    pub code: Code,
    /// The cause in epbench's words. Without one, the runtime's own words stand.
    pub cause: Option<String>,
    pub fix: String,
}

impl Code {
    /// An error of this kind.
    pub fn of(self, subject: impl Into<String>, message: impl Into<String>, fix: impl Into<String>) -> Problem {
        let subject = subject.into();
        let message = message.into();
        let fix = fix.into();
        Problem { code: self, subject, message, fix, ..Problem::default() }
    }

    /// Makes the problem that a run of that provider would fail with.
    pub fn for_failure(self, provider: &'static Provider, failure: &Failure) -> Problem {
        let fix = failure.fix.as_ref().map(|fix| sentence(fix)).unwrap_or_default();
        self.of("", format!("A provider cannot run: {}.", failure.cause), fix).blocking(provider)
    }
}

fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

impl Problem {
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether it keeps that provider from loading.
    pub fn concerns(&self, provider: &Provider) -> bool {
        self.blocks.is_some_and(|blocked| [Some(provider), Some(BASE), provider.behind].contains(&Some(blocked)))
    }

    /// No graver than `severity`.
    pub fn at_most(self, severity: Severity) -> Self {
        Self { severity: self.severity.max(severity), ..self }
    }

    pub fn blocking(self, provider: &'static Provider) -> Self {
        Self { blocks: Some(provider), ..self }
    }
}
