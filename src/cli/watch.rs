//! `epbench watch`

use std::ffi::OsString;
use std::path::PathBuf;

use super::outcome::{Outcome, print};
use crate::error::Result;
use crate::progress::Progress::Stderr;
use crate::report::{self, WatchReport};
use crate::watch::{self, Options, PRIVATE};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the reports and the capture [default: a new folder in results/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep none of the program's inputs; a replay then invents values of the same shapes
    #[arg(long)]
    no_inputs: bool,
    /// Print JSON, and send the program's standard output to standard error
    #[arg(long)]
    json: bool,
    /// The program and its arguments, as you would type them
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(Args { out, no_inputs, json, command }: Args) -> Result<Outcome> {
    let folder = report::folder::claim(out.as_deref())?;
    let options = Options { keeps_inputs: !no_inputs, frees_stdout: json };
    let (exit, watched) = watch::run(&command, &folder, options).inspect_err(|_| drop(std::fs::remove_dir(&folder)))?;
    let reported = watched.and_then(|watched| {
        let has_inputs =
            watched.sessions.iter().flat_map(|session| &session.samples).any(|sample| sample.file.is_some());
        let report = WatchReport::new(watched, &folder);
        // Standard output is the program's.
        eprint!("\n{}", report.to_text());
        let (saved, printed) = (report.save(&folder), if json { print(&report.to_json()) } else { Ok(()) });
        saved?;
        Stderr.say(format!("Report: {}", folder.join(report::folder::PAGE).display()));
        let what = if has_inputs { "some of your inputs" } else { "your paths" };
        Stderr.say(format!("The reports are safe to share, but {} holds {what}.", folder.join(PRIVATE).display()));
        printed
    });
    match reported {
        Err(error) if exit == 0 => return Err(error),
        Err(error) => Stderr.say(format!("error: {error}")),
        Ok(()) => {}
    }
    Ok(Outcome::AsTheProgram(exit))
}
