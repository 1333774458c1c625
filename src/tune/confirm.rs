//! The default against the search's leader, in new processes, so that a gain is not the luck of being picked.

use super::race::{Race, name};
use crate::decide::tune::{USUAL_ROUNDS, measure_for};
use crate::error::{Error, Result};
use crate::measure::{Effort, Next};
use crate::plan::Wanted;
use crate::provider::{self, Spec};
use crate::record::{Agreement, Ending, Goal, Handover};
use crate::stats::FEWEST;
use crate::text::distinct;

const MOST_ROUNDS: usize = 24;
const MOST_HANDOVERS: usize = 5;

pub struct Confirmed {
    pub agreement: Option<Agreement>,
    /// Measured in the same rounds where a device's start is at stake, whatever its outputs.
    pub processor: Option<Wanted>,
}

/// One test, at a number of rounds that the data does not choose.
pub fn run(race: &mut Race, default: &Wanted, leader: &Wanted) -> Result<Confirmed> {
    race.request.progress.say(format!("Confirming {} on new measurements", name(leader)));
    // Outputs can be compared only under the same load.
    let spec = if leader.load.callers > 1 { default.spec.without_replay() } else { default.spec.clone() };
    let peer = Wanted { spec, load: leader.load };
    let on_a_device =
        [leader, default].into_iter().find(|own| race.candidate(own).is_some_and(|own| !own.setup.is_base()));
    let processor = if race.goal.is_of_a_start() { on_a_device.map(on_the_processor) } else { None };
    let entrants: Vec<_> =
        [default.clone(), leader.clone(), peer.clone()].into_iter().chain(processor.clone()).collect();
    let places = race.enter(&entrants)?;
    places.iter().try_for_each(|&place| race.screen(place))?;
    race.pool.judge()?;

    let pair = distinct([places[0], places[1]]);
    let measured: Vec<_> = pair.iter().filter(|&&place| race.may_win(place)).chain(places.get(3)).copied().collect();
    race.pool.line_up(&measured, false);
    // A handover follows, and takes about as long as a process.
    let may_hand_over = processor.is_some() && race.goal == Goal::FirstResult;
    let after_ms = if may_hand_over { race.pool.process_ms(places[1], Effort::Verdict) } else { 0.0 };
    measure(race, if pair.len() > 1 { MOST_ROUNDS } else { USUAL_ROUNDS }, after_ms)?;
    race.note("confirmation", measure_for(race.goal), &pair);

    // Either may be the other's reference.
    let agreement = [leader, &peer].into_iter().find_map(|own| race.candidate(own)?.agreement.clone());
    Ok(Confirmed { agreement: if pair.len() > 1 { agreement } else { None }, processor })
}

/// Starts processes that answer on the processor while the winner warms up. There are none if one fails.
pub fn hand_over(race: &mut Race, winner: &Wanted) -> Result<Vec<Handover>> {
    let place = race.enter(std::slice::from_ref(winner))?[0];
    let mut handovers = Vec::new();
    while handovers.len() < MOST_HANDOVERS {
        match race.pool.bench.hand_over(place) {
            Ok((first_result_ms, wait_ms)) => handovers.push(Handover { first_result_ms, wait_ms }),
            Err(fault) => return race.pool.bench.fail(place, fault).map(|_| Vec::new()),
        }
        if race.spent_ms() + race.pool.process_ms(place, Effort::Verdict) > race.allowance.ceiling_ms() {
            break;
        }
    }
    Ok(handovers)
}

fn on_the_processor(other: &Wanted) -> Wanted {
    let runtime = other.spec.get("runtime").into_iter();
    let spec = runtime.fold(Spec::plain(provider::BASE), |spec, runtime| spec.with("runtime", runtime));
    Wanted { spec, load: other.load }
}

fn measure(race: &mut Race, most: usize, after_ms: f64) -> Result<()> {
    let left = |ms: f64| (ms - race.spent_ms() - after_ms).max(0.0);
    let budget_ms = left(race.allowance.budget_ms);
    let ceiling_ms = left(race.allowance.ceiling_ms());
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
