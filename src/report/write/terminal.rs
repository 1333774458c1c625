//! A document as plain text. Neither a command nor a name is ever cut or broken.

use unicode_width::UnicodeWidthStr;

use crate::report::document::{Block, Content, Document, Level};
use crate::report::table::Table;
use crate::text::{self, Span, printable, printable_lines};

const WIDEST: usize = 100;

pub fn write(document: &Document, level: Level) -> String {
    let block = |block: &Block| {
        let title = block.title.iter().map(|title| paragraph(&format!("{title}:"), ""));
        // Under a title, each line is an item of a list.
        let bullet = if block.title.is_some() { "- " } else { "" };
        title.chain(block.contents.iter().map(|one| content(one, bullet))).collect::<String>()
    };
    document.up_to(level).map(block).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn paragraph(words: &str, bullet: &str) -> String {
    text::fill(words, bullet, text::terminal_width().map_or(WIDEST, |width| width.min(WIDEST)))
}

fn content(content: &Content, bullet: &str) -> String {
    let span = |(place, span): (usize, &Span)| match span {
        Span::Words(words) => paragraph(words, if place == 0 { bullet } else { "  " }),
        Span::Command(line) => format!("    {}\n", printable(line)),
    };
    match content {
        Content::Headline(words) | Content::Remark(words) => paragraph(words, ""),
        Content::Lines(lines) | Content::Warnings(lines) => {
            lines.iter().flat_map(|line| line.0.iter().enumerate().map(span)).collect()
        }
        Content::Table(own) => table(own),
        Content::Code(code) => printable_lines(code),
        Content::Chart { .. } => String::new(),
    }
}

/// A name that leaves its figures no room stands on a line of its own.
pub fn table(table: &Table) -> String {
    let lines = std::iter::once(&table.header).chain(&table.rows);
    let lines: Vec<Vec<String>> = lines.map(|line| line.iter().map(|cell| printable(cell)).collect()).collect();
    let cell_widths = |column: usize| lines.iter().map(move |line| line[column].width());
    let mut widths: Vec<_> = (0..table.header.len()).map(|column| cell_widths(column).max().unwrap_or(0)).collect();
    let room =
        text::terminal_width().unwrap_or(WIDEST).saturating_sub(widths.iter().skip(1).map(|width| width + 2).sum());
    if room > 0 && !widths.is_empty() {
        widths[0] = cell_widths(0).filter(|&width| width <= room).max().unwrap_or(0);
    }

    let line = |cells: &Vec<String>| {
        let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
            match width.checked_sub(cell.width()) {
                None => format!("{cell}\n{}", " ".repeat(width)),
                Some(padding) if column < table.words => format!("{cell}{}", " ".repeat(padding)),
                Some(padding) => format!("{}{cell}", " ".repeat(padding)),
            }
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    lines.iter().map(line).collect()
}
