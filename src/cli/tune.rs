//! `epbench tune`

use std::path::PathBuf;
use std::time::Duration;

use super::flags::{Shared, parse_count, parse_tolerance};
use super::{Outcome, print};
use crate::error::{ErrorKind, Result};
use crate::plan::Request;
use crate::report::table::Table;
use crate::text::json;
use crate::text::units::{figure, parse_duration, time};
use crate::text::{printable_lines, wrap};
use crate::tune::{self, Goal, Tuning};

#[derive(clap::Args)]
pub struct Args {
    /// A model, as for `run` [default: yolov8n-cls]
    model: Option<PathBuf>,
    /// What to make best [default: latency; first-result for a watched program that makes few calls]
    #[arg(long, value_enum)]
    goal: Option<Goal>,
    #[command(flatten)]
    shared: Shared,
    /// An image or a folder of them, on which outputs must agree
    #[arg(long, value_name = "PATH", help_heading = "Inputs")]
    image: Option<PathBuf>,
    /// The time for the search and its confirmation, apart from engine builds; it may run over by a third
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = parse_duration, help_heading = "Measuring")]
    budget: Duration,
    /// Leave this much idle time before each call, as a camera does
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Measuring")]
    gap: Option<Duration>,
    /// For throughput, the batch sizes to try [default: 1,4,16 if the model takes them]
    #[arg(long, value_name = "1,8,32", value_delimiter = ',', value_parser = parse_count::<1_000_000>, help_heading = "Measuring")]
    batch: Vec<usize>,
    /// For throughput, the numbers of callers to try [default: 1,2,4, up to the number of cores]
    #[arg(long, value_name = "1,2,4", value_delimiter = ',', value_parser = parse_count::<256>, help_heading = "Measuring")]
    concurrency: Vec<usize>,
    /// The largest output error accepted, as a share of the largest output [default: by precision]
    #[arg(long, value_name = "SHARE", value_parser = parse_tolerance, help_heading = "Measuring")]
    tolerance: Option<f64>,
    /// Print JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
}

pub fn run(args: Args) -> Result<Outcome> {
    let Args { model, goal, shared, image, budget, gap, batch, concurrency, tolerance, json } = args;
    let models = model.into_iter().collect();
    let mut request = Request {
        models,
        budget: Some(budget),
        gap,
        batches: batch,
        callers: concurrency,
        tolerance,
        ..shared.into_request()?
    };
    request.image.path = image;
    crate::interrupt::catch();
    let (printed, missed_a_provider) = match crate::watch::replay::requests(&request)? {
        Some(requests) => {
            let all = tune::program::run(&requests, &request.host()?, goal)?;
            let verdict = all.verdict.iter().map(|line| wrap(line, ""));
            let models = all
                .models
                .iter()
                .map(|one| format!("\n{}{}", wrap(&format!("== {}", one.model), ""), text(&one.tuning)));
            let missed = all.models.iter().any(|one| one.tuning.missed_a_provider);
            (if json { json::text(&all) } else { verdict.chain(models).collect() }, missed)
        }
        None => {
            let tuning = tune::run(&request, request.host()?, goal.unwrap_or_default())?;
            (if json { json::text(&tuning) } else { text(&tuning) }, tuning.missed_a_provider)
        }
    };
    print(&printed)?;
    Ok(if missed_a_provider { Outcome::Partly(ErrorKind::Unavailable) } else { Outcome::Done })
}

fn text(tuning: &Tuning) -> String {
    let measure = |goal| match goal {
        Goal::Latency => "a warm call",
        Goal::FirstCall => "the first call after a warm-up",
        Goal::FirstResult => "the first answer",
        Goal::Throughput => "items a second",
    };
    let rows = tuning.trials.iter().map(|trial| match (trial.ms, &trial.reason) {
        (Some(ms), None) => {
            let value = if trial.measure == Goal::Throughput { figure(1e3 / ms) } else { time(ms) };
            vec![
                trial.name.clone(),
                trial.stage.to_owned(),
                measure(trial.measure).to_owned(),
                value,
                trial.rounds.to_string(),
            ]
        }
        (_, reason) => vec![trial.name.clone(), reason.clone().unwrap_or_default()],
    });
    let mut text: String = tuning.verdict.iter().map(|line| wrap(line, "")).collect();
    text += &format!("\n{}", Table::new(["", "stage", "measure", "result", "rounds"], rows).with_words(3).to_text());
    for (language, code) in
        [("Rust (ort)", &tuning.code.rust), ("Python", &tuning.code.python), ("C#", &tuning.code.csharp)]
    {
        text += &format!("\n{language}:\n\n{}", printable_lines(code));
    }
    text
}
