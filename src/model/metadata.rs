//! A model's metadata, which Ultralytics writes as Python literals.

use std::collections::BTreeMap;

use py_literal::Value;

use super::onnx::MetadataEntry;

/// Marks a model whose weights are random.
pub const UNTRAINED: (&str, &str) = ("epbench.weights", "untrained");
/// Names the preprocessing preset of a built-in model.
pub const PRESET: &str = "epbench.preprocess";
/// A list of class names longer than this is not believed.
const MOST_CLASSES: usize = 1 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Metadata {
    pub task: Option<String>,
    /// The height and the width of its images.
    pub image_size: Option<(usize, usize)>,
    pub names: Vec<String>,
    pub preset: Option<String>,
    pub untrained: bool,
    pub has_stride: bool,
}

impl Metadata {
    pub(super) fn of(entries: &[MetadataEntry]) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let entries: BTreeMap<_, _> = entries.iter().map(|entry| (text(&entry.key), text(&entry.value))).collect();
        Self {
            task: entries.get("task").cloned(),
            image_size: entries.get("imgsz").and_then(|text| image_size(text)),
            names: entries.get("names").and_then(|text| Self::class_names(text)).unwrap_or_default(),
            preset: entries.get(PRESET).cloned(),
            untrained: entries.get(UNTRAINED.0).is_some_and(|weights| weights == UNTRAINED.1),
            has_stride: entries.contains_key("stride"),
        }
    }

    /// Adds what another export of the model says of its images, where this one says nothing.
    pub fn completed_by(mut self, other: &Self) -> Self {
        if self.task.is_none() && self.preset.is_none() {
            self.task = other.task.clone();
            self.preset = other.preset.clone();
        }
        if self.names.is_empty() {
            self.names.clone_from(&other.names);
        }
        Self { image_size: self.image_size.or(other.image_size), ..self }
    }

    /// Reads `{0: 'cat', 1: "Jo's dog"}`, `{'cat': 0}` or `['cat', 'dog']`.
    pub fn class_names(text: &str) -> Option<Vec<String>> {
        let name = |value: &Value| value.as_string().cloned().unwrap_or_else(|| value.to_string());
        match literal(text)? {
            Value::List(names) | Value::Tuple(names) => Some(names.iter().map(name).collect()),
            Value::Dict(pairs) => {
                Self::by_number(&pairs.iter().map(|(key, value)| [name(key), name(value)]).collect::<Vec<_>>())
            }
            _ => None,
        }
    }

    /// Lays out pairs of a number and a name, in either order, as a list. A number that is skipped gets an empty name.
    pub fn by_number(pairs: &[[String; 2]]) -> Option<Vec<String>> {
        let lay_out = |number: usize| {
            let mut names = Vec::new();
            for pair in pairs {
                let index = pair[number].parse().ok().filter(|&index: &usize| index < MOST_CLASSES)?;
                names.resize(names.len().max(index + 1), String::new());
                names[index].clone_from(&pair[1 - number]);
            }
            Some(names)
        };
        lay_out(0).or_else(|| lay_out(1))
    }
}

fn literal(text: &str) -> Option<Value> {
    // The parser recurses and backtracks, and no value that is read here nests.
    let outside_strings = crate::text::pattern!(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*""#).replace_all(text, "");
    (outside_strings.matches(['[', '(', '{']).count() <= 1)
        .then(|| text.trim().replace(['\r', '\n'], " ").parse().ok())?
}

fn image_size(text: &str) -> Option<(usize, usize)> {
    let side = |value: &Value| usize::try_from(value.as_integer()?).ok().filter(|&side| side > 0);
    match literal(text)? {
        Value::List(sides) | Value::Tuple(sides) => Some((side(sides.first()?)?, side(sides.last()?)?)),
        square => Some((side(&square)?, side(&square)?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_literals_are_read() {
        let names = Metadata::class_names(r#"{1: "Jo's [dog]", 0: 'caf\xe9', 3: '猫'}"#).unwrap();
        assert_eq!(names, ["café", "Jo's [dog]", "", "猫"]);
        assert_eq!(
            ["[480, 640]", "(480, 640)", "224"].map(image_size),
            [Some((480, 640)), Some((480, 640)), Some((224, 224))]
        );
    }

    #[test]
    fn absurd_values_are_ignored() {
        assert_eq!(Metadata::class_names("{99999999999: 'x'}"), None);
        assert_eq!(Metadata::class_names(&"[".repeat(100_000)), None);
    }
}
