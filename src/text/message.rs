//! Sentences with the commands that they name. Each output shows a command so that it can be copied whole.

use std::fmt;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message(pub Vec<Span>);

#[derive(Debug, Clone, PartialEq)]
pub enum Span {
    Words(String),
    Command(String),
}

impl Message {
    /// Adds more to the same paragraph.
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        for span in more.into().0 {
            match (self.0.last_mut(), span) {
                (Some(Span::Words(words)), Span::Words(more)) => *words = format!("{words} {more}"),
                (_, span) => self.0.push(span),
            }
        }
        self
    }

    pub fn command(mut self, line: String) -> Self {
        self.0.push(Span::Command(line));
        self
    }

    pub fn has_command(&self) -> bool {
        self.0.iter().any(|span| matches!(span, Span::Command(_)))
    }

    /// A fix as records and captures store it, with each command between backticks.
    pub fn from_stored(text: &str) -> Self {
        let span = |(place, part): (usize, &str)| match part.trim_start_matches(['.', ',']).trim() {
            "" => None,
            _ if place % 2 == 1 => Some(Span::Command(part.to_owned())),
            words => Some(Span::Words(words.to_owned())),
        };
        Self(text.split('`').enumerate().filter_map(span).collect())
    }
}

impl From<String> for Message {
    fn from(words: String) -> Self {
        Self(vec![Span::Words(words)])
    }
}

impl From<&str> for Message {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

/// On one line. A command that other text follows stands between backticks.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().enumerate().map(|(place, span)| match span {
            Span::Command(line) if place + 1 < self.0.len() => format!("`{line}`"),
            Span::Command(text) | Span::Words(text) => text.clone(),
        });
        f.write_str(&parts.collect::<Vec<_>>().join(" "))
    }
}

impl serde::Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
