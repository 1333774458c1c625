//! Asks epbench, and leaves it notes.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::format::orders::{self, Libraries, Note, Orders, Question, Substitute, Wish};
use crate::guarded::Guarded;
use crate::recording::kept::write_whole;
use crate::{recording, settings, system};

const MOST_NOTES: usize = 1000;

static LACKS_THE_PROVIDER: AtomicBool = AtomicBool::new(false);

/// It waits while epbench fetches what is needed. An answer stays, so only the first process of the first run waits.
pub fn ask(question: &Question) -> Option<Orders> {
    let folder = settings::get()?.steering.as_ref()?;
    if let Ok(orders) = std::fs::read(folder.join(orders::ORDERS)) {
        return serde_json::from_slice(&orders).ok();
    }
    // Java unpacks its runtime into a new folder at each start. Before its import, Python's has only a folder.
    let Question { runtime, python, libraries } = question;
    let folder_seen = (!runtime.is_native).then_some(&runtime.folder);
    let about =
        serde_json::to_vec(&(folder_seen, &runtime.version, &runtime.available, python, libraries.is_some())).ok()?;
    let orders: Orders = answer_to(folder, &format!("{:08x}", crc32fast::hash(&about)), orders::QUESTION, question)?;
    system::supply(&orders.search, &orders.preload, &folder.join(orders::PROBE));
    LACKS_THE_PROVIDER.fetch_or(orders.lacks_the_provider, Relaxed);
    Some(orders)
}

/// It waits while epbench makes that model. `key` tells the wish from any that would get another answer.
pub fn wish(key: &str, wish: &Wish) -> Option<Substitute> {
    answer_to(settings::get()?.steering.as_ref()?, key, orders::WISH, wish)
}

fn answer_to<T: DeserializeOwned>(folder: &Path, key: &str, ending: &str, question: &impl Serialize) -> Option<T> {
    let stem = folder.join(key);
    let answer = stem.with_extension(orders::ANSWER);
    if !answer.exists() {
        let text = serde_json::to_vec(question).ok()?;
        write_whole(&stem.with_extension(ending), |part| std::fs::write(part, text)).ok()?;
        while !answer.exists() && is_open(folder) {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    serde_json::from_slice::<Option<T>>(&std::fs::read(answer).ok()?).ok()?
}

/// By any of the answers so far.
pub fn lacks_the_provider() -> bool {
    LACKS_THE_PROVIDER.load(Relaxed)
}

/// What this process can find, and has loaded.
pub fn libraries() -> Libraries {
    Libraries { search: recording::search_path(), loaded: system::libraries() }
}

fn is_open(folder: &Path) -> bool {
    let is_locked = |file: File| matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock));
    File::open(folder.join(orders::OPEN)).is_ok_and(is_locked)
}

/// Gives whether it is new in this process.
pub fn note(note: Note) -> bool {
    static NOTED: Guarded<Vec<Note>> = Guarded::new(Vec::new());
    let write = |noted: &mut Vec<Note>| {
        let file = settings::get()?.steering.as_ref()?.join(orders::NOTES);
        if noted.contains(&note) || noted.len() >= MOST_NOTES {
            return None;
        }
        let line = serde_json::to_string(&note).ok()? + "\n";
        noted.push(note);
        File::options().create(true).append(true).open(file).ok()?.write_all(line.as_bytes()).ok()
    };
    NOTED.with(write).flatten().is_some()
}
