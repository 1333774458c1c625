//! The calls that a worker makes in each of its turns.

use std::time::Duration;

use super::runner::Live;
use crate::plan::Conditions;
use crate::provider::Class;
use crate::record::{BlockKind, Candidate, Settings};
use crate::stats;
use crate::text::units::{self, Millis};
use crate::worker::protocol::{Calls, Pipeline, Reply, Usage};

/// Steady time per process. More processes are better evidence than longer ones.
const STEADY_MS: Millis = 200.0;
const STEADY_WITH_GAP_MS: Millis = 600.0;
const STEADY_CALLS: usize = 1000;
const TURNS: std::ops::RangeInclusive<usize> = 2..=10;
const FEWEST_CALLS_A_TURN: usize = 2;
/// After a pause a processor needs its caches back, and a GPU its clocks.
const REWARM_HOST: Duration = Duration::from_millis(4);
const REWARM_GPU: Duration = Duration::from_millis(40);
const EXTRA_TIME: Duration = Duration::from_millis(30);

pub fn gap(settings: &Settings) -> Option<Duration> {
    settings.gap_ms.map(units::duration)
}

/// One steady block, and how many of them: fewer when the slowest worker's calls are long.
pub fn steady<'a>(warm: impl Iterator<Item = &'a Live>, settings: &Settings) -> (Calls, usize) {
    let slowest = warm.map(|live| stats::median(&live.round.samples(BlockKind::Warmup))).fold(0.0, f64::max);
    let total = settings.gap_ms.map_or(STEADY_MS, |_| STEADY_WITH_GAP_MS);
    let shortest_turn = (slowest + settings.gap_ms.unwrap_or(0.0)) * FEWEST_CALLS_A_TURN as f64;
    let turns = ((total / shortest_turn) as usize).clamp(*TURNS.start(), *TURNS.end());
    let (time, most) = (units::duration(total / turns as f64), STEADY_CALLS / turns);
    (Calls { kind: BlockKind::Steady, least: FEWEST_CALLS_A_TURN, most, time, gap: gap(settings), shape: None }, turns)
}

pub fn rewarm(candidate: &Candidate) -> Calls {
    let (time, most) = if candidate.setup.device.class == Class::Cpu { (REWARM_HOST, 20) } else { (REWARM_GPU, 400) };
    Calls { kind: BlockKind::Rewarm, least: 1, most, time, gap: None, shape: None }
}

/// The last turn: what the steady calls are held against, the image pipeline, and the cost.
pub fn extras(candidate: &Candidate, live: &mut Live, conditions: &Conditions) -> Reply<()> {
    let (rewarm, gap) = (rewarm(candidate), gap(&conditions.settings));
    let reference = |kind, shape, gap| {
        [Calls { shape, ..rewarm }, Calls { kind, least: 3, most: 100, time: EXTRA_TIME, gap, shape }]
    };
    let shapes = Some(candidate.model.turns()).filter(|&shapes| shapes > 1).unwrap_or(0);
    let back_to_back = gap.map(|_| reference(BlockKind::BackToBack, None, None));
    let same_shape = (0..shapes).map(|shape| reference(BlockKind::SameShape, Some(shape), gap));
    let mut blocks: Vec<_> = back_to_back.into_iter().chain(same_shape).flatten().collect();
    let takes_images = candidate.model.preprocess.is_some();
    blocks.extend(takes_images.then_some(rewarm));
    live.run(blocks)?;
    live.attempt(|worker, round| {
        if takes_images {
            // Each round goes on where the last one stopped, so that a folder is covered.
            let mut images = conditions.images.clone();
            let seen: usize = candidate.rounds.iter().map(|round| round.images.len()).sum();
            images.rotate_left(seen % conditions.images.len());
            round.images = worker.ask(Pipeline { images, time: EXTRA_TIME })?;
        }
        round.usage = worker.ask(Usage {})?;
        Ok(())
    })
}
