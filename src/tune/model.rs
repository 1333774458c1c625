//! Searches for the best settings: each change alone, then those that helped together, then the
//! winner against the default in new processes, so that its gain is not the luck of being picked.

use std::sync::Arc;

use serde::Serialize;

use super::allowance::{Allowance, LOAD, PROVIDER, SINGLES, TOGETHER};
use super::code::{self, Code, Script, WarmUp};
use super::confirm::{self, Confirmation};
use super::cure;
use super::goal::Goal;
use super::race::{Race, Standing, Trial, name};
use super::space::{self, WORTHWHILE};
use crate::analysis::{Speedup, Verdict, int8};
use crate::error::{Error, Result};
use crate::files;
use crate::host::Host;
use crate::model::builtin::{self, Builtin};
use crate::model::locate;
use crate::plan::{Plan, Request, Wanted};
use crate::provider::Spec;
use crate::record::Agreement;
use crate::stats::median;
use crate::text::units::{Millis, as_flag, counted, millis, roughly};
use crate::text::{distinct, shell};

#[derive(Debug, Serialize)]
pub struct Tuning {
    pub goal: Goal,
    pub verdict: Vec<String>,
    /// What the goal measures, with the default and with all that the code does. For throughput, per item.
    pub(super) before_ms: Millis,
    pub(super) after_ms: Millis,
    /// At start-up, for all shapes together.
    warm_up_calls: usize,
    answers_from_cpu_first: bool,
    default: String,
    /// The default itself, unless something better was confirmed.
    pub(super) winner: String,
    pub(super) defaults_are_best: bool,
    batch: Option<usize>,
    callers: usize,
    /// The default against the search's best, from new processes.
    pub(super) confirmation: Option<Speedup>,
    agreement: Option<Agreement>,
    pub code: Code,
    pub trials: Vec<Trial>,
    #[serde(skip)]
    pub missed_a_provider: bool,
}

