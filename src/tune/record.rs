//! The record of a search.

use super::race::Race;
use crate::plan::{Entry, Wanted};
use crate::record::{Ending, Record, Tuning};
use crate::text::distinct;

/// Of the default, the leader and any processor beside them, and of the user's candidates that did not run.
pub fn build(race: &Race, entrants: &[Wanted], mut tuning: Tuning, given: &[Entry]) -> Record {
    let mut record = race.pool.bench.draft(Ending::Rounds);
    let all = std::mem::take(&mut record.candidates);

    let places: Vec<_> = entrants.iter().filter_map(|entrant| race.place(entrant)).collect();
    let measured = places.iter().copied().filter(|&place| all[place].is_measured());
    let kept = distinct(measured.chain((0..race.defaults).filter(|&place| all[place].failure.is_some())));
    record.candidates = kept.iter().map(|&place| all[place].clone()).collect();
    for Entry { candidate, launch, .. } in given {
        if let Err(failure) = launch {
            let mut candidate = candidate.clone();
            candidate.fail(failure.clone());
            record.candidates.push(candidate);
        }
    }
    record.candidates.iter_mut().for_each(|candidate| candidate.requested = !race.request.specs.is_empty());

    let new_place = |entrant: usize| kept.iter().position(|place| Some(place) == places.get(entrant));
    tuning.default = new_place(0).unwrap_or(record.candidates.len());
    tuning.leader = new_place(1);
    tuning.processor = new_place(2);
    tuning.trials.clone_from(&race.trials);
    tuning.enough_ms = 1.5 * (race.spent_ms().max(0.75 * race.allowance.ceiling_ms()) + race.missing_ms);
    let on_a_device = all[..race.defaults].iter().find(|own| own.failure.is_none() && !own.setup.is_base());
    tuning.device = on_a_device.map(|own| own.name.clone());
    Record { tuning: Some(tuning), ..record }
}
