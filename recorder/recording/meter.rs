//! Processor time in calls and between them, of the process and of each session's pool of threads.
//!
//! The clocks are read where a call begins or ends. A reading is a system call for each thread, so where calls are
//! short they are read in bursts. Only a stretch with a reading at both ends says what the pools did.

use super::clock;
use crate::format::{Millis, ProcessUsage, Usage};
use crate::system::{self, ThreadClock};

/// Readings take at most one part in so many of the program's time.
const TIME_PER_COST: f64 = 400.0;
/// The readings that may be saved up for one burst.
const BURST: f64 = 6.0;
/// A reading counts as no longer than this, so that even those that are held up come about once a second.
const MOST_COST_MS: Millis = 2.5;
/// A thread that did less than this share of the work of its pool's busiest one is not counted.
const WORKING: f64 = 0.1;

/// The address of one of the program's sessions.
pub type Key = usize;

struct Pool {
    key: Key,
    session: usize,
    threads: Vec<Thread>,
    /// Its processor time between the last two readings.
    latest_ms: Millis,
}

struct Thread {
    id: u32,
    clock: ThreadClock,
    reading_ms: Millis,
    in_calls_ms: Millis,
}

/// What has happened since the last reading.
#[derive(Default)]
struct Stretch {
    in_calls_ms: Millis,
    between_calls_ms: Millis,
    all_ms: Millis,
    parts: u32,
    /// A reading at one of its ends was held up, so the pools may have done a call's work in it.
    is_disturbed: bool,
}

#[derive(Default)]
pub struct Meter {
    /// The sessions of the calls in flight, with their numbers.
    calls: Vec<(Key, usize)>,
    creations: usize,
    creations_overlap: bool,
    has_called: bool,
    pools: Vec<Pool>,
    boundary_ms: Millis,
    stretch: Stretch,
    cpu_ms: Millis,
    /// The time up to which readings have been paid for, what one costs, and whether a burst is going on.
    paid_until_ms: Millis,
    cost_ms: Millis,
    is_in_burst: bool,
}

impl Meter {
    pub fn begin_call(&mut self, key: Key, session: usize, now: Millis, usage: Option<&mut Usage>) {
        self.boundary(now, usage);
        self.calls.push((key, session));
        self.has_called = true;
    }

    pub fn end_call(&mut self, key: Key, now: Millis, usage: Option<&mut Usage>) {
        self.boundary(now, usage);
        if let Some(index) = self.calls.iter().position(|call| call.0 == key) {
            self.calls.swap_remove(index);
        }
    }

    pub fn begin_creation(&mut self, usage: Option<&mut Usage>) {
        self.boundary(clock::now(), usage);
        self.creations_overlap = self.creations > 0;
        self.creations += 1;
    }

    /// Whether it was the only one.
    pub fn end_creation(&mut self, usage: Option<&mut Usage>) -> bool {
        self.boundary(clock::now(), usage);
        self.creations = self.creations.saturating_sub(1);
        !self.creations_overlap
    }

    pub fn add_pool(&mut self, key: Key, session: usize, ids: impl Iterator<Item = u32>) {
        self.pools.retain(|pool| pool.key != key);
        let is_free = |id: &u32| !self.pools.iter().flat_map(|pool| &pool.threads).any(|thread| thread.id == *id);
        let open = |id| {
            let clock = ThreadClock::open(id)?;
            Some(Thread { id, reading_ms: clock.read()?, clock, in_calls_ms: 0.0 })
        };
        let threads = ids.filter(is_free).filter_map(open).collect();
        self.pools.push(Pool { key, session, threads, latest_ms: 0.0 });
    }

    fn boundary(&mut self, now: Millis, usage: Option<&mut Usage>) {
        let ms = (now - self.boundary_ms).max(0.0);
        self.boundary_ms = self.boundary_ms.max(now);
        self.stretch.all_ms += ms;
        self.stretch.parts += 1;
        if !self.calls.is_empty() {
            self.stretch.in_calls_ms += ms;
        } else if self.is_between_calls() {
            self.stretch.between_calls_ms += ms;
        }

        let saved_up_ms = BURST * TIME_PER_COST * self.cost_ms;
        self.is_in_burst = now >= self.paid_until_ms + if self.is_in_burst { 0.0 } else { saved_up_ms / 2.0 };
        if !self.is_in_burst {
            return;
        }
        let Some(usage) = usage else { return };
        self.read(usage);
        // The cost moves by steps. One reading that was held up must not stop them for long, and where threads
        // outnumber cores, one that was not held up must not bring them back.
        let cost_ms = clock::now() - now;
        self.cost_ms = cost_ms.max(0.8 * self.cost_ms).min((2.0 * self.cost_ms).clamp(0.01, MOST_COST_MS));
        self.paid_until_ms = self.paid_until_ms.max(now - saved_up_ms) + TIME_PER_COST * self.cost_ms;
    }

