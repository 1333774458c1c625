//! The schedule. Each round starts a new process per candidate; these then take short turns in
//! random order, so that the machine's drift hits them alike.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant, SystemTime};

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::cause::Cause;
use super::{Bench, Fault, Live, machine};
use crate::analysis::{stats, stopping};
use crate::error::Result;
use crate::progress;
use crate::provider::Device;
use crate::record::{Block, BlockKind, Ending, Round, Schedule};
use crate::text::distinct;
use crate::text::units::{self, Millis};
use crate::worker::protocol::{Calls, Command};

const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 200;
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

/// A worker in the current round, and the candidate that it belongs to.
type Seat = (usize, Live);

/// Measuring time, counted from when this is made.
pub struct Budget {
    begun: Instant,
    length_ms: Millis,
}

impl Budget {
    pub fn new(length_ms: Millis) -> Self {
        Self { begun: Instant::now(), length_ms }
    }

    /// As a share of the whole.
    pub fn spent(&self) -> f64 {
        units::millis(self.begun.elapsed()) / self.length_ms.max(1e-6)
    }

    /// Whether one more round, as long as those that are done, would run over.
    pub fn is_used_up(&self, done: usize) -> bool {
        self.spent() * (done + 1) as f64 > done as f64
    }
}

impl Bench {
    /// Runs rounds until the answer is clear, or the rounds or the budget are used up.
    pub fn measure(&mut self) -> Ending {
        let (wanted, budget) = (self.plan.settings.rounds, Budget::new(self.plan.settings.budget_ms));
        self.measure_until(|bench, done| {
            let has_no_time = done >= FEWEST_ROUNDS && budget.is_used_up(done);
            match wanted {
                Some(wanted) if done >= wanted => Break(Ending::Rounds),
                Some(wanted) => Continue(done as f64 / wanted as f64),
                None if done >= MOST_ROUNDS || has_no_time => Break(Ending::Budget),
                None if stopping::is_look(done) && stopping::is_clear(&bench.record(Ending::Clear)) => {
                    Break(Ending::Clear)
                }
                None => Continue(budget.spent().min(done as f64 / FEWEST_ROUNDS as f64)),
            }
        })
    }

