//! A table of plain text cells, which each output escapes in its own way.

use unicode_width::UnicodeWidthStr;

use crate::text::{printable, shorten};

const WIDEST_NAME: usize = 48;

#[derive(Debug, Clone, Default)]
pub struct Table {
    /// Empty for a list of names and values.
    pub header: Vec<String>,
    /// A row of two cells in a wider table is a name and a remark that spans the rest.
    pub rows: Vec<Vec<String>>,
    /// How many columns at the left hold words; the rest hold figures.
    pub words: usize,
}

impl Table {
    pub fn new<S: AsRef<str>>(
        header: impl IntoIterator<Item = S>,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            header: header.into_iter().map(|title| title.as_ref().to_owned()).collect(),
            rows: rows.into_iter().collect(),
            words: 1,
        }
    }

    pub fn with_words(self, words: usize) -> Self {
        Self { words, ..self }
    }

    pub fn is_remark(&self, row: &[String]) -> bool {
        row.len() == 2 && self.header.len() != 2
    }

    /// Aligned for a terminal.
    pub fn to_text(&self) -> String {
        let clean = |row: &Vec<String>| {
            row.iter()
                .enumerate()
                .map(|(column, cell)| shorten(&printable(cell), if column == 0 { WIDEST_NAME } else { usize::MAX }))
                .collect()
        };
        let lines: Vec<Vec<String>> =
            std::iter::once(&self.header).filter(|header| !header.is_empty()).chain(&self.rows).map(clean).collect();
        let width = |column: usize| {
            lines
                .iter()
                .filter(|line| column == 0 || !self.is_remark(line))
                .filter_map(|line| line.get(column))
                .map(|cell| cell.width())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.header.len().max(2)).map(width).collect();
        let line = |cells: &Vec<String>| {
            let padded = cells.iter().zip(&widths).enumerate().map(|(column, (cell, width))| {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if column < self.words || self.is_remark(cells) {
                    format!("{cell}{padding}")
                } else {
                    format!("{padding}{cell}")
                }
            });
            padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
        };
        lines.iter().map(line).collect()
    }
}
