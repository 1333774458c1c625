//! One ordinary run of a program, with another set-up.

use std::ffi::OsString;

use super::kit::Kit;
use super::launch::{Launched, Streams, WatchOptions};
use super::steering::{Steering, SteeringOutcome};
use super::{capture, opened};
use crate::cache::Scratch;
use crate::error::{Error, Result};
use crate::machine::Machine;
use crate::record::{PRIVATE, Watched};
use crate::recorder::Keeps;

/// What was seen is not stored.
pub fn run(command: &[OsString], steering: &mut Steering, machine: Machine) -> Result<(Watched, SteeringOutcome)> {
    let scratch = Scratch::new()?;
    let mut kit = Kit::unpack()?;
    let private = scratch.subfolder(PRIVATE)?;
    let progress = steering.progress;
    capture::fill(&private)?;
    let options =
        WatchOptions { keeps: Keeps { traces: true, ..Keeps::default() }, progress, ..WatchOptions::default() };
    let mut launched = Launched::start(command, Streams::InFront(None), &private, &options, &mut kit, Some(steering))?;
    let exit = launched.wait(progress, |_| false).ok_or_else(Error::interrupted)?;
    let (launch, ended) = launched.finish(exit);
    let (watched, traces) = opened::after_a_run(&private, &launch, &ended, &options, |_| machine);
    let outcome = steering.outcome(&watched, !traces.errors.is_empty() || ended.exit != 0);
    Ok((watched, outcome))
}
