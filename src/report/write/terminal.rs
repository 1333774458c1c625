//! A document as plain text. Neither a command nor a name is ever cut or broken.

use unicode_width::UnicodeWidthStr;

use crate::report::document::{Content, Document, Level, Section};
use crate::report::table::Table;
use crate::text::{self, Piece, printable, printable_lines};

const WIDEST: usize = 100;
const SHORT_NAME: usize = 12;

pub fn write(document: &Document, level: Level) -> String {
    let block = |block: &Section| {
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
    let span = |(index, span): (usize, &Piece)| match span {
        Piece::Words(words) => paragraph(words, if index == 0 { bullet } else { "  " }),
        Piece::Command(line) => format!("    {}\n", printable(line)),
    };
    match content {
        Content::Headline(words) | Content::Remark(words) => paragraph(words, ""),
        Content::Lines(lines) | Content::Warnings(lines) => {
            lines.iter().flat_map(|line| line.0.iter().enumerate().map(span)).collect()
        }
        Content::Table(rows) => table(rows),
        Content::Code(code) => printable_lines(code),
        Content::Chart { .. } => String::new(),
    }
}

/// A name that leaves its figures no room stands on a line of its own. In a wide table, a heading takes two lines.
pub fn table(table: &Table) -> String {
    let lines = std::iter::once(&table.header).chain(&table.rows);
    let mut lines: Vec<Vec<String>> = lines.map(|line| line.iter().map(|cell| printable(cell)).collect()).collect();
    if room_for_names(&lines) < SHORT_NAME.min(cell_widths(&lines, 0).max().unwrap_or(0)) {
        let halves = lines[0].iter().map(|heading| heading.rsplit_once(' ').unwrap_or(("", heading)));
        let (above, below): (Vec<_>, Vec<_>) =
            halves.map(|(above, below)| (above.to_owned(), below.to_owned())).unzip();
        lines.splice(..1, [above, below].into_iter().filter(|line| line.iter().any(|cell| !cell.is_empty())));
    }

    let mut widths = widths(&lines);
    let room = room_for_names(&lines);
    if room > 0 && !widths.is_empty() {
        widths[0] = cell_widths(&lines, 0).filter(|&width| width <= room).max().unwrap_or(0);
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

fn cell_widths(lines: &[Vec<String>], column: usize) -> impl Iterator<Item = usize> {
    lines.iter().filter_map(move |line| Some(line.get(column)?.width()))
}

fn widths(lines: &[Vec<String>]) -> Vec<usize> {
    (0..lines.first().map_or(0, Vec::len)).map(|column| cell_widths(lines, column).max().unwrap_or(0)).collect()
}

fn room_for_names(lines: &[Vec<String>]) -> usize {
    text::terminal_width().unwrap_or(WIDEST).saturating_sub(widths(lines).iter().skip(1).map(|width| width + 2).sum())
}