pub fn run(request: &Request, host: Arc<dyn Host>, goal: Goal) -> Result<Tuning> {
    if goal != Goal::Throughput && (request.batches.len() > 1 || request.callers.len() > 1) {
        return Err(Error::input(
            "several batch sizes or caller counts are searched only for --goal throughput; give one",
        ));
    }
    // Checks the request and fetches its runtimes, once. A spec need not suit every number of callers.
    let callers = request.callers.iter().copied().min().into_iter().collect();
    let given = Plan::new(&Request { callers, ..request.clone() }, Arc::clone(&host))?;
    let cores = given.conditions.machine.logical_cores;
    let allowance = Allowance::start(Arc::clone(&host), millis(request.budget_and_limit(false).0));
    let usable: Vec<_> = given.entries.iter().filter(|entry| entry.launch.is_ok()).collect();
    let bases = usable.iter().map(|entry| space::Given::of(entry, request));
    let (specs, loads) = (distinct(bases), space::loads(request, goal, cores)?);
    let first_possible =
        |spec: &Spec| loads.iter().map(|&load| Wanted { spec: spec.clone(), load }).find(Wanted::is_possible);
    let defaults: Vec<_> = specs.iter().filter_map(|given| first_possible(&given.spec)).collect();
    let rotates = given.entries.iter().any(|entry| entry.candidate.model.turns() > 1);

    let unavailable = Trial::unavailable(&given.entries, goal);
    if defaults.is_empty() {
        return Err(Trial::nothing_ran(&unavailable));
    }
    request.progress.say(format!("Expected to take up to {}, and any engine builds", roughly(allowance.ceiling_ms())));
    let mut race = Race::new(request, (host, allowance), goal, &defaults, unavailable)?;

    let mut bases = defaults.clone();
    if loads.len() > 1 {
        let by_load = race.search(LOAD, goal, &space::by_load(&specs, &loads))?;
        bases = by_load.into_iter().take(1).map(|best| best.entrant).collect();
    }
    if goal == Goal::FirstCall && bases.len() > 1 {
        bases = race.search(PROVIDER, goal, &bases)?.into_iter().take(1).map(|best| best.entrant).collect();
    }
    // After a warm-up all settings make about the same call, so the best is the one that is warm soonest.
    let measure = if goal == Goal::FirstCall { Goal::FirstResult } else { goal };
    let promising = race.by_promise(measure, &bases)?;
    let singles: Vec<_> =
        promising.iter().flat_map(|base| space::singles(base, &specs, goal, cores, rotates)).collect();
    let mut ranked = race.search(SINGLES, measure, &[&bases[..], &singles].concat())?;
    let default = if goal == Goal::FirstCall { &bases } else { &defaults }
        .iter()
        .find(|default| race.setup_of(default).is_some());
    let default = default.ok_or_else(|| race.nothing_ran())?;
    if let Some(together) = space::together(&bases, &ranked, goal) {
        let base = bases.iter().find(|base| base.spec.is_of(&together.spec)).cloned();
        let entrants: Vec<_> = base.into_iter().chain([ranked[0].entrant.clone(), together]).collect();
        ranked = race.search(TOGETHER, measure, &entrants)?;
    }
    let leader = ranked.first().ok_or_else(|| race.nothing_ran())?;
    let is_level = |own: &&Standing| own.entrant == *default && leader.gain_over(own) < WORTHWHILE;
    let Standing { entrant: best, costs } = ranked.iter().find(is_level).unwrap_or(leader).clone();

    let confirmed = (best != *default || goal.is_of_a_start())
        .then(|| confirm::of(&mut race, measure, default, &best))
        .transpose()?;
    let (confirmation, agreement) =
        confirmed.as_ref().map(|found| (found.speedup, found.agreement.clone())).unwrap_or_default();
    let gain = confirmation.filter(|gain| gain.verdict == Verdict::Faster && gain.speedup >= WORTHWHILE);
    let winner = if gain.is_some() { &best } else { default };
    let setup = race.setup_of(winner).cloned().ok_or_else(|| race.nothing_ran())?;
    let pair = confirmed
        .as_ref()
        .map(|Confirmation { default, best, .. }| (default, if gain.is_some() { best } else { default }));
    let cure = match pair.filter(|(_, cured)| cured.is_measured()) {
        Some(pair) if goal.is_of_a_start() => {
            Some(cure::of(&mut race, winner, pair, confirmed.as_ref().and_then(|found| found.processor.as_ref()))?)
        }
        None if goal.is_of_a_start() => return Err(race.nothing_ran()),
        _ => None,
    };
    let (before_ms, after_ms) = match (&cure, pair.filter(|(default, _)| default.is_measured())) {
        (Some(cure), _) => (cure.before_ms, cure.after_ms),
        (None, Some((default, cured))) => (median(&goal.costs(default)), median(&goal.costs(cured))),
        (None, None) => (median(&costs), median(&costs)),
    };
    let warmed = cure.as_ref().and_then(|cure| cure.warm_up);
    let own = usable.iter().find(|entry| {
        ["model", "convert"].into_iter().all(|key| entry.wanted.spec.get(key) == winner.spec.get(key))
            && (winner.spec.conversion().is_none() || entry.wanted.spec.is_of(&winner.spec))
    });
    let converted = own.filter(|_| winner.spec.conversion().is_some()).map(|entry| entry.model.path.to_string_lossy());
    let sets = own.and_then(|entry| entry.launch.as_ref().ok()).map(|launch| &launch.work.sets[..]).unwrap_or_default();
    let model = converted.as_deref().or(winner.spec.get("model")).map(str::to_owned);
    let model = model.or(request.models.first().map(|path| path.to_string_lossy().into_owned()));
    let model = model.unwrap_or(builtin::DEFAULT.to_owned());
    let built_in = Builtin::meant_by(model.as_ref());
    // A folder or an address on the hub is nothing that the runtime can open.
    let model = match built_in.is_none() && !files::resolve(&model).is_file() {
        true => locate::open(model.as_ref(), false, true, request.progress)?.path.to_string_lossy().into_owned(),
        false => model,
    };
    let file = built_in.map_or(model, |builtin| format!("{}.onnx", builtin.name()));
    let slower =
        defaults.iter().find(|other| race.setup_of(other).is_some_and(|other| !other.is_base()) && setup.is_base());
    let meanwhile = slower.filter(|_| goal == Goal::FirstResult).map(|other| {
        format!(
            "To answer from {} only until {1} is warm, tune that provider alone: --ep {1}.",
            setup.provider,
            name(other)
        )
    });
    let mut script = Script::new(setup, winner.load, &file, winner.spec.sets("library"));
    if let Some(warmed) = warmed {
        script.warm_up(WarmUp::of(&sets[..warmed.shapes.min(sets.len())], warmed.turns));
    }
    script.hands_over = cure.as_ref().is_some_and(|cure| cure.hands_over);
    script.stops_python = pair.is_some_and(|(_, cured)| code::stops_python(cured));
    let mut verdict = cure.map(|cure| cure.lines).unwrap_or_default();
    let untried = distinct(race.trials.iter().filter(|trial| trial.was_not_tried()).map(|trial| &trial.name)).len();
    verdict.push(sentence(goal, (default, &best), confirmation, (gain.is_some(), agreement.is_some(), untried > 0)));
    let is_doubtful =
        confirmation.is_some_and(|found| found.verdict == Verdict::Undecided && found.speedup >= WORTHWHILE);
    let rounds = confirmed.as_ref().map_or(0, |found| found.best.rounds.len());
    verdict.extend(shortfall(&race, untried, is_doubtful && rounds < confirm::USUAL_ROUNDS));
    verdict.extend(race.pool.bench.busy().map(|others| {
        format!("Other programs used {others} meanwhile, which favours fewer threads. Close them and tune again.")
    }));
    verdict.extend(meanwhile);
    let no_gain = race.candidate_of(winner).and_then(int8::without_gain);
    verdict.extend(no_gain.map(|evidence| format!("{evidence} {}", int8::ADVICE)));
    verdict
        .extend(converted.map(|_| "The code opens the converted model in epbench's cache; copy that file.".to_owned()));
    verdict.extend(built_in.map(|builtin| {
        let arguments =
            ["model", builtin.name(), "--out", &file].into_iter().chain(winner.load.batch.map(|_| "--dynamic"));
        let weights = if builtin.is_trained() { "" } else { " Its weights are untrained: timings only." };
        format!("`{}` writes the file that the code opens.{weights}", shell::command(arguments))
    }));
    Ok(Tuning {
        goal,
        verdict,
        before_ms,
        after_ms,
        warm_up_calls: warmed.map_or(0, |warmed| warmed.calls()),
        answers_from_cpu_first: script.hands_over,
        default: name(default),
        winner: name(winner),
        defaults_are_best: gain.is_none(),
        batch: winner.load.batch,
        callers: winner.load.callers,
        confirmation,
        agreement,
        code: Code::of(&script),
        missed_a_provider: !request.specs.is_empty()
            && (usable.len() < given.entries.len() || defaults.iter().any(|default| race.setup_of(default).is_none())),
        trials: race.trials,
    })
}

