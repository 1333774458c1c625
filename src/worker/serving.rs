//! Answers requests that come at set times, whether or not the last one is done.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::caller::Caller;
use super::protocol::{Reply, Serve, Served};
use super::timing;
use crate::text::millis;
use crate::text::units::duration;

/// A sleep ends late by up to about this, so the rest of a wait is spent awake.
const AWAKE: Duration = Duration::from_micros(if cfg!(windows) { 1000 } else { 200 });
/// The callers' threads get this long to start.
const LEAD: Duration = Duration::from_millis(20);

/// A caller that is free takes the next request and waits for its time, so no other thread has to hand it over.
/// Gives those that were begun before the end, in order.
pub fn serve(callers: &mut [Caller], Serve { due_ms, until_ms }: &Serve) -> Reply<Vec<Served>> {
    let next = AtomicUsize::new(0);
    let origin = Instant::now() + LEAD;
    let end = origin + duration(*until_ms);
    let share = due_ms.len() / callers.len();
    let mut all = timing::on_each(callers, |caller| {
        let mut served = Vec::with_capacity(2 * share);
        loop {
            let free = Instant::now();
            let Some(number) = (free < end).then(|| next.fetch_add(1, Ordering::Relaxed)) else { return Ok(served) };
            let Some(due) = due_ms.get(number).map(|&ms| origin + duration(ms)) else { return Ok(served) };
            let start = wait_until(due);
            caller.call(number % caller.shapes())?;
            let done = Instant::now();
            let [latency_ms, call_ms, late_ms] = [done - due, done - start, start - due.max(free)].map(millis);
            served.push((number, Served { latency_ms, call_ms, late_ms }));
        }
    })?;
    all.sort_by_key(|(number, _)| *number);
    Ok(all.into_iter().map(|(_, served)| served).collect())
}

fn wait_until(due: Instant) -> Instant {
    loop {
        let now = Instant::now();
        match due.checked_duration_since(now) {
            None => return now,
            Some(left) if left > AWAKE => std::thread::sleep(left - AWAKE),
            Some(_) => std::hint::spin_loop(),
        }
    }
}
