//! A table of plain text cells, which each output escapes in its own way.

pub const ABSENT: &str = "-";

#[derive(Debug, Clone, Default)]
pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// How many columns at the left hold words; the rest hold figures.
    pub words: usize,
}

pub fn line<const N: usize>(name: &str, cells: [String; N]) -> Vec<String> {
    std::iter::once(name.to_owned()).chain(cells).collect()
}

impl Table {
    /// A column whose cells are all empty is left out, and any other empty cell is marked.
    pub fn new<'a>(header: impl IntoIterator<Item = &'a str>, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        let rows: Vec<_> = rows.into_iter().collect();
        let cell = |row: &[String], column: usize| row.get(column).filter(|cell| !cell.is_empty()).cloned();
        let is_filled = |(column, _): &(usize, &str)| rows.iter().any(|row| cell(row, *column).is_some());
        let (columns, header): (Vec<_>, Vec<_>) = header.into_iter().enumerate().filter(is_filled).unzip();
        let shown =
            |row: &Vec<String>| columns.iter().map(|&column| cell(row, column).unwrap_or(ABSENT.to_owned())).collect();
        let header = header.into_iter().map(str::to_owned).collect();
        Self { header, rows: rows.iter().map(shown).collect(), words: 1 }
    }

    pub fn with_words(self, words: usize) -> Self {
        Self { words, ..self }
    }
}