    /// After each round `rule` gets their number, and gives the ending or the share of the work that is done.
    pub fn measure_until(&mut self, mut rule: impl FnMut(&mut Self, usize) -> ControlFlow<Ending, f64>) -> Ending {
        if !self.fits_in_memory() {
            self.stop_alternating(Cause::Memory);
        }
        let seed = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64);
        let (mut random, bar, mut done) = (Pcg64Mcg::seed_from_u64(seed), progress::bar(1000), 0);
        while !self.active().is_empty() {
            bar.set_message(format!("round {}", done + 1));
            match self.round(&mut random) {
                Ok(complete) => done += usize::from(complete),
                Err(_) => return Ending::Interrupted,
            }
            match rule(self, done) {
                Continue(share) => bar.set_position((share * 1000.0) as u64),
                Break(ending) => return ending,
            }
        }
        Ending::Budget
    }

    /// Rounds are kept all together or not at all, so that round `i` of each candidate is a pair.
    fn round(&mut self, random: &mut Pcg64Mcg) -> Result<bool> {
        let mut order = self.active();
        order.shuffle(random);
        let workload = |index: &usize| &self.plan.entries[*index].candidate.workload;
        let tables: Vec<Vec<usize>> = match self.plan.settings.schedule {
            Schedule::Sequential => order.iter().map(|&index| vec![index]).collect(),
            Schedule::Alternating => distinct(order.iter().map(workload))
                .iter()
                .map(|job| order.iter().copied().filter(|index| workload(index) == *job).collect())
                .collect(),
        };
        let mut rounds = Vec::new();
        for table in tables {
            match self.take_turns(&table, random)? {
                Some(complete) => rounds.extend(complete),
                None => return Ok(false),
            }
        }
        for (index, round) in rounds {
            self.plan.entries[index].candidate.rounds.push(round);
        }
        Ok(true)
    }

    /// `None` if the workers cannot run together; the schedule has then changed.
    fn take_turns(&mut self, table: &[usize], random: &mut Pcg64Mcg) -> Result<Option<Vec<(usize, Round)>>> {
        let (shared, gap) = (table.len() > 1, self.gap());
        let mut seats: Vec<Seat> = Vec::new();
        for &index in table {
            let seated = self.start(index, |_| ()).and_then(|mut live| {
                live.round.blocks = live.attempt(|worker, _| worker.ask(Command::WarmUp { gap }))?;
                Ok(live)
            });
            match seated {
                Ok(live) => {
                    // An idle runtime keeps its threads spinning, and would slow whoever runs next.
                    if shared {
                        live.worker.suspend();
                    }
                    seats.push((index, live));
                }
                Err(fault) if !seats.is_empty() && self.gives_way_to(&fault) => return Ok(None),
                Err(fault) => self.fail(index, fault)?,
            }
        }
        let steady = self.steady_calls(&seats);
        for _ in 0..steady.1 {
            seats.shuffle(random);
            let left = self.each(seats, shared, |bench, (index, live)| {
                let rewarm = (shared && gap.is_none()).then(|| bench.rewarm(*index));
                live.run(rewarm.into_iter().chain([steady.0]).collect())
            })?;
            let Some(left) = left else { return Ok(None) };
            seats = left;
        }
        let seats = self.each(seats, shared, Self::extras)?;
        Ok(seats.map(|seats| seats.into_iter().map(|(index, live)| (index, live.finish())).collect()))
    }

    /// Gives every seat one turn, and returns those that are left. `None` as for the whole table.
    fn each(
        &mut self,
        seats: Vec<Seat>,
        shared: bool,
        turn: impl Fn(&Self, &mut Seat) -> Result<(), Fault>,
    ) -> Result<Option<Vec<Seat>>> {
        let mut left = Vec::new();
        for mut seat in seats {
            seat.1.worker.resume();
            match turn(self, &mut seat) {
                Ok(()) => {
                    if shared {
                        seat.1.worker.suspend();
                    }
                    left.push(seat);
                }
                Err(fault) if shared && self.gives_way_to(&fault) => return Ok(None),
                Err(fault) => self.fail(seat.0, fault)?,
            }
        }
        Ok(Some(left))
    }

    fn gap(&self) -> Option<Duration> {
        self.plan.settings.gap_ms.map(units::duration)
    }

    /// One steady block, and how many of them: fewer when the slowest candidate's calls are long.
    fn steady_calls(&self, seats: &[Seat]) -> (Calls, usize) {
        let gap_ms = self.plan.settings.gap_ms;
        let slowest =
            seats.iter().map(|(_, live)| stats::median(&live.round.samples(BlockKind::Warmup))).fold(0.0, f64::max);
        let total = gap_ms.map_or(STEADY_MS, |_| STEADY_WITH_GAP_MS);
        let shortest_turn = (slowest + gap_ms.unwrap_or(0.0)) * FEWEST_CALLS_A_TURN as f64;
        let turns = ((total / shortest_turn) as usize).clamp(*TURNS.start(), *TURNS.end());
        let time = units::duration(total / turns as f64);
        (
            Calls {
                kind: BlockKind::Steady,
                least: FEWEST_CALLS_A_TURN,
                most: STEADY_CALLS / turns,
                time,
                gap: self.gap(),
                shape: None,
            },
            turns,
        )
    }

    fn rewarm(&self, index: usize) -> Calls {
        let entry = &self.plan.entries[index];
        // OpenVINO and Core ML take host memory, but may compute on a GPU.
        let on_processor = entry.spec.provider == &crate::provider::CPU
            || entry.candidate.options.get("device_type").is_some_and(|device| device == "CPU");
        let (time, most) = if on_processor { (REWARM_HOST, 20) } else { (REWARM_GPU, 400) };
        Calls { kind: BlockKind::Rewarm, least: 1, most, time, gap: None, shape: None }
    }

    /// The last turn: what the steady calls are held against, the image pipeline, and the cost.
    fn extras(&self, (index, live): &mut Seat) -> Result<(), Fault> {
        let (entry, rewarm) = (&self.plan.entries[*index], self.rewarm(*index));
        let reference = |kind, shape, gap| {
            [Calls { shape, ..rewarm }, Calls { kind, least: 3, most: 100, time: EXTRA_TIME, gap, shape }]
        };
        let shapes = Some(entry.candidate.model.turns()).filter(|&shapes| shapes > 1).unwrap_or(0);
        let back_to_back = self.gap().map(|_| reference(BlockKind::BackToBack, None, None));
        let same_shape = (0..shapes).map(|shape| reference(BlockKind::SameShape, Some(shape), self.gap()));
        let mut blocks: Vec<_> = back_to_back.into_iter().chain(same_shape).flatten().collect();
        let takes_images = entry.candidate.model.preprocess.is_some();
        blocks.extend(takes_images.then_some(rewarm));
        live.run(blocks)?;
        live.attempt(|worker, round| {
            if takes_images {
                // Each round goes on where the last one stopped, so that a folder is covered.
                let mut images = self.plan.images.clone();
                let seen: usize = entry.candidate.rounds.iter().map(|round| round.images.len()).sum();
                images.rotate_left(seen % self.plan.images.len());
                round.images = worker.ask(Command::Pipeline { images, time: EXTRA_TIME })?;
            }
            round.usage = worker.ask(Command::Usage)?;
            Ok(())
        })
    }

    /// Judged from the priming processes, with a fifth to spare.
    fn fits_in_memory(&self) -> bool {
        let entries = || self.active().into_iter().map(|index| &self.plan.entries[index]);
        let (free, gpus) = (machine::memory().available, &self.plan.machine.nvidia.gpus);
        entries().all(|entry| {
            let together = || entries().filter(|other| other.candidate.workload == entry.candidate.workload);
            let host: u64 =
                together().filter_map(|other| other.candidate.priming.as_ref()?.usage.peak_memory_bytes).sum();
            let on_same_gpu = together().filter(|other| {
                other.spec.provider.device == Device::Nvidia && other.options.device_id() == entry.options.device_id()
            });
            let device: u64 =
                on_same_gpu.filter_map(|other| other.candidate.details.gpu.as_ref()?.peak_memory_bytes).sum();
            let device_free = gpus
                .get(entry.options.device_id() as usize)
                .and_then(|gpu| gpu.idle.free_memory_bytes)
                .unwrap_or(u64::MAX);
            together().count() == 1 || (host <= free / 5 * 4 && device <= device_free / 5 * 4)
        })
    }

    /// Stops alternating, if this fault may come from the other workers.
    fn gives_way_to(&mut self, (failure, log): &Fault) -> bool {
        Cause::of(failure, log).filter(|cause| cause.is_crowding()).map(|cause| self.stop_alternating(cause)).is_some()
    }

    fn stop_alternating(&mut self, cause: Cause) {
        if std::mem::replace(&mut self.plan.settings.schedule, Schedule::Sequential) == Schedule::Alternating {
            let why = match cause {
                Cause::GpuBusy => "the GPU is in exclusive-process mode, so the candidates",
                _ => "the candidates do not fit in memory together, so they",
            };
            self.plan.warn(&format!("{why} run one at a time and the intervals are wider"));
        }
    }
}

impl Live {
    pub fn run(&mut self, blocks: Vec<Calls>) -> Result<(), Fault> {
        self.attempt(|worker, round| {
            round.blocks.extend(worker.ask::<Vec<Block>>(Command::Run(blocks))?);
            Ok(())
        })
    }
}
