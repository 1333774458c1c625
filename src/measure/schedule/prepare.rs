//! What happens once per candidate, outside the timed rounds: the first-ever start of one that may
//! leave caches, and a profiled start that shows who really did the work, what its copies cost and what came out.

use std::path::{Path, PathBuf};

use super::forecast::Forecast;
use crate::error::Result;
use crate::failure::{Code, Failure};
use crate::measure::inside::{self, Counts};
use crate::measure::outputs::answers::{Answers, Company};
use crate::measure::outputs::{departure, judge};
use crate::measure::process::{Context, Costs, Live, Profile, Runner, placement, turns};
use crate::model::Model;
use crate::plan::Conditions;
use crate::provider::Compiles;
use crate::record::{Candidate, Quality, Round, SessionSteps, StartProfile};
use crate::text::{distinct, printable};
use crate::worker::protocol::{self as ask, Fault, Reply, Stage, Task};
use crate::{files, interrupt};

/// ONNX Runtime's trace of one candidate, as it wrote it.
pub struct KeptTrace {
    pub candidate: usize,
    pub file: PathBuf,
}

pub fn all(
    runners: &mut [Runner],
    context: &mut Context,
    traces: &mut Vec<KeptTrace>,
    mut forecast: Option<Forecast>,
) -> Result<()> {
    let mut foretell = |runners: &[Runner], context: &Context| {
        forecast.iter_mut().for_each(|forecast| forecast.update(runners, &context.conditions))
    };
    let mut counts = Counts::default();
    for workload in distinct(runners.iter().map(|runner| runner.candidate.workload.clone())) {
        let is_rival = |index: &usize| runners[*index].is_active() && runners[*index].candidate.workload == workload;
        let rivals = (0..runners.len()).filter(is_rival).collect::<Vec<_>>();
        let mut answers = Vec::new();
        let company =
            Company::new(&rivals.iter().map(|&index| &runners[index]).collect::<Vec<_>>(), &context.conditions);
        for &index in &rivals {
            let (folder, spinner) = begin(&runners[index].candidate, index, context)?;
            let suspended = context.conditions.host.suspended();
            let may_cache = runners[index].candidate.setup.may_cache();
            let primed = if may_cache { prime(&mut runners[index], context, &folder) } else { Ok(()) };
            let prepared = primed.and_then(|()| {
                spinner.suspend(|| foretell(runners, context));
                let runner = &mut runners[index];
                let (mut live, profile) = start_checked(runner, index, context, 1)?;
                // Drawn sizes are paced by what a new one costs.
                if !may_cache && !runner.candidate.model.ranges.is_empty() {
                    live.run(turns::new_shapes(&runner.candidate.model, None))?;
                }
                split_copies(runner, &mut live)?;
                let collected = Answers::collect(index, runner, &mut live, company, context, &folder, &spinner)?;
                if !may_cache {
                    live.attempt(|worker, round| worker.ask(ask::Usage {}).map(|usage| round.usage = usage))?;
                    runner.rehearsal = Some(live.round.clone());
                }
                dissect(runner, &mut live, &profile, &folder, &context.conditions)?;
                drop(live);
                if context.conditions.settings.profile {
                    let file = inside::examine(runner, context, &folder, &mut counts)?;
                    traces.push(KeptTrace { candidate: index, file });
                }
                Ok(collected)
            });
            match prepared {
                Ok(collected) => answers.push(collected),
                Err(fault) => drop(runners[index].fail(fault, context)?),
            }
            if context.conditions.host.suspended() > suspended {
                spinner.suspend(|| forget_times(&mut runners[index].candidate, context));
            }
            spinner.suspend(|| foretell(runners, context));
        }
        let mut worst = judge::all(runners, &[], &answers, &mut context.conditions)?;
        if answers.iter().any(Answers::has_paused) && !have_all_lost(runners, &answers) {
            answers = with_the_rest(runners, answers, company, context)?;
            worst = judge::all(runners, &[], &answers, &mut context.conditions)?;
        }
        judge::warn_of_unseen(runners, &answers, &mut context.conditions);
        departure::find_all(runners, &answers, &worst, context)?;
    }
    Ok(())
}

