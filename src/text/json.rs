//! JSON for people to read.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter};

/// Indented JSON that is safe to print on a terminal, with each list of numbers on one line.
pub fn text(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    // Writing to memory fails only for a path that is not Unicode, and paths come here as text.
    let _ = value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, Layout::default()));
    String::from_utf8_lossy(&bytes).into_owned() + "\n"
}

/// What a variant without fields is called in JSON, such as "first-result".
pub fn name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// Delays each array element's line break until it is known not to be a number.
#[derive(Default)]
struct Layout {
    pretty: PrettyFormatter<'static>,
    /// Set between the start of an element and its first token: whether it is the first element.
    pending: Option<bool>,
    inline: bool,
}

impl Layout {
    fn before_number<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.inline = self.pending.is_some();
        if self.pending.take() == Some(false) { writer.write_all(b", ") } else { Ok(()) }
    }

    fn before_other<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.inline = false;
        self.pending.take().map_or(Ok(()), |first| self.pretty.begin_array_value(writer, first))
    }
}

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty)?) $(after $before:ident)?;)*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, writer: &mut W $(, $name: $type)?) -> io::Result<()> {
            $(self.$before(writer)?;)?
            self.pretty.$method(writer $(, $name)?)
        }
    )*};
}

impl Formatter for Layout {
    forward! {
        write_f64(value: f64) after before_number;
        write_u64(value: u64) after before_number;
        write_u32(value: u32) after before_number;
        write_i64(value: i64) after before_number;
        write_null() after before_other;
        write_bool(value: bool) after before_other;
        begin_string() after before_other;
        begin_array() after before_other;
        begin_object() after before_other;
        end_object();
        begin_object_key(first: bool);
        begin_object_value();
        end_object_value();
        end_array_value();
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, _: &mut W, first: bool) -> io::Result<()> {
        self.pending = Some(first);
        Ok(())
    }

    fn end_array<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        if std::mem::take(&mut self.inline) {
            self.pretty.end_array(&mut io::sink())?;
            return writer.write_all(b"]");
        }
        self.pretty.end_array(writer)
    }

    /// JSON allows the eight-bit control codes as they are, and terminals obey them.
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        fragment.chars().try_for_each(|c| {
            if c.is_control() { write!(writer, "\\u{:04x}", c as u32) } else { write!(writer, "{c}") }
        })
    }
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
