//! What a logger puts before and after every line, and so in the middle of a message that it folds.

use crate::text::pattern;

const WIDEST: usize = 200;

/// The text with spaces for its margins, so that every place in it stays. `None` if it has none.
pub fn blanked(text: &str) -> Option<String> {
    let mut blanked = String::with_capacity(text.len());
    let mut above = "";
    let mut has_margins = false;
    for line in text.split_inclusive('\n') {
        let left = margin(above.as_bytes(), line.as_bytes());
        // Python's rich names the caller at the right of a message's first line.
        let has_caller = line.trim_end().ends_with(|last: char| last.is_ascii_digit());
        let caller = has_caller.then(|| pattern!(r"(?-u) \w+\.py:\d+\s*$").find(&line[left..])).flatten();
        let right = caller.map_or(line.len(), |caller| left + caller.start());
        blanked += &" ".repeat(left);
        blanked += &line[left..right];
        blanked.extend(line[right..].chars().map(|letter| if letter == '\n' { letter } else { ' ' }));
        has_margins |= left > 0 || right < line.len();
        above = if line.trim().is_empty() { above } else { line };
    }
    has_margins.then_some(blanked)
}

/// How much of a line is like the start of the one above it, any number being like any other.
fn margin(mut above: &[u8], line: &[u8]) -> usize {
    let token = |rest: &[u8]| rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut at = 0;
    let mut margin = 0;
    while at < WIDEST
        && let (Some(theirs), Some(&byte)) = (above.first(), line.get(at))
    {
        if byte.is_ascii_digit() && theirs.is_ascii_digit() {
            above = &above[token(above)..];
            at += token(&line[at..]);
            continue;
        }
        if byte == b'\n' || *theirs != byte {
            break;
        }
        above = &above[1..];
        at += 1;
        // It ends at a sign, after a time, or at the indent that pytest's `E` has.
        match byte {
            b'|' | b':' | b']' | b'>' | b')' => margin = at,
            b' ' | b'\t' if at >= 8 && matches!(line[at - 2], b'0'..=b'9' | b'Z') => margin = at,
            b' ' if line[..at].ends_with(b"E   ") => margin = at,
            _ => {}
        }
    }
    margin
}
