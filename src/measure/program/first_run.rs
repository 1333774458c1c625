//! The first run with a set-up, and what that of the program's own must show.

use std::path::Path;

use indicatif::ProgressBar;

use crate::error::{Error, Result};
use crate::plan::ProgramPlan;
use crate::progress::{Progress, Pulse};
use crate::provider::{Compiles, Provider};
use crate::record::Candidate;
use crate::text::{printable, shell};
use crate::watch::runs::Run;

/// Shows what is going on until the spinner is dropped.
pub fn announce(candidate: &Candidate, progress: Progress, pulse: &Pulse) -> ProgressBar {
    let builds = candidate.setup.compiles == Compiles::Engine;
    let remark = if builds { ", building the engine (this can take minutes)" } else { "" };
    let doing = format!("{}: first run{remark}", printable(&candidate.name));
    pulse.set(doing.clone());
    progress.elapsed(doing)
}

pub fn can_be_the_baseline(run: &Run, plan: &ProgramPlan, folder: &Path) -> Result<()> {
    let Run { watched, failure, log, .. } = run;
    if let Some(failure) = failure {
        return Err(Error::input(format!("{} cannot be measured: {failure}", plan.title)));
    }
    if run.as_run().calls() > 0 {
        return Ok(());
    }
    let mut sentences =
        vec![format!("{} made no call that epbench could see, so nothing can be compared.", plan.title)];
    if let Some(exit) = watched.exit.filter(|&exit| exit != 0) {
        sentences.push(format!("It ended with exit code {exit}; see {}.", folder.join(log).display()));
    }
    let waits = plan.program.duration.is_some() && watched.exit.is_none();
    if waits {
        sentences.push("If it waits for requests, give --load in place of --duration.".to_owned());
    }
    sentences.extend(watched.errors.iter().map(|error| error.cause.clone()).chain(watched.notes.clone()));
    if let Some(wanted) = watched.refused.as_ref().and_then(|session| session.setup.requested.first()) {
        let words = ["with", Provider::short_name(&wanted.name), "--"].map(str::to_owned);
        let command = shell::command(words.into_iter().chain(plan.program.words()));
        sentences.push(format!("This runs it with the libraries that it needs: {command}"));
    }
    Err(Error::unavailable(sentences.join(" ")))
}
