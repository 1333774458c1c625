//! A program's set-ups, each measured by running that program.

use crate::analysis::Speedup;
use crate::analysis::comparison::set_ups::SetUps;
use crate::analysis::comparison::stopping;
use crate::decide::tuned::{USUAL_ROUNDS, WORTHWHILE};
use crate::decide::{eligibility, program};
use crate::error::Result;
use crate::measure::{BASELINE, Effort, Lap, Next, ProgramBench};
use crate::plan::Wanted;
use crate::record::{Candidate, Ending, Goal, Measure, ProgramRun, Record};
use crate::text::Millis;
use crate::tune::testbed::{Criterion, MOST_RANKING_ROUNDS, RoundRule, Testbed};

/// Without `--budget`, a slow program has time for so many runs, within the limit.
pub const USUAL_RUNS: f64 = 8.0;
const LONGEST_USUAL_MS: Millis = 1_800_000.0;
/// With such a gain in hand, a slow program gets no more than the usual budget.
const ENOUGH: f64 = 2.0;

/// One run is enough to show such a gain.
const PLAIN: f64 = 1.5;
/// With a smaller share of its cost in sessions and calls, no setting can gain much more.
const LITTLE: f64 = 0.1;

pub struct ProgramRuns<'a> {
    pub bench: &'a mut ProgramBench,
}

impl<'a> ProgramRuns<'a> {
    pub fn new(bench: &'a mut ProgramBench, goal: Goal) -> Self {
        match goal {
            Goal::Cpu => bench.subject.measure = Measure::Cpu,
            Goal::Memory => bench.subject.measure = Measure::Memory,
            _ => {}
        }
        Self { bench }
    }

    /// What the goal measured in the set-up's first run.
    fn first_cost(&self, index: usize) -> f64 {
        self.bench.checked(index).map_or(f64::INFINITY, |run| run.value(self.bench.subject.measure))
    }

    fn has_gained(&self, factor: f64) -> bool {
        self.first_cost(BASELINE) >= factor * self.first_cost(self.best())
    }

    /// Whether that set-up is the best so far, and far ahead of the program's own.
    pub fn is_the_cure(&self, index: usize) -> bool {
        index == self.best() && self.has_gained(PLAIN)
    }

    /// The best set-up's time in warm calls, as a share of the first run's.
    pub fn warm_share_left(&self) -> f64 {
        let first_ms = self.bench.first_run().time[3];
        self.bench.checked(self.best()).filter(|_| first_ms > 0.0).map_or(1.0, |run| run.time[3] / first_ms)
    }

    /// Whether the best set-up leaves little to gain.
    pub fn has_little_left(&self) -> bool {
        let measure = self.bench.subject.measure;
        let is_little = |run: &ProgramRun| run.time[1..].iter().sum::<Millis>() < LITTLE * run.value(measure);
        matches!(measure, Measure::Time | Measure::Cpu) && self.bench.checked(self.best()).is_some_and(is_little)
    }

    /// Finds the set-up whose first run was best, of those that may win.
    fn best(&self) -> usize {
        let all = self.candidates();
        let eligible =
            (0..all.len()).filter(|&index| eligibility::exclusion(all[index], all.iter().copied()).is_none());
        eligible.min_by(|&a, &b| self.first_cost(a).total_cmp(&self.first_cost(b))).unwrap_or(BASELINE)
    }
}

/// Whether the leader has won at this look, or has had a full confirmation and is not even ahead.
fn has_its_answer(bench: &ProgramBench, lap: Lap) -> bool {
    let record = bench.record(Ending::Clear);
    let Some(set_ups) = SetUps::from_record(&record).filter(|_| stopping::is_look(lap.rounds)) else { return false };
    let is_over = |gain: Speedup| program::has_won(gain) || (lap.rounds >= USUAL_ROUNDS && gain.speedup < 1.0);
    set_ups.others.iter().all(|leader| is_over(set_ups.gain(leader)))
}

impl Testbed for ProgramRuns<'_> {
    fn add(&mut self, entrants: &[Wanted]) -> Result<()> {
        for entrant in entrants {
            self.bench.add(self.bench.plan.change(&entrant.spec)?);
        }
        Ok(())
    }

    fn screen(&mut self, index: usize) -> Result<()> {
        self.bench.check(index)
    }

    /// A run's outputs are compared as it is checked.
    fn judge(&mut self) -> Result<()> {
        Ok(())
    }

    fn line_up(&mut self, indices: &[usize], keeps_first: bool) {
        self.bench.line_up(indices, keeps_first);
    }

    fn withdraw(&mut self, index: usize) {
        self.bench.withdraw(index);
    }

    /// Runs are long, so a confirmation ends as soon as it is clear. Its interval allows for that.
    fn measure_until(&mut self, effort: Effort, mut rule: impl RoundRule) -> Result<Ending> {
        self.bench.measure_until(|bench, lap| match effort {
            Effort::Verdict if lap.is_clear(|ending| bench.record(ending)) || has_its_answer(bench, lap) => {
                Next::End(Ending::Clear)
            }
            _ => rule(&bench.candidates(), &bench.active(), lap),
        })
    }

    fn candidates(&self) -> Vec<&Candidate> {
        self.bench.candidates()
    }

    fn has_tried(&self, index: usize) -> bool {
        self.bench.checked(index).is_some() || self.candidates()[index].failure.is_some()
    }

    fn record(&self, ending: Ending) -> Record {
        let mut record = self.bench.record(ending);
        record.settings.budget_ms = self.budget_ms();
        record
    }

    fn criterion(&self, _: Goal) -> Criterion {
        Criterion::OfAProgram(self.bench.subject.measure)
    }

    fn budget_ms(&self) -> Millis {
        let plan = &self.bench.plan;
        if plan.request.budget.is_some() || self.has_gained(ENOUGH) {
            return plan.settings.budget_ms;
        }
        plan.settings.budget_ms.max((USUAL_RUNS * self.bench.seen().wall_ms).min(LONGEST_USUAL_MS))
    }

    fn spent_ms(&self) -> Millis {
        self.bench.spent_ms()
    }

    fn screening_ms(&self, _: usize) -> Millis {
        self.round_ms(self.best(), Effort::Ranking)
    }

    /// A server's start and its end come on top of its load's time.
    fn round_ms(&self, index: usize, _: Effort) -> Millis {
        let beside_ms = self.bench.seen().wall_ms - self.bench.first_run().wall_ms;
        self.bench.checked(index).map_or(0.0, |run| run.wall_ms + beside_ms)
    }

    /// While no set-up promises a gain there is nothing to confirm, and the search may use that time.
    fn confirmation_ms(&self) -> Millis {
        let round_ms = self.round_ms(BASELINE, Effort::Verdict) + self.round_ms(self.best(), Effort::Verdict);
        if self.has_gained(WORTHWHILE) { round_ms } else { 0.0 }
    }

    /// Beside a large gain it matters little which of the leaders is chosen, and each round is long.
    fn most_ranking_rounds(&self) -> usize {
        match self.has_gained(ENOUGH) {
            // Memory hardly varies from run to run.
            _ if self.bench.subject.measure == Measure::Memory => 0,
            true if self.has_little_left() => 0,
            true => 1,
            false => MOST_RANKING_ROUNDS,
        }
    }
}
