//! How much each process of a round does. It follows from what a start and a call cost.

use std::time::Duration;

use super::runner::{Costs, Runner, SLOW_MS};
use crate::analysis::comparison::stopping::{FIRST_LOOK, LEAST_STEADY_MS, MOST_STEADY_MS, steady_ms};
use crate::plan::Conditions;
use crate::provider::Class;
use crate::record::{BlockKind, Settings};
use crate::text::{Millis, units};
use crate::worker::protocol::Calls;

/// These run even beyond the budget, within its limit.
pub const FEWEST_ROUNDS: usize = 5;
const STEADY_CALLS: usize = 1000;
const LONGEST_TURN_MS: Millis = 1000.0;
/// Six rounds of so many give a p99.
const CALLS_FOR_A_TAIL: usize = 50;
/// Where sizes change with every call, a process needs enough of them to span the range.
pub const DRAWS: usize = 8;

/// What rounds are for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effort {
    Verdict,
    /// The least that orders settings, with no figure but the start and the steady calls.
    Ranking,
}

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// More processes are better evidence than longer ones.
    steady_ms: Millis,
    most_turns: usize,
    /// The time that the warm-up, or the steady calls, may take for the sake of their number.
    patience_ms: Millis,
    /// The budget has no room for slow calls beyond the first and one more.
    pub is_pressed: bool,
    /// The steady calls that are owed in this round.
    quota: usize,
    pub gap: Option<Duration>,
}

impl Pace {
    /// Sets the pace of the next round, after `done` rounds of the active runners.
    pub fn new(effort: Effort, runners: &[Runner], conditions: &Conditions, done: usize) -> Self {
        let settings = &conditions.settings;
        if effort == Effort::Ranking {
            let usual = Self::usual(settings);
            return Self { steady_ms: 80.0, most_turns: 4, patience_ms: 200.0, is_pressed: true, ..usual };
        }
        let active: Vec<_> = runners.iter().filter(|runner| runner.is_active()).collect();
        let may_be_brief = settings.rounds.is_none() && settings.gap_ms.is_none();
        let needed_ms = time_for_the_closest(&active, settings).filter(|_| may_be_brief);
        let pace = needed_ms.map_or(Self::usual(settings), |ms| Self::with_time(ms, &active, settings));
        let rounds_left = settings.rounds.unwrap_or(FIRST_LOOK).saturating_sub(done).max(1);
        let pace = Self { quota: owed_calls(runners, settings).div_ceil(rounds_left), ..pace };
        let costs: Vec<_> = active.iter().filter_map(|runner| runner.costs()).collect();
        if settings.rounds.is_some() { pace } else { pace.within(conditions.limit_ms, &costs) }
    }

    /// Shortens each process, so that the fewest rounds of candidates with these costs fit into that time.
    fn within(self, limit_ms: Millis, costs: &[Costs]) -> Self {
        let count = costs.len().max(1) as f64;
        let start_ms = costs.iter().map(|costs| costs.start_ms).sum::<Millis>() / count;
        let calls_ms = limit_ms / FEWEST_ROUNDS as f64 / count - start_ms;
        // The warm-up, the steady calls and those that they are held against each get a part. Parts that are small
        // beside the start would save nothing.
        let part_ms = (calls_ms / 3.0).max(start_ms / 4.0).max(LEAST_STEADY_MS);
        Self {
            steady_ms: self.steady_ms.min(part_ms),
            patience_ms: self.patience_ms.min(part_ms),
            is_pressed: costs.iter().map(|&costs| thorough_ms(costs, self.gap_ms())).sum::<Millis>() > limit_ms,
            ..self
        }
    }

    fn usual(settings: &Settings) -> Self {
        let steady_ms = settings.gap_ms.map_or(MOST_STEADY_MS, |_| 600.0);
        let gap = settings.gap_ms.map(units::duration);
        Self { steady_ms, most_turns: 10, patience_ms: SLOW_MS, is_pressed: false, quota: 0, gap }
    }

    fn with_time(steady_ms: Millis, active: &[&Runner], settings: &Settings) -> Self {
        // Short turns cancel more drift, but a GPU takes long to get its clocks back for each.
        let is_on_processors = active.iter().all(|runner| runner.candidate.setup.device.class == Class::Cpu);
        let turns = (steady_ms / if is_on_processors { 10.0 } else { 40.0 }) as usize;
        let usual = Self::usual(settings);
        Self { steady_ms, most_turns: turns.clamp(2, usual.most_turns), ..usual }
    }

    fn gap_ms(self) -> Millis {
        self.gap.map_or(0.0, units::millis)
    }

    /// Whether it makes only its first calls and its steady ones.
    pub fn is_bare(self, costs: Costs) -> bool {
        self.is_pressed && costs.turn_ms() > self.patience_ms
    }

    /// How long its warm-up may take. `None` if its first call has to do for one.
    pub fn warm_up(self, costs: Costs) -> Option<Duration> {
        (!self.is_bare(costs)).then(|| units::duration(self.patience_ms))
    }

