//! JSON for people to read.

use regex::Captures;
use serde::Serialize;

use super::pattern;

/// Indented JSON that is safe to print on a terminal, with each list of numbers on one line.
pub fn text(value: &impl Serialize) -> String {
    // It fails only for a path that is not Unicode, and paths come here as text.
    let text = serde_json::to_string_pretty(value).unwrap_or_default() + "\n";
    let one_line = |list: &Captures| {
        format!("[{}]", list[0].trim_matches(['[', ']']).split_whitespace().collect::<Vec<_>>().join(" "))
    };
    let text = pattern!(r"\[\n[-+.,0-9e \n]+\]").replace_all(&text, one_line);
    // JSON allows the eight-bit control codes as they are, and terminals obey them.
    let escaped = |code: &Captures| code[0].chars().map(|c| format!("\\u{:04x}", c as u32)).collect::<String>();
    pattern!(r"[\x7f-\x9f]").replace_all(&text, escaped).into_owned()
}

/// JSON on one line, for another program.
pub fn line(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// JSON with some of its texts changed. `change` is given each, after the key that it belongs to. For a key, that is
/// `None`.
pub fn with_texts(json: &str, mut change: impl FnMut(Option<&str>, &str) -> Option<String>) -> String {
    let mut key = String::new();
    let one = |found: &Captures| {
        let text: String = serde_json::from_str(&found[1]).unwrap_or_default();
        let changed = change(found[2].is_empty().then_some(&key), &text);
        if !found[2].is_empty() {
            key = text;
        }
        changed.map_or(found[0].to_owned(), |changed| self::text(&changed).trim_end().to_owned() + &found[2])
    };
    pattern!(r#"("(?:[^"\\]|\\.)*")((?: *:)?)"#).replace_all(json, one).into_owned()
}

/// What a variant without fields is called in JSON, such as "first-result".
pub fn name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn numbers_share_a_line_and_everything_reads_back() {
        let value = json!({"ms": [1.5, 2], "none": [], "deep": [{"n": 1}, [3], "\u{9b}", null, true]});
        let written = text(&value);
        assert!(written.contains("\"ms\": [1.5, 2],\n") && written.contains("\\u009b"), "{written}");
        assert_eq!(serde_json::from_str::<Value>(&written).unwrap(), value);
    }
}
