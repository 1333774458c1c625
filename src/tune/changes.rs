//! The changes that suit any provider, and how those that helped are combined.

use super::race::Ranked;
use crate::plan::Wanted;
use crate::provider::{self, Spec};

/// These come first for their goals.
pub const LESS_MEMORY: [&str; 3] = ["arena=0", "shrink=1", "mem_pattern=0"];
pub const LESS_CPU: [&str; 2] = ["spin=0", "threads=1"];

pub fn owned(knobs: &[&str]) -> Vec<String> {
    knobs.iter().map(|&knob| knob.to_owned()).collect()
}

/// Gives the numbers of threads to try, each written as `threads=2`.
pub fn thread_counts(cores: usize) -> Vec<String> {
    let counts = [1, 2, 4, cores / 4, cores / 2, cores].into_iter().filter(|count| (1..=cores).contains(count));
    counts.map(|count| format!("threads={count}")).collect()
}

/// Gives the leader with every other change that helped by the factor `least`, if there is such a change.
pub fn together(bases: &[Wanted], ranked: &[Ranked], least: f64) -> Option<Wanted> {
    let leader = &ranked.first()?.entrant;
    let changes = |base: &Spec, other: &Spec| other.pairs.iter().filter(|pair| !base.pairs.contains(pair)).count();
    let extends = |base: &Wanted, other: &Wanted| base.spec.is_of(&other.spec) && changes(&base.spec, &other.spec) == 1;
    let base = ranked.iter().find(|one| bases.contains(&one.entrant) && extends(&one.entrant, leader))?;

    let is_new = |pair: &&(String, String)| !base.entrant.spec.pairs.contains(pair);
    let is_valid = |spec: &Spec| provider::resolve(spec, Default::default(), &Default::default()).is_ok();
    let helped = ranked.iter().filter(|other| extends(&base.entrant, &other.entrant) && other.gain_over(base) >= least);
    let mut combined = leader.clone();
    for (key, value) in helped.flat_map(|one| &one.entrant.spec.pairs).filter(is_new) {
        let is_changed = combined.spec.pairs.iter().filter(is_new).any(|(changed, _)| changed == key);
        let with_it = combined.spec.with(key, value);
        // Some settings rule each other out.
        if !is_changed && (is_valid(&with_it) || !is_valid(&combined.spec)) {
            combined.spec = with_it;
        }
    }
    (combined != *leader).then_some(combined)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_changes_that_helped_are_combined() {
        let entrant = |text| Wanted::alone(Spec::parse_one(text).unwrap());
        let times =
            [("cpu:threads=1", 5.0), ("cpu:threads=2", 6.0), ("cpu:spin=0", 8.0), ("cpu", 10.0), ("cpu:saved=1", 11.0)];
        let ranked = times.map(|(spec, ms)| Ranked { entrant: entrant(spec), costs: vec![ms; 3] });
        assert_eq!(together(&[entrant("cpu")], &ranked, 1.02).unwrap().name(), "cpu:threads=1,spin=0");
        assert_eq!(together(&[entrant("cpu")], &ranked[2..], 1.02), None);
    }
}
