//! `epbench doctor`

use std::path::PathBuf;
use std::time::Duration;

use super::outcome::{Outcome, print};
use crate::doctor::{self, Target};
use crate::error::Result;
use crate::host::Launcher;
use crate::plan::library_folders;
use crate::progress::Progress;
use crate::text::json;
use crate::text::units::parse_duration;

#[derive(clap::Args)]
pub struct Args {
    /// An application's folder, a Python environment or one library [default: the current folder,
    /// the active environment and the search path]
    path: Option<PathBuf>,
    /// Examine a running application, with its own search path and the libraries that it has loaded
    #[arg(long, value_name = "N")]
    pid: Option<u32>,
    /// Put a folder at the front of the library search path
    #[arg(long, value_name = "DIR")]
    lib_dir: Vec<PathBuf>,
    /// Explain the error output in a file, or with - on standard input
    #[arg(long, value_name = "FILE|-", conflicts_with_all = ["path", "pid"])]
    log: Option<PathBuf>,
    /// Only read files: run neither the application's runtime nor its interpreter
    #[arg(long)]
    no_probe: bool,
    /// Give up on a probe that takes longer than this
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = parse_duration)]
    timeout: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let diagnosis = match &args.log {
        Some(log) => doctor::log::read(log)?,
        None => {
            let target = Target::find(args.path.as_deref(), args.pid, library_folders(&args.lib_dir)?)?;
            crate::interrupt::catch();
            doctor::examine(&target, &Launcher::new(None, args.timeout)?, !args.no_probe, Progress::Stderr)?
        }
    };
    print(&if args.json { json::text(&diagnosis) } else { diagnosis.to_string() })?;
    Ok(if diagnosis.has_error() { Outcome::No } else { Outcome::Done })
}
