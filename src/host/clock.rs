//! Time that stands still while this process is suspended, by Ctrl-Z or with the whole machine.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(250);
/// No signal tells of every kind of suspension, but each makes a tick this late.
const LATE: Duration = Duration::from_millis(750);

#[derive(Debug, Clone)]
pub struct HostClock(Arc<Mutex<ClockReading>>);

#[derive(Debug, Clone, Copy)]
struct ClockReading {
    taken: Instant,
    suspended: Duration,
}

impl HostClock {
    pub fn start() -> Self {
        let clock = Self(Arc::new(Mutex::new(ClockReading { taken: Instant::now(), suspended: Duration::ZERO })));
        let ticking = Arc::downgrade(&clock.0);
        std::thread::spawn(move || {
            while ticking.upgrade().map(|clock| Self(clock).read()).is_some() {
                std::thread::sleep(TICK);
            }
        });
        clock
    }

    pub fn now(&self) -> Instant {
        let reading = self.read();
        reading.taken - reading.suspended
    }

    /// For how long this process has been suspended so far.
    pub fn suspended(&self) -> Duration {
        self.read().suspended
    }

    fn read(&self) -> ClockReading {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        if now - last.taken > LATE {
            let step = now - last.taken;
            last.suspended += step;
        }
        last.taken = now;
        *last
    }
}
