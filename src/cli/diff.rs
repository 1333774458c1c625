//! `epbench diff`

use std::path::{Path, PathBuf};

use super::{Outcome, print};
use crate::analysis::regression::{Diff, Gate, Phase};
use crate::error::{Error, Result};
use crate::record::{Record, file};
use crate::report;
use crate::text::json;
use crate::text::units::parse_percent;

#[derive(clap::Args)]
pub struct Args {
    /// The earlier run's result.json, or its folder
    #[arg(value_name = "OLD.json")]
    old: PathBuf,
    /// The later run's
    #[arg(value_name = "NEW.json")]
    new: PathBuf,
    /// The largest slowdown, or growth of memory, that passes
    #[arg(long, value_name = "PERCENT", default_value = "10%", value_parser = parse_percent)]
    max_slowdown: f64,
    /// How much the machine itself may differ between the two runs; lower it on a dedicated one
    #[arg(long, value_name = "PERCENT", default_value = "15%", value_parser = parse_percent)]
    allowance: f64,
    /// What must not get worse
    #[arg(long, value_name = "PHASE", value_delimiter = ',', default_value = "steady,first_result")]
    gate: Vec<Phase>,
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
    let gate = Gate { max_slowdown: args.max_slowdown, allowance: args.allowance, phases: args.gate };
    let diff = Diff::of(&one_record(&args.old)?, &one_record(&args.new)?, gate)?;
    print(&match (args.json, args.markdown) {
        (true, _) => json::text(&diff),
        (_, true) => report::diff::markdown(&diff),
        _ => report::diff::text(&diff),
    })?;
    Ok(if diff.regression || (args.strict && !diff.not_judged.is_empty()) { Outcome::No } else { Outcome::Done })
}

fn one_record(path: &Path) -> Result<Record> {
    let [record] = file::read(path)?.try_into().map_err(|_| {
        Error::input(format!("{} holds several runs side by side; give the {} of one", path.display(), file::NAME))
    })?;
    Ok(record)
}
