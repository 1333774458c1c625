//! Searches for a model's best settings, and for what cures its start.

mod listing;
mod space;
mod testbed;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::space::Space;
use self::testbed::Workers;
use super::code;
use super::race::{self, Race, Ranked, SearchStage};
use super::search::{self, Finalists};
use super::testbed::Testbed;
use crate::decide::eligibility::is_variant;
use crate::decide::tuned::{Tuned, measure_for};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::measure::Effort;
use crate::plan::{self, Entry, Plan, Replay, Request, Wanted};
use crate::provider::{self, Spec};
use crate::record::{Agreement, Candidate, Ending, Goal, Handover, Job, Record, Trial, Tuning};
use crate::text::{distinct, roughly};

const LOAD: SearchStage = SearchStage { name: "load", share: 0.2, ends_by: 0.6 };
const PROVIDER: SearchStage = SearchStage { name: "provider", ..LOAD };
const MOST_HANDOVERS: usize = 5;

/// The goal that fits how a watched program calls its models.
pub fn usual_goal(requests: &[Request]) -> Goal {
    /// With no more calls to a session than this, its start is what counts.
    const FEW_CALLS: u64 = 10;
    let is_brief = |replay: &Replay| replay.replayed.calls_per_session() <= FEW_CALLS;
    if requests.iter().all(|request| request.replay.as_ref().is_some_and(is_brief)) {
        Goal::FirstResult
    } else {
        Goal::Latency
    }
}

pub fn run(request: &Request, host: Arc<dyn Host>, goal: Goal) -> Result<Record> {
    if goal != Goal::Throughput && (request.batches.len() > 1 || request.callers.len() > 1) {
        return Err(Error::input(
            "several batch sizes or caller counts are searched only for --goal throughput; give one",
        ));
    }
    // This checks the request and fetches its runtimes, once. A spec need not suit every number of callers.
    let callers = request.callers.iter().copied().min().into_iter().collect();
    let given = Plan::new(&Request { callers, ..request.clone() }, Arc::clone(&host))?;
    let space = Space::new(&given, request, goal)?;
    let unavailable = unavailable(&given.entries, goal);
    if space.defaults().is_empty() {
        return Err(race::nothing_ran(&unavailable));
    }

    let longest = roughly(plan::limit_ms(request.budget_ms(false)));
    request.progress.say(format!("Expected to take up to {longest}, and any engine builds"));
    let workers = Workers::new(request, host, goal, space.defaults())?;
    let mut race = Race::start(workers, space.defaults(), goal, request.progress)?;
    race.trials = unavailable;

    let mut finalists = find_finalists(&mut race, &space)?;
    let mut tuning = Tuning::default();
    if race.is_eligible(&finalists.default) && (finalists.leader != finalists.default || goal.is_of_a_start()) {
        finalists.processor = processor_beside(&race, &finalists);
        tuning.agreement = confirm(&mut race, &finalists)?;
    }
    let mut record = record(&race, &finalists, tuning, &given.entries);

    let mut tuned = Tuned::from_record(&record).ok_or_else(|| race::nothing_ran(&race.trials))?;
    let winner = if tuned.has_won() { finalists.leader } else { finalists.default };
    tuned.tuning.stops_python = code::stops_python(&tuned.winner);
    let is_in_python = request.replay.as_ref().is_some_and(|replay| replay.is_in_python);
    if tuned.may_hand_over() && !(tuned.tuning.stops_python && is_in_python) {
        tuned.add_handovers(hand_over(&mut race, &winner)?);
    }
    listing::add_to(&mut tuned, request, &winner, &given.entries)?;
    record.job = Job::Tune(Box::new(tuned.tuning));
    Ok(record)
}

/// Gives a trial for each of the user's candidates that is known to be unavailable.
fn unavailable(given: &[Entry], measure: Goal) -> Vec<Trial> {
    let unavailable = given.iter().filter_map(|entry| Some((&entry.candidate.spec, entry.launch.as_ref().err()?)));
    let trials = distinct(unavailable).into_iter().map(|(spec, failure)| {
        let reason = Some(failure.to_string());
        Trial { name: spec.clone(), stage: "set-up".to_owned(), measure, reason, ..Trial::default() }
    });
    trials.collect()
}

fn find_finalists(race: &mut Race<Workers>, space: &Space) -> Result<Finalists> {
    let goal = race.goal;
    let defaults = space.defaults();
    let mut bases = race.by_promise(measure_for(goal), &defaults)?;
    let mut default = baseline(race, &defaults)?;
    if !race.is_eligible(&default) {
        return Ok(Finalists { leader: default.clone(), default, processor: None });
    }

    let best_of = |ranked: Vec<Ranked>| ranked.into_iter().take(1).map(|best| best.entrant).collect();
    if space.has_several_loads() {
        bases = best_of(race.stage(LOAD, goal, &space.by_load())?);
    } else if goal == Goal::FirstCall && defaults.len() > 1 {
        bases = best_of(race.stage(PROVIDER, goal, &defaults)?);
        default = baseline(race, &bases)?;
    }
    let singles = bases.iter().filter(|base| race.is_eligible(base)).flat_map(|base| space.singles(base));
    let given = if bases.len() == defaults.len() && !space.has_several_loads() { &defaults } else { &bases };
    let entrants: Vec<_> = given.iter().cloned().chain(singles).collect();
    let leader = search::find_leader(race, &default, &bases, &entrants)?;
    Ok(Finalists { default, leader, processor: None })
}

