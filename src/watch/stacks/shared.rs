//! What the samplers of a program's processes have in common.

use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::tick::Tick;

/// The name of each thread that samples.
pub const THREAD_NAME: &str = "stacks";

#[derive(Clone)]
pub struct Shared {
    pub begun: Instant,
    /// Whether the program has ended, and what wakes the samplers then.
    pub is_over: Arc<(Mutex<bool>, Condvar)>,
    pub ticks: mpsc::Sender<Tick>,
    /// How many of Python's processes are being sampled. They share the cost.
    pub pythons: Arc<AtomicU32>,
}

impl Shared {
    /// Sleeps, and gives whether the program still runs.
    pub fn pause(&self, time: Duration) -> bool {
        let (is_over, woken) = &*self.is_over;
        let wait = |is_over| woken.wait_timeout_while(is_over, time, |is_over: &mut bool| !*is_over).ok();
        is_over.lock().ok().and_then(wait).is_some_and(|(is_over, _)| !*is_over)
    }

    pub fn end(self) {
        let (is_over, woken) = &*self.is_over;
        *is_over.lock().unwrap_or_else(PoisonError::into_inner) = true;
        woken.notify_all();
    }
}
