//! Times one phase at a time, for a harness such as Criterion's `iter_custom`.
//!
//! It uses the workers of a [`Comparison`], and refuses a fallback in the same way.

use std::time::{Duration, Instant};

use crate::cache::Scratch;
use crate::error::{Error, Result};
use crate::explain::card;
use crate::measure::{Bench, Costs, Live};
use crate::model::Element;
use crate::record::{BlockKind, Ending};
use crate::stats::{self, warmup};
use crate::text::Millis;
use crate::text::units::duration;
use crate::vision::{self, Layout, Preprocess, Preset};
use crate::worker::protocol::{Calls, Reply, Run, SecondSession, WarmUp};
use crate::{Comparison, Report};

/// What one iteration times.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// In a new process: from loading the runtime to the first result.
    ColdStart,
    /// In a process that has had a session already: creating another.
    SessionCreation,
    /// In a new process: the first call.
    FirstInference,
    /// In a new process: the first call, and those after it until latency settles.
    Warmup,
    /// In a warm process: one call.
    Inference,
}

/// The candidates of a comparison, ready to be timed phase by phase.
pub struct Stopwatch {
    /// The one process that is kept between iterations, and whose it is.
    warm: Option<(usize, Live)>,
    bench: Bench,
}

impl Stopwatch {
    /// Checks the comparison and fetches its runtimes. Nothing is started yet.
    pub fn new(comparison: Comparison) -> Result<Self> {
        Ok(Self { warm: None, bench: comparison.into_bench()? })
    }

    /// The names of the candidates that are not known to fail.
    pub fn candidates(&self) -> Vec<String> {
        self.bench.active().into_iter().map(|index| self.bench.candidate(index).name.clone()).collect()
    }

    /// Drops the candidates that are not `wanted`. The others get their first-ever start and the
    /// check of their placement, which must come before any timing.
    pub fn prepare(&mut self, wanted: impl Fn(&str) -> bool) -> Result<()> {
        self.bench.retain(|candidate| wanted(&candidate.name));
        self.bench.prepare()
    }

    /// Each candidate that cannot be measured, with the reason.
    pub fn skipped(&self) -> Vec<(String, String)> {
        let candidates = self.bench.draft(Ending::Rounds).candidates;
        candidates.into_iter().filter_map(|candidate| Some((candidate.name, candidate.failure?.to_string()))).collect()
    }

    /// A sentence with the fix, if the machine has an NVIDIA card that no candidate uses.
    pub fn unmeasured_card(&self) -> Option<String> {
        card::unmeasured(&self.bench.draft(Ending::Rounds)).map(|message| message.to_string())
    }

    /// Roughly how long one iteration takes, so that a harness can leave out what would take hours.
    pub fn cost(&self, candidate: &str, phase: Phase) -> Result<Duration> {
        let (index, Costs { start_ms, call_ms, .. }) = self.prepared(candidate)?;
        let second = self.bench.candidate(index).details.second_session;
        Ok(duration(match phase {
            Phase::Inference => call_ms,
            Phase::SessionCreation => second.map_or(start_ms, |second| second.session_ms + second.first_run_ms),
            _ => start_ms,
        }))
    }

    /// The sum of the phase's times over that many iterations. With none, it only gets a process
    /// ready. A candidate that fails is not available afterwards.
    pub fn time(&mut self, candidate: &str, phase: Phase, iterations: u64) -> Result<Duration> {
        let (index, _) = self.prepared(candidate)?;
        self.total(index, phase, iterations).map(duration).or_else(|fault| {
            self.warm = None;
            Err(self.bench.fail(index, fault)?.into())
        })
    }

