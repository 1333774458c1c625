//! All that is known of this process's sessions. It is used under a lock, so nothing here is slow.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use super::clock;
use super::log::Log;
use super::memory::{GROWTH_BYTES, Memory};
use super::meter::{Key, Meter};
use super::tally::Tally;
use crate::format::{
    Activity, Fact, InputSeen, MOST_ERRORS, MOST_SESSIONS, Millis, RuntimeSeen, SessionSetup, Span, Usage,
};
use crate::system;

/// Of single inputs, in all the different shapes.
const MOST_SIZES: usize = 20_000;
/// No more are told.
const MOST_GROWTHS: usize = 1000;

/// One of the program's sessions.
#[derive(Clone, Copy)]
struct Session {
    /// The index of its tally. It is beyond them once there are too many.
    number: u16,
    /// How many sessions its tally had with it. `None` once it is known to be one of a pool.
    rank: Option<u64>,
    /// The index of its last call's span, and whether it has had a call.
    last_call: Option<usize>,
    has_run: bool,
    last_hash: u64,
    /// The time of the copies that were made for its next call.
    copies_ms: Millis,
}

/// What is wanted of a call's inputs.
pub struct Wanted {
    pub session: u16,
    pub call: u64,
    /// How long the call took.
    pub ms: Millis,
    pub new_shape: Option<u32>,
    pub slot: Option<u16>,
}

#[derive(Default)]
pub struct Process {
    pub log: Log,
    pub meter: Meter,
    pub tallies: Vec<Tally>,
    numbers: HashMap<String, u16>,
    sessions: BTreeMap<Key, Session>,
    runtime: Option<RuntimeSeen>,
    libraries: HashSet<PathBuf>,
    memory: Memory,
    cores: Option<u64>,
    sizes: usize,
    errors: usize,
    growths: usize,
}

impl Process {
    /// It keeps its parent's sessions, and has neither its files nor its threads.
    pub fn after_fork(&mut self) {
        self.log.after_fork();
        (self.meter, self.memory) = Default::default();
        self.tallies.iter_mut().for_each(|tally| tally.files.clear());
        self.sessions.values_mut().for_each(|session| session.last_call = None);
    }

    pub fn span(&mut self, activity: Activity, session: u16, count: u32, (start_ms, end_ms): (Millis, Millis)) {
        let ms = (end_ms - start_ms) as f32;
        self.log.add(Span { activity: activity.code(), session, count, start_ms, end_ms, ms, shape: 0 });
    }

    /// Whether it was told.
    pub fn error(&mut self, text: &str) -> bool {
        self.errors += 1;
        self.errors <= MOST_ERRORS && self.log.tell(&Fact::Error { text: text.chars().take(4000).collect() })
    }

    pub fn refused(&mut self, provider: String, runtime: RuntimeSeen) {
        if self.errors <= MOST_ERRORS {
            self.log.tell(&Fact::Refused { provider, runtime, search: search_path() });
        }
    }

    pub fn libraries(&mut self, mut files: Vec<PathBuf>) {
        files.retain(|file| self.libraries.insert(file.clone()));
        if !files.is_empty() {
            self.log.tell(&Fact::Libraries { files });
        }
    }

    /// Gives its number, and whether that is new. `None` if it cannot be told.
    pub fn created(&mut self, key: Key, setup: SessionSetup, runtime: &RuntimeSeen) -> Option<(u16, bool)> {
        self.sessions.remove(&key);
        let identity = serde_json::to_string(&(setup.lasting(), runtime)).ok()?;
        let known = self.numbers.get(&identity).copied();
        let next = self.tallies.len() as u16;
        let is_new = known.is_none() && self.tallies.len() < MOST_SESSIONS;
        if is_new {
            if self.runtime.replace(runtime.clone()).as_ref() != Some(runtime) {
                self.log.tell(&Fact::Runtime { runtime: runtime.clone() });
            }
            if !self.log.tell(&Fact::Session { session: next, setup, search: search_path() }) {
                return None;
            }
            self.numbers.insert(identity, next);
            self.tallies.push(Tally::default());
        }
        let number = known.unwrap_or(next);
        let rank = self.tallies.get_mut(usize::from(number)).map(|tally| {
            tally.created += 1;
            tally.created
        });
        let session = Session { number, rank, last_call: None, has_run: false, last_hash: 0, copies_ms: 0.0 };
        self.sessions.insert(key, session);
        Some((number, is_new))
    }

    pub fn released(&mut self, key: Key) {
        self.sessions.remove(&key);
    }

