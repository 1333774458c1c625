//! Watches a program use ONNX Runtime, and turns what was seen into requests that replay it.

mod capture;
mod events;
mod kit;
mod launch;
mod opened;
mod python;
pub mod replay;
mod sampler;
mod unseen;

use std::ffi::OsString;
use std::path::Path;

pub use self::capture::PRIVATE;
pub use self::launch::Options;
pub use self::opened::open;
use crate::error::Result;
use crate::record::Watched;

/// Runs the command to its end, and leaves the capture in `folder`. The exit code comes even if the rest fails.
pub fn run(command: &[OsString], folder: &Path, options: &Options) -> Result<(i32, Result<Watched>)> {
    let (host, private) = (opened::host()?, capture::create(folder)?);
    let launched = launch::run(command, &private, options, &host);
    let (launch, ended) = launched.inspect_err(|_| drop(std::fs::remove_dir_all(&private)))?;
    let (mut watched, traces) = opened::from_events(&private, &launch, Some(ended.wall_ms), &host);
    watched.exit = Some(ended.exit);
    watched.process.iter_mut().for_each(|process| process.cpu_ms = process.cpu_ms.max(ended.cpu_ms));
    watched.missed_calls = ended.missed_calls;
    if watched.sessions.is_empty() && ended.missed_calls == 0 {
        watched.notes.extend(unseen::reasons(&traces, &ended, options));
    }
    if ended.is_outlived {
        watched.notes.push("A process that uses ONNX Runtime still runs. Its later calls are not counted.".to_owned());
    }
    Ok((ended.exit, capture::save(&private, &watched).map(|()| watched)))
}
