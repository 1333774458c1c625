//! `epbench run`

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::flags::{Judging, Shared, parse_count};
use super::report::Format;
use super::{Outcome, print};
use crate::error::{Error, ErrorKind, Result};
use crate::measure::Bench;
use crate::plan::{Plan, Request};
use crate::progress::Progress::Stderr;
use crate::record::{Ending, Record, Schedule};
use crate::report::{self, Report};
use crate::text::privacy::scrub_paths;
use crate::text::units::{parse_duration, parse_percent};
use crate::{files, interrupt, watch};

#[derive(clap::Args)]
pub struct Args {
    /// An .onnx or .ort file, a model-zoo folder, a folder from `watch`, hf:OWNER/REPO/FILE, or yolov8{n,s,m,l,x}-cls (untrained) or resnet18 [default: yolov8n-cls]
    #[arg(value_name = "MODEL")]
    models: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
    #[command(flatten)]
    judging: Judging,

    /// Stop measuring after this long, or sooner if the answer is clear [default: 20s, 5s for one candidate, more for a slow model]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Measuring")]
    budget: Option<Duration>,
    /// Make at least this many steady calls with each candidate, whatever the budget; a p99 needs 300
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
    strict: bool,

    /// Where to write the results [default: a new folder in results/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: Args) -> Result<Outcome> {
    let Args {
        models,
        shared,
        judging,
        budget,
        calls,
        max_slowdown,
        strict,
        rounds,
        gap,
        batch,
        concurrency,
        schedule,
        profile,
        shared_session,
        out,
        format,
    } = args;
    let request = judging.add_to(Request {
        models,
        budget,
        calls,
        max_slowdown,
        rounds,
        gap,
        batches: batch,
        callers: concurrency,
        schedule,
        profile,
        shared_session,
        padded_twins: true,
        command: repeatable(),
        ..shared.into_request()?
    })?;
    if max_slowdown.is_some() && request.specs.len() < 2 {
        return Err(Error::input(
            "--max-slowdown holds candidates against the first, so name at least two, such as \
             old.onnx --ep cpu --ep cpu:model=new.onnx",
        ));
    }
    interrupt::catch();
    let replays = watch::replay::requests(&request)?;
    let mut benches = Vec::new();
    for own in replays.as_deref().unwrap_or(std::slice::from_ref(&request)) {
        match (Plan::new(own, own.host()?), &own.program) {
            (Ok(plan), _) => benches.push(Bench::new(plan)),
            (Err(error), Some(program)) if error.kind() == ErrorKind::Input && program.replayed.models > 1 => {
                Stderr.warn(format!("{} is left out: {error}", program.replayed.name));
            }
            (Err(error), _) => return Err(error),
        }
    }
    if benches.is_empty() {
        return Err(Error::input("none of the program's models can be replayed; the warnings above say why"));
    }
    let folder = report::folder::claim(out.as_deref())?;
    let records =
        benches.iter_mut().take_while(|_| !interrupt::requested()).map(Bench::run).collect::<Result<Vec<_>>>();
    finish(records, &benches, folder, &format, strict)
}

/// Saves and prints the report. With `strict`, a gate that is not judged fails.
pub fn finish(
    records: Result<Vec<Record>>,
    benches: &[Bench],
    folder: PathBuf,
    format: &Format,
    strict: bool,
) -> Result<Outcome> {
    let records = records.and_then(|records| if records.is_empty() { Err(Error::interrupted()) } else { Ok(records) });
    let records = records.inspect_err(|_| drop(std::fs::remove_dir(&folder)))?;
    let outcome = records.iter().map(outcome).rfind(|&outcome| outcome != Outcome::Done).unwrap_or(Outcome::Done);
    let report = Report::of(records);
    let is_refused =
        report.gate().is_some_and(|gate| !gate.failures.is_empty() || (strict && !gate.not_judged.is_empty()));
    let outcome = if is_refused && outcome == Outcome::Done { Outcome::No } else { outcome };
    // Each is tried whatever becomes of the other, so that the results end up somewhere.
    let saved = report.save_in(folder).and_then(|folder| keep_files(benches, &folder).map(|()| folder));
    let printed = print(&format.of(&report));
    Stderr.say_apart(format!("Report: {}", report::page_in(&saved?).display()));
    printed.map(|()| outcome)
}

fn outcome(record: &Record) -> Outcome {
    let missed = record.candidates.iter().any(|candidate| candidate.requested && !candidate.is_measured());
    match record.ending {
        Ending::Interrupted => Outcome::Partly(ErrorKind::Interrupted),
        _ if missed || record.measured().next().is_none() => Outcome::Partly(ErrorKind::Unavailable),
        _ => Outcome::Done,
    }
}

/// The converted models, and the traces, which are numbered as the report's rows are.
fn keep_files(benches: &[Bench], folder: &Path) -> Result<()> {
    let mut first = 1;
    for bench in benches {
        for file in bench.converted() {
            let path = folder.join(files::name_of(file));
            let copy = |to: &mut dyn io::Write| io::copy(&mut File::open(file)?, to).map(drop);
            files::replace_with(&path, copy).map_err(|cause| Error::unwritable(&path, cause))?;
        }
        for trace in bench.traces() {
            let provider = &bench.candidate(trace.candidate).provider;
            let path = folder.join(format!("trace-{}-{provider}.json", first + trace.candidate));
            copy_scrubbed(&trace.file, &path).map_err(|cause| Error::unwritable(&path, cause))?;
        }
        first += bench.candidates().len();
    }
    Ok(())
}

/// Line by line, since a trace can be larger than the memory.
fn copy_scrubbed(from: &Path, to: &Path) -> io::Result<()> {
    files::replace_with(to, |file| {
        let mut lines = BufReader::new(File::open(from)?).split(b'\n');
        lines.try_for_each(|line| writeln!(file, "{}", scrub_paths(&String::from_utf8_lossy(&line?))))
    })
}

/// This command's arguments, without those that only say where the results go.
pub fn repeatable() -> Vec<String> {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--out" => drop(arguments.next()),
            other if other == "--json" || other.starts_with("--out=") => {}
            _ => kept.push(argument),
        }
    }
    kept
}
