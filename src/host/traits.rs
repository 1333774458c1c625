//! All that measuring needs of a machine and of a worker, so that tests can script both.

use std::collections::BTreeMap;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::meter::Meter;
use crate::failure::Code;
use crate::worker::protocol::{Ask, Command, Fault, Reply, Stage};

/// What a process that loads a runtime finds around it.
#[derive(Debug, Clone, Default)]
pub struct Surroundings {
    /// Goes in front of the library search path.
    pub search: Vec<PathBuf>,
    /// Leaves this process's own search path out, and its current folder if there is one for `caches`.
    pub isolated: bool,
    /// A private folder for on-disk caches.
    pub caches: Option<PathBuf>,
    pub variables: BTreeMap<String, String>,
}

// The public `Stopwatch` holds both, and so has their auto traits.
pub trait Host: Send + Sync + RefUnwindSafe {
    /// `origin` is the start of the comparison's clock.
    fn spawn(&self, surroundings: &Surroundings, origin: Instant) -> Reply<Box<dyn Worker>>;
    /// It stands still while this process is suspended.
    fn now(&self) -> Instant;
    /// For how long this process has been suspended so far.
    fn suspended(&self) -> Duration;
    fn meter(&self) -> Option<Meter>;
    /// The free memory, in bytes.
    fn free_memory(&self) -> u64;
}

/// It ends when it is dropped.
pub trait Worker: Send + UnwindSafe + RefUnwindSafe {
    /// Sends a command, and sleeps until the line that answers it.
    fn exchange(&mut self, command: Command) -> Reply<String>;
    fn suspend(&mut self);
    fn resume(&mut self);
    /// Lets it exit by itself, so that drivers write their caches.
    fn retire(&mut self);
    /// Waits until it is gone, so that its teardown overlaps no timing. Gives all the time spent waiting for it.
    fn end(&mut self) -> Duration;
    /// Ends it, and gives what it printed last.
    fn last_lines(&mut self) -> Vec<String>;
}

impl dyn Host {
    /// Starts a worker for one command.
    pub fn ask<C: Ask>(&self, surroundings: &Surroundings, command: C) -> Reply<C::Answer> {
        self.spawn(surroundings, self.now())?.attempt(|worker| worker.ask(command))
    }
}

impl dyn Worker {
    pub fn ask<C: Ask>(&mut self, command: C) -> Reply<C::Answer> {
        serde_json::from_str(&self.exchange(command.into())?).unwrap_or_else(|cause| {
            Err(Stage::Process.fault(Code::Crashed.because(format!("the worker's reply was garbled ({cause})"))))
        })
    }

    /// If a step fails, the worker is ended and the fault gets its last lines.
    pub fn attempt<T>(&mut self, steps: impl FnOnce(&mut Self) -> Reply<T>) -> Reply<T> {
        steps(self).map_err(|fault| Fault { log: self.last_lines(), ..fault })
    }
}