    /// The session `old` lost a provider in a call, and goes on as `new`.
    pub fn lost(&mut self, (old, new): (Key, Key), providers: Vec<String>, text: String) {
        if let Some(&session) = self.sessions.get(&old) {
            self.sessions.insert(new, session);
            self.log.tell(&Fact::Lost { session: session.number, providers, text });
        }
    }

    pub fn samples_next_call(&self, key: Key) -> bool {
        let tally = self.sessions.get(&key).and_then(|session| self.tallies.get(usize::from(session.number)));
        tally.is_some_and(|tally| tally.next_slot().is_some())
    }

    pub fn copied_inputs(&mut self, key: Key, ms: Millis) {
        self.sessions.entry(key).and_modify(|session| session.copies_ms += ms);
    }

    pub fn copied_outputs(&mut self, key: Key, ms: Millis) {
        if let Some(index) = self.sessions.get(&key).and_then(|session| session.last_call) {
            self.log.lengthen(index, ms);
        }
    }

    /// Gives when the call begins.
    pub fn begin_call(&mut self, key: Key, hash: u64) -> Millis {
        let now = clock::now();
        self.read_memory(now, key, hash);
        let number = self.sessions.get(&key).map_or(MOST_SESSIONS, |session| session.number.into());
        self.meter.begin_call(key, number, now, self.log.usage());
        let after = clock::now();
        if clock::was_held_up(now, after) { now } else { after }
    }

    /// `None` if it could not be recorded.
    pub fn called(&mut self, key: Key, (begun, ended): (Millis, Millis), hash: u64) -> Option<Wanted> {
        let from_bytes = self.memory.held_bytes;
        self.meter.end_call(key, ended, self.log.usage());
        self.read_memory(ended, key, hash);
        let ended = Some(clock::now()).filter(|&now| clock::was_held_up(ended, now)).unwrap_or(ended);
        let session = self.sessions.get_mut(&key)?;
        session.last_hash = hash;
        let mut wanted = Wanted { session: session.number, call: 0, ms: ended - begun, new_shape: None, slot: None };
        let mut shape = 0;
        if let Some(tally) = self.tallies.get_mut(usize::from(session.number)) {
            if !tally.shapes.contains_key(&hash) && self.sizes < MOST_SIZES {
                wanted.new_shape = Some(tally.shapes.len() as u32 + 1);
                tally.shapes.extend(wanted.new_shape.map(|number| (hash, number)));
            }
            shape = tally.shapes.get(&hash).copied().unwrap_or(0);
            wanted.call = tally.calls;
            wanted.slot = tally.next_slot();
            tally.count(ended);
            if session.rank.take_if(|rank| *rank < tally.created).is_some() {
                self.log.tell(&Fact::Pooled { session: session.number });
            }
        }
        let activity =
            if std::mem::replace(&mut session.has_run, true) { Activity::WarmCall } else { Activity::FirstCall };
        let start_ms = begun - std::mem::take(&mut session.copies_ms);
        let ms = (ended - start_ms) as f32;
        let span =
            Span { activity: activity.code(), session: session.number, count: 1, start_ms, end_ms: ended, ms, shape };
        session.last_call = Some(self.log.add(span)?);

        if from_bytes > 0 && self.memory.held_bytes > from_bytes + GROWTH_BYTES && self.growths < MOST_GROWTHS {
            self.growths += 1;
            self.log.tell(&Fact::Growth {
                session: wanted.session,
                shape,
                from_bytes,
                to_bytes: self.memory.held_bytes,
            });
        }
        Some(wanted)
    }

    pub fn new_shape(&mut self, session: u16, shape: u32, inputs: Vec<InputSeen>) {
        self.sizes += inputs.len().max(1);
        self.log.tell(&Fact::Shape { session, shape, inputs });
    }

    pub fn count_cores(&mut self) {
        self.cores = self.cores.or_else(|| Some(system::cores() as u64));
    }

    fn read_memory(&mut self, now: Millis, key: Key, hash: u64) {
        let is_other_shape = self.sessions.get(&key).is_none_or(|session| session.last_hash != hash);
        if let Some(Usage { process, .. }) = self.log.usage() {
            process.cores = self.cores.unwrap_or(0);
            self.memory.read(now, is_other_shape, process);
        }
    }
}

pub fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }).unwrap_or_default();
    let folders = std::env::split_paths(&path).filter_map(|folder| std::path::absolute(folder).ok());
    folders.filter(|folder| folder.to_str().is_some()).collect()
}
