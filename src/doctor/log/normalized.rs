//! A log without its white space, frames, colour codes and letter case. One pattern then matches a message
//! that a console wrapped, that was pasted with its letters apart, or that was UTF-16 in part.

use std::ops::Range;

use crate::text::pattern;

/// Bytes between the places at which the way back to the original is noted.
const STRIDE: usize = 1024;

pub struct Normalized<'a> {
    original: &'a str,
    pub bytes: Vec<u8>,
    marks: Vec<usize>,
}

/// The places of the bytes that count, from `start` on.
fn kept(text: &[u8], start: usize) -> impl Iterator<Item = usize> {
    let mut in_escape = false;
    let mut skip = 0;
    (start..text.len()).filter(move |&at| {
        let byte = text[at];
        if skip > 0 {
            skip -= 1;
            return false;
        }
        // A colour code starts with an escape, or with what a console or a forum shows for one.
        if let Some(sign) = ["\x1b", "\u{2190}[", "\u{241b}", "\\x1b", "\\u001b"]
            .iter()
            .filter(|_| matches!(byte, 0x1b | 0xe2 | b'\\'))
            .find(|sign| text[at..].starts_with(sign.as_bytes()))
        {
            in_escape = true;
            skip = sign.len() - 1;
            return false;
        }
        if byte == 0xc2 && text.get(at + 1) == Some(&0xa0) {
            skip = 1;
            return false;
        }
        // The frame that Python's rich draws around a traceback.
        if byte == 0xe2 && matches!(text.get(at + 1), Some(0x94 | 0x95)) {
            skip = 2;
            return false;
        }
        let was_escape = in_escape;
        in_escape &= !byte.is_ascii_alphabetic() && byte != b'\n';
        !was_escape && byte > b' '
    })
}

impl<'a> Normalized<'a> {
    pub fn new(original: &'a str) -> Self {
        let mut bytes = Vec::with_capacity(original.len());
        let mut marks = Vec::new();
        for at in kept(original.as_bytes(), 0) {
            if bytes.len() % STRIDE == 0 {
                marks.push(at);
            }
            bytes.push(original.as_bytes()[at].to_ascii_lowercase());
        }
        Self { original, bytes, marks }
    }

    pub fn has_any(&self, signs: &[&str]) -> bool {
        signs.iter().any(|sign| memchr::memmem::find(&self.bytes, sign.as_bytes()).is_some())
    }

    /// Where the letter with this byte starts in the original.
    pub fn place(&self, byte: usize) -> usize {
        let mark = self.marks.get(byte / STRIDE);
        let index = mark.and_then(|&mark| kept(self.original.as_bytes(), mark).nth(byte % STRIDE));
        self.original.floor_char_boundary(index.unwrap_or(usize::MAX))
    }

    /// Where a part lies in the original.
    pub fn span(&self, part: Range<usize>) -> Range<usize> {
        self.place(part.start)..self.original.ceil_char_boundary(self.place(part.end - 1) + 1)
    }

    /// A part as it was written, with its capitals and the spaces that a path has.
    pub fn written(&self, part: Range<usize>) -> String {
        let Some(&mark) = self.marks.get(part.start / STRIDE) else { return String::new() };
        let text = self.original.as_bytes();
        let indices: Vec<usize> = kept(text, mark).skip(part.start % STRIDE).take(part.len()).collect();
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
