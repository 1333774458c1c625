//! What a program prints. Of a long text only the start and the end are kept, since errors are found there.

use std::collections::VecDeque;
use std::io::{self, PipeWriter, Read};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::text::size;

/// How long a pipe may stay open once its run is over. A process that has escaped may hold it for good.
const LAST_WORDS: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Ends {
    /// So much is kept of each end.
    most_bytes: usize,
    start: Vec<u8>,
    end: VecDeque<u8>,
    left_out: u64,
}

impl Ends {
    pub fn new(most_bytes: usize) -> Self {
        Self { most_bytes, ..Self::default() }
    }

    pub fn add(&mut self, bytes: &[u8]) {
        let (first, later) = bytes.split_at(bytes.len().min(self.most_bytes - self.start.len()));
        self.start.extend(first);
        self.end.extend(later);
        let excess = self.end.len().saturating_sub(self.most_bytes);
        self.end.drain(..excess);
        self.left_out += excess as u64;
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let gap = (self.left_out > 0).then(|| format!("\n[epbench left out {} here]\n", size(self.left_out)));
        [self.start, gap.unwrap_or_default().into_bytes(), self.end.into()].concat()
    }
}

/// Reads a pipe for as long as anything writes to it.
pub struct Listener {
    heard: Arc<Mutex<Ends>>,
    closed: Receiver<()>,
}

impl Listener {
    pub fn start(ends: Ends) -> io::Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (open, closed) = mpsc::channel();
        let heard = Arc::new(Mutex::new(ends));
        let shared = Arc::clone(&heard);
        std::thread::spawn(move || {
            let mut piece = vec![0; 1 << 16];
            while let Ok(bytes @ 1..) = reader.read(&mut piece) {
                shared.lock().unwrap_or_else(PoisonError::into_inner).add(&piece[..bytes]);
            }
            drop(open);
        });
        Ok((Self { heard, closed }, writer))
    }

    pub fn finish(self) -> Vec<u8> {
        let _ = self.closed.recv_timeout(LAST_WORDS);
        std::mem::take(&mut *self.heard.lock().unwrap_or_else(PoisonError::into_inner)).into_bytes()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_middle_of_a_long_text_goes() {
        let kept = |pieces: &[&str]| {
            let mut ends = super::Ends::new(3);
            for piece in pieces {
                ends.add(piece.as_bytes());
            }
            String::from_utf8(ends.into_bytes()).unwrap()
        };
        assert_eq!(kept(&["ab", "cdef"]), "abcdef");
        assert_eq!(kept(&["ab", &"c".repeat(5000), "xy", "z"]), "abc\n[epbench left out 5 kB here]\nxyz");
    }
}
