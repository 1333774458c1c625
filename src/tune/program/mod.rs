//! Searches for a program's best settings by its own runs.

mod space;
mod testbed;

use self::testbed::ProgramRuns;
use super::code::{self, Script};
use super::race::Race;
use super::search::{self, Finalists};
use super::testbed::Testbed;
use crate::error::Result;
use crate::measure::ProgramBench;
use crate::plan::{self, Wanted};
use crate::provider::Spec;
use crate::record::{Ending, Goal, Listings, Record, Tuning};
use crate::recorder::orders;
use crate::stats::FEWEST;
use crate::text::{json, roughly};

/// `cures` are the changes that the findings on the program suggest, such as `spin=0`.
pub fn run(bench: &mut ProgramBench, goal: Goal, cures: &[String]) -> Result<Record> {
    let progress = bench.plan.warnings.progress;
    let run_ms = bench.seen().wall_ms;
    let bases = space::bases(&bench.plan, bench.seen(), goal);
    let mut singles = space::singles(&bench.plan, bench.seen(), goal, &bases, cures);
    let bases: Vec<_> = bases.into_iter().map(Wanted::alone).collect();

    let mut runs = ProgramRuns::new(bench, goal);
    let longest = roughly(plan::limit_ms(runs.budget_ms()).max((2 + 2 * FEWEST) as f64 * run_ms));
    progress.say(format!("Tuning for --goal {}. Expected to take up to {longest}", json::name(goal)));
    // The first run may have waited for the disk.
    if run_ms < runs.budget_ms() / 20.0 {
        runs.bench.run_as_it_is_again()?;
    }
    runs.add(&bases[1..])?;
    let mut race = Race::start(runs, bases.clone(), goal, progress)?;

    // No setting helps a provider that has failed as it is.
    for base in bases.iter().filter(|base| base.spec.pairs.is_empty() && race.candidate(base).is_none()) {
        singles.retain(|single| !base.spec.is_of(single));
    }
    let entrants: Vec<_> = bases.iter().cloned().chain(singles.into_iter().map(Wanted::alone)).collect();
    // One other set-up runs whatever the budget.
    race.screen(&entrants[..entrants.len().min(2)])?;

    let default = bases[0].clone();
    let leader = search::find_leader(&mut race, &default, &bases, &entrants)?;
    let finalists = Finalists { default, leader, processor: None };
    let mut tuning = Tuning::default();
    let mut ending = Ending::Rounds;
    if finalists.leader != finalists.default {
        ending = search::confirm(&mut race, &finalists, 0.0)?;
        tuning.agreement = race.candidate(&finalists.leader).and_then(|leader| leader.agreement.clone());
        tuning.code = listings(race.testbed.bench, &finalists.leader.spec).unwrap_or_default();
    }
    Ok(search::record(&race, &finalists, ending, tuning))
}

/// Writes the code for the model that the set-up is for, or else for the program's busiest model.
fn listings(bench: &ProgramBench, spec: &Spec) -> Option<Listings> {
    let seen = bench.seen();
    let named = spec.get("for").and_then(|model| {
        let order = orders::Change { model: Some(model.to_owned()), ..orders::Change::default() };
        seen.sessions.iter().find(|session| order.is_for(session.setup.model.path.as_deref()))
    });
    let session = named.or(seen.busiest())?;
    let change = bench.plan.change(&spec.on(&Spec::parse_one(session.provider())?)).ok()?;
    let file = change.export.as_ref().or(session.setup.model.path.as_ref());
    let file = file.map_or("model.onnx".into(), |file| file.to_string_lossy());
    let mut script = Script::new(change.setup, Wanted::alone(spec.clone()).load, &file, spec.sets("library"));
    script.add_to_a_program(spec.sets("for"));
    Some(code::listings(&script))
}
