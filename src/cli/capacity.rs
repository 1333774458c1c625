//! `epbench capacity`

use std::path::PathBuf;
use std::time::Duration;

use super::flags::{Judging, Shared, parse_count};
use super::{Outcome, run};
use crate::error::{Error, Result};
use crate::measure::Bench;
use crate::plan::{Plan, Request};
use crate::record::Schedule;
use crate::record::capacity::Slo;
use crate::text::units::parse_duration;
use crate::{interrupt, report, watch};

#[derive(clap::Args)]
pub struct Args {
    /// An .onnx or .ort file, a model-zoo folder, hf:OWNER/REPO/FILE, or a built-in model [default: yolov8n-cls]
    model: Option<PathBuf>,
    /// The latency limit: a percentile, and the time that it must stay under
    #[arg(long, value_name = "p99=50ms")]
    slo: Slo,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    judging: Judging,
    /// Numbers of callers to try; they share one session [default: 1]
    #[arg(long, value_name = "1,2,4", value_delimiter = ',', value_parser = parse_count::<256>, help_heading = "Measuring")]
    concurrency: Vec<usize>,
    /// The most time for each candidate and number of callers
    #[arg(long, value_name = "TIME", default_value = "50s", value_parser = parse_duration, help_heading = "Measuring")]
    budget: Duration,
    /// Where to write the results [default: a new folder in results/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: super::report::Format,
}

pub fn run(Args { model, slo, shared, judging, concurrency, budget, out, format }: Args) -> Result<Outcome> {
    let request = judging.add_to(Request {
        models: model.into_iter().collect(),
        slo: Some(slo),
        callers: concurrency,
        shared_session: true,
        budget: Some(budget),
        schedule: Schedule::Sequential,
        command: run::repeatable(),
        ..shared.into_request()?
    })?;
    if request.overrides.changes_sizes() {
        return Err(Error::input(
            "capacity takes no range of sizes; list some, as in --dim width=320,640, and they take turns",
        ));
    }
    if watch::replay::is_asked(&request)? {
        return Err(Error::input("capacity is that of one model; name one of the watched program's models"));
    }
    interrupt::catch();
    let mut bench = Bench::new(Plan::new(&request, request.host()?)?);
    let folder = report::folder::claim(out.as_deref())?;
    let records = bench.capacity(slo).map(|record| vec![record]);
    run::finish(records, &[bench], folder, &format, false)
}
