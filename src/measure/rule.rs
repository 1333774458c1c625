//! When a comparison ends.

use crate::analysis::stopping;
use crate::record::{Ending, Record, Settings};
use crate::text::units::Millis;

const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 200;

/// How far measuring has got.
#[derive(Debug, Clone, Copy)]
pub struct Lap {
    /// Complete ones.
    pub rounds: usize,
    pub elapsed_ms: Millis,
}

pub enum Next {
    /// Another round, without these candidates. `share` of the work is done.
    Round {
        share: f64,
        without: Vec<usize>,
    },
    End(Ending),
}

impl Lap {
    pub fn share_of(self, budget_ms: Millis) -> f64 {
        self.elapsed_ms / budget_ms.max(1e-6)
    }

    /// Whether one more round, as long as those that are done, would run over.
    pub fn exhausts(self, budget_ms: Millis) -> bool {
        self.share_of(budget_ms) * (self.rounds + 1) as f64 > self.rounds as f64
    }
}

/// Goes on until the answer is clear, or the rounds or the budget are used up. `record` gives the
/// record as it would be with that ending.
pub fn usual(lap: Lap, settings: &Settings, record: impl FnOnce(Ending) -> Record) -> Next {
    let (done, another) = (lap.rounds, |share| Next::Round { share, without: Vec::new() });
    let has_no_time = done >= FEWEST_ROUNDS && lap.exhausts(settings.budget_ms);
    match settings.rounds {
        Some(wanted) if done >= wanted => Next::End(Ending::Rounds),
        Some(wanted) => another(done as f64 / wanted as f64),
        None if done >= MOST_ROUNDS || has_no_time => Next::End(Ending::Budget),
        None if stopping::is_look(done) && stopping::is_clear(&record(Ending::Clear)) => Next::End(Ending::Clear),
        None => another(lap.share_of(settings.budget_ms).min(done as f64 / FEWEST_ROUNDS as f64)),
    }
}
