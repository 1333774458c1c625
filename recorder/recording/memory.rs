//! The memory that the process holds around its calls. Asking for that is slow, so it is done seldom.

use crate::format::{Millis, ProcessUsage};
use crate::system;

/// How often it is read while it may be changing, and otherwise.
const OFTEN_MS: Millis = 10.0;
const SELDOM_MS: Millis = 250.0;
const LITTLE_BYTES: u64 = 1 << 20;
/// Filling so much memory takes far longer than a few readings.
pub const GROWTH_BYTES: u64 = 8 << 20;
/// A growth may be a call's outputs, which the program frees a call or two later. Each call has two readings.
const READINGS_AFTER_GROWTH: u8 = 4;

#[derive(Default)]
pub struct Memory {
    pub held_bytes: u64,
    read_ms: Millis,
    /// The last two readings agree.
    has_settled: bool,
    /// So many readings are made however soon they come.
    owed: u8,
}

impl Memory {
    /// `is_other_shape` is for a call whose inputs have other sizes than its session's last.
    pub fn read(&mut self, now: Millis, is_other_shape: bool, usage: &mut ProcessUsage) {
        let pause_ms = if self.has_settled && !is_other_shape { SELDOM_MS } else { OFTEN_MS };
        if self.owed == 0 && now - self.read_ms < pause_ms {
            return;
        }
        self.read_ms = now;
        self.owed = self.owed.saturating_sub(1);
        if let Some((held_bytes, peak_bytes)) = system::memory() {
            if held_bytes > self.held_bytes + GROWTH_BYTES {
                self.owed = READINGS_AFTER_GROWTH;
            }
            self.has_settled = held_bytes.abs_diff(self.held_bytes) < LITTLE_BYTES;
            usage.held_bytes = held_bytes;
            usage.peak_bytes = peak_bytes;
            self.held_bytes = held_bytes;
        }
    }
}
