//! The memory that the process holds around its calls. Asking for that is slow, so it is done seldom.

use crate::format::{Millis, ProcessUsage};
use crate::system;

/// It is read no more often than the first. Unless pages were touched for the first time, the second will do.
const EVERY_MS: [Millis; 2] = [10.0, 1000.0];
const FEW_FAULTS: u64 = 8;

#[derive(Default)]
pub struct Memory {
    pub held_bytes: u64,
    looked_ms: Millis,
    read_ms: Millis,
    faults: u64,
}

impl Memory {
    pub fn read(&mut self, now: Millis, usage: &mut ProcessUsage) {
        if now - self.looked_ms < EVERY_MS[0] {
            return;
        }
        self.looked_ms = now;
        let faults = system::page_faults();
        if faults.is_some_and(|faults| faults < self.faults + FEW_FAULTS) && now - self.read_ms < EVERY_MS[1] {
            return;
        }
        if let Some((held_bytes, peak_bytes)) = system::memory() {
            (usage.held_bytes, usage.peak_bytes, self.held_bytes) = (held_bytes, peak_bytes, held_bytes);
        }
        (self.read_ms, self.faults) = (now, faults.unwrap_or(0));
    }
}
