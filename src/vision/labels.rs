//! Class names from a user's file.

use std::path::Path;

use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::Metadata;
use crate::text::{self, pattern};

const LARGEST_FILE: u64 = 50_000_000;

/// Reads one name a line, a JSON or Python list or map, a Hugging Face `config.json`, or Ultralytics' YAML.
pub fn read(path: &Path) -> Result<Vec<String>> {
    let unreadable = |cause| Error::unreadable(path, cause);
    let refuse = || {
        let fix = "write one class name a line, in the model's order";
        Error::input(format!("{} is not a list of labels; {fix}", path.display()))
    };
    if std::fs::metadata(path).map_err(unreadable)?.len() > LARGEST_FILE {
        return Err(refuse());
    }
    parse(&text::decode(&std::fs::read(path).map_err(unreadable)?)).filter(|names| !names.is_empty()).ok_or_else(refuse)
}

fn parse(text: &str) -> Option<Vec<String>> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{1a}');
    // Pasted from a chat or a web page, with its code fence.
    let fenced = pattern!(r"(?s)^```\w*(.*)```$").captures(text).and_then(|found| found.get(1));
    let text = fenced.map_or(text, |inside| inside.as_str().trim());
    if text.contains('\0') {
        return None;
    }
    if pattern!(r"(?m)^names\s*:").is_match(text) {
        return from_json(&serde_norway::from_str(text).ok()?);
    }
    if text.starts_with('{') || pattern!(r#"^\[\s*["']"#).is_match(text) {
        return serde_json::from_str(text).map_or_else(|_| Metadata::class_names(text), |json| from_json(&json));
    }
    let lines: Vec<&str> = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).collect();
    // "0 cat", "0: cat" and "0,cat", but only if every line counts up from zero.
    let numbered = lines.iter().enumerate().map(|(index, line)| {
        let found = pattern!(r"^(\d+)\s*[\s:,;]\s*(.+)$").captures(line)?;
        (found[1].parse() == Ok(index)).then(|| found[2].to_owned())
    });
    let plain = || lines.iter().map(|line| pattern!(r"^n\d{8}\s+").replace(line, "").into_owned()).collect();
    Some(numbered.collect::<Option<_>>().unwrap_or_else(plain))
}

fn from_json(json: &Value) -> Option<Vec<String>> {
    // Keras lists a WordNet id before each name, and YAML needs no quotes around a name such as 7.
    let name = |value: &Value| match value.as_array().and_then(|parts| parts.last()).unwrap_or(value) {
        Value::String(name) => Some(name.clone()),
        other @ (Value::Number(_) | Value::Bool(_)) => Some(other.to_string()),
        _ => None,
    };
    let inner = ["id2label", "names", "label2id", "class_to_idx"].iter().find_map(|key| json.get(key));
    match inner.filter(|inner| inner.is_array() || inner.is_object()).unwrap_or(json) {
        Value::Array(names) => names.iter().map(name).collect(),
        Value::Object(pairs) => Metadata::by_number(
            &pairs.iter().map(|(key, value)| Some([key.clone(), name(value)?])).collect::<Option<Vec<_>>>()?,
        ),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_label_files_are_read() {
        let files = [
            "cat\r\nhot dog\r\n\r\n",
            "```json\n[\"cat\", \"hot dog\"]\n```\n",
            "0: cat\n1: hot dog",
            "n01440764 cat\nn01443537 hot dog\n",
            r#"["cat", "hot dog"]"#,
            r#"{"id2label": {"1": "hot dog", "0": "cat"}}"#,
            "{0: 'cat',\n 1: 'hot dog'}",
            r#"{"hot dog": 1, "cat": 0}"#,
            "{'cat': 0, 'hot dog': 1}",
            "# Pets\npath: ../pets\nnc: 2\nnames:\n  0: cat # small\n  1: hot dog\n",
            "train: a\r\nnames: ['cat', 'hot dog']\r\n",
            "names:\n- cat\n- hot dog\nval: b\n",
        ];
        for text in files {
            assert_eq!(parse(text).unwrap(), ["cat", "hot dog"], "{text}");
        }
        assert_eq!(parse("7 up\n20 euro").unwrap(), ["7 up", "20 euro"]);
        assert_eq!(parse("names: {0: 7, 1: no}").unwrap(), ["7", "no"]);
        assert_eq!(parse(r#"{"names": 1, "ages": 0}"#).unwrap(), ["ages", "names"]);
    }
}
