//! One clock for all processes, which never goes back.

use std::sync::LazyLock;
use std::time::{Instant, SystemTime};

use crate::format::Millis;

const LONGEST_READING_MS: Millis = 0.3;

/// Since 1970.
pub fn now() -> Millis {
    static ORIGIN: LazyLock<(Instant, Millis)> = LazyLock::new(|| {
        (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().map_or(0.0, |since| since.as_secs_f64() * 1e3))
    });
    let (instant, ms) = *ORIGIN;
    ms + instant.elapsed().as_secs_f64() * 1e3
}

/// Readings are no part of a call. But where threads outnumber cores, a reading is where the caller loses its core,
/// as it would have a moment later in the call. That wait is the call's.
pub fn was_held_up(before: Millis, after: Millis) -> bool {
    after - before > LONGEST_READING_MS
}
