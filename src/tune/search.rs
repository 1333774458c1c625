//! Searches for the best settings: each change alone, then those that helped together, then the
//! leader against the default in new processes, so that its gain is not the luck of being picked.

use std::sync::Arc;

use super::allowance::{Allowance, LOAD, PROVIDER, SINGLES, TOGETHER};
use super::race::{self, Race, Standing};
use super::space::{self, Space};
use super::{code, confirm, listing};
use crate::decide::tune::{Tuned, WORTHWHILE, measure_for};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::plan::{Plan, ProgramSetup, Request, Wanted};
use crate::record::{Goal, Record, Tuning};
use crate::text::{millis, roughly};

/// The goal that fits how a watched program calls its models.
pub fn usual_goal(requests: &[Request]) -> Goal {
    /// With no more calls to a session than this, its start is what counts.
    const FEW_CALLS: u64 = 10;
    let is_brief = |ProgramSetup { replayed, .. }: &ProgramSetup| replayed.calls <= FEW_CALLS * replayed.created.max(1);
    if requests.iter().all(|request| request.program.as_ref().is_some_and(is_brief)) {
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
    // Checks the request and fetches its runtimes, once. A spec need not suit every number of callers.
    let callers = request.callers.iter().copied().min().into_iter().collect();
    let given = Plan::new(&Request { callers, ..request.clone() }, Arc::clone(&host))?;
    let allowance = Allowance::start(Arc::clone(&host), millis(request.budget_and_limit(false).0));
    let space = Space::new(&given, request, goal)?;
    let unavailable = race::unavailable(&given.entries, goal);
    if space.defaults().is_empty() {
        return Err(race::nothing_ran(&unavailable));
    }
    request.progress.say(format!("Expected to take up to {}, and any engine builds", roughly(allowance.ceiling_ms())));
    let mut race = Race::new(request, host, allowance, goal, &space.defaults())?;
    race.trials = unavailable;

    let (default, leader) = find_leader(&mut race, &space)?;
    // Where the budget left settings out, the user's other candidates do not stand in for them.
    let others = if race.trials.iter().any(|trial| trial.untried) { race.defaults } else { 1 };
    let mut tuning = Tuning { goal, tested: race.tested().saturating_sub(others), ..Tuning::default() };
    let mut entrants = vec![default.clone(), leader.clone()];
    if race.is_eligible(&default) && (leader != default || goal.is_of_a_start()) {
        let confirmed = confirm::run(&mut race, &default, &leader)?;
        tuning.agreement = confirmed.agreement;
        entrants.extend(confirmed.processor);
    }
    let mut record = super::record::build(&race, &entrants, tuning, &given.entries);

    let tuned = Tuned::from_record(&record).ok_or_else(|| race::nothing_ran(&race.trials))?;
    let winner = if tuned.has_won() { leader } else { default };
    let stops_python = code::stops_python(tuned.winner);
    let is_in_python = request.program.as_ref().is_some_and(|program| program.is_in_python);
    let may_hand_over = tuned.may_hand_over() && !(stops_python && is_in_python);
    let handovers = if may_hand_over { confirm::hand_over(&mut race, &winner)? } else { Vec::new() };
    if let Some(tuning) = &mut record.tuning {
        tuning.handovers = handovers;
        tuning.stops_python = stops_python;
    }
    listing::add_to(&mut record, &race, &winner, &given.entries)?;
    Ok(record)
}

/// Gives the default, and the settings that led the search.
fn find_leader(race: &mut Race, space: &Space) -> Result<(Wanted, Wanted)> {
    let goal = race.goal;
    let defaults = space.defaults();
    let mut bases = race.by_promise(measure_for(goal), &defaults)?;
    let mut default = race.baseline(&defaults)?;
    if !race.is_eligible(&default) {
        return Ok((default.clone(), default));
    }

    let best_of = |ranked: Vec<Standing>| ranked.into_iter().take(1).map(|best| best.entrant).collect();
    if space.has_several_loads() {
        bases = best_of(race.search(LOAD, goal, &space.by_load())?);
    } else if goal == Goal::FirstCall && defaults.len() > 1 {
        bases = best_of(race.search(PROVIDER, goal, &defaults)?);
        default = race.baseline(&bases)?;
    }
    let singles = bases.iter().filter(|base| race.is_eligible(base)).flat_map(|base| space.singles(base));
    let given = if bases.len() == defaults.len() && !space.has_several_loads() { &defaults } else { &bases };
    let entrants: Vec<_> = given.iter().cloned().chain(singles).collect();
    let mut ranked = race.search(SINGLES, measure_for(goal), &entrants)?;
    let least = if goal.is_of_a_start() { space::LUCK } else { WORTHWHILE };
    if let Some(together) = space::together(&bases, &ranked, least) {
        let base = given.iter().find(|base| base.spec.is_of(&together.spec)).cloned();
        let entrants: Vec<_> = base.into_iter().chain([ranked[0].entrant.clone(), together]).collect();
        ranked = race.search(TOGETHER, measure_for(goal), &entrants)?;
    }

    let first = ranked.first().ok_or_else(|| race::nothing_ran(&race.trials))?;
    let is_level = |own: &&Standing| own.entrant == default && first.gain_over(own) < WORTHWHILE;
    let leader = ranked.iter().find(is_level).unwrap_or(first).entrant.clone();
    Ok((default, leader))
}
