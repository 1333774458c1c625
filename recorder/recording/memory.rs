//! The memory that the process holds around its calls. Asking for that is slow, so it is done seldom.

use crate::format::{Millis, ProcessUsage};
use crate::system;

/// How often it is read while it may be changing, and otherwise.
const OFTEN_MS: Millis = 10.0;
const SELDOM_MS: Millis = 250.0;
const LITTLE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Memory {
    pub held_bytes: u64,
    read_ms: Millis,
    /// The last two readings agree.
    has_settled: bool,
}

impl Memory {
    /// `is_other_shape` is for a call whose inputs have other sizes than its session's last.
    pub fn read(&mut self, now: Millis, is_other_shape: bool, usage: &mut ProcessUsage) {
        if now - self.read_ms < if self.has_settled && !is_other_shape { SELDOM_MS } else { OFTEN_MS } {
            return;
        }
        self.read_ms = now;
        if let Some((held_bytes, peak_bytes)) = system::memory() {
            self.has_settled = held_bytes.abs_diff(self.held_bytes) < LITTLE_BYTES;
            (usage.held_bytes, usage.peak_bytes, self.held_bytes) = (held_bytes, peak_bytes, held_bytes);
        }
    }
}
