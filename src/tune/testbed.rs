//! What a search needs of the thing that it tunes: measure this set-up once more, and say what that costs.

use crate::analysis::figures;
use crate::decide::tuned::WORTHWHILE;
use crate::error::Result;
use crate::measure::{Effort, Lap, Next};
use crate::plan::Wanted;
use crate::record::{Candidate, Ending, Goal, Measure, Record};
use crate::text::Millis;

/// What luck alone makes of a single timing, such as that of a start or of a program's run.
const LUCK: f64 = 1.05;
pub const MOST_RANKING_ROUNDS: usize = 6;

/// Set-ups go by the order in which they were added.
pub trait Testbed {
    /// Adds set-ups, and runs none of them.
    fn add(&mut self, entrants: &[Wanted]) -> Result<()>;

    /// Runs a set-up for the first time, which checks it and gives it one round.
    fn screen(&mut self, index: usize) -> Result<()>;

    /// Compares the outputs of those that have been screened since the last time.
    fn judge(&mut self) -> Result<()>;

    /// Only these are measured from now on. All earlier rounds are forgotten, but for their first if `keeps_first`.
    fn line_up(&mut self, indices: &[usize], keeps_first: bool);

    /// The set-up keeps its rounds, and gets no more.
    fn withdraw(&mut self, index: usize);

    /// Measures round after round. After each, `rule` is given all the candidates and those that are still measured.
    fn measure_until(&mut self, effort: Effort, rule: impl RoundRule) -> Result<Ending>;

    fn candidates(&self) -> Vec<&Candidate>;

    /// Whether the set-up has been screened, or is known to fail.
    fn has_tried(&self, index: usize) -> bool;

    /// The record so far, with every set-up.
    fn record(&self, ending: Ending) -> Record;

    fn criterion(&self, goal: Goal) -> Criterion;

    fn budget_ms(&self) -> Millis;

    /// The time that has been used, without that for building engines.
    fn spent_ms(&self) -> Millis;

    /// Roughly how long it will take to screen the set-up.
    fn screening_ms(&self, index: usize) -> Millis;

    /// Roughly how long one more round of a screened set-up takes.
    fn round_ms(&self, index: usize, effort: Effort) -> Millis;

    /// Roughly how long one round of the confirmation will take.
    fn confirmation_ms(&self) -> Millis;

    /// The most rounds of one stage, after the screening.
    fn most_ranking_rounds(&self) -> usize {
        MOST_RANKING_ROUNDS
    }
}

pub trait RoundRule: FnMut(&[&Candidate], &[usize], Lap) -> Next {}
impl<F: FnMut(&[&Candidate], &[usize], Lap) -> Next> RoundRule for F {}

/// What a search makes least.
#[derive(Clone, Copy)]
pub enum Criterion {
    OfAModel(Goal),
    OfAProgram(Measure),
}

impl Criterion {
    /// Gives one value for each round: a time, or bytes.
    pub fn costs(self, candidate: &Candidate) -> Vec<f64> {
        match self {
            Self::OfAModel(goal) => figures::costs(goal, candidate),
            Self::OfAProgram(measure) => candidate.runs().map(|run| run.value(measure)).collect(),
        }
    }

    /// A change that gains less than this factor is not combined with others.
    pub fn least_gain(self) -> f64 {
        match self {
            Self::OfAModel(goal) if !goal.is_of_a_start() => WORTHWHILE,
            _ => LUCK,
        }
    }
}
