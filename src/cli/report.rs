//! `epbench report`

use std::path::PathBuf;

use super::outcome::{Outcome, print};
use crate::error::Result;
use crate::files;
use crate::flags::shared::Format;
use crate::progress::Progress::Stderr;
use crate::record::file;
use crate::report::{self, Report, WatchReport};
use crate::watch;

#[derive(clap::Args)]
pub struct Args {
    /// The result.json of each run, or its folder; or the folder of a watched program
    #[arg(value_name = "RESULT.json", required = true)]
    results: Vec<PathBuf>,
    /// Where to write the reports [default: beside a lone result.json, else a new folder in results/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    if let [folder] = &args.results[..]
        && let Some(watched) = watch::open(folder)?
    {
        let into = args.out.as_deref().map_or(Ok(folder.clone()), |out| report::folder::claim(Some(out)))?;
        let show = |report: &WatchReport| print(&report.in_format(args.format)?);
        return super::watch::publish(watched, folder, &into, show).map(|()| Outcome::Done);
    }
    let report = Report::open(&args.results)?;
    print(&report.in_format(args.format))?;
    let own_folder = match &args.results[..] {
        [only] if only.is_dir() => Some(only.clone()),
        [only] if only.ends_with(file::NAME) => Some(files::folder_of(only).to_owned()),
        _ => None,
    };
    // Reports are replaced only beside the very record that they are made from.
    let holds_this_record = |folder: &PathBuf| {
        let same_file =
            own_folder.as_ref().is_some_and(|beside| beside.canonicalize().ok() == folder.canonicalize().ok());
        same_file || file::read(&folder.join(file::NAME)).is_ok_and(|stored| stored.iter().eq(report.records()))
    };
    let folder = match args.out.or(own_folder.clone()) {
        Some(folder) if holds_this_record(&folder) => report.render(&folder).map(|()| folder)?,
        other => report.save(other.as_deref())?,
    };
    Stderr.say(format!("Report: {}", folder.join(report::folder::PAGE).display()));
    Ok(Outcome::Done)
}