/// The budget that would have had room for what this one had not.
fn shortfall(race: &Race, untried: usize, is_unconfirmed: bool) -> Option<String> {
    let lacks = match untried {
        0 if is_unconfirmed => "a full confirmation".to_owned(),
        0 => return None,
        _ => counted(untried, "more setting"),
    };
    let enough = as_flag(1.5 * (race.spent_ms().max(0.75 * race.allowance.ceiling_ms()) + race.missing_ms));
    Some(format!("The budget had no room for {lacks}; --budget {enough} should do."))
}

fn sentence(
    goal: Goal,
    (default, best): (&Wanted, &Wanted),
    confirmation: Option<Speedup>,
    (won, agrees, is_partial): (bool, bool, bool),
) -> String {
    let (default_name, name) = (name(default), name(best));
    let (at, defaults) =
        if goal.is_of_a_start() { (" to start", "The default settings") } else { ("", "The defaults") };
    let best_of = if is_partial { "best of those tried" } else { "best" };
    let gain = confirmation.map(|gain| format!("{} as fast{at} as {default_name}{}", gain.times(), gain.in_brackets()));
    match gain {
        Some(gain) if won => {
            let outputs = if agrees { "and its outputs agree" } else { "but its outputs were not compared" };
            format!("{name} is {best_of}: on new measurements it is {gain}, {outputs}.")
        }
        Some(gain) => format!("{defaults} are {best_of}. {name} led the search, but on new measurements it is {gain}."),
        None if best == default => format!("{defaults} are {best_of}: nothing beat {default_name}."),
        None => format!("{defaults} are {best_of}. {name} led the search, but did not pass its confirmation."),
    }
}
