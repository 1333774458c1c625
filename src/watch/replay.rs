//! A request for each of a watched program's models: with its options, inputs, order of shapes and gap.

use std::path::{Path, PathBuf};

use super::capture::PRIVATE;
use super::opened;
use crate::error::{Error, Result};
use crate::files;
use crate::inputs::{Call, InputOverrides};
use crate::model::Stored;
use crate::plan::{ProgramSetup, Request};
use crate::progress::Progress;
use crate::record::watched::Session;
use crate::record::{Job, Replayed, Watched};
use crate::recorder::{INPUTS, InputSeen, MODELS, Sample};
use crate::runtime::locate;
use crate::text::{Millis, distinct, list, list_some, privacy, secrets, time, units};

/// Each takes a comparison of its own.
const MOST_MODELS: usize = 12;
/// A shorter gap cools nothing, and after a longer one nothing more cools.
const GAPS_MS: [Millis; 2] = [1.0, 1000.0];
/// What one turn through a model's calls may take, gaps included.
const TURN_MS: Millis = 1000.0;

fn captured(request: &Request) -> Result<Option<(std::path::PathBuf, Watched)>> {
    let folders = request.models.iter().map(files::resolve).filter(|folder| folder.is_dir());
    let opened = folders.map(|folder| opened::open(&folder).map(|found| found.map(|watched| (folder, watched))));
    opened.filter_map(Result::transpose).next().transpose()
}

/// `None` unless the request's model is a capture's folder.
pub fn requests(request: &Request) -> Result<Option<Vec<Request>>> {
    let Some((folder, watched)) = captured(request)? else { return Ok(None) };
    if let Job::Capacity(_) = request.job {
        return Err(Error::input("capacity is that of one model; name one of the watched program's models"));
    }
    let sets_the_work = !request.overrides.is_empty() || request.image.path.is_some() || !request.batches.is_empty();
    if request.models.len() > 1 || sets_the_work || !request.callers.is_empty() || request.max_slowdown.is_some() {
        return Err(Error::input(
            "a watched program is replayed by itself, with its own inputs; to add other models, --shape, --dim, \
             --input, --image, --batch, --concurrency or --max-slowdown, name one of its models instead",
        ));
    }
    let mut sessions: Vec<_> = watched.sessions.iter().filter(|session| session.calls > 0).collect();
    if sessions.len() > MOST_MODELS {
        request.progress.warn(format!("only the {MOST_MODELS} models that took longest are replayed"));
        sessions.sort_by(|one, other| seen_ms(other).total_cmp(&seen_ms(one)));
        sessions.truncate(MOST_MODELS);
    }
    let (private, mut requests) = (folder.join(PRIVATE), Vec::new());
    for session in sessions {
        match one(request, &watched, session, &private) {
            Ok(own) => requests.push(own),
            Err(error) => request.progress.warn(format!("{} is left out: {error}", session.name)),
        }
    }
    if requests.is_empty() {
        return Err(Error::input(format!(
            "{} holds no model that ran and can be replayed; its summary.md says what was seen",
            folder.display()
        )));
    }
    let budget = request.budget.map(|budget| budget / requests.len() as u32);
    Ok(Some(requests.into_iter().map(|own| Request { budget, ..own }).collect()))
}

fn seen_ms(session: &Session) -> Millis {
    session.time.iter().sum()
}