    /// `usual` calls, or as many of them as there is patience for.
    pub fn fewest(self, usual: usize, call_ms: Millis) -> usize {
        ((self.patience_ms / (call_ms + self.gap_ms())) as usize).clamp(1, usual)
    }

    /// One steady block, and how many of them: fewer when the slowest worker's calls are long.
    pub fn steady(self, slowest: Costs) -> (Calls, usize) {
        let call_ms = slowest.call_ms + self.gap_ms();
        let calls = match self.fewest(4, slowest.turn_ms()) {
            1 if self.is_pressed => 1,
            1..4 => 2,
            _ if CALLS_FOR_A_TAIL as f64 * call_ms <= 1.5 * self.steady_ms => CALLS_FOR_A_TAIL,
            usual => usual,
        };
        let calls = calls.max(self.quota);
        // A turn has every shape, and at least two calls.
        let turns = ((self.steady_ms / (slowest.shapes.max(2) as f64 * call_ms)) as usize).clamp(2, self.most_turns);
        let turns = turns.max((calls as f64 * call_ms / LONGEST_TURN_MS) as usize).min(calls);
        let least = calls.div_ceil(turns);
        let time = units::duration(self.steady_ms / turns as f64);
        let most = least.max(STEADY_CALLS / turns);
        (Calls { kind: BlockKind::Steady, least, most, time, gap: self.gap, shape: None }, turns)
    }

    /// How many steady calls get a size of their own, where the slowest such call takes that long.
    pub fn draws(self, call_ms: Millis) -> usize {
        let call_ms = call_ms + self.gap_ms();
        let fewest = ((4.0 * self.patience_ms / call_ms) as usize).clamp(2, DRAWS);
        ((self.steady_ms / call_ms) as usize).clamp(fewest, STEADY_CALLS).max(self.quota)
    }

    /// How long each kind of call is made that steady calls are held against.
    pub fn extra_time(self) -> Duration {
        units::duration((self.steady_ms / 4.0).min(30.0))
    }

    /// After a pause a processor needs its caches back, and a GPU its clocks. A long call hardly notices.
    pub fn rewarm(class: Class, costs: Costs, shape: Option<usize>) -> Option<Calls> {
        let (ms, most) = if class == Class::Cpu { (4.0, 20) } else { (40.0, 400) };
        let calls = Calls { kind: BlockKind::Rewarm, least: 1, most, time: units::duration(ms), gap: None, shape };
        (costs.call_ms < 25.0 * ms).then_some(calls)
    }

    /// Roughly how long one process takes.
    pub fn process_ms(self, class: Class, costs: Costs) -> Millis {
        let (block, turns) = self.steady(costs);
        let gap_ms = self.gap_ms();
        let call_ms = costs.call_ms + gap_ms;
        let warm_up = self.warm_up(costs).map_or(0, |_| self.fewest(6, costs.turn_ms()) * costs.shapes);
        let rewarm = if self.gap.is_none() { Self::rewarm(class, costs, None) } else { None };
        let rewarm_ms = rewarm.map_or(0.0, |calls| units::millis(calls.time).max(costs.call_ms));
        let turn_ms = (block.least.max(costs.shapes) as f64 * call_ms).max(units::millis(block.time));
        costs.start_ms + 50.0 + (warm_up as f64 * call_ms).max(40.0) + turns as f64 * (turn_ms + rewarm_ms)
    }
}

/// What the fewest rounds take with a warm-up call and two steady ones. With several shapes each has those, and three
/// more in which it is repeated.
fn thorough_ms(costs: Costs, gap_ms: Millis) -> Millis {
    let calls = if costs.shapes > 1 { 6 * costs.shapes } else { 3 };
    FEWEST_ROUNDS as f64 * (costs.start_ms + calls as f64 * (costs.call_ms + gap_ms))
}

/// Whether this candidate alone is more than the budget has room for.
pub fn is_pressing(costs: Costs, conditions: &Conditions) -> bool {
    conditions.settings.rounds.is_none() && thorough_ms(costs, 0.0) > conditions.limit_ms
}

/// What the active runner with the fewest steady calls still lacks of `--calls`.
pub fn owed_calls(runners: &[Runner], settings: &Settings) -> usize {
    let made = runners.iter().filter(|runner| runner.is_active()).map(|runner| runner.candidate.steady_calls());
    settings.calls.zip(made.min()).map_or(0, |(wanted, made)| wanted.saturating_sub(made))
}

/// The time for steady calls that the closest pair needs. `None` if there is no pair.
fn time_for_the_closest(runners: &[&Runner], settings: &Settings) -> Option<Millis> {
    let all =
        runners.iter().enumerate().flat_map(|(index, one)| runners[..index].iter().map(move |other| [other, one]));
    let pairs =
        all.map(|pair| pair.map(|runner| &runner.candidate)).filter(|[one, other]| one.workload == other.workload);
    pairs.map(|pair| steady_ms(pair, settings)).reduce(f64::max)
}