/// The one of these that the others have to beat: the watched program's own set-up, or else the first original.
fn baseline(race: &mut Race<Workers>, entrants: &[Wanted]) -> Result<Wanted> {
    let order = |entrant: &Wanted, candidate: &Candidate| {
        (!race.is_eligible(entrant), candidate.as_seen != Some(true), is_variant(candidate))
    };
    let ran = entrants.iter().filter_map(|entrant| Some((entrant, order(entrant, race.candidate(entrant)?))));
    let baseline = ran.min_by_key(|(_, order)| *order).map(|(entrant, _)| entrant.clone());
    if !baseline.as_ref().is_some_and(|baseline| race.is_eligible(baseline)) {
        race.note("set-up", race.goal, &(0..race.defaults).collect::<Vec<_>>());
    }
    baseline.ok_or_else(|| race::nothing_ran(&race.trials))
}

/// Where a device's start is at stake, the processor may answer sooner.
fn processor_beside(race: &Race<Workers>, Finalists { default, leader, .. }: &Finalists) -> Option<Wanted> {
    if !race.goal.is_of_a_start() {
        return None;
    }
    let is_on_a_device =
        |entrant: &&Wanted| race.candidate(entrant).is_some_and(|candidate| !candidate.setup.is_base());
    let on_a_device = [leader, default].into_iter().find(is_on_a_device)?;
    let plain = Spec::plain(provider::BASE);
    let spec = on_a_device.spec.get("runtime").map_or(plain.clone(), |runtime| plain.with("runtime", runtime));
    Some(Wanted { spec, load: on_a_device.load })
}

/// Gives the agreement of the leader's outputs with the default's.
fn confirm(race: &mut Race<Workers>, finalists: &Finalists) -> Result<Option<Agreement>> {
    let Finalists { default, leader, processor } = finalists;
    // Outputs can be compared only under the same load.
    let spec = if leader.load.callers > 1 { default.spec.without_replay() } else { default.spec.clone() };
    let peer = Wanted { spec, load: leader.load };
    let indices = race.screen(&[leader.clone(), peer.clone()])?;

    // A handover follows, and takes about as long as a process.
    let may_hand_over = processor.is_some() && race.goal == Goal::FirstResult;
    let after_ms = if may_hand_over { race.testbed.round_ms(indices[0], Effort::Verdict) } else { 0.0 };
    search::confirm(race, finalists, after_ms)?;

    if leader == default {
        return Ok(None);
    }
    // Either may be the other's reference.
    Ok([leader, &peer].into_iter().find_map(|entrant| race.candidate(entrant)?.agreement.clone()))
}

/// Starts processes that answer on the processor while the winner warms up. There are none if one fails.
fn hand_over(race: &mut Race<Workers>, winner: &Wanted) -> Result<Vec<Handover>> {
    let index = race.enter(std::slice::from_ref(winner))?[0];
    let mut handovers = Vec::new();
    while handovers.len() < MOST_HANDOVERS {
        let bench = &mut race.testbed.pool.bench;
        match bench.hand_over(index) {
            Ok((first_result_ms, wait_ms)) => handovers.push(Handover { first_result_ms, wait_ms }),
            Err(fault) => return bench.fail(index, fault).map(|_| Vec::new()),
        }
        if race.testbed.spent_ms() + race.testbed.round_ms(index, Effort::Verdict) > race.limit_ms() {
            break;
        }
    }
    Ok(handovers)
}

/// The record also has the user's candidates that could not be started.
fn record(race: &Race<Workers>, finalists: &Finalists, mut tuning: Tuning, given: &[Entry]) -> Record {
    let all = race.testbed.candidates();
    let on_a_device = all[..race.defaults].iter().find(|default| default.failure.is_none() && !default.setup.is_base());
    tuning.device = on_a_device.map(|candidate| candidate.name.clone());

    // The confirmation was one test, at a number of rounds that the data did not choose.
    let mut record = search::record(race, finalists, Ending::Rounds, tuning);
    for Entry { candidate, launch, .. } in given {
        if let Err(failure) = launch {
            let mut candidate = candidate.clone();
            candidate.fail(failure.clone());
            record.candidates.push(candidate);
        }
    }
    for candidate in &mut record.candidates {
        candidate.requested = !race.testbed.request.specs.is_empty();
    }
    record
}
