//! Makes the record of a watched program from its capture.

use std::path::Path;
use std::time::{Duration, SystemTime};

use super::capture::{self, Capture, Launch, PRIVATE};
use super::events::{self, Traces};
use crate::doctor;
use crate::error::Result;
use crate::host::{Launcher, Surroundings, survey};
use crate::record::{FORMAT, Watched};
use crate::recorder::EVENTS;
use crate::text::{Millis, distinct};

/// For the workers that ask NVIDIA's driver.
pub fn host() -> Result<Launcher> {
    Launcher::new(None, Duration::from_secs(60))
}

/// `None` if it is not a capture's folder.
pub fn open(folder: &Path) -> Result<Option<Watched>> {
    Ok(match capture::open(folder)? {
        Some(Capture::Unfinished(launch)) => {
            let (mut watched, _) = from_events(&folder.join(PRIVATE), &launch, None, &host()?);
            watched.notes.push("epbench did not see the program end. This is what it had recorded.".to_owned());
            Some(watched)
        }
        Some(Capture::Whole(watched)) => Some(*watched),
        None => None,
    })
}

/// Without `wall_ms`, the run ends with its last event.
pub fn from_events(private: &Path, launch: &Launch, wall_ms: Option<Millis>, host: &Launcher) -> (Watched, Traces) {
    let mut watched = Watched {
        format: FORMAT,
        epbench: env!("CARGO_PKG_VERSION").to_owned(),
        created: humantime::format_rfc3339_seconds(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string(),
        program: launch.program.clone(),
        ..Watched::default()
    };
    let traces = events::read(&private.join(EVENTS), launch.begun_ms, wall_ms, &mut watched);
    let losses = watched.sessions.iter().filter_map(|session| Some(&session.lost.as_ref()?.error));
    watched.errors = distinct(traces.errors.iter().chain(losses).map(|error| doctor::remedy(error)));
    let search =
        watched.sessions.first().or(traces.refused.as_ref()).map(|session| session.search.clone()).unwrap_or_default();
    watched.machine = survey::describe(survey::nvidia(host, &Surroundings { search, ..Default::default() }));
    for session in &mut watched.sessions {
        session.fallback = doctor::fallback(session, &traces.errors, &watched.machine.nvidia);
    }
    // The runtime seldom says why a provider did not load, and the files do.
    if let Some(wanted) = traces.refused.as_ref().filter(|_| watched.sessions.is_empty()) {
        watched.errors = doctor::fallback(wanted, &traces.errors, &watched.machine.nvidia).into_iter().collect();
        watched.refused = Some(wanted.clone());
    }
    // Each is said once.
    let causes = || watched.sessions.iter().filter_map(|session| Some(&session.fallback.as_ref()?.cause));
    watched.errors.retain(|error| !error.cause.is_empty() && !causes().any(|cause| cause.ends_with(&error.cause)));
    (watched, traces)
}
