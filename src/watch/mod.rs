//! Runs a program with the recorder, to watch it or to change its set-up, and turns what was seen into requests that replay it.

mod capture;
mod diagnosed;
mod events;
mod input;
mod kit;
mod launch;
mod load;
mod opened;
mod printed;
mod python;
pub mod replay;
pub mod runs;
mod sampler;
mod selection;
pub mod steering;
mod unseen;
pub mod with;

use std::ffi::OsString;
use std::path::Path;

pub use self::capture::is_capture;
pub use self::diagnosed::for_the_doctor;
use self::kit::Kit;
pub use self::launch::WatchOptions;
use self::launch::{Launched, Streams};
pub use self::opened::open;
use self::sampler::Cards;
use crate::error::{Error, Result};
use crate::record::Watched;

/// Runs the command to its end, and leaves the capture in `folder`. The exit code comes even if the rest fails.
pub fn run(command: &[OsString], folder: &Path, options: &WatchOptions) -> Result<(i32, Result<Watched>)> {
    let host = opened::host()?;
    let private = capture::create(folder)?;
    let launched = Kit::unpack().and_then(|mut kit| {
        let mut launched =
            Launched::start(command, Streams::InFront(Cards::ask(&host)), &private, options, &mut kit, None)?;
        let exit = launched.wait(options.progress, |_| false).ok_or_else(Error::interrupted)?;
        Ok(launched.finish(exit))
    });
    let (launch, ended) = launched.inspect_err(|_| drop(std::fs::remove_dir_all(&private)))?;
    let (watched, _) = opened::after_a_run(&private, &launch, &ended, options, opened::survey_with(&host));
    Ok((ended.exit, capture::save(&private, &watched).map(|()| watched)))
}
