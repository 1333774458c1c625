//! `epbench tune`

use std::path::PathBuf;
use std::time::Duration;

use super::program::ProgramArgs;
use super::shared::{Judging, OutputArgs, Shared, parse_count};
use crate::error::Result;
use crate::plan::Request;
use crate::record::{Goal, Job};
use crate::text::units::parse_duration;

#[derive(clap::Args)]
pub struct Args {
    /// A model, as for `run` [default: yolov8n-cls]
    model: Option<PathBuf>,
    /// What to improve [default: latency; for a program, what it seems to need]
    #[arg(long, value_enum)]
    pub goal: Option<Goal>,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    judging: Judging,
    /// The time for the search [default: 60s, and more for a slow program]
    ///
    /// Engine builds come on top, and it may run over by a third
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Measuring")]
    budget: Option<Duration>,
    /// Leave this much idle time before each call, as a camera does
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Measuring")]
    gap: Option<Duration>,
    /// For throughput, the batch sizes to try [default: 1,4,16 if the model takes them]
    #[arg(long, value_name = "1,8,32", value_delimiter = ',', value_parser = parse_count::<1_000_000>, help_heading = "Measuring")]
    batch: Vec<usize>,
    /// For throughput, the numbers of callers to try [default: 1,2,4, up to the number of cores]
    #[arg(long, value_name = "1,2,4", value_delimiter = ',', value_parser = parse_count::<256>, help_heading = "Measuring")]
    concurrency: Vec<usize>,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    pub output: OutputArgs,
}

impl Args {
    pub fn into_request(self) -> Result<Request> {
        let request = Request {
            job: Job::tune(self.goal.unwrap_or_default()),
            models: self.model.into_iter().collect(),
            budget: self.budget,
            gap: self.gap,
            batches: self.batch,
            callers: self.concurrency,
            ..self.shared.into_request()?
        };
        self.program.add_to(self.judging.add_to(request)?)
    }
}
