//! `epbench doctor`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::outcome::{Outcome, print};
use super::path_kind::PathKind;
use crate::doctor::{self, Probing, Target};
use crate::error::Result;
use crate::host::Launcher;
use crate::plan::library_folders;
use crate::progress::Progress;
use crate::text::json;
use crate::text::units::parse_duration;
use crate::{files, watch};

#[derive(clap::Args)]
pub struct Args {
    /// A program's folder, a Python environment, one library, or an error log [default: the current
    /// folder, the active environment and the search path]
    path: Option<PathBuf>,
    /// Examine a running program, with its own search path and the libraries that it has loaded
    #[arg(long, value_name = "N")]
    pid: Option<u32>,
    /// Put a folder at the front of the library search path
    #[arg(long, value_name = "DIR")]
    lib_dir: Vec<PathBuf>,
    /// Explain the error output in a file, or with - on standard input
    #[arg(long, value_name = "FILE|-", conflicts_with_all = ["path", "pid"])]
    log: Option<PathBuf>,
    /// Only read files: run neither the program's runtime nor its interpreter
    #[arg(long)]
    no_probe: bool,
    /// Give up on a probe that takes longer than this
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = parse_duration)]
    timeout: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Run this program once, and diagnose what happens
    #[arg(value_name = "COMMAND", last = true, conflicts_with_all = ["path", "pid", "log", "lib_dir", "no_probe"])]
    command: Vec<OsString>,
    #[arg(skip = Probing::LibrariesAndPython)]
    probing: Probing,
}

impl Args {
    /// Starts no program, as `epbench PATH` promises.
    pub fn starting_no_program(self) -> Self {
        Self { probing: Probing::Libraries, ..self }
    }
}

pub fn run(args: Args) -> Result<Outcome> {
    let (path, command) = match &args.command[..] {
        [only] if is_no_program(only.as_ref()) => (Some(only.into()), &[][..]),
        command => (args.path, command),
    };
    let is_log = |path: &&PathBuf| args.pid.is_none() && (*path == Path::new("-") || PathKind::is_a_log(path));
    let diagnosis = if let Some(log) = args.log.as_ref().or(path.as_ref().filter(is_log)) {
        doctor::log::read(log)?
    } else if !command.is_empty() {
        doctor::of_a_run(&watch::for_the_doctor(command, Progress::Stderr)?)
    } else {
        let target = Target::find(path.as_deref(), args.pid, library_folders(&args.lib_dir)?)?;
        let probing = if args.no_probe { Probing::Nothing } else { args.probing };
        crate::interrupt::catch();
        doctor::examine(&target, &Launcher::new(None, args.timeout)?, probing, Progress::Stderr)?
    };
    print(&if args.json { json::text(&diagnosis) } else { diagnosis.to_string() })?;
    Ok(if diagnosis.has_error() { Outcome::No } else { Outcome::Done })
}

/// A path may follow `--` too.
fn is_no_program(word: &Path) -> bool {
    match PathKind::of(word) {
        PathKind::Library => true,
        PathKind::Program | PathKind::Script => false,
        _ => files::resolve(word).exists() && files::find_program(word.as_os_str()).is_none(),
    }
}
