//! Searches for a program's best settings. Replays choose what is worth trying, and its own runs decide.

mod shortlist;
mod space;
mod testbed;

use self::shortlist::Shortlist;
use self::testbed::{ProgramRuns, USUAL_RUNS};
use super::code::{self, Script};
use super::race::Race;
use super::search::{self, Finalists};
use super::testbed::Testbed;
use crate::convert::Shelf;
use crate::error::Result;
use crate::files;
use crate::measure::ProgramBench;
use crate::plan::{self, Wanted};
use crate::provider::{AS_IS, Spec};
use crate::record::tuning::Examined;
use crate::record::{Ending, Goal, Listings, Record, Rewrite, Trial, Tuning};
use crate::stats::FEWEST;
use crate::text::{Millis, distinct, json, roughly};

/// The replays may take this share of the budget.
const FOR_REPLAYS: f64 = 0.3;
/// With so many calls in flight on average, a replay from one thread says little.
const OVERLAPPING: f64 = 1.2;

/// `cures` are the changes that the findings on the program suggest, such as `spin=0`.
pub fn run(bench: &mut ProgramBench, goal: Goal, cures: &[String], examined: Examined) -> Result<Record> {
    let progress = bench.plan.warnings.progress;
    let run_ms = bench.seen().wall_ms;
    let mut runs = ProgramRuns::new(bench, goal);
    let budget_ms = runs.budget_ms();
    let longest = roughly(plan::limit_ms(budget_ms).max((2 + 2 * FEWEST) as f64 * run_ms));
    progress.say(format!("Tuning for --goal {}. Expected to take up to {longest}", json::name(goal)));
    let examined = Examined { edits: runs.bench.measure_edits()?, ..examined };

    // The first run may have waited for the disk.
    if run_ms < budget_ms / 20.0 {
        runs.bench.run_as_it_is_again()?;
    }
    let given: Vec<_> = space::given(&runs.bench.plan).into_iter().map(Wanted::alone).collect();
    runs.add(&given[1..])?;
    let mut race = Race::start(runs, given.clone(), goal, progress)?;
    let default = given[0].clone();
    let tried =
        if given.len() == 1 && run_ms < budget_ms / USUAL_RUNS { screen_cures(&mut race, cures)? } else { Vec::new() };
    let cure = tried.iter().find(|one| race.index(one).is_some_and(|index| race.testbed.is_the_cure(index)));

    let Entrants { bases, singles, replayed } = match cure {
        Some(cure) if race.testbed.has_little_left() => {
            Entrants { bases: vec![cure.clone()], singles: Vec::new(), replayed: Vec::new() }
        }
        _ => {
            let cure = cure.map(|cure| (cure, race.testbed.warm_share_left()));
            entrants(race.testbed.bench, goal, cures, cure, FOR_REPLAYS * budget_ms)?
        }
    };
    race.trials = replayed;
    race.providers = race.screen(&bases[1..])?;

    // No setting helps a provider that has failed as it is.
    let has_failed = |base: &&Wanted| base.spec.without("for").pairs.is_empty() && race.candidate(base).is_none();
    let may_help = |single: &Wanted| !bases.iter().filter(has_failed).any(|base| base.spec.is_of(&single.spec));
    let known = [&given[..1], &bases, &tried].concat();
    let entrants = distinct(known.into_iter().chain(singles.into_iter().filter(may_help)));
    // One other set-up runs whatever the budget.
    race.screen(&entrants[..entrants.len().min(2)])?;

    let leader = search::find_leader(&mut race, &default, &bases, &entrants)?;
    let finalists = Finalists { default, leader, processor: None };
    let mut tuning = Tuning { examined: Some(examined), ..Tuning::default() };
    let mut ending = Ending::Rounds;
    if finalists.leader != finalists.default {
        ending = search::confirm(&mut race, &finalists, 0.0)?;
        tuning.agreement = race.candidate(&finalists.leader).and_then(|leader| leader.agreement.clone());
        let rewrites = race.candidate(&finalists.leader).map_or(&[][..], |leader| &leader.rewrites);
        tuning.code = listings(race.testbed.bench, &finalists.leader.spec, rewrites).unwrap_or_default();
    }
    Ok(search::record(&race, &finalists, ending, tuning))
}

