//! When a comparison ends.

use crate::analysis::comparison::stopping;
use crate::measure::process::pace::FEWEST_ROUNDS;
use crate::record::{Ending, Record, Settings};
use crate::text::{Millis, roughly};

const MOST_ROUNDS: usize = 200;

/// How far measuring has got.
#[derive(Debug, Clone, Copy)]
pub struct Lap {
    /// The number of complete rounds.
    pub rounds: usize,
    pub elapsed_ms: Millis,
    /// A candidate has fewer steady calls than were asked for.
    pub owes_calls: bool,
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

    /// Whether the data is looked at now, and gives a clear answer. `record` gives the record with an ending.
    pub fn is_clear(self, record: impl FnOnce(Ending) -> Record) -> bool {
        stopping::is_look(self.rounds) && stopping::is_clear(&record(Ending::Clear))
    }

    /// Whether one more round, as long as those that are done, would run over.
    pub fn exhausts(self, budget_ms: Millis) -> bool {
        self.rounds > 0 && self.share_of(budget_ms) * (self.rounds + 1) as f64 > self.rounds as f64
    }
}

/// Goes on until the answer is clear, or the rounds or the budget are used up. `record` gives the
/// record as it would be with that ending.
pub fn usual(lap: Lap, settings: &Settings, limit_ms: Millis, record: impl FnOnce(Ending) -> Record) -> Next {
    let done = lap.rounds;
    let another = |share| Next::Round { share, without: Vec::new() };
    let has_no_time = lap.exhausts(if done < FEWEST_ROUNDS { limit_ms } else { settings.budget_ms });
    let share = lap.share_of(settings.budget_ms).min(done as f64 / FEWEST_ROUNDS as f64);
    match settings.rounds {
        Some(wanted) if done >= wanted => Next::End(Ending::Rounds),
        Some(wanted) => another(done as f64 / wanted as f64),
        None if lap.owes_calls => another(share),
        None if done >= MOST_ROUNDS || has_no_time => Next::End(Ending::Budget),
        None if lap.is_clear(record) => Next::End(Ending::Clear),
        None => another(share),
    }
}

/// How long that takes, with a round before it to prepare.
pub fn forecast(round_ms: Millis, settings: &Settings, limit_ms: Millis) -> String {
    let fewest_ms = ((1 + FEWEST_ROUNDS) as f64 * round_ms).min(limit_ms).max(2.0 * round_ms);
    match settings.rounds {
        Some(rounds) => format!("Expected to take about {} in all", roughly((1 + rounds) as f64 * round_ms)),
        None => {
            let ms = fewest_ms.max(settings.budget_ms);
            format!("Expected to take about {} in all, or less if the answer is clear", roughly(ms))
        }
    }
}
