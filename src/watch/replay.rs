//! A request for each of a watched program's models: with its options, inputs, order of shapes and gap.

use std::path::{Path, PathBuf};

use super::capture::model;
use super::{needless, opened, selection};
use crate::error::{Error, Result};
use crate::files;
use crate::inputs::{Call, InputOverrides};
use crate::model::Stored;
use crate::plan::{REPLAY_BUDGET_MS, Replay, Request};
use crate::progress::Progress;
use crate::provider::Spec;
use crate::record::watched::Session;
use crate::record::{Goal, Job, PRIVATE, Replayed, Watched, in_calls_ms};
use crate::recorder::{INPUTS, InputSeen, Sample};
use crate::runtime::locate;
use crate::text::{Millis, distinct, list, list_some, time, units};

/// Each takes a comparison of its own.
const MOST_MODELS: usize = 12;
/// A shorter gap cools nothing, and after a longer one nothing more cools.
const GAPS_MS: [Millis; 2] = [1.0, 1000.0];
/// What one turn through a model's calls may take, gaps included.
const TURN_MS: Millis = 1000.0;
/// About so many turns give one candidate its checks and four rounds.
const TURNS: f64 = 33.0;
/// With so many calls in flight on average, some of them overlapped.
const OVERLAP: f64 = 1.02;

fn captured(request: &Request) -> Result<Option<(std::path::PathBuf, Watched)>> {
    let folders = request.models.iter().map(files::resolve).filter(|folder| folder.is_dir());
    let opened = folders.map(|folder| opened::open(&folder).map(|found| found.map(|watched| (folder, watched))));
    opened.filter_map(Result::transpose).next().transpose()
}

/// `None` unless the request's model is a capture's folder.
pub fn requests(request: &Request) -> Result<Option<Vec<Request>>> {
    let Some((folder, watched)) = captured(request)? else { return Ok(None) };
    let is_for_capacity = request.job.slo().is_some();
    let sets_the_work = !request.overrides.is_empty() || request.image.path.is_some() || !request.batches.is_empty();
    if request.models.len() > 1
        || sets_the_work
        || !(request.callers.is_empty() || is_for_capacity)
        || request.max_slowdown.is_some()
    {
        return Err(Error::input(
            "a watched program is replayed by itself, with its own inputs; to add other models, --shape, --dim, \
             --input, --text, --image, --batch, --concurrency or --max-slowdown, name one of its models instead",
        ));
    }
    let mut sessions: Vec<_> =
        if is_for_capacity { watched.busiest().into_iter().collect() } else { watched.sessions.iter().collect() };
    sessions.retain(|session| session.calls > 0);
    if sessions.len() > MOST_MODELS {
        request.progress.warn(format!("only the {MOST_MODELS} models that took longest are replayed"));
        sessions.sort_by(|one, other| other.runtime_ms().total_cmp(&one.runtime_ms()));
        sessions.truncate(MOST_MODELS);
    }
    let private = folder.join(PRIVATE);
    let mut requests = Vec::new();
    let budget = match request.job {
        Job::Tune(_) => Some(units::duration(request.budget_ms(false))),
        _ => request.budget,
    };
    let request = &Request { budget: budget.map(|budget| budget / sessions.len().max(1) as u32), ..request.clone() };
    for session in sessions {
        match one(request, &watched, session, &private) {
            Ok(replay) => requests.push(replay),
            Err(error) => request.progress.warn(format!("{} is left out: {error}", session.name)),
        }
    }
    if requests.is_empty() {
        return Err(Error::input(format!(
            "{} holds no model that ran and can be replayed; its summary.md says what was seen",
            folder.display()
        )));
    }
    Ok(Some(requests))
}

/// These sampled calls, which may be of another run, for a session's own set-up. Each run comes with its private folder.
/// `None` if there are no such calls, or a worker cannot have that set-up.
pub fn of_calls(
    request: &Request,
    watched: &Watched,
    private: &Path,
    session: &Session,
    samples: &[&Sample],
    other_private: &Path,
) -> Option<Request> {
    let calls: Vec<_> = samples.iter().map(|sample| (call(sample, other_private, Progress::Silent), 1.0)).collect();
    let has_values = calls.iter().flat_map(|(call, _)| call).all(|(.., values)| values.is_some());
    if calls.is_empty() || !has_values || session.setup.overrides_weights() {
        return None;
    }

    let Request { offline, timeout, tolerance, .. } = *request;
    let specs = vec![Spec::parse_one(session.provider())?];
    let (worker, lib_dirs) = (request.worker.clone(), request.lib_dirs.clone());
    let plain = Request { specs, offline, timeout, tolerance, worker, lib_dirs, ..Request::default() };
    let overrides = InputOverrides::of_calls(calls, None, Vec::new());
    Some(Request { overrides, gap: None, ..one(&plain, watched, session, private).ok()? })
}

