//! A log without its white space, frames, colour codes and letter case. One pattern then matches a message
//! that a console wrapped, that was pasted with its letters apart, or that was UTF-16 in part.

use std::ops::Range;

use crate::text::pattern;

/// The longest stretch. The way back to the original is walked from the start of one.
const STRIDE: usize = 1024;

pub struct Normalized<'a> {
    original: &'a str,
    pub bytes: Vec<u8>,
    stretches: Vec<Stretch>,
}

/// A part of the original that has no colour code and no frame.
struct Stretch {
    original: Range<usize>,
    /// Where it begins once it is normalized.
    start: usize,
}

fn is_kept(byte: u8) -> bool {
    byte > b' '
}

impl<'a> Normalized<'a> {
    pub fn new(original: &'a str) -> Self {
        // A colour code starts with an escape, or with what a console or a forum shows for one. Python's rich draws a
        // frame around a traceback.
        let decoration = pattern!(r"(?:\x1b|←\[|␛|\\x1b|\\u001b)[^A-Za-z\n]*[A-Za-z]?|[\x{2500}-\x{257f}\xa0]+");
        let end = original.len()..original.len();
        let mut bytes = vec![0; original.len()];
        let mut stretches = Vec::new();
        let (mut read, mut written) = (0, 0);
        for skipped in decoration.find_iter(original).map(|found| found.range()).chain([end]) {
            for from in (read..skipped.start).step_by(STRIDE) {
                let stretch = from..skipped.start.min(from + STRIDE);
                stretches.push(Stretch { original: stretch.clone(), start: written });
                // A branch on each byte would be guessed wrong at every space.
                for &byte in &original.as_bytes()[stretch] {
                    bytes[written] = byte;
                    written += usize::from(is_kept(byte));
                }
            }
            read = skipped.end;
        }
        bytes.truncate(written);
        bytes.make_ascii_lowercase();
        Self { original, bytes, stretches }
    }

    /// Where each byte lies in the original, from this one on.
    fn places(&self, byte: usize) -> impl Iterator<Item = usize> {
        let index = self.stretches.partition_point(|stretch| stretch.start <= byte).saturating_sub(1);
        let before = byte - self.stretches.get(index).map_or(0, |stretch| stretch.start);
        let all = self.stretches[index..].iter().flat_map(|stretch| stretch.original.clone());
        all.filter(|&at| is_kept(self.original.as_bytes()[at])).skip(before)
    }

    pub fn has_any(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| memchr::memmem::find(&self.bytes, sign.as_bytes()).is_some())
    }

    /// Where the letter with this byte starts in the original.
    pub fn place(&self, byte: usize) -> usize {
        self.original.floor_char_boundary(self.places(byte).next().unwrap_or(usize::MAX))
    }

    /// Where a part lies in the original.
    pub fn span(&self, part: Range<usize>) -> Range<usize> {
        self.place(part.start)..self.original.ceil_char_boundary(self.place(part.end - 1) + 1)
    }

    /// A part as it was written, with its capitals and the spaces that a path has.
    pub fn written(&self, part: Range<usize>) -> String {
        let text = self.original.as_bytes();
        let indices: Vec<usize> = self.places(part.start).take(part.len()).collect();
        let gap = |pair: &[usize]| &text[pair[0] + 1..pair[1]];
        let is_spaced = indices.windows(2).filter(|pair| gap(pair).starts_with(b" ")).count() * 2 > indices.len();
        let mut written: Vec<u8> = indices.first().map(|&at| text[at]).into_iter().collect();
        for pair in indices.windows(2) {
            let spaces = gap(pair).iter().filter(|&&byte| byte == b' ').count();
            if spaces > usize::from(is_spaced) && !gap(pair).contains(&b'\n') {
                written.push(b' ');
            }
            written.push(text[pair[1]]);
        }
        // JSON and Python's repr double each backslash. A shared folder's path begins with two.
        let text = String::from_utf8_lossy(&written);
        let text = text.trim_matches(['"', '\'', '`']);
        let host = pattern!(r"(?i)^(?:\\+\?\\+)?UNC\\+|^\\{2,}").replace(text, "\0");
        pattern!(r"\\{2,}").replace_all(&host, r"\").replacen('\0', r"\\", 1)
    }
}
