//! Watches a program use ONNX Runtime, and turns what was seen into requests that replay it.

mod capture;
mod events;
mod launch;
pub mod replay;
mod unseen;

use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub use self::capture::PRIVATE;
pub use self::launch::Options;
use crate::doctor;
use crate::error::Result;
use crate::host::{Launcher, Surroundings, survey};
use crate::record::{FORMAT, Watched};
use crate::text::distinct;

/// Runs the command to its end, and leaves the capture in `folder`. The exit code comes even if the rest fails.
pub fn run(command: &[OsString], folder: &Path, options: Options) -> Result<(i32, Result<Watched>)> {
    let private = capture::create(folder)?;
    let ended = launch::run(command, &private, options).inspect_err(|_| drop(std::fs::remove_dir_all(&private)))?;
    let mut watched = Watched {
        format: FORMAT,
        epbench: env!("CARGO_PKG_VERSION").to_owned(),
        created: humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string(),
        program: launch::title(command),
        exit: ended.exit,
        wall_ms: ended.wall_ms,
        ..Watched::default()
    };
    let traces = events::read(&private.join(capture::EVENTS), ended.begun_ms, &mut watched);
    let losses = watched.sessions.iter().filter_map(|session| Some(&session.lost.as_ref()?.error));
    watched.errors = distinct(traces.errors.iter().chain(losses).map(|error| doctor::remedy(error)));
    if watched.sessions.is_empty() {
        watched.notes.extend(unseen::reasons(&traces, command));
    }
    let search = watched.sessions.first().map(|session| session.search.clone()).unwrap_or_default();
    let finished = Launcher::new(None, Duration::from_secs(60)).and_then(|launcher| {
        watched.machine = survey::describe(survey::nvidia(&launcher, &Surroundings { search, ..Default::default() }));
        for session in &mut watched.sessions {
            session.fallback = doctor::fallback(session, &traces.errors, &watched.machine.nvidia);
        }
        // Each is said once.
        let causes = || watched.sessions.iter().filter_map(|session| Some(&session.fallback.as_ref()?.cause));
        watched.errors.retain(|error| !error.cause.is_empty() && !causes().any(|cause| cause.ends_with(&error.cause)));
        capture::save(&private, &watched).map(|()| watched)
    });
    Ok((ended.exit, finished))
}
