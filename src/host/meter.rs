//! Measures how much of the processor other programs use.

use std::time::{Duration, Instant};

use sysinfo::MINIMUM_CPU_UPDATE_INTERVAL;

use crate::os;
use crate::record::OtherPrograms;

pub struct Meter {
    cores: os::Cores,
    /// When it was last read, and the processor time of this program and its ended workers by then.
    last: (Instant, Duration),
    /// The seconds that were watched, and the processor time that others used in them.
    watched: f64,
    others: f64,
}

impl Meter {
    pub fn start() -> Option<Self> {
        let cores = os::Cores::watch()?;
        Some(Self { cores, last: (Instant::now(), os::own_processor_time()), watched: 0.0, others: 0.0 })
    }

    /// Adds the time since the last reading, or drops it unless it `counts`. No worker may be alive.
    pub fn read(&mut self, counts: bool) {
        if self.last.0.elapsed() < MINIMUM_CPU_UPDATE_INTERVAL {
            return;
        }
        let busy = self.cores.busy();
        let (since, used_before) = std::mem::replace(&mut self.last, (Instant::now(), os::own_processor_time()));
        if counts {
            let seconds = (self.last.0 - since).as_secs_f64();
            self.others += busy * seconds - self.last.1.saturating_sub(used_before).as_secs_f64();
            self.watched += seconds;
        }
    }

    /// `None` until it has watched for longer than a program's hiccup.
    pub fn found(&self) -> Option<OtherPrograms> {
        let used = ((self.others / self.watched).max(0.0) * 100.0).round() / 100.0;
        (self.watched >= 0.5).then(|| OtherPrograms { cores_used: used, cores: self.cores.count() })
    }
}
