//! The calls that a worker makes in each of its turns.

use std::ops::Range;
use std::time::Duration;

use super::pace::Pace;
use super::runner::{Live, Runner, SLOW_MS};
use crate::inputs::SizeRange;
use crate::plan::Conditions;
use crate::record::{Block, BlockKind, Candidate, ModelFacts};
use crate::stats;
use crate::worker::protocol::{Calls, Pipeline, Replay, Reply, WarmUp};

const REFERENCE_CALLS: usize = 3;

/// The first call with each set of inputs but the first, if their shapes differ.
pub fn new_shapes(model: &ModelFacts, gap: Option<Duration>) -> Vec<Calls> {
    if !model.changes_shape() {
        return Vec::new();
    }
    (1..model.turns()).map(|shape| Calls { gap, ..Calls::new_shape(shape) }).collect()
}

/// Sizes that change with every call would hide whether it has settled, so that warm-up keeps to one.
pub fn warm_up(runner: &mut Runner, live: &mut Live, pace: Pace) -> Reply<()> {
    let Candidate { model, setup, .. } = &runner.candidate;
    let gap = pace.gap;
    let shape = (!model.ranges.is_empty()).then_some(0);
    if shape.is_none() && live.round.blocks_of(BlockKind::NewShape).next().is_none() {
        live.run(new_shapes(model, gap))?;
    }
    // A graph is captured in a call after the first.
    let patience = pace.warm_up(runner.costs().unwrap_or_default()).or(setup.replays.then_some(Duration::ZERO));
    let Some(patience) = patience else { return Ok(()) };
    let first_ms = live.round.startup.first_run_ms;
    live.attempt(|worker, round| {
        worker.ask(WarmUp { gap, shape, patience, first_ms }).map(|blocks| round.blocks.extend(blocks))
    })?;
    runner.learn(live);
    Ok(())
}

/// One steady turn: that block or, where inputs are made anew, the calls with these numbers.
pub fn steady(runner: &mut Runner, live: &mut Live, block: Calls, draws: Range<usize>, has_paused: bool) -> Reply<()> {
    let rewarm = if has_paused && block.gap.is_none() { rewarm(runner) } else { None };
    if !is_fed_anew(&runner.candidate) {
        return live.run(rewarm.into_iter().chain([block]).collect());
    }
    if !draws.is_empty() {
        live.run(rewarm.into_iter().collect())?;
        draw(runner, live, draws, BlockKind::Steady, block.gap)?;
    }
    Ok(())
}

/// The numbers of the calls whose sizes are drawn in the next round. They are the same for all that do
/// one work, however fast each is, and go on where the last round stopped.
pub fn draws<'a>(rivals: impl Iterator<Item = &'a Runner> + Clone, pace: Pace) -> Range<usize> {
    let new_shapes = rivals.clone().filter_map(|runner| Some(runner.rehearsal.as_ref()?.samples(BlockKind::NewShape)));
    let slowest = new_shapes.map(|ms| stats::mean(&ms)).fold(0.0, f64::max);
    let first = 1 + rivals.map(|runner| runner.candidate.steady_calls()).max().unwrap_or(0);
    first..first + pace.draws(slowest)
}

/// Whether it gets new inputs for each call. Making them cools the caches, so whatever is held against
/// ever-changing sizes gets new ones too.
fn is_fed_anew(candidate: &Candidate) -> bool {
    !candidate.model.ranges.is_empty() || candidate.pads.is_some()
}

/// One call for each of these numbers, at the sizes that are drawn for it.
fn draw(
    runner: &mut Runner,
    live: &mut Live,
    calls: Range<usize>,
    kind: BlockKind,
    gap: Option<Duration>,
) -> Reply<()> {
    let recipe = &runner.launch()?.work.recipe;
    let mut sizes: Vec<_> = calls.map(|call| SizeRange::draw(&recipe.ranges, call)).collect();
    let sets = sizes.iter().map(|sizes| Ok(recipe.with_sizes(sizes)?.feeds)).collect::<Reply<_>>()?;
    sizes.retain(|sizes| !sizes.is_empty());
    live.attempt(|worker, round| {
        worker.ask(Replay { kind, sets, gap }).map(|block| round.blocks.push(Block { sizes, ..block }))
    })
}