fn one(request: &Request, watched: &Watched, session: &Session, private: &Path) -> Result<Request> {
    let Session { name, setup, .. } = session;
    let progress = request.progress;
    let mut warnings = Vec::new();
    let gap_ms = session.gap_ms.filter(|&ms| ms >= GAPS_MS[0]).map(|ms| ms.min(GAPS_MS[1]));
    let is_for_capacity = request.job.slo().is_some();
    let gap = if !is_for_capacity { request.gap.or(gap_ms.map(units::duration)) } else { None };
    let turns = TURNS * request.specs.len().max(2) as f64;
    let turn_ms = (request.budget.map_or(REPLAY_BUDGET_MS, units::millis) / turns).min(TURN_MS);
    let samples = if is_for_capacity {
        selection::as_requests(session, TURN_MS)
    } else {
        selection::timed(session, gap.map_or(0.0, units::millis), turn_ms)
    };
    let calls: Vec<_> = samples.iter().map(|&(sample, weight)| (call(sample, private, progress), weight)).collect();
    // A search for memory needs it in every process.
    let is_for = |goal| request.job.tuning().is_some_and(|tuning| tuning.goal == goal);
    let (is_for_memory, is_for_throughput) = (is_for(Goal::Memory), is_for(Goal::Throughput));
    let apart = if is_for_memory { None } else { selection::outsized(session, &samples, turn_ms) };
    let others = session.samples.iter().filter(|other| samples.iter().all(|(timed, _)| timed.call != other.call));
    let untimed = others.map(|sample| call(sample, private, progress)).collect();
    let inputs = samples.iter().flat_map(|(sample, _)| &sample.inputs).zip(calls.iter().flat_map(|(call, _)| call));
    let invented: Vec<_> = inputs.filter(|(_, (.., values))| values.is_none()).map(|(input, _)| input).collect();
    if !invented.is_empty() {
        let why = if invented.iter().any(|input| input.kept) { "are gone from the capture" } else { "were not kept" };
        let names = list_some(distinct(invented.iter().map(|input| &input.name)));
        let what = format!("{name} is replayed with invented values for {names}, where the program's {why}");
        warnings.push(format!("{what}; times and outputs may differ from the program's"));
    }
    if !setup.not_replayed.is_empty() {
        warnings.push(format!("{name} is replayed without the program's {}", list(&setup.not_replayed)));
    }
    if let Some(ms) = session.gap_ms.filter(|&ms| ms > GAPS_MS[1] && request.gap.is_none() && !is_for_capacity) {
        warnings.push(format!("{name} is replayed with a gap of {}, and had one of {}", time(GAPS_MS[1]), time(ms)));
    }
    let models = watched.sessions.iter().filter(|session| session.calls > 0).count();
    let in_flight = watched.process.as_ref().map(|process| process.in_flight).unwrap_or_default();
    if is_for_capacity && models > 1 {
        let share = units::whole_percent(in_calls_ms(session.time) / in_flight.calls_ms.max(in_calls_ms(session.time)));
        warnings
            .push(format!("this is the capacity of {name} alone, which has {share} of the program's time in calls"));
    }
    let takes_its_callers = is_for_capacity && request.callers.is_empty();
    let is_chosen =
        request.runtime.is_some() || std::env::var_os("ORT_DYLIB_PATH").is_some_and(|path| !path.is_empty());
    let library =
        files::entries(&session.runtime.folder).into_iter().find(|file| locate::is_runtime(&files::name_of(file)));
    // One that was lost in a call had loaded.
    let denied = if session.lost.is_some() { Vec::new() } else { session.denied() };
    let working = session.runtime.available.iter().filter(|name| !denied.contains(&&name[..])).cloned();
    let replay = Replay {
        setup: setup.clone(),
        warnings,
        rows: is_for_throughput.then(|| needless::rows_to_batch(session, private)).flatten(),
        is_in_python: !session.runtime.is_native,
        runtime: if is_chosen { None } else { library.map(|library| (library, working.collect())) },
        replayed: Replayed {
            name: name.clone(),
            processes: session.processes,
            created: session.created,
            calls: session.calls,
            shapes: session.shapes,
            provider: session.provider().to_owned(),
            engine_cache: session.engine_cache(),
            seen_ms: session.runtime_ms(),
            wall_ms: watched.wall_ms,
            inside_ms: watched.inside_ms(),
            models,
            program: watched.program.clone(),
            overlaps: in_flight.mean() >= OVERLAP,
        },
    };
    let was_loaded_from = |folder: &Path| session.libraries.iter().any(|file| files::folder_of(file) == folder);
    let is_needed = |folder: &PathBuf| folder.is_dir() && (was_loaded_from(folder) || !is_on_own_path(folder));
    let search = session.folders().into_iter().filter(|folder| !is_chosen && is_needed(folder));
    Ok(Request {
        models: vec![model(session, private)?],
        overrides: InputOverrides::of_calls(calls, apart, untimed),
        gap,
        callers: if takes_its_callers { vec![in_flight.most.clamp(1, 256) as usize] } else { request.callers.clone() },
        custom_ops: if request.custom_ops.is_empty() { setup.custom_ops.clone() } else { request.custom_ops.clone() },
        lib_dirs: request.lib_dirs.iter().cloned().chain(search).collect(),
        replay: Some(replay),
        ..request.clone()
    })
}

fn is_on_own_path(folder: &Path) -> bool {
    std::env::var_os(crate::os::SEARCH_PATH)
        .is_some_and(|path| std::env::split_paths(&path).any(|on_path| on_path == folder))
}

/// An input whose values are not there keeps its shape.
fn call(sample: &Sample, private: &Path, progress: Progress) -> Call {
    let file = sample.file.as_ref().map(|file| private.join(INPUTS).join(files::name_of(file.as_ref())));
    let stored = file.filter(|file| file.exists()).map(|file| Stored::all_in(&file)).transpose();
    let mut stored = stored.inspect_err(|error| progress.warn(error.to_string())).into_iter().flatten().flatten();
    let input =
        |input: &InputSeen| (input.name.clone(), input.dims.clone(), input.kept.then(|| stored.next()).flatten());
    sample.inputs.iter().map(input).collect()
}
