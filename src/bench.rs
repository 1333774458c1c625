//! Times one phase at a time, for a harness such as Criterion's `iter_custom`.
//!
//! It uses the workers of a [`Comparison`], and refuses a fallback in the same way.

use std::time::{Duration, Instant};

use crate::analysis::{stats, verdict, warmup};
use crate::cache::Scratch;
use crate::error::{Error, Result};
use crate::measure::{Bench, Fault, Live};
use crate::model::Element;
use crate::record::{Block, BlockKind, Ending, SecondSession};
use crate::text::units::{Millis, duration};
use crate::vision::{self, Layout, Preprocess, Preset};
use crate::worker::protocol::{Calls, Command};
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
        self.bench.active().into_iter().map(|index| self.bench.plan.entries[index].candidate.name.clone()).collect()
    }

    /// Drops the candidates that are not `wanted`. The others get their first-ever start and the
    /// check of their placement, which must come before any timing.
    pub fn prepare(&mut self, wanted: impl Fn(&str) -> bool) -> Result<()> {
        self.bench.plan.entries.retain(|entry| wanted(&entry.candidate.name) || entry.launch.is_none());
        self.bench.prepare()
    }

    /// Each candidate that cannot be measured, with the reason.
    pub fn skipped(&self) -> Vec<(String, String)> {
        self.bench
            .record(Ending::Rounds)
            .candidates
            .into_iter()
            .zip(&self.bench.plan.entries)
            .filter(|(_, entry)| entry.launch.is_none())
            .map(|(candidate, _)| (candidate.name, candidate.reason.unwrap_or_default()))
            .collect()
    }

    /// A sentence with the fix, if the machine has an NVIDIA card that no candidate uses.
    pub fn unmeasured_card(&self) -> Option<String> {
        let mut record = self.bench.record(Ending::Rounds);
        record.candidates = self.bench.plan.entries.iter().map(|entry| entry.candidate.clone()).collect();
        verdict::unmeasured_card(&record)
    }

    /// Roughly how long one iteration takes, so that a harness can leave out what would take hours.
    pub fn cost(&self, candidate: &str, phase: Phase) -> Result<Duration> {
        let entry = &self.bench.plan.entries[self.index(candidate)?];
        let second = entry.candidate.details.second_session;
        Ok(duration(match phase {
            Phase::Inference => second.map_or(0.0, |second| second.first_run_ms),
            Phase::SessionCreation => {
                second.map_or(entry.cold_start_ms, |second| second.session_ms + second.first_run_ms)
            }
            _ => entry.cold_start_ms,
        }))
    }

    /// The sum of the phase's times over that many iterations. With none, it only gets a process
    /// ready. A candidate that fails is not available afterwards.
    pub fn time(&mut self, candidate: &str, phase: Phase, iterations: u64) -> Result<Duration> {
        let index = self.index(candidate)?;
        match self.total(index, phase, iterations) {
            Ok(ms) => Ok(duration(ms)),
            Err(fault) => {
                self.warm = None;
                self.bench.fail(index, fault)?;
                Err(Error::unavailable(self.bench.plan.entries[index].candidate.reason.clone().unwrap_or_default()))
            }
        }
    }

    /// Runs the comparison itself, with the candidates taking turns. Where a start takes long it
    /// runs only the fewest rounds that give a verdict.
    pub fn compare(mut self) -> Report {
        self.warm = None;
        if self.bench.plan.entries.iter().any(|entry| entry.cold_start_ms > self.bench.plan.settings.budget_ms) {
            self.bench.plan.settings.rounds.get_or_insert(stats::FEWEST);
        }
        let ending = self.bench.measure();
        Report::of(vec![self.bench.record(ending)])
    }

    fn index(&self, candidate: &str) -> Result<usize> {
        let is_ready = |entry: &crate::measure::plan::Entry| {
            entry.candidate.name == candidate && entry.launch.is_some() && entry.cold_start_ms > 0.0
        };
        self.bench
            .plan
            .entries
            .iter()
            .position(is_ready)
            .ok_or_else(|| Error::unavailable(format!("{candidate} is not among the prepared candidates")))
    }

    fn total(&mut self, index: usize, phase: Phase, iterations: u64) -> Result<Millis, Fault> {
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
                let mut live = self.bench.start(index, |_| ())?;
                live.attempt(|worker, _| worker.ask::<Vec<Block>>(Command::WarmUp { gap: None }))?;
                self.warm.insert((index, live))
            }
        };
        live.attempt(|worker, _| match phase {
            Phase::SessionCreation => {
                (0..iterations).map(|_| Ok(worker.ask::<SecondSession>(Command::SecondSession)?.session_ms)).sum()
            }
            _ => {
                let counts = (0..iterations)
                    .step_by(MOST_CALLS as usize)
                    .map(|done| (iterations - done).min(MOST_CALLS) as usize);
                let blocks = counts.map(|count| {
                    worker.ask::<Vec<Block>>(Command::Run(vec![Calls::exactly(BlockKind::Steady, count)]))
                });
                blocks.map(|blocks| Ok(blocks?.iter().flat_map(|block| &block.ms).sum::<Millis>())).sum()
            }
        })
    }

    fn in_new_process(&mut self, index: usize, phase: Phase) -> Result<Millis, Fault> {
        let mut live = self.bench.start(index, |_| ())?;
        let startup = live.round.startup.clone();
        Ok(match phase {
            Phase::ColdStart => startup.first_result_ms(),
            Phase::Warmup => {
                live.round.blocks = live.attempt(|worker, _| worker.ask(Command::WarmUp { gap: None }))?;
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
    let (photo, preprocess) =
        (scratch.write("photo.png", vision::SAMPLE_PHOTO)?, Preprocess::new(Preset::Yolo, Layout::Nchw));
    let mut tensor = vec![0; DIMS.iter().product::<usize>() * Element::Float32.size()];
    let (mut decoding, mut preprocessing) = (Duration::ZERO, Duration::ZERO);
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
