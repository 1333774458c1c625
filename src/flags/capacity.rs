//! `epbench capacity`

use std::path::PathBuf;
use std::time::Duration;

use super::shared::{Judging, OutputArgs, Shared, parse_count};
use crate::error::{Error, Result};
use crate::plan::Request;
use crate::record::{Job, Schedule, Slo};
use crate::text::units::parse_duration;

#[derive(clap::Args)]
pub struct Args {
    /// An .onnx or .ort file, a model-zoo folder, hf:OWNER/REPO/FILE, a built-in model, or a folder from `watch` [default: yolov8n-cls]
    model: Option<PathBuf>,
    /// The latency limit: a percentile, and the time that it must stay under
    #[arg(long, value_name = "p99=50ms")]
    slo: Slo,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    judging: Judging,
    /// Numbers of callers to try; they share one session [default: 1, or as many as a watched program had]
    #[arg(long, value_name = "1,2,4", value_delimiter = ',', value_parser = parse_count::<256>, help_heading = "Measuring")]
    concurrency: Vec<usize>,
    /// The time for each candidate and number of callers
    #[arg(long, value_name = "TIME", default_value = "50s", value_parser = parse_duration, help_heading = "Measuring")]
    budget: Duration,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl Args {
    pub fn into_request(self) -> Result<Request> {
        let request = self.judging.add_to(Request {
            job: Job::Capacity(self.slo),
            models: self.model.into_iter().collect(),
            callers: self.concurrency,
            shared_session: true,
            budget: Some(self.budget),
            schedule: Schedule::Sequential,
            ..self.shared.into_request()?
        })?;
        if request.overrides.changes_sizes() {
            return Err(Error::input(
                "capacity takes no range of sizes; list some, as in --dim width=320,640, and they take turns",
            ));
        }
        Ok(request)
    }
}
