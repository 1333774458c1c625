//! Keeps what Python compiles of the recorder's modules, since compiling them takes longer than all their other work
//! at a start. Whatever fails here only has them compiled again.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::{cache, files};

const PYTHONS_FOLDER: &str = "__pycache__";
/// Python knows a source by its size and its time, so each copy gets the same one.
const WRITTEN: Duration = Duration::from_secs(1_700_000_000);

pub struct Bytecode {
    beside_sources: PathBuf,
    kept: PathBuf,
}

impl Bytecode {
    /// Puts what was kept for these very sources beside them, in `folder`.
    pub fn restore(folder: &Path, sources: &[(&str, &[u8])]) -> Self {
        let mut checksum = crc32fast::Hasher::new();
        for (name, source) in sources {
            checksum.update(source);
            let file = File::options().write(true).open(folder.join(name));
            let _ = file.and_then(|file| file.set_modified(SystemTime::UNIX_EPOCH + WRITTEN));
        }
        let kept = cache::root().join("bytecode").join(format!("{:08x}", checksum.finalize()));
        let beside_sources = folder.join(PYTHONS_FOLDER);
        copy_missing(&kept, &beside_sources, |file, bytes| std::fs::write(file, bytes));
        Self { beside_sources, kept }
    }

    pub fn keep(&self) {
        // A part of a file must never be kept.
        copy_missing(&self.beside_sources, &self.kept, files::replace);
    }
}

fn copy_missing(from: &Path, to: &Path, write: fn(&Path, &[u8]) -> io::Result<()>) {
    for file in files::entries(from).into_iter().filter(|file| file.extension() == Some("pyc".as_ref())) {
        let copy = to.join(files::name_of(&file));
        if !copy.exists() {
            let _ = std::fs::create_dir_all(to).and_then(|()| write(&copy, &std::fs::read(&file)?));
        }
    }
}
