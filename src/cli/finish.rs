//! How a command that has measured ends.

use std::path::PathBuf;

use super::outcome::{Outcome, print};
use crate::error::{ErrorKind, Result};
use crate::flags::shared::Format;
use crate::progress::Progress::Stderr;
use crate::record::{Ending, PRIVATE, Record};
use crate::report::{self, Report};

/// Prints the report even if it could not be saved, so that the results end up somewhere.
pub fn finish(report: &Report, saved: Result<PathBuf>, format: Format) -> Result<Outcome> {
    let printed = print(&report.in_format(format));
    let folder = saved?;
    Stderr.say(format!("Report: {}", folder.join(report::folder::PAGE).display()));
    if report.records().iter().any(|record| record.program().is_some()) {
        Stderr.say(format!("The reports are safe to share, but {} is not.", folder.join(PRIVATE).display()));
    }
    let mut outcomes = report.records().into_iter().map(outcome);
    printed.map(|()| outcomes.rfind(|&outcome| outcome != Outcome::Done).unwrap_or(Outcome::Done))
}

fn outcome(record: &Record) -> Outcome {
    let missed = record.candidates.iter().any(|candidate| candidate.requested && !candidate.is_measured());
    match record.ending {
        Ending::Interrupted => Outcome::Partly(ErrorKind::Interrupted),
        _ if missed || record.measured().next().is_none() => Outcome::Partly(ErrorKind::Unavailable),
        _ => Outcome::Done,
    }
}