/// Runs the program once with each cure. If one gains much, every other change is tried on top of it: runs without it
/// would be long, and could not win.
fn screen_cures(race: &mut Race<ProgramRuns>, cures: &[String]) -> Result<Vec<Wanted>> {
    let bench = &race.testbed.bench;
    let specs = space::with_each(&bench.plan, bench.seen(), &Spec::plain(&AS_IS), cures);
    let mut tried = Vec::new();
    for cure in specs.into_iter().map(Wanted::alone) {
        let indices = race.screen(std::slice::from_ref(&cure))?;
        tried.push(cure);
        if indices.iter().any(|&index| race.testbed.is_the_cure(index)) && race.testbed.has_little_left() {
            break;
        }
    }
    Ok(tried)
}

/// What the program is to run with.
struct Entrants {
    /// The program's own set-up, or its cure, comes first.
    bases: Vec<Wanted>,
    singles: Vec<Wanted>,
    replayed: Vec<Trial>,
}

/// A cure comes with the share of the warm calls' time that it leaves.
fn entrants(
    bench: &mut ProgramBench,
    goal: Goal,
    cures: &[String],
    cure: Option<(&Wanted, f64)>,
    replays_ms: Millis,
) -> Result<Entrants> {
    let wants_time = !matches!(goal, Goal::Memory | Goal::Cpu);
    let overlaps = bench.seen().process.as_ref().is_some_and(|process| process.in_flight.mean() >= OVERLAPPING);
    let until_ms = if wants_time && !overlaps { bench.spent_ms() + replays_ms } else { 0.0 };
    let mut bases = cure.map_or_else(|| space::given(&bench.plan), |(cure, _)| vec![cure.spec.clone()]);
    // Where the user has named set-ups, it is those that are to be tuned.
    let first_tuned = usize::from(bases.len() > 1);
    let providers =
        if wants_time && first_tuned == 0 { space::other_providers(&bench.plan, bench.seen()) } else { Vec::new() };

    let mut shortlist = Shortlist::new(bench, until_ms);
    shortlist.warm_share = cure.map_or(1.0, |(_, warm_share)| warm_share);
    let providers: Vec<_> = providers.iter().map(|provider| bases[0].on(provider)).collect();
    bases.extend(shortlist.providers(&bases[0], &providers)?);
    let cured = |bench: &ProgramBench, base: &Spec| space::with_each(&bench.plan, bench.seen(), base, cures);
    let mut singles = cured(shortlist.bench, &bases[0]);
    let mut lists = Vec::new();
    for base in &bases[first_tuned..] {
        let ProgramBench { plan, .. } = &*shortlist.bench;
        let seen = shortlist.bench.seen();
        let likely = cured(shortlist.bench, base);
        let mut others = space::with_each(plan, seen, base, &space::changes(shortlist.bench, goal, base));
        others.retain(|other| !likely.contains(other));
        lists.push([likely, shortlist.settings(base, others)?].concat());
    }
    // A replay does not show how two providers get on in one process, so one for all the models is tried too.
    lists.extend(bases[1..].iter().filter(|_| first_tuned == 0).map(|base| vec![base.without("for")]));
    for index in 0..lists.iter().map(Vec::len).max().unwrap_or(0) {
        singles.extend(lists.iter().filter_map(|list| list.get(index)).cloned());
    }
    singles.retain(|single| !bases.contains(single));
    let [bases, singles] = [bases, singles].map(|specs| distinct(specs).into_iter().map(Wanted::alone).collect());
    Ok(Entrants { bases, singles, replayed: shortlist.trials })
}

/// Writes the code for the busiest model that the set-up is for.
fn listings(bench: &ProgramBench, spec: &Spec, rewrites: &[Rewrite]) -> Option<Listings> {
    let session = shortlist::busiest_for(spec, &bench.seen().sessions)?;
    let change = bench.plan.change(&spec.on(&Spec::parse_one(session.provider())?)).ok()?;
    let original = session.setup.model.path.as_deref().map(files::name_of);
    let rewrite = rewrites.iter().find(|rewrite| original.as_ref().is_none_or(|name| rewrite.from == *name));
    let made = rewrite.and_then(|rewrite| Shelf::of(rewrite.file.as_ref()?).ok()).map(|shelf| shelf.file());
    let file = made.as_ref().or(change.export.as_ref()).or(session.setup.model.path.as_ref());
    let file = file.map_or("model.onnx".into(), |file| file.to_string_lossy());
    let mut script = Script::new(change.setup, Wanted::alone(spec.clone()).load, &file, spec.sets("library"));
    script.add_to_a_program(spec.get("for"));
    if let Some(rewrite) = rewrite.filter(|_| made.is_some() && rewrites.len() > 1) {
        script.replaces_only(&rewrite.from);
    }
    Some(code::listings(&script))
}
