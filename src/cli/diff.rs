//! `epbench diff`

use std::path::{Path, PathBuf};

use super::outcome::{Outcome, print};
use crate::analysis::regression::{DiffLimits, Gated};
use crate::error::{Error, Result};
use crate::explain::diff::Diff;
use crate::record::{Record, Watched, file};
use crate::report::sharing;
use crate::text::json;
use crate::text::units::{parse_percent, parse_share};
use crate::{report, watch};

#[derive(clap::Args)]
pub struct Args {
    /// The earlier run's result.json or its folder, or a folder from `watch`
    #[arg(value_name = "OLD.json")]
    old: PathBuf,
    /// The later run's
    #[arg(value_name = "NEW.json")]
    new: PathBuf,
    /// The largest slowdown, fall in rate or growth of memory that passes
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_percent)]
    max_slowdown: f64,
    /// How much the machine itself may differ between the two runs; lower it on a dedicated one
    #[arg(long, value_name = "PERCENT", default_value = "15%", value_parser = parse_percent)]
    allowance: f64,
    /// The largest loss of quality that passes
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = parse_share)]
    max_drop: f64,
    /// How far outputs may move, as a share of their spread [default: that of the runs]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    tolerance: Option<f64>,
    /// What must not get worse [default: steady,first_result, or rate; and accuracy; of a program, whole,steady]
    #[arg(long, value_name = "PHASE", value_delimiter = ',')]
    gate: Vec<Gated>,
    /// Also exit with 1 if something of that could not be judged
    #[arg(long)]
    strict: bool,
    /// Print Markdown, for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let captures = [watch::open(&args.old)?, watch::open(&args.new)?];
    let [old, new] = [one_result(&args.old, &captures[0])?, one_result(&args.new, &captures[1])?];
    let is_usual = args.gate.is_empty();
    let phases = if is_usual { Gated::usual(&old) } else { args.gate };
    let Args { max_slowdown, allowance, max_drop, tolerance, .. } = args;
    let gate = DiffLimits { max_slowdown, allowance, max_drop, tolerance, phases, is_usual };
    // One side may have come without its private folder, and the result may go to a pull request.
    let shared = |records: &[Record]| sharing::records(&records.iter().collect::<Vec<_>>()).map(|(shared, _)| shared);
    let shared_old = shared(&old)?;
    let shared_new = shared(&new)?;
    let mut diff = Diff::between(&shared_old, &shared_new, gate)?;
    diff.add_next(if args.markdown { [&shared_old[0], &shared_new[0]] } else { [&old[0], &new[0]] });
    if let [Some(old), Some(new)] = &captures {
        diff.add_findings(old, new);
    }
    print(&match (args.json, args.markdown) {
        (true, _) => json::text(&diff),
        (_, true) => report::diff::markdown(&diff),
        _ => report::diff::text(&diff),
    })?;
    Ok(if diff.regression || (args.strict && !diff.not_judged.is_empty()) { Outcome::No } else { Outcome::Done })
}

/// One record, or those of a watched program's models.
fn one_result(path: &Path, capture: &Option<Watched>) -> Result<Vec<Record>> {
    match capture {
        Some(watched) if watched.sessions.is_empty() => {
            return Err(Error::input(format!(
                "{} holds no session to compare; its summary.md says why",
                path.display()
            )));
        }
        Some(watched) => return Ok(vec![Record::from_watched(watched)]),
        None => {}
    }
    let records = file::read(path)?;
    if records.len() > 1 && !Record::are_of_one_capture(&records) {
        let message = format!("{} holds several runs side by side; give the {} of one", path.display(), file::NAME);
        return Err(Error::input(message));
    }
    Ok(records)
}
