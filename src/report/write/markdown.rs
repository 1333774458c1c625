//! A document as Markdown, for a ticket or a pull request.

use crate::report::document::{Content, Document, Level, Section};
use crate::report::table::Table;
use crate::text::{Message, Piece, printable, printable_lines};

pub fn write(document: &Document) -> String {
    let block = |block: &Section| {
        let title = block.title.iter().map(|title| format!("### {}\n", escape(title)));
        title.chain(block.contents.iter().filter_map(content)).collect::<Vec<_>>().join("\n")
    };
    let mut parts: Vec<_> = document.up_to(Level::Summary).map(block).collect();
    // A recommendation comes even before the title.
    let opening = document.blocks.iter().take_while(|block| block.is_recommendation()).count();
    parts.insert(opening, format!("## {}\n", escape(&document.title)));
    parts.join("\n")
}

fn content(content: &Content) -> Option<String> {
    Some(match content {
        Content::Headline(words) => format!("**{}**\n", escape(words)),
        Content::Lines(lines) | Content::Warnings(lines) => lines.iter().map(item).collect(),
        Content::Remark(words) => format!("{}\n", escape(words)),
        Content::Table(rows) => table(rows),
        Content::Code(code) => fenced(printable_lines(code).trim_end(), ""),
        Content::Chart { .. } => return None,
    })
}

fn item(message: &Message) -> String {
    let span = |(index, span): (usize, &Piece)| match span {
        // A leading sign would start a list within the list.
        Piece::Words(words) => {
            let words = escape(words);
            let escape = if words.starts_with(['-', '+']) { "\\" } else { "" };
            format!("{} {escape}{words}\n", if index == 0 { "-" } else { " " })
        }
        Piece::Command(line) => fenced(&printable(line), "  "),
    };
    message.0.iter().enumerate().map(span).collect()
}

/// Its fence is longer than any run of marks in it.
fn fenced(code: &str, indent: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{indent}{fence}\n{indent}{code}\n{indent}{fence}\n")
}

fn table(table: &Table) -> String {
    let line = |cells: &Vec<String>| {
        format!("| {} |\n", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    };
    let rule = (0..table.header.len()).map(|column| if column < table.words { ":--" } else { "--:" }.to_owned());
    [&table.header, &rule.collect()].into_iter().chain(&table.rows).map(line).collect()
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).trim().chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '!' | '@' => escaped.extend(['\\', c]),
            c => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_code_and_no_name_can_end_it() {
        let message = Message::from("-a_b; run:").command("epbench '```\n<b>'".to_owned());
        assert_eq!(item(&message), "- \\-a\\_b; run:\n  ````\n  epbench '``` <b>'\n  ````\n");
    }
}
