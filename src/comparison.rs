//! The library's way to ask for a comparison.

use std::path::PathBuf;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::measure::Bench;
use crate::plan::{Plan, Request};
use crate::progress::Progress;
use crate::provider;
use crate::report::Report;

/// A comparison to run: what `epbench run` does, with the same defaults.
///
/// Each method stands for the command's option of that name. Nothing is checked until it runs.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Comparison {
    request: Request,
    providers: Vec<String>,
}

impl Comparison {
    /// The default model on the default providers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an `.onnx` file or a built-in model.
    pub fn model(mut self, model: impl Into<PathBuf>) -> Self {
        self.request.models.push(model.into());
        self
    }

    /// Adds candidates, written as for `--ep`: `cuda:use_tf32=0`, or `cpu,cuda`.
    pub fn provider(mut self, spec: impl Into<String>) -> Self {
        self.providers.push(spec.into());
        self
    }

    /// Uses this library file, folder or version for every candidate that names no runtime.
    pub fn runtime(mut self, runtime: impl Into<String>) -> Self {
        self.request.runtime = Some(runtime.into());
        self
    }

    /// Adds a folder to the front of the library search path.
    pub fn lib_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.request.lib_dirs.push(folder.into());
        self
    }

    /// Runs exactly this many rounds, whatever the budget.
    pub fn rounds(mut self, rounds: usize) -> Self {
        self.request.rounds = Some(rounds);
        self
    }

    /// Limits the measuring time.
    pub fn budget(mut self, budget: Duration) -> Self {
        self.request.budget = Some(budget);
        self
    }

    /// Forbids downloads.
    pub fn offline(mut self, offline: bool) -> Self {
        self.request.offline = offline;
        self
    }

    /// Shows progress and warnings on stderr, and on a terminal asks before a large download.
    /// Otherwise nothing is printed, and such a download is left to `epbench setup`.
    pub fn interactive(mut self, interactive: bool) -> Self {
        self.request.progress = if interactive { Progress::Stderr } else { Progress::Silent };
        self
    }

    /// Runs rounds in this `epbench` executable, for a program that cannot call
    /// [`serve_if_worker`](crate::serve_if_worker). It must be of the same version.
    pub fn worker(mut self, executable: impl Into<PathBuf>) -> Self {
        self.request.worker = Some(executable.into());
        self
    }

    /// Fetches what is needed and measures. A provider that cannot run is not an error: the
    /// report gives its reason.
    pub fn run(self) -> Result<Report> {
        Ok(Report::from_records(vec![self.into_bench()?.run()?]))
    }

    pub(crate) fn into_bench(self) -> Result<Bench> {
        let Self { mut request, providers } = self;
        if request.rounds == Some(0) {
            return Err(Error::input("a comparison needs at least one round"));
        }
        request.specs = provider::typed_specs(&providers)?;
        let text = |path: &PathBuf| path.to_string_lossy().into_owned();
        let flags = (providers.into_iter().map(|spec| ("--ep", spec)))
            .chain(request.runtime.clone().map(|runtime| ("--runtime", runtime)))
            .chain(request.lib_dirs.iter().map(|folder| ("--lib-dir", text(folder))))
            .chain(request.rounds.map(|rounds| ("--rounds", rounds.to_string())))
            .chain(request.budget.map(|budget| ("--budget", humantime::format_duration(budget).to_string())));
        let arguments = request.models.iter().map(text).chain(flags.flat_map(|(flag, value)| [flag.to_owned(), value]));
        request.command = std::iter::once("run".to_owned()).chain(arguments).collect();
        Ok(Bench::new(Plan::new(&request, request.host()?)?))
    }
}