    /// Runs the comparison itself, with the candidates taking turns. Where a start takes long it
    /// runs only the fewest rounds that give a verdict.
    pub fn compare(self) -> Report {
        let Self { warm, mut bench } = self;
        drop(warm);
        let mut costs = bench.active().into_iter().filter_map(|index| bench.costs(index));
        let is_slow = costs.any(|costs| costs.start_ms > bench.settings().budget_ms);
        let ending = if is_slow { bench.measure_rounds(stats::FEWEST) } else { bench.measure() };
        Report::from_records(vec![bench.record(ending)])
    }

    /// A candidate's index, and what it costs.
    fn prepared(&self, name: &str) -> Result<(usize, Costs)> {
        let index = self.bench.candidates().iter().position(|candidate| candidate.name == name);
        let found = index.and_then(|index| Some((index, self.bench.costs(index)?)));
        found.ok_or_else(|| Error::unavailable(format!("{name} is not among the prepared candidates")))
    }

    fn total(&mut self, index: usize, phase: Phase, iterations: u64) -> Reply<Millis> {
        /// Bounds the size of one reply.
        const MOST_CALLS: u64 = 100_000;
        let kept = self.warm.take().filter(|(owner, _)| *owner == index);
        if !matches!(phase, Phase::SessionCreation | Phase::Inference) {
            drop(kept);
            return (0..iterations).map(|_| self.in_new_process(index, phase)).sum();
        }
        let (_, live) = match kept {
            Some(kept) => self.warm.insert(kept),
            None => {
                let mut live = self.bench.start(index)?;
                live.attempt(|worker, _| worker.ask(WarmUp::WHOLE))?;
                self.warm.insert((index, live))
            }
        };
        live.attempt(|worker, _| match phase {
            Phase::SessionCreation => {
                (0..iterations).map(|_| Ok(worker.ask(SecondSession { profile_to: None })?.0.session_ms)).sum()
            }
            _ => {
                let counts = (0..iterations)
                    .step_by(MOST_CALLS as usize)
                    .map(|done| (iterations - done).min(MOST_CALLS) as usize);
                let blocks =
                    counts.map(|count| worker.ask(Run { blocks: vec![Calls::exactly(BlockKind::Steady, count)] }));
                blocks.map(|blocks| Ok(blocks?.iter().flat_map(|block| &block.ms).sum::<Millis>())).sum()
            }
        })
    }

    fn in_new_process(&mut self, index: usize, phase: Phase) -> Reply<Millis> {
        let mut live = self.bench.start(index)?;
        let startup = live.round.startup.clone();
        Ok(match phase {
            Phase::ColdStart => startup.first_result_ms(),
            Phase::Warmup => {
                live.round.blocks = live.attempt(|worker, _| worker.ask(WarmUp::WHOLE))?;
                let calls = live.round.samples(BlockKind::Warmup);
                let slow = warmup::settling(&calls, 1, stats::median(&calls[calls.len() / 2..])).calls;
                startup.first_run_ms + calls[..slow].iter().sum::<Millis>()
            }
            _ => startup.first_run_ms,
        })
    }
}

/// The times spent decoding the sample photo, and turning it into a YOLO classifier's input, over
/// that many iterations.
pub fn time_image(iterations: u64) -> Result<(Duration, Duration)> {
    const DIMS: [usize; 4] = [1, 3, 224, 224];
    let scratch = Scratch::new()?;
    let photo = scratch.write("photo.png", vision::SAMPLE_PHOTO)?;
    let preprocess = Preprocess::new(Preset::Yolo, Layout::Nchw);
    let mut tensor = vec![0; Element::Float32.bytes(DIMS.iter().product())];
    let mut decoding = Duration::ZERO;
    let mut preprocessing = Duration::ZERO;
    for _ in 0..iterations {
        let start = Instant::now();
        let image = vision::decode(&photo)?;
        let decoded = Instant::now();
        preprocess.apply(&image, &DIMS, Element::Float32, std::hint::black_box(&mut tensor))?;
        preprocessing += decoded.elapsed();
        decoding += decoded - start;
    }
    Ok((decoding, preprocessing))
}