    fn is_between_calls(&self) -> bool {
        self.has_called && self.calls.is_empty() && self.creations == 0
    }

    fn read(&mut self, usage: &mut Usage) {
        let mut stretch = std::mem::take(&mut self.stretch);
        let is_metered = stretch.parts == 1 && self.creations == 0;
        let has_call = |key| self.calls.iter().any(|call| call.0 == key);
        // First, since Linux brings a running thread's time up to date only when its own clock is read.
        self.pools.iter_mut().for_each(|pool| pool.read(is_metered && has_call(pool.key)));
        self.pools.retain(|pool| !pool.threads.is_empty());
        let cpu_ms = system::processor_ms();
        let now = clock::now();
        if clock::was_held_up(self.boundary_ms, now) {
            let ms = now - std::mem::replace(&mut self.boundary_ms, now);
            stretch.in_calls_ms += ms;
            stretch.all_ms += ms;
            stretch.is_disturbed = true;
            self.stretch.is_disturbed = true;
        }
        let used_ms = cpu_ms - std::mem::replace(&mut self.cpu_ms, cpu_ms);
        stretch.share_out(used_ms, &mut usage.process);
        usage.process.cpu_ms = cpu_ms;
        if !is_metered {
            return;
        }
        if self.is_between_calls() && !stretch.is_disturbed {
            usage.process.metered_between_calls_ms += stretch.all_ms;
            self.pools.iter().for_each(|pool| usage.sessions[pool.session].idle_cpu_ms += pool.latest_ms);
        }
        let others_ms: Millis = self.pools.iter().filter(|pool| !has_call(pool.key)).map(|pool| pool.latest_ms).sum();
        for (index, &(_, session)) in self.calls.iter().enumerate() {
            let is_counted = self.calls[..index].iter().any(|call| call.1 == session);
            if let Some(session_usage) = usage.sessions.get_mut(session)
                && !is_counted
            {
                session_usage.metered_ms += stretch.all_ms;
                session_usage.cpu_ms += used_ms;
                session_usage.other_pools_cpu_ms += others_ms;
            }
        }
        for pool in self.pools.iter().filter(|pool| has_call(pool.key)) {
            let session_usage = &mut usage.sessions[pool.session];
            session_usage.pool_cpu_ms += pool.latest_ms;
            session_usage.pool_threads = pool.working();
        }
    }
}

impl Stretch {
    /// By their lengths, which is exact for a stretch of one part.
    fn share_out(&self, cpu_ms: Millis, process: &mut ProcessUsage) {
        let cores = if self.all_ms > 0.0 { cpu_ms / self.all_ms } else { 0.0 };
        process.cpu_in_calls_ms += cores * self.in_calls_ms;
        process.cpu_between_calls_ms += cores * self.between_calls_ms;
        process.between_calls_ms += self.between_calls_ms;
    }
}

impl Pool {
    /// Forgets the threads that have ended.
    fn read(&mut self, was_in_a_call: bool) {
        self.latest_ms = 0.0;
        self.threads.retain_mut(|thread| {
            let Some(reading_ms) = thread.clock.read() else { return false };
            let used_ms = (reading_ms - std::mem::replace(&mut thread.reading_ms, reading_ms)).max(0.0);
            self.latest_ms += used_ms;
            thread.in_calls_ms += if was_in_a_call { used_ms } else { 0.0 };
            true
        });
    }

    fn working(&self) -> u64 {
        let most_ms = self.threads.iter().map(|thread| thread.in_calls_ms).fold(0.0, f64::max);
        self.threads.iter().filter(|thread| thread.in_calls_ms > WORKING * most_ms).count() as u64
    }
}