fn one(request: &Request, watched: &Watched, session: &Session, private: &Path) -> Result<Request> {
    let (Session { name, setup, .. }, progress, mut warnings) = (session, request.progress, Vec::new());
    let gap_ms = session.gap_ms.filter(|&ms| ms >= GAPS_MS[0]).map(|ms| ms.min(GAPS_MS[1]));
    let call_ms = session.warm_ms.unwrap_or(0.0) + request.gap.map(units::millis).or(gap_ms).unwrap_or(0.0);
    let samples = spread(&session.samples, ((TURN_MS / call_ms) as usize).max(4));
    let calls = samples.iter().map(|sample| call(sample, private, progress)).collect::<Vec<_>>();
    let inputs = samples.iter().flat_map(|sample| &sample.inputs).zip(calls.iter().flatten());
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
    if let Some(ms) = session.gap_ms.filter(|&ms| ms > GAPS_MS[1] && request.gap.is_none()) {
        warnings.push(format!("{name} is replayed with a gap of {}, and had one of {}", time(GAPS_MS[1]), time(ms)));
    }
    let is_chosen =
        request.runtime.is_some() || std::env::var_os("ORT_DYLIB_PATH").is_some_and(|path| !path.is_empty());
    let library =
        files::entries(&session.runtime.folder).into_iter().find(|file| locate::is_runtime(&files::name_of(file)));
    // One that was lost in a call had loaded.
    let denied = if session.lost.is_some() { Vec::new() } else { session.denied() };
    let working = session.runtime.available.iter().filter(|name| !denied.contains(&&name[..])).cloned();
    let program = ProgramSetup {
        setup: setup.clone(),
        warnings,
        is_in_python: !session.runtime.is_native,
        runtime: library.filter(|_| !is_chosen).map(|library| (library, working.collect())),
        replayed: Replayed {
            name: name.clone(),
            processes: session.processes,
            created: session.created,
            calls: session.calls,
            shapes: session.shapes,
            provider: session.provider().to_owned(),
            engine_cache: session.engine_cache(),
            seen_ms: seen_ms(session),
            wall_ms: watched.wall_ms,
            inside_ms: watched.inside_ms(),
            models: watched.sessions.iter().filter(|session| session.calls > 0).count(),
        },
    };
    let was_loaded_from = |folder: &Path| session.libraries.iter().any(|file| files::folder_of(file) == folder);
    let is_needed = |folder: &PathBuf| folder.is_dir() && (was_loaded_from(folder) || !is_on_own_path(folder));
    let search = session.folders().into_iter().filter(|folder| !is_chosen && is_needed(folder));
    // The user has not typed these, and so has not chosen to share them.
    let model = model(session, private)?;
    for file in setup.custom_ops.iter().chain([&model]) {
        secrets::hide_as(&file.to_string_lossy(), privacy::shareable(file));
    }
    Ok(Request {
        job: if request.job == Job::Compare { Job::Replay } else { request.job },
        models: vec![model],
        overrides: InputOverrides::of_calls(calls),
        gap: request.gap.or(gap_ms.map(units::duration)),
        custom_ops: if request.custom_ops.is_empty() { setup.custom_ops.clone() } else { request.custom_ops.clone() },
        lib_dirs: request.lib_dirs.iter().cloned().chain(search).collect(),
        program: Some(program),
        ..request.clone()
    })
}

fn is_on_own_path(folder: &Path) -> bool {
    std::env::var_os(crate::os::SEARCH_PATH).is_some_and(|path| std::env::split_paths(&path).any(|own| own == folder))
}

/// At most so many, in pairs of neighbours from all over the run.
fn spread(samples: &[Sample], most: usize) -> Vec<&Sample> {
    let pairs: Vec<_> = samples.chunks(2).collect();
    let wanted = pairs.len().min(most / 2);
    (0..wanted).flat_map(|place| pairs[place * pairs.len() / wanted]).collect()
}

pub fn model(session: &Session, private: &Path) -> Result<PathBuf> {
    let model = &session.setup.model;
    let is_unchanged = |file: &PathBuf| file.metadata().is_ok_and(|about| about.len() == model.bytes);
    let parts = model.copy.iter().flat_map(|copy| copy.split('/')).filter_map(|part| Path::new(part).file_name());
    let copy = model.copy.as_ref().map(|_| private.join(MODELS).join(parts.collect::<PathBuf>()));
    // The model's own file may have outlasted its weights.
    let has_weights = model.copy.as_ref().is_some_and(|copy| copy.contains('/'));
    model.path.iter().filter(|_| !has_weights).chain(&copy).find(|file| is_unchanged(file)).cloned().ok_or_else(|| {
        match &model.path {
            Some(path) => {
                Error::input(format!("{} is gone or has changed; put it back, or watch again", path.display()))
            }
            None => Error::input("the capture has no copy of it; save it to a file, and name that"),
        }
    })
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