/// Whether all but the reference lose so much quality that more samples could not clear them.
fn have_all_lost(runners: &[Runner], answers: &[Answers]) -> bool {
    let has_lost = |quality: &Quality| quality.low > Some(2.0 * quality.limit());
    let qualities = answers.iter().filter_map(|answered| runners[answered.index].candidate.quality.as_ref());
    qualities.filter(|quality| has_lost(quality)).count() + 1 == answers.len()
}

/// Has each candidate answer the samples that it has left, in a new process.
fn with_the_rest(
    runners: &mut [Runner],
    answers: Vec<Answers>,
    company: Company,
    context: &mut Context,
) -> Result<Vec<Answers>> {
    let mut complete = Vec::new();
    for mut answered in answers {
        let runner = &mut runners[answered.index];
        let (folder, spinner) = begin(&runner.candidate, answered.index, context)?;
        let started = runner.start(context, |_| ());
        match started.and_then(|mut live| answered.go_on(&mut live, company, context, &folder, &spinner)) {
            Ok(()) => complete.push(answered),
            Err(fault) => drop(runner.fail(fault, context)?),
        }
    }
    Ok(complete)
}

/// Gives a candidate its own folder, and shows what is going on until the spinner is dropped.
pub fn begin(candidate: &Candidate, index: usize, context: &Context) -> Result<(PathBuf, indicatif::ProgressBar)> {
    interrupt::check()?;
    let builds = candidate.setup.compiles == Compiles::Engine;
    let progress = context.conditions.warnings.progress;
    let remark = if builds { ", building the engine (this can take minutes)" } else { "" };
    let doing = format!("{}: starting{remark}", printable(&candidate.name));
    let spinner = progress.elapsed(doing.clone());
    if builds && spinner.is_hidden() {
        progress.say(&doing);
    }
    context.pulse.set(doing);
    Ok((context.conditions.scratch.subfolder(&format!("work-{index}"))?, spinner))
}

/// The workers' clocks went on while the program was suspended, and a first-ever start cannot be repeated.
fn forget_times(candidate: &mut Candidate, context: &mut Context) {
    let Candidate { name, setup, priming, details, operators, .. } = candidate;
    *priming = None;
    details.start = None;
    details.floors = None;
    details.second_session = None;
    for operator in operators.iter_mut() {
        operator.ms = None;
    }
    let lost = if setup.may_cache() { "first-ever or profiled" } else { "profiled" };
    let warning = format!("{name} has no {lost} start, because epbench was suspended");
    context.conditions.warnings.add(warning);
}

pub fn prime(runner: &mut Runner, context: &mut Context, folder: &Path) -> Reply<()> {
    let setup = runner.candidate.setup.clone();
    let saved = setup.saved.then(|| setup.saved_file().map_or(folder.join("saved.onnx"), PathBuf::from));
    let mut live = runner.start(context, |task| saved.iter().for_each(|file| task.setup = task.setup.saving(file)))?;
    // Whatever another shape builds or compiles must be cached before the cold starts.
    live.run(turns::new_shapes(&runner.candidate.model, None))?;
    if let Some(card) = setup.device.card {
        runner.candidate.details.gpu = live.attempt(|worker, _| worker.ask(ask::CardState { card }))?;
    }
    let builds = setup.compiles == Compiles::Engine;
    if !builds {
        runner.learn(&live);
    }
    let round = leave_caches(runner, live)?;
    context.building_ms += if builds { round.wall_ms } else { 0.0 };
    runner.rehearsal = Some(round.clone());
    runner.candidate.priming = Some(round);
    if let Some(file) = saved {
        let task = &mut runner.launch()?.task;
        check_saved(&file, task).map_err(|failure| Stage::Session.fault(failure))?;
        task.model = file;
        task.setup = task.setup.loading();
    }
    Ok(())
}

