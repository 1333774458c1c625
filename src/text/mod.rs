//! Text on its way in from users and out to them.

#[cfg(test)]
pub mod generated;
pub mod json;
mod message;
pub mod privacy;
pub mod secrets;
pub mod shell;
pub mod units;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

pub use self::message::{Message, Piece};
pub use self::units::{
    Millis, about, amount, as_flag, count, counted, figure, millis, percent, points, roughly, signed_percent, size,
    small_percent, time, whole_percent,
};

/// Decodes a text file however an editor or a shell saved it.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Some((encoding, mark)) = Encoding::for_bom(bytes) {
        return encoding.decode_without_bom_handling(&bytes[mark..]).0;
    }
    // UTF-16 with no mark shows as a zero in every other byte of mostly Latin text.
    let head = &bytes[..bytes.len().min(4096)];
    let mostly_zero = |offset| head.iter().skip(offset).step_by(2).filter(|&&byte| byte == 0).count() * 4 > head.len();
    let encoding = match (mostly_zero(0), mostly_zero(1)) {
        (false, true) => UTF_16LE,
        (true, false) => UTF_16BE,
        _ => match std::str::from_utf8(bytes) {
            Ok(text) => return text.into(),
            Err(_) => WINDOWS_1252,
        },
    };
    encoding.decode_without_bom_handling(bytes).0
}

/// Joins each accent to its letter. macOS writes the two apart in the names of files.
pub fn composed(text: &str) -> String {
    unicode_normalization::UnicodeNormalization::nfc(text).collect()
}

/// One line that cannot move the cursor, recolour a terminal or reverse the text around it.
pub fn printable(text: &str) -> String {
    let visible = |c: char| match c {
        '\n' | '\r' | '\t' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        c if c.is_control() => '\u{fffd}',
        c => c,
    };
    text.chars().map(visible).collect()
}

/// Does what [`printable`] does, but keeps line breaks.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// A printable paragraph after `bullet`, broken between words to fit the terminal. In a file or a
/// pipe it stays one line, so that it can be searched.
pub fn wrap(text: &str, bullet: &str) -> String {
    fill(text, bullet, terminal_width().map_or(usize::MAX, |width| width.min(120)))
}

/// `None` in a file or a pipe.
pub fn terminal_width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0))
}

/// Does what [`wrap`] does, to so many columns.
pub fn fill(text: &str, bullet: &str, width: usize) -> String {
    let indent = " ".repeat(bullet.len().max(2));
    let options = textwrap::Options::new(width).initial_indent(bullet).subsequent_indent(&indent);
    lines(text, options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation)).join("\n") + "\n"
}

/// Breaks a text into printable lines. A number stays on one line with its unit.
pub fn lines(text: &str, options: textwrap::Options) -> Vec<String> {
    const UNITS: [&str; 7] = ["µs", "ms", "s", "min", "kB", "MB", "GB"];
    // A printable text has no such letter, and no line is broken at it.
    const GLUE: &str = "\u{fffe}";
    let mut glued = String::new();
    for (index, word) in printable(text).split(' ').enumerate() {
        let is_unit = UNITS.contains(&word.trim_end_matches(|letter: char| letter.is_ascii_punctuation()));
        if index > 0 {
            glued += if is_unit && glued.ends_with(|letter: char| letter.is_ascii_digit()) { GLUE } else { " " };
        }
        glued += word;
    }
    textwrap::wrap(&glued, options).iter().map(|line| line.replace(GLUE, " ")).collect()
}

/// Cuts the middle out of a long text: names mostly differ at their ends.
pub fn shorten(text: &str, limit: usize) -> String {
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= limit {
        return text.to_owned();
    }
    let tail = limit.saturating_sub(1) / 2;
    let head = limit.saturating_sub(tail + 1);
    chars[..head].iter().chain(&['…']).chain(&chars[chars.len() - tail..]).collect()
}

/// "a", "a and b", "a, b and c".
pub fn list<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// Lists only the first few of many items. A decoder has two inputs for each layer.
pub fn list_some<S: AsRef<str>>(items: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 7;
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if items.len() > SHOWN + 1 {
        let more = format!("{} more", items.len() - SHOWN);
        items.splice(SHOWN.., [more]);
    }
    list(items)
}

/// Lists the first few names, each in quotes.
pub fn quoted<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    list_some(names.into_iter().map(|name| format!("\"{}\"", name.as_ref())))
}

/// The name itself or, if that is taken, such as "name#2".
pub fn numbered(name: String, is_taken: impl Fn(&str) -> bool) -> String {
    let later = (2..).map(|number| format!("{name}#{number}"));
    std::iter::once(name.clone()).chain(later).find(|name| !is_taken(name)).unwrap_or_default()
}

/// The items in order, each once.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

/// A regular expression that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static COMPILED: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the pattern is a valid literal"));
        &*COMPILED
    }};
}
pub(crate) use regex as pattern;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "café au lait, please";
        let utf16 = |to: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to).collect::<Vec<_>>();
        let saved = [
            text.as_bytes().to_vec(),
            [b"\xef\xbb\xbf", text.as_bytes()].concat(),
            [b"\xff\xfe", &utf16(u16::to_le_bytes)[..]].concat(),
            [b"\xfe\xff", &utf16(u16::to_be_bytes)[..]].concat(),
            utf16(u16::to_le_bytes),
            b"caf\xe9 au lait, please".to_vec(),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes), text);
        }
    }

    #[test]
    fn escape_codes_are_defused() {
        assert_eq!(printable("a\x1b[31m\u{9b}\nb"), "a\u{fffd}[31m\u{fffd} b");
    }

    #[test]
    fn a_number_stays_with_its_unit() {
        assert_eq!(fill("it takes 51.2 ms, or 3 calls", "", 14), "it takes\n  51.2 ms, or\n  3 calls\n");
    }

    #[test]
    fn long_names_keep_both_ends() {
        assert_eq!(shorten("abcdefghij", 5), "ab…ij");
    }
}
