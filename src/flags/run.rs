//! `epbench run`

use std::path::PathBuf;
use std::time::Duration;

use super::program::ProgramArgs;
use super::shared::{Judging, OutputArgs, Shared, parse_count};
use crate::error::{Error, Result};
use crate::plan::Request;
use crate::record::Schedule;
use crate::text::units::{parse_duration, parse_percent};

#[derive(clap::Args)]
pub struct Args {
    /// An .onnx or .ort file, or a folder from `watch` [default: yolov8n-cls]
    ///
    /// Also a model-zoo folder, hf:OWNER/REPO/FILE, yolov8{n,s,m,l,x}-cls (untrained) or resnet18
    #[arg(value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    judging: Judging,

    /// Stop measuring after this long at the latest [default: 20s]
    ///
    /// The default is 5s for one candidate, 60s for a program, and more for a slow model or program
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Measuring")]
    budget: Option<Duration>,
    /// Make at least this many warm calls with each candidate, whatever the budget; a p99 needs 300
    #[arg(long, value_name = "N", value_parser = parse_count::<1_000_000>, help_heading = "Measuring")]
    calls: Option<usize>,
    /// Run exactly this many rounds, each a new process per candidate
    #[arg(long, value_name = "N", value_parser = parse_count::<10_000>, help_heading = "Measuring")]
    rounds: Option<usize>,
    /// Leave this much idle time before each call, as a camera does
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Measuring")]
    gap: Option<Duration>,
    /// Batch sizes to measure
    #[arg(long, value_name = "1,8,32", value_delimiter = ',', value_parser = parse_count::<1_000_000>, help_heading = "Measuring")]
    batch: Vec<usize>,
    /// Numbers of concurrent callers to measure, each with its own session
    #[arg(long, value_name = "1,2,4", value_delimiter = ',', value_parser = parse_count::<256>, help_heading = "Measuring")]
    concurrency: Vec<usize>,
    /// Let those callers share one session, as a server's do
    #[arg(long, requires = "concurrency", help_heading = "Measuring")]
    shared_session: bool,
    /// How the candidates of a round share the machine
    #[arg(long, value_enum, default_value_t, help_heading = "Measuring")]
    schedule: Schedule,
    /// Also find the costliest operators, in a separate run, and keep its trace
    #[arg(long, help_heading = "Measuring")]
    profile: bool,

    /// Exit with 1 if a candidate is slower than the first by more than this, or gives other outputs
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, help_heading = "Gate")]
    max_slowdown: Option<f64>,
    /// Also exit with 1 if that could not be judged
    #[arg(long, requires = "max_slowdown", help_heading = "Gate")]
    pub strict: bool,

    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    pub output: OutputArgs,
    /// What is said once the models have been read.
    #[arg(skip)]
    pub opening: Option<String>,
}

impl Args {
    pub fn opening_with(self, opening: Option<String>) -> Self {
        Self { opening, ..self }
    }

    pub fn into_request(self) -> Result<Request> {
        let request = self.judging.add_to(Request {
            models: self.models,
            budget: self.budget,
            calls: self.calls,
            max_slowdown: self.max_slowdown,
            rounds: self.rounds,
            gap: self.gap,
            batches: self.batch,
            callers: self.concurrency,
            schedule: self.schedule,
            profile: self.profile,
            shared_session: self.shared_session,
            ..self.shared.into_request()?
        })?;
        let request = self.program.add_to(request)?;
        if request.max_slowdown.is_some() && request.specs.len() < 2 {
            return Err(Error::input(
                "--max-slowdown holds candidates against the first, so name at least two, such as \
                 old.onnx --ep cpu --ep cpu:model=new.onnx",
            ));
        }
        Ok(request)
    }
}
