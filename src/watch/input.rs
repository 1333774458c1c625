//! What is piped into epbench, for each of a program's runs.
//!
//! It is passed on as it comes, and kept. A later run gets what is kept, and then whatever comes after it. So no run
//! waits for input that its program does not read.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::launch::TICK;
use crate::error::{Error, Result};
use crate::{cache, os};

const MOST_BYTES: u64 = 1 << 30;
const PIECE_BYTES: usize = 1 << 16;

pub enum ProgramInput {
    Nothing,
    /// A copy, so that each run has a file too, and begins at its start.
    File(PathBuf),
    Pipe(Arc<Mutex<Spool>>),
}

pub struct Spool {
    path: PathBuf,
    file: File,
    bytes: u64,
    coming: Receiver<Vec<u8>>,
    failure: Option<Error>,
}

/// A run is fed for as long as this lives.
pub struct Feeding {
    _alive: Arc<()>,
}

impl ProgramInput {
    /// `folder` is for the copy.
    pub fn of_epbench(folder: &Path) -> Result<Self> {
        if io::stdin().is_terminal() {
            return Ok(Self::Nothing);
        }
        let path = folder.join("input");
        let unwritable = |cause| cache::unwritable(&path, cause);
        let mut file = File::options().create_new(true).read(true).append(true).open(&path).map_err(unwritable)?;
        if let Some(bytes) = os::standard_input_file().and_then(|file| file.metadata().ok()).map(|about| about.len()) {
            if bytes > MOST_BYTES {
                return Err(too_long());
            }
            io::copy(&mut io::stdin().take(bytes), &mut file).map_err(unwritable)?;
            return Ok(Self::File(path));
        }
        let (sender, coming) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            let mut piece = vec![0; PIECE_BYTES];
            while let Ok(bytes @ 1..) = io::stdin().read(&mut piece) {
                sender.send(piece[..bytes].to_vec()).ok()?;
            }
            Some(())
        });
        Ok(Self::Pipe(Arc::new(Mutex::new(Spool { path, file, bytes: 0, coming, failure: None }))))
    }

    pub fn for_a_run(&self) -> io::Result<(Stdio, Feeding)> {
        let alive = Arc::new(());
        let stream = match self {
            Self::Nothing => Stdio::null(),
            Self::File(file) => File::open(file)?.into(),
            Self::Pipe(spool) => {
                let (reader, writer) = io::pipe()?;
                let spool = Arc::clone(spool);
                let run = Arc::downgrade(&alive);
                std::thread::spawn(move || feed(&spool, writer, &run));
                reader.into()
            }
        };
        Ok((stream, Feeding { _alive: alive }))
    }

    /// Fails if a run's input was cut short.
    pub fn check(&self) -> Result<()> {
        let Self::Pipe(spool) = self else { return Ok(()) };
        spool.lock().unwrap_or_else(PoisonError::into_inner).failure.clone().map_or(Ok(()), Err)
    }
}

/// Passes the input on to the program, until that input or the run ends.
fn feed(spool: &Mutex<Spool>, mut program: io::PipeWriter, run: &Weak<()>) -> Option<()> {
    let mut given = 0;
    while run.strong_count() > 0 {
        let piece = spool.lock().ok()?.piece_after(given)?;
        program.write_all(&piece).ok()?;
        given += piece.len() as u64;
    }
    Some(())
}

impl Spool {
    /// `None` at the end of the input. It is empty if nothing more has come yet.
    fn piece_after(&mut self, given: u64) -> Option<Vec<u8>> {
        let piece = if given < self.bytes {
            self.kept_after(given)
        } else {
            match self.coming.recv_timeout(TICK) {
                Ok(piece) => self.keep(piece),
                Err(RecvTimeoutError::Timeout) => Ok(Vec::new()),
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        };
        piece.map_err(|failure| self.failure = Some(failure)).ok()
    }

    fn kept_after(&mut self, given: u64) -> Result<Vec<u8>> {
        let mut piece = vec![0; PIECE_BYTES.min((self.bytes - given) as usize)];
        let read = self.file.seek(SeekFrom::Start(given)).and_then(|_| self.file.read_exact(&mut piece));
        read.map(|()| piece).map_err(|cause| Error::unreadable(&self.path, cause))
    }

    fn keep(&mut self, piece: Vec<u8>) -> Result<Vec<u8>> {
        if self.bytes + piece.len() as u64 > MOST_BYTES {
            return Err(too_long());
        }
        self.file.write_all(&piece).map_err(|cause| cache::unwritable(&self.path, cause))?;
        self.bytes += piece.len() as u64;
        Ok(piece)
    }
}

fn too_long() -> Error {
    Error::input("standard input has more than 1 GB, which is the most that is kept for each run; give less")
}