/// Each set of inputs again and again, the first set last, so that it stays in place.
fn repeat_each(runner: &mut Runner, live: &mut Live, calls: usize, gap: Option<Duration>) -> Reply<()> {
    for (shape, set) in runner.launch()?.work.sets.iter().enumerate().rev() {
        for (kind, count) in [(BlockKind::Rewarm, 1), (BlockKind::SameShape, calls)] {
            let block = live.attempt(|worker, _| worker.ask(Replay { kind, sets: vec![set.clone(); count], gap }))?;
            live.round.blocks.push(Block { shape: Some(shape), ..block });
        }
    }
    Ok(())
}

fn rewarm(runner: &Runner) -> Option<Calls> {
    let Candidate { model, setup, .. } = &runner.candidate;
    // The shape that it had last, which costs no provider anything new.
    let shape = if model.ranges.is_empty() { model.turns() - 1 } else { 0 };
    Pace::rewarm(setup.device.class, runner.costs()?, Some(shape))
}

/// The last turn: what the steady calls are held against, and the image pipeline.
pub fn extras(
    runner: &mut Runner,
    live: &mut Live,
    draws: Range<usize>,
    pace: Pace,
    conditions: &Conditions,
) -> Reply<()> {
    let rewarm = rewarm(runner);
    let gap = pace.gap;
    let time = pace.extra_time();
    let is_fed_anew = is_fed_anew(&runner.candidate);
    let costs = runner.costs().unwrap_or_default();
    let call_ms = costs.call_ms;
    let least = pace.fewest(REFERENCE_CALLS, call_ms);
    if is_fed_anew && gap.is_some() {
        draw(runner, live, draws.end..draws.end + draws.len(), BlockKind::BackToBack, None)?;
    }
    if !runner.candidate.model.ranges.is_empty() {
        repeat_each(runner, live, least, gap)?;
    }
    let candidate = &runner.candidate;
    let reference = |kind, shape: Option<usize>, gap: Option<Duration>| {
        // A shape that follows another is not yet a repeated one, however long its call.
        let lead = rewarm.or(shape.map(|_| Calls::exactly(BlockKind::Rewarm, 1)));
        let calls =
            Calls { kind, least: if gap.is_some() { least } else { least.max(2) }, most: 100, time, gap, shape };
        lead.map(|lead| Calls { shape, ..lead }).into_iter().chain([calls])
    };
    let shapes =
        if candidate.model.changes_shape() && !is_fed_anew && !pace.is_pressed { candidate.model.turns() } else { 0 };
    let back_to_back =
        (gap.is_some() && !is_fed_anew && !pace.is_bare(costs)).then(|| reference(BlockKind::BackToBack, None, None));
    let same_shape = (0..shapes).map(|shape| reference(BlockKind::SameShape, Some(shape), gap));
    let mut blocks: Vec<_> = back_to_back.into_iter().chain(same_shape).flatten().collect();
    // Beside a slow call, the first image tells enough of the steps around it.
    let takes_images = candidate.model.preprocess.is_some() && call_ms <= SLOW_MS / 2.0;
    // Only there is an image's own call counted.
    if takes_images && candidate.setup.on_device {
        blocks.extend(rewarm);
    }
    live.run(blocks)?;
    if !takes_images {
        return Ok(());
    }
    // Each round goes on where the last one stopped, so that a folder is covered.
    let mut images = conditions.image_set.timed.clone();
    let seen: usize = candidate.rounds.iter().map(|round| round.images.len()).sum();
    images.rotate_left(seen % conditions.image_set.timed.len());
    live.attempt(|worker, round| worker.ask(Pipeline { images, time }).map(|images| round.images = images))
}
