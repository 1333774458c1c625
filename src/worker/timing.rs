//! The timed loop, and the warm-up that is built from it.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use super::caller::Caller;
use super::protocol::{Calls, Reply, Stage, WarmUp};
use crate::os;
use crate::record::{Block, BlockKind};
use crate::stats::{mean, warmup};
use crate::text::{Millis, millis};

/// A warm-up that has not settled by then is given up.
const WARMUP_CALLS: usize = 2000;
/// A plateau that is shorter than this is not trusted.
const FIRST_LOOK: Duration = Duration::from_millis(40);
/// A call that takes less than this share of the last one shows that more may be gained.
const STILL_FALLING: f64 = 0.75;

/// Tells the comparison's time inside a worker.
#[derive(Clone, Copy)]
pub struct Clock {
    origin: Instant,
    origin_ms: Millis,
}

impl Clock {
    pub fn reading(now_ms: Millis) -> Self {
        Self { origin: Instant::now(), origin_ms: now_ms }
    }

    /// Gives an instant's time to the microsecond.
    pub fn at(self, instant: Instant) -> Millis {
        ((self.origin_ms + millis(instant - self.origin)) * 1e3).round() / 1e3
    }
}

/// One block on every caller at once.
pub fn block(callers: &mut [Caller], calls: Calls, clock: Clock) -> Reply<Block> {
    let before = os::own_processor_time();
    let samples = match callers {
        // A new shape is timed alone.
        [only, others @ ..] if others.is_empty() || calls.kind == BlockKind::NewShape => timed_loop(only, calls)?,
        several => on_each(several, |caller| timed_loop(caller, calls))?,
    };
    let cpu_ms = Some(millis(os::own_processor_time().saturating_sub(before)));
    let (start_ms, ms) = samples.into_iter().map(|(start, end)| (clock.at(start), millis(end - start))).unzip();
    Ok(Block { kind: calls.kind, shape: calls.shape, sizes: Vec::new(), start_ms, ms, cpu_ms })
}

/// A thread for each caller. They begin together.
pub fn on_each<T: Send>(callers: &mut [Caller], work: impl Fn(&mut Caller) -> Reply<Vec<T>> + Sync) -> Reply<Vec<T>> {
    let gate = &Barrier::new(callers.len());
    let work = &work;
    std::thread::scope(|scope| {
        let run = |caller| {
            scope.spawn(move || {
                gate.wait();
                work(caller)
            })
        };
        let threads: Vec<_> = callers.iter_mut().map(run).collect();
        let joined = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|_| Err(Stage::Run.said("a caller panicked"))));
        Ok(joined.collect::<Reply<Vec<_>>>()?.into_iter().flatten().collect())
    })
}

/// Nothing here allocates, logs or does I/O. A block ends only on a whole turn of the shapes.
fn timed_loop(caller: &mut Caller, calls: Calls) -> Reply<Vec<(Instant, Instant)>> {
    let (first_shape, turn) = calls.shape.map_or((0, caller.shapes()), |shape| (shape, 1));
    let mut samples = Vec::with_capacity(calls.most + turn);
    let deadline = Instant::now() + calls.time;
    loop {
        let mut end = deadline;
        for shape in first_shape..first_shape + turn {
            if let Some(gap) = calls.gap {
                std::thread::sleep(gap);
            }
            let start = Instant::now();
            caller.call(shape)?;
            end = Instant::now();
            samples.push((start, end));
        }
        if samples.len() >= calls.most || (samples.len() >= calls.least && end >= deadline) {
            return Ok(samples);
        }
    }
}

/// The curve is the first caller's; the others need only be warm.
pub fn warm_up(callers: &mut [Caller], asked: &WarmUp, clock: Clock) -> Reply<Vec<Block>> {
    let asked = WarmUp { patience: asked.patience / callers.len() as u32, ..*asked };
    let mut blocks = callers.chunks_mut(1).map(|caller| warm_one(caller, &asked, clock)).collect::<Reply<Vec<_>>>()?;
    blocks.truncate(1);
    Ok(blocks)
}

fn warm_one(caller: &mut [Caller], asked: &WarmUp, clock: Clock) -> Reply<Block> {
    let &WarmUp { gap, shape, patience, first_ms: mut last_ms } = asked;
    let begun = Instant::now();
    let shapes = shape.map_or(caller[0].shapes(), |_| 1);
    let turn = Calls { gap, shape, ..Calls::exactly(BlockKind::Warmup, shapes) };
    let mut all = Block { kind: BlockKind::Warmup, shape, ..Block::default() };
    for done in 1..=warmup::FEWEST {
        let turn_begun = Instant::now();
        let more = block(caller, turn, clock)?;
        let before_ms = std::mem::replace(&mut last_ms, mean(&more.ms));
        all.append(more);
        let is_late = begun.elapsed() + turn_begun.elapsed() > patience;
        if done < warmup::FEWEST && is_late && last_ms >= STILL_FALLING * before_ms {
            return Ok(all);
        }
    }
    let more = |time| Calls { most: WARMUP_CALLS / 10, time, ..turn };
    if let Some(left) = FIRST_LOOK.checked_sub(begun.elapsed()) {
        all.append(block(caller, more(left), clock)?);
    }
    while !warmup::has_settled(&all.ms, shapes) && all.ms.len() < WARMUP_CALLS && begun.elapsed() < asked.cap() {
        all.append(block(caller, more(begun.elapsed() / 2), clock)?);
    }
    Ok(all)
}
