//! What warm-up calls at start-up do for the first call that counts, as the rounds measured it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::record::{BlockKind, Candidate, Round};
use crate::stats::{mean, median};
use crate::text::Millis;

/// A call is as good as warm within this factor of a warm one, or this close to it.
const CLOSE: (f64, Millis) = (1.5, 0.5);

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Warmed {
    /// Warm-up calls with each shape.
    pub turns: usize,
    /// 1 if calls with the others gain nothing.
    pub shapes: usize,
    /// The call that follows them. With several shapes, the slowest of the next turn.
    pub ms: Millis,
}

impl Warmed {
    /// The fewest calls that do it.
    pub fn with_fewest_calls(candidate: &Candidate) -> Self {
        let most = candidate.rounds.iter().map(|round| later_turns(candidate, round).len()).min().unwrap_or(0).max(1);
        let with = |turns, shapes| {
            let calls = Self { turns, shapes, ms: 0.0 };
            Self { ms: median(&calls.after(candidate)), ..calls }
        };
        let longest = with(most, shapes(candidate));
        let all = (1..most).map(|turns| with(turns, longest.shapes));
        match all.into_iter().find(|calls| is_close(calls.ms, longest.ms)).unwrap_or(longest) {
            Self { turns: 1, shapes: 2.., .. } if !keeps_shapes(candidate) => with(1, 1),
            fewest => fewest,
        }
    }

    /// One for each round: the first call, or the slowest first call of a shape.
    pub fn before(candidate: &Candidate) -> Vec<Millis> {
        let slowest =
            |round: &Round| round.samples(BlockKind::NewShape).into_iter().fold(round.startup.first_run_ms, f64::max);
        candidate.rounds.iter().map(slowest).collect()
    }

    /// One for each round: the same after these calls.
    pub fn after(self, candidate: &Candidate) -> Vec<Millis> {
        let next = |round: &Round| {
            let later = later_turns(candidate, round);
            let slowest = later.get(self.turns - 1).or(later.last()).copied().unwrap_or(round.startup.first_run_ms);
            let still_new =
                if self.shapes < shapes(candidate) { round.samples(BlockKind::NewShape) } else { Vec::new() };
            still_new.into_iter().fold(slowest, f64::max)
        };
        candidate.rounds.iter().map(next).collect()
    }

    pub fn calls(self) -> usize {
        self.turns * self.shapes
    }
}

fn is_close(ms: Millis, warm: Millis) -> bool {
    ms <= (warm * CLOSE.0).max(warm + CLOSE.1)
}

/// Whether a shape is faster when it comes back after the others. A provider may keep only the last shape's plan.
fn keeps_shapes(candidate: &Candidate) -> bool {
    any_shape_gains(candidate, BlockKind::NewShape, BlockKind::Steady)
}

/// Whether a shape is slower after the others than when it is repeated, which no warm-up cures.
pub fn pays_for_each_change(candidate: &Candidate) -> bool {
    any_shape_gains(candidate, BlockKind::Steady, BlockKind::SameShape)
}

fn any_shape_gains(candidate: &Candidate, from: BlockKind, to: BlockKind) -> bool {
    let gains = |shape| typical(candidate, from, shape).zip(typical(candidate, to, shape));
    (1..shapes(candidate)).filter_map(gains).any(|(from, to)| !is_close(from, to))
}

/// The median over the rounds of one shape's calls of that kind.
pub fn typical(candidate: &Candidate, kind: BlockKind, shape: usize) -> Option<Millis> {
    let level = |round: &Round| round.shape_median(kind, shape, candidate.model.turns());
    let times: Vec<_> = candidate.rounds.iter().filter_map(level).collect();
    (!times.is_empty()).then(|| median(&times))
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
    let calls = round.samples(BlockKind::Warmup);
    calls.chunks_exact(shapes(candidate)).map(|turn| turn.iter().copied().fold(0.0, f64::max)).collect()
}
