//! `epbench run`, `capacity` and `tune`: each measures, saves a report and prints it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use super::finish::finish;
use super::made::save_with_report;
use super::outcome::Outcome;
use super::program;
use crate::error::{Error, ErrorKind, Result};
use crate::flags::shared::OutputArgs;
use crate::measure::Bench;
use crate::plan::{Plan, Request};
use crate::progress::Progress::Stderr;
use crate::report::sharing::{self, Audience, Scrubber};
use crate::report::{self, Report};
use crate::{files, flags, interrupt, tune, watch};

pub fn run(args: flags::run::Args) -> Result<Outcome> {
    let output = args.output.clone();
    let strict = args.strict;
    let opening = args.opening.clone();
    let request = begin(args.into_request()?);
    match &request.program {
        Some(command) => program::compare(&request, command, &output),
        None => compare(request, &output, strict, opening),
    }
}

pub fn capacity(args: flags::capacity::Args) -> Result<Outcome> {
    let output = args.output.clone();
    compare(begin(args.into_request()?), &output, false, None)
}

pub fn tune(args: flags::tune::Args) -> Result<Outcome> {
    let output = args.output.clone();
    let goal = args.goal;
    let request = begin(args.into_request()?);
    if let Some(command) = &request.program {
        return program::tune(&request, command, &output, goal);
    }
    let requests = for_each_model(request)?;
    let goal = goal.unwrap_or(tune::model::usual_goal(&requests));
    let folder = report::folder::claim(output.out.as_deref())?;
    let searched = each_that_works(&requests, |request| {
        if let Some(replay) = &request.replay {
            Stderr.say(format!("Tuning {}", replay.replayed.name));
        }
        tune::model::run(request, request.host()?, goal)
    });
    let report = Report::from_records(searched.inspect_err(|_| drop(std::fs::remove_dir(&folder)))?);
    finish(&report, save_with_report(&report, folder), output.format)
}

/// With `strict`, a gate that is not judged fails.
fn compare(request: Request, output: &OutputArgs, strict: bool, opening: Option<String>) -> Result<Outcome> {
    let slo = request.job.slo();
    let requests = for_each_model(request)?;
    let mut benches = each_that_works(&requests, |request| Ok(Bench::new(Plan::new(request, request.host()?)?)))?;
    let folder = report::folder::claim(output.out.as_deref())?;
    if let Some(opening) = opening {
        Stderr.say(opening);
    }
    let records = match slo {
        Some(slo) => benches.iter_mut().map(|bench| bench.capacity(slo)).collect(),
        None => Bench::run_each(&mut benches),
    };
    let records = records.and_then(|records| if records.is_empty() { Err(Error::interrupted()) } else { Ok(records) });
    let report = Report::from_records(records.inspect_err(|_| drop(std::fs::remove_dir(&folder)))?);

    let saved =
        save_with_report(&report, folder).and_then(|folder| keep_traces(&benches, &report, &folder).map(|()| folder));
    let outcome = finish(&report, saved, output.format)?;
    let is_refused =
        report.gate().is_some_and(|gate| !gate.failures.is_empty() || (strict && !gate.not_judged.is_empty()));
    Ok(if is_refused && outcome == Outcome::Done { Outcome::No } else { outcome })
}

/// From here on, Ctrl-C ends the measuring in order.
fn begin(request: Request) -> Request {
    interrupt::catch();
    Request { command: repeatable(), ..request }
}

/// The request itself, or one for each model of the watched program that it names.
fn for_each_model(request: Request) -> Result<Vec<Request>> {
    Ok(watch::replay::requests(&request)?.unwrap_or(vec![request]))
}

/// One of a program's models may fail, as long as another does not.
fn each_that_works<T>(requests: &[Request], work: impl Fn(&Request) -> Result<T>) -> Result<Vec<T>> {
    let mut done = Vec::new();
    for (index, request) in requests.iter().enumerate() {
        let may_fail = !done.is_empty() || index + 1 < requests.len();
        match (work(request), &request.replay) {
            (Ok(one), _) => done.push(one),
            (Err(error), Some(program)) if may_fail && error.kind() != ErrorKind::Interrupted => {
                Stderr.warn(format!("{} is left out: {error}", program.replayed.name));
            }
            (Err(error), _) => return Err(error),
        }
    }
    Ok(done)
}

/// They are numbered as the report's rows are.
fn keep_traces(benches: &[Bench], report: &Report, folder: &Path) -> Result<()> {
    let mut scrubber = sharing::scrubber_for(&report.records(), Audience::Anyone, "");
    let mut first = 1;
    for bench in benches {
        for trace in bench.traces() {
            let provider = &bench.candidate(trace.candidate).setup.provider;
            let path = folder.join(format!("trace-{}-{provider}.json", first + trace.candidate));
            copy_scrubbed(&trace.file, &path, &mut scrubber).map_err(|cause| Error::unwritable(&path, cause))?;
        }
        first += bench.candidates().len();
    }
    Ok(())
}

/// Line by line, since a trace can be larger than the memory.
fn copy_scrubbed(from: &Path, to: &Path, scrubber: &mut Scrubber) -> io::Result<()> {
    files::replace_with(to, |file| {
        let mut lines = BufReader::new(File::open(from)?).split(b'\n');
        lines.try_for_each(|line| writeln!(file, "{}", scrubber.json(&String::from_utf8_lossy(&line?))))
    })
}

/// This command's arguments, without those that only say where the results go.
fn repeatable() -> Vec<String> {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let mut kept = Vec::new();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--" => kept.extend([argument].into_iter().chain(arguments.by_ref())),
            "--out" => drop(arguments.next()),
            other if other == "--json" || other.starts_with("--out=") => {}
            _ => kept.push(argument),
        }
    }
    kept
}
