//! The default against the search's best, in new processes, so that a gain is not the luck of being picked.

use super::goal::Goal;
use super::race::{Race, name};
use crate::analysis::Speedup;
use crate::error::{Error, Result};
use crate::measure::{Effort, Next};
use crate::plan::Wanted;
use crate::provider::{self, Spec};
use crate::record::{Agreement, Candidate, Ending};
use crate::stats::FEWEST;
use crate::text::distinct;

/// These run beyond the budget, while its ceiling allows.
pub const USUAL_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 24;

pub struct Confirmation {
    /// `None` if they are one, or if the best failed, or is less precise and cannot be compared.
    pub speedup: Option<Speedup>,
    pub agreement: Option<Agreement>,
    pub default: Candidate,
    pub best: Candidate,
    /// In the same rounds, where a device's start is at stake, whatever its outputs.
    pub processor: Option<Candidate>,
}

/// One test, at a number of rounds that the data does not choose.
pub fn of(race: &mut Race, goal: Goal, default: &Wanted, best: &Wanted) -> Result<Confirmation> {
    race.request.progress.say(format!("Confirming {} on new measurements", name(best)));
    // Outputs can be compared only under the same load.
    let spec = if best.load.callers > 1 { default.spec.without_replay() } else { default.spec.clone() };
    let on_a_device = [best, default].into_iter().find(|own| race.setup_of(own).is_some_and(|setup| !setup.is_base()));
    let processor = on_a_device.filter(|_| race.goal.is_of_a_start()).map(on_the_processor);
    let entrants = [default.clone(), best.clone(), Wanted { spec, load: best.load }].into_iter().chain(processor);
    let places = race.enter(&entrants.collect::<Vec<_>>())?;
    places.iter().try_for_each(|&place| race.screen(place))?;
    race.pool.judge()?;
    let (pair, processor) = (distinct([places[0], places[1]]), places.get(3).copied());
    let agrees = |place: &usize| !race.pool.bench.candidate(*place).disagrees();
    let measured: Vec<_> = pair.iter().copied().filter(agrees).chain(processor).collect();
    race.pool.line_up(&measured, false);
    // A handover follows, and takes about as long as a process.
    let after_ms = processor
        .filter(|_| race.goal == Goal::FirstResult)
        .map_or(0.0, |_| race.pool.process_ms(places[1], Effort::Verdict));
    measure(race, if pair.len() > 1 { MOST_ROUNDS } else { USUAL_ROUNDS }, after_ms)?;
    race.note("confirmation", goal, &pair);
    let candidates = race.pool.bench.record(Ending::Rounds).candidates;
    let [default, best, peer] = [0, 1, 2].map(|entrant| candidates[places[entrant]].clone());
    // Either may be the other's reference.
    let agreement = best.agreement.clone().or(peer.agreement);
    let is_safe = agreement.as_ref().map_or(best.precision <= default.precision, |found| found.agrees);
    let pairs: Vec<_> = goal.costs(&default).into_iter().zip(goal.costs(&best)).collect();
    let speedup = (pair.len() > 1 && is_safe && !pairs.is_empty()).then(|| Speedup::of(pairs.into_iter(), 0.05));
    let processor = processor.map(|place| candidates[place].clone());
    Ok(Confirmation { speedup, agreement: agreement.filter(|_| speedup.is_some()), default, best, processor })
}

fn on_the_processor(other: &Wanted) -> Wanted {
    let runtime = other.spec.get("runtime").into_iter();
    let spec = runtime.fold(Spec::plain(provider::BASE), |spec, runtime| spec.with("runtime", runtime));
    Wanted { spec, load: other.load }
}

fn measure(race: &mut Race, most: usize, after_ms: f64) -> Result<()> {
    let left = |ms: f64| (ms - race.spent_ms() - after_ms).max(0.0);
    let (budget_ms, ceiling_ms) = (left(race.allowance.budget_ms), left(race.allowance.ceiling_ms()));
    let round_ms: f64 =
        race.pool.bench.active().into_iter().map(|place| race.pool.process_ms(place, Effort::Verdict)).sum();
    // More processes are better evidence than longer ones.
    let effort = if USUAL_ROUNDS as f64 * round_ms <= ceiling_ms { Effort::Verdict } else { Effort::Ranking };
    let ending = race.pool.bench.measure_until(effort, |_, lap| {
        let time_ms = if lap.rounds < USUAL_ROUNDS { ceiling_ms } else { budget_ms };
        if lap.rounds >= most || (lap.rounds >= FEWEST && lap.exhausts(time_ms)) {
            return Next::End(Ending::Budget);
        }
        Next::Round { share: lap.share_of(budget_ms).min(lap.rounds as f64 / FEWEST as f64), without: Vec::new() }
    });
    if ending == Ending::Interrupted { Err(Error::interrupted()) } else { Ok(()) }
}
