//! Shared state that can neither hang nor crash the program.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

/// Tries that only give way to other threads, and then tries a millisecond apart.
const QUICK_TRIES: u32 = 100;
const SLOW_TRIES: u32 = 1000;

/// `None` after a panic.
pub fn safely<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// A lock's owner can be gone for good: after a fork, or while Windows ends a process. So nobody waits for ever.
#[derive(Default)]
pub struct Guarded<T> {
    state: Mutex<T>,
    seems_abandoned: AtomicBool,
}

impl<T> Guarded<T> {
    pub const fn new(state: T) -> Self {
        Self { state: Mutex::new(state), seems_abandoned: AtomicBool::new(false) }
    }

    /// `None` if the state cannot be had.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        safely(|| self.lock().map(|mut state| work(&mut state))).flatten()
    }

    fn lock(&self) -> Option<MutexGuard<'_, T>> {
        for tries in 0..QUICK_TRIES + SLOW_TRIES {
            match self.state.try_lock() {
                Ok(state) => {
                    self.seems_abandoned.store(false, Relaxed);
                    return Some(state);
                }
                Err(TryLockError::Poisoned(_)) => return None,
                Err(_) if self.seems_abandoned.load(Relaxed) => return None,
                Err(_) if tries < QUICK_TRIES => std::thread::yield_now(),
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
        self.seems_abandoned.store(true, Relaxed);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_stays_inside_and_its_state_is_never_used_again() {
        let count = Guarded::new(1);
        assert_eq!(count.with(|count| *count), Some(1));
        assert_eq!(count.with(|_| panic!("a fault in the recorder")), None::<()>);
        assert_eq!(count.with(|count| *count), None);
    }

    #[test]
    fn a_lock_that_is_not_given_back_is_given_up() {
        let count = Guarded::new(1);
        let held = count.state.lock().unwrap();
        assert_eq!(count.with(|count| *count), None);
        assert!(count.seems_abandoned.load(Relaxed), "so that no later call waits");
        drop(held);
        assert_eq!(count.with(|count| *count), Some(1));
        assert!(!count.seems_abandoned.load(Relaxed));
    }
}
