//! The folder that holds fetched packages, built models and each run's scratch files.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Error, ErrorKind, Result};
use crate::files;

pub fn root() -> PathBuf {
    match std::env::var_os("EPBENCH_CACHE").filter(|path| !path.is_empty()) {
        Some(path) => files::resolve(path),
        None => dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("epbench"),
    }
}

/// A folder of the cache, created if it is absent.
pub fn folder(name: &str) -> Result<PathBuf> {
    let path = root().join(name);
    std::fs::create_dir_all(&path).map_err(|cause| unwritable(&path, cause))?;
    Ok(path)
}

/// Where the hashes of models are noted.
pub fn hashes() -> PathBuf {
    root().join("hashes")
}

/// Makes the error for a path in the cache, or in the temporary folder.
pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    let temporary = if cfg!(windows) { "TMP" } else { "TMPDIR" };
    let variable = if path.starts_with(root()) { "EPBENCH_CACHE" } else { temporary };
    let path = path.display();
    let message = format!("cannot write {path}: {cause}; free some space there, or set {variable} to another folder");
    Error::new(ErrorKind::Output, message)
}

/// Takes the folder's name away first, so that an interrupted removal leaves no half package.
pub fn remove(folder: &Path) -> Result<()> {
    let scratch = Scratch::new()?;
    files::rename(folder, &scratch.path().join("removed")).map_err(|cause| unwritable(folder, cause))
}

/// A private folder that goes when it is dropped. One left by a killed process, with perhaps half
/// an engine in it, is never read again, and the next run removes it.
#[derive(Debug)]
pub struct Scratch {
    // Declared first, so that it is closed before the folder is removed.
    _lock: File,
    folder: TempDir,
}

const LOCK: &str = "in-use";

impl Scratch {
    pub fn new() -> Result<Self> {
        // A read-only cache still serves its packages.
        let in_cache = folder("scratch").ok().and_then(|parent| {
            sweep(&parent);
            Self::inside(&parent).ok()
        });
        let fallback = std::env::temp_dir();
        in_cache.map_or_else(|| Self::inside(&fallback).map_err(|cause| unwritable(&fallback, cause)), Ok)
    }

    fn inside(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("epbench-").tempdir_in(parent)?;
        // Locked before it gets the name that a sweep looks for.
        let new = folder.path().join("new");
        let lock = File::create(&new)?;
        let _ = lock.try_lock();
        files::rename(&new, &folder.path().join(LOCK))?;
        Ok(Self { _lock: lock, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.path().join(name);
        std::fs::write(&path, bytes).map_err(|cause| unwritable(&path, cause))?;
        Ok(path)
    }

    pub fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let path = self.path().join(name);
        std::fs::create_dir_all(&path).map_err(|cause| unwritable(&path, cause))?;
        Ok(path)
    }
}

fn sweep(parent: &Path) {
    for folder in files::entries(parent) {
        if File::options().write(true).open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}
