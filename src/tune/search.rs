//! The search: each change alone, then those that helped together, then the leader against the default in new
//! measurements, so that its gain is not the luck of being picked.

use super::changes;
use super::race::{self, Race, Ranked, SearchStage};
use super::testbed::Testbed;
use crate::decide::tuned::{USUAL_ROUNDS, WORTHWHILE, measure_for};
use crate::error::{Error, Result};
use crate::measure::{Effort, Lap, Next};
use crate::plan::Wanted;
use crate::record::{Candidate, Ending, Job, Record, Trial, Tuning};
use crate::stats::FEWEST;
use crate::text::{Millis, distinct};

const SINGLES: SearchStage = SearchStage { name: "one change", share: 0.3, ends_by: 0.9 };
const TOGETHER: SearchStage = SearchStage { name: "together", share: 0.1, ends_by: 1.0 };
const MOST_CONFIRMING_ROUNDS: usize = 24;

/// The set-ups that the record of a search holds.
pub struct Finalists {
    pub default: Wanted,
    pub leader: Wanted,
    /// It is measured in the same rounds where a device's start is at stake, whatever its outputs.
    pub processor: Option<Wanted>,
}

/// Gives the best of `entrants`, which are the `bases` and each of those with one change, or a combination of changes.
pub fn find_leader(
    race: &mut Race<impl Testbed>,
    default: &Wanted,
    bases: &[Wanted],
    entrants: &[Wanted],
) -> Result<Wanted> {
    let goal = measure_for(race.goal);
    let mut ranked = race.stage(SINGLES, goal, entrants)?;
    if let Some(together) = changes::together(bases, &ranked, race.testbed.criterion(goal).least_gain()) {
        let base = entrants.iter().find(|base| base.spec.is_of(&together.spec)).cloned();
        let entrants: Vec<_> = base.into_iter().chain([ranked[0].entrant.clone(), together]).collect();
        ranked = race.stage(TOGETHER, goal, &entrants)?;
    }

    // Of those that are level with the best, the one that changes least is the leader.
    let best = ranked.first().ok_or_else(|| race::nothing_ran(&race.trials))?;
    let level = ranked.iter().filter(|one| best.gain_over(one) < WORTHWHILE);
    let changes = |one: &&Ranked| (one.entrant != *default, one.entrant.spec.pairs.len());
    Ok(level.min_by_key(changes).unwrap_or(best).entrant.clone())
}

/// Measures the finalists in new rounds, and leaves `after_ms` of the budget for what follows.
pub fn confirm(race: &mut Race<impl Testbed>, finalists: &Finalists, after_ms: Millis) -> Result<Ending> {
    let Finalists { default, leader, processor } = finalists;
    race.progress.say(format!("Confirming {} on new measurements", leader.name()));
    let pair = distinct(race.screen(&[default.clone(), leader.clone()])?);
    let beside = race.screen(processor.as_slice())?;
    let measured: Vec<_> = pair.iter().copied().filter(|&index| race.may_win(index)).chain(beside).collect();
    race.testbed.line_up(&measured, false);

    let left = |ms: Millis| (ms - race.testbed.spent_ms() - after_ms).max(0.0);
    let budget_ms = left(race.testbed.budget_ms());
    let limit_ms = left(race.limit_ms());
    let round_ms: Millis =
        distinct(measured).into_iter().map(|index| race.testbed.round_ms(index, Effort::Verdict)).sum();
    // More processes are better evidence than longer ones.
    let effort = if USUAL_ROUNDS as f64 * round_ms <= limit_ms { Effort::Verdict } else { Effort::Ranking };
    let most = if pair.len() > 1 { MOST_CONFIRMING_ROUNDS } else { USUAL_ROUNDS };

    let ending = race.testbed.measure_until(effort, |_: &[&Candidate], _: &[usize], lap: Lap| {
        let time_ms = if lap.rounds < USUAL_ROUNDS { limit_ms } else { budget_ms };
        if lap.rounds >= most || (lap.rounds >= FEWEST && lap.exhausts(time_ms)) {
            return Next::End(Ending::Budget);
        }
        Next::Round { share: lap.share_of(budget_ms).min(lap.rounds as f64 / FEWEST as f64), without: Vec::new() }
    })?;
    if ending == Ending::Interrupted {
        return Err(Error::interrupted());
    }
    race.note("confirmation", measure_for(race.goal), &pair);
    Ok(ending)
}

/// Makes the record of the finalists, and of the defaults that failed. `tuning` has what only its caller knows.
pub fn record(race: &Race<impl Testbed>, finalists: &Finalists, ending: Ending, tuning: Tuning) -> Record {
    let mut record = race.testbed.record(ending);
    let all = std::mem::take(&mut record.candidates);
    let [default, leader, processor] =
        [Some(&finalists.default), Some(&finalists.leader), finalists.processor.as_ref()]
            .map(|entrant| race.index(entrant?).filter(|&index| all[index].is_measured()));
    let failed = (0..race.defaults).chain(race.providers.clone()).filter(|&index| all[index].failure.is_some());
    let kept = distinct([default, leader, processor].into_iter().flatten().chain(failed));
    record.candidates = kept.iter().map(|&index| all[index].clone()).collect();

    // Where the budget left settings out, the user's other candidates do not stand in for them.
    let first_setting = if Trial::count_untried(&race.trials) > 0 { race.defaults } else { 0 };
    let is_a_setting = |&index: &usize| race.has_run(index) && Some(index) != race.index(&finalists.default);
    let is_unrun = |trial: &&Trial| trial.replay_saves_ms.is_some() && all.iter().all(|one| one.name != trial.name);
    let only_replayed = race.trials.iter().filter(is_unrun).count();
    let new_index = |index: Option<usize>| kept.iter().position(|&kept| Some(kept) == index);
    let tuning = Tuning {
        goal: race.goal,
        default: new_index(default).unwrap_or(usize::from(u16::MAX)),
        leader: new_index(leader),
        processor: new_index(processor),
        trials: race.trials.clone(),
        tested: (first_setting..all.len()).filter(is_a_setting).count() + only_replayed,
        enough_ms: 1.5 * (race.testbed.spent_ms().max(0.75 * race.limit_ms()) + race.missing_ms),
        ..tuning
    };
    Record { job: Job::Tune(Box::new(tuning)), ..record }
}
