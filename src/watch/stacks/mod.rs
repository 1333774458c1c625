//! Samples the program's own stacks while it runs. A language that cannot be sampled gives no ticks, and no error.

mod blame;
#[cfg(any(windows, target_os = "linux"))]
mod confirmed;
mod dotnet;
mod node;
#[cfg(any(windows, target_os = "linux"))]
mod python;
mod shared;
mod slices;
mod tick;

use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

pub use self::blame::blame;
use self::shared::{Shared, THREAD_NAME};
pub use self::slices::slices;
pub use self::tick::Tick;
use super::lines::Tail;
use crate::recorder::{PROGRAMS, Started};
use crate::text::Millis;

/// How often new processes are looked for.
const LOOK_EVERY: Duration = Duration::from_millis(15);
/// So many processes are sampled at once. Each further one would add to the cost.
const MOST_AT_ONCE: usize = 32;
/// After the program's end, a sampler has so long to hand in its last ticks.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct StackSampler {
    shared: Shared,
    ticks: mpsc::Receiver<Tick>,
    events: PathBuf,
}

impl StackSampler {
    pub fn start(events: &Path, begun: Instant) -> Self {
        let (sender, ticks) = mpsc::channel();
        let shared = Shared { begun, is_over: Arc::default(), ticks: sender, pythons: Arc::default() };
        let (folder, for_the_thread) = (events.to_owned(), shared.clone());
        std::thread::spawn(move || look_for_processes(&folder, &for_the_thread));
        Self { shared, ticks, events: events.to_owned() }
    }

    /// Gives the ticks in the order of their times. `begun_ms` is the program's start, since 1970.
    pub fn stop(self, begun_ms: Millis) -> Vec<Tick> {
        let Self { shared, ticks, events } = self;
        shared.end();
        let until = Instant::now() + PATIENCE;
        let next = || ticks.recv_timeout(until.saturating_duration_since(Instant::now())).ok();
        let mut all: Vec<_> = std::iter::from_fn(next).chain(node::ticks(&events, begun_ms)).collect();
        all.sort_by(|one, other| one.at_ms.total_cmp(&other.at_ms));
        all
    }
}

fn look_for_processes(events: &Path, shared: &Shared) {
    let mut programs = Tail::new(events.join(PROGRAMS));
    #[cfg(any(windows, target_os = "linux"))]
    let mut pythons = Tail::new(events.join(crate::recorder::PYTHONS));
    let mut samplers: Vec<JoinHandle<()>> = Vec::new();
    while shared.pause(LOOK_EVERY) {
        samplers.retain(|sampler| !sampler.is_finished());
        // Each has a thread, so that neither a process that hangs nor a panic in a library stops the others.
        let mut start = |sample: Box<dyn FnOnce(&Shared) + Send>| {
            if samplers.len() < MOST_AT_ONCE {
                let shared = shared.clone();
                samplers
                    .extend(std::thread::Builder::new().name(THREAD_NAME.to_owned()).spawn(move || sample(&shared)));
            }
        };
        #[cfg(any(windows, target_os = "linux"))]
        for started in pythons.new_lines() {
            start(Box::new(move |shared| python::sample(&started, shared)));
        }
        let started = programs.new_lines::<Started>().into_iter().filter(|one| dotnet::may_be(&one.file));
        for process in started.filter_map(|one| one.process) {
            start(Box::new(move |shared| dotnet::sample(process, shared)));
        }
    }
}