/// Ends a first-ever process in order, so that drivers write their caches.
pub fn leave_caches(runner: &mut Runner, mut live: Live) -> Reply<Round> {
    live.attempt(|worker, round| {
        round.usage = worker.ask(ask::Usage {})?;
        worker.ask(ask::Stop {})?;
        worker.retire();
        Ok(())
    })?;
    let round = live.finish();
    runner.candidate.details.cache_bytes = files::bytes_in(&runner.launch()?.caches);
    Ok(round)
}

/// A provider that takes only part of a model may save only that part, which would then be timed for the whole.
fn check_saved(file: &Path, task: &Task) -> Result<(), Failure> {
    let (cause, fix) = match (Model::read(file), Model::read(&task.model)) {
        (Err(_), _) => ("saved no model", "leave saved=1 out, to see whether it takes any nodes"),
        (Ok(saved), Ok(whole)) if saved.ends() != whole.ends() => {
            ("saved only the part of the model that it takes", "leave saved=1 out")
        }
        _ => return Ok(()),
    };
    Err(Code::NotSaved.because(format!("{} {cause}", task.setup.title())).fix(fix))
}

/// Starts a process and checks its placement. Any saved model must be in place.
pub fn start_checked(
    runner: &mut Runner,
    index: usize,
    context: &mut Context,
    callers: usize,
) -> Reply<(Live, Profile)> {
    placement::start_checked(runner, index, context, callers).map_err(|fault| match fault.stage {
        Stage::Session if runner.candidate.setup.saved => Fault { stage: Stage::Reload, ..fault },
        _ => fault,
    })
}

/// Keeps what the start consisted of. A second session shows which of that the process pays only once.
fn dissect(
    runner: &mut Runner,
    live: &mut Live,
    profile: &Profile,
    folder: &Path,
    conditions: &Conditions,
) -> Reply<()> {
    // Beside slow calls, a start is not worth another of them. A replay's rounds must share its time with this.
    let takes_long = |costs: Costs| costs.start_ms > conditions.limit_ms / 30.0;
    let is_short_of_time =
        conditions.replayed.is_some() && conditions.settings.rounds.is_none() && runner.costs().is_some_and(takes_long);
    let is_costly = runner.candidate.setup.rebuilds() || runner.is_slow() || is_short_of_time;
    let details = &mut runner.candidate.details;
    let second = live.attempt(|worker, _| {
        if is_costly {
            return Ok(None);
        }
        let (times, engine_ms) = worker.ask(ask::SecondSession { profile_to: Some(folder.join("second")) })?;
        details.second_session = Some(times);
        Ok(Some((placement::end_profile(worker)?.1, engine_ms)))
    })?;
    let (second, engine_ms) = second.unzip();
    details.start = profile.trace.start(profile.warm_calls, second.as_ref()).map(|start| StartProfile {
        session_ms: live.round.startup.session_ms,
        first: SessionSteps { engine_ms: live.beside_profile.engine_ms, ..start.first },
        loaded: live.beside_profile.loaded.clone(),
        second: start.second.map(|steps| SessionSteps { engine_ms: engine_ms.flatten(), ..steps }),
        ..start
    });
    Ok(())
}

/// Times a call's copies. This is not done in the first-ever start, whose calls are slowed while a driver is still
/// writing its caches.
pub fn split_copies(runner: &mut Runner, live: &mut Live) -> Reply<()> {
    let on_device = runner.candidate.setup.on_device;
    if runner.candidate.setup.memory().is_some() && (on_device || !runner.is_slow()) {
        runner.candidate.details.copies = live.attempt(|worker, _| match worker.ask(ask::Copies {}) {
            // A model that cannot be bound to the device can still be timed.
            Err(Fault { stage: Stage::Run | Stage::Provider | Stage::Input, .. }) if !on_device => Ok(None),
            other => other.map(Some),
        })?;
    }
    Ok(())
}
