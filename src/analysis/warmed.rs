//! What warm-up calls at start-up do for the first call that counts, as the rounds measured it.

use serde::Serialize;

use crate::record::{BlockKind, Candidate, Round};
use crate::stats::{mean, median};
use crate::text::units::Millis;

/// A call is as good as warm within this factor of a warm one, or this close to it.
const CLOSE: (f64, Millis) = (1.5, 0.5);

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Warmed {
    /// Warm-up calls with each shape.
    pub turns: usize,
    pub shapes: usize,
    /// The call that follows them. With several shapes, the slowest of the next turn.
    pub ms: Millis,
}

impl Warmed {
    /// The fewest calls that do it.
    pub fn of(candidate: &Candidate) -> Self {
        let most = candidate.rounds.iter().map(|round| later_turns(candidate, round).len()).min().unwrap_or(0).max(1);
        let after = |turns| median(&Self::after(candidate, turns));
        let warm = after(most);
        let turns = (1..most).find(|&turns| after(turns) <= (warm * CLOSE.0).max(warm + CLOSE.1)).unwrap_or(most);
        Self { turns, shapes: shapes(candidate), ms: after(turns) }
    }

    /// One for each round: the first call, or the slowest first call of a shape.
    pub fn before(candidate: &Candidate) -> Vec<Millis> {
        let slowest =
            |round: &Round| round.samples(BlockKind::NewShape).into_iter().fold(round.startup.first_run_ms, f64::max);
        candidate.rounds.iter().map(slowest).collect()
    }

    /// One for each round: the same after that many turns.
    pub fn after(candidate: &Candidate, turns: usize) -> Vec<Millis> {
        let next = |round: &Round| {
            let later = later_turns(candidate, round);
            later.get(turns - 1).or(later.last()).copied().unwrap_or(round.startup.first_run_ms)
        };
        candidate.rounds.iter().map(next).collect()
    }

    pub fn calls(self) -> usize {
        self.turns * self.shapes
    }

    /// Such as "3 warm-up calls, one for each shape,".
    pub fn in_words(self) -> String {
        match (self.turns, self.shapes) {
            (1, 1) => "One warm-up call".to_owned(),
            (turns, 1) => format!("{turns} warm-up calls"),
            (1, shapes) => format!("{shapes} warm-up calls, one for each shape,"),
            (turns, _) => format!("{} warm-up calls, {turns} for each shape,", self.calls()),
        }
    }

    /// The sentence for that `call`, which took `before`.
    pub fn cures(self, call: &str, before: Millis) -> String {
        let [before, after] = [before, self.ms].map(crate::text::units::time);
        let (brings, call) =
            (if self.calls() == 1 { "brings" } else { "bring" }, if self.shapes == 1 { call } else { "the slowest" });
        format!("{} at start-up {brings} {call} from {before} to {after} (measured).", self.in_words())
    }
}

fn shapes(candidate: &Candidate) -> usize {
    let model = &candidate.model;
    if model.changes_shape() && model.ranges.is_empty() { model.turns() } else { 1 }
}

fn later_turns(candidate: &Candidate, round: &Round) -> Vec<Millis> {
    // Where every size is new, no warm-up makes a call faster than the steady ones.
    // With no room for a warm-up, the steady calls are the next.
    if !candidate.model.ranges.is_empty() || round.blocks_of(BlockKind::Warmup).next().is_none() {
        return vec![mean(&round.samples(BlockKind::Steady))];
    }
    round
        .samples(BlockKind::Warmup)
        .chunks_exact(shapes(candidate))
        .map(|turn| turn.iter().copied().fold(0.0, f64::max))
        .collect()
}
