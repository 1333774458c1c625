//! Gives a file or a folder its name. epbench and the recorder both build it.

use std::io;
use std::path::Path;
use std::time::Duration;

/// Each pause is twice as long as the last, and together they take 5 s.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const PAUSES: u32 = 10;
/// Windows' numbers for "access is denied", "in use by another process" and "locked".
const HELD: [i32; 3] = [5, 32, 33];

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    // Windows also denies access where another process has made that folder first, and that will not pass.
    if from.is_dir() && to.is_dir() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    patiently(|| std::fs::rename(from, to))
}

/// On Windows a virus scanner or an indexer opens each new file for a moment, and then it cannot be moved or replaced.
pub fn patiently<T>(mut rename: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let is_held = |cause: &io::Error| cfg!(windows) && cause.raw_os_error().is_some_and(|code| HELD.contains(&code));
    for pause in 0..PAUSES {
        match rename() {
            Err(cause) if is_held(&cause) => std::thread::sleep(FIRST_PAUSE * 2u32.pow(pause)),
            outcome => return outcome,
        }
    }
    rename()
}
