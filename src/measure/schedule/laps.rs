//! Counts and times the rounds of a comparison, shows how far it has got, and meters other programs meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use indicatif::ProgressBar;
use rand::SeedableRng;
use rand_pcg::Pcg64Mcg;

use super::rule::Lap;
use crate::host::{Host, Meter};
use crate::progress::{Progress, Pulse, Warnings};
use crate::record::OtherPrograms;
use crate::text::millis;

/// A machine that stalls in every round must still get to an end.
const MOST_DROPPED_IN_A_ROW: usize = 3;

pub struct Laps {
    /// This shuffles the order within each round.
    pub random: Pcg64Mcg,
    pub done: Lap,
    pub other_programs: Option<OtherPrograms>,
    host: Arc<dyn Host>,
    bar: ProgressBar,
    meter: Option<Meter>,
    /// When the current round began, and for how long epbench had been suspended by then.
    begun: (Instant, Duration),
    dropped: usize,
}

impl Laps {
    pub fn new(host: &Arc<dyn Host>, progress: Progress) -> Self {
        let seed = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64);
        Self {
            random: Pcg64Mcg::seed_from_u64(seed),
            done: Lap { rounds: 0, elapsed_ms: 0.0, owes_calls: false },
            other_programs: None,
            host: Arc::clone(host),
            bar: progress.bar(1000),
            meter: host.meter(),
            begun: (host.now(), host.suspended()),
            dropped: 0,
        }
    }

    pub fn begin(&mut self, pulse: &Pulse) {
        self.bar.set_message(format!("round {}", self.done.rounds + 1));
        pulse.set(self.bar.message());
        self.begun = (self.host.now(), self.host.suspended());
    }

    /// False if the round is to be thrown away.
    pub fn end(&mut self, is_complete: bool, warnings: &mut Warnings) -> bool {
        // The clocks of what was measured went on.
        let is_spoilt = self.host.suspended() > self.begun.1 && self.dropped < MOST_DROPPED_IN_A_ROW;
        if let Some(meter) = &mut self.meter {
            meter.read(!is_spoilt);
            self.other_programs = meter.found().or(self.other_programs);
        }
        if is_spoilt {
            self.bar.suspend(|| warnings.add("a round was repeated, because epbench was suspended in it"));
            self.dropped += 1;
            return false;
        }
        self.done.rounds += usize::from(is_complete);
        self.done.elapsed_ms += millis(self.host.now() - self.begun.0);
        self.dropped = 0;
        true
    }

    pub fn show(&self, share: f64) {
        self.bar.set_position((share * 1000.0) as u64);
    }
}
