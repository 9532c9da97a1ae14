//! Aligned columns for people to read. Every cell is escaped here.

use console::{Alignment, measure_text_width, pad_str};

use super::text::escape;

/// Laid out a page at a time, so that a list of any length starts at once and needs little memory.
pub struct Table {
    /// Taken by the first page.
    header: Option<Vec<String>>,
    widths: Vec<usize>,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        let header = header.iter().map(|name| name.to_uppercase()).collect();
        Self { header: Some(header), widths: Vec::new() }
    }

    /// The lines of these rows. Columns only ever widen from one page to the next.
    pub fn page(&mut self, rows: impl IntoIterator<Item = Vec<String>>) -> String {
        let escaped = |row: Vec<String>| row.iter().map(|cell| escape(cell)).collect();
        let rows: Vec<Vec<String>> =
            self.header.take().into_iter().chain(rows).map(escaped).collect();
        for row in &rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        rows.iter().map(|row| self.line(row)).collect()
    }

    fn line(&self, row: &[String]) -> String {
        let Some((last, others)) = row.split_last() else { return "\n".into() };
        let mut line = String::new();
        for (cell, &width) in others.iter().zip(&self.widths) {
            line += &pad_str(cell, width + 2, Alignment::Left, None);
        }
        line += last;
        line.truncate(line.trim_end().len());
        line + "\n"
    }
}

/// A name and a value on each line, leaving out the empty values.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    let mut table = Table { header: None, widths: Vec::new() };
    table.page(given.map(|(name, value)| vec![name.into(), value]))
}

/// A table after an empty line, or nothing if it has no rows.
pub fn section(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() {
        String::new()
    } else {
        format!("\n{}", Table::new(header).page(rows))
    }
}

/// At most `length` characters of `text`, ending in `…` if there were more.
pub fn shorten(text: &str, length: usize) -> String {
    match text.chars().nth(length) {
        Some(_) => text.chars().take(length.saturating_sub(1)).chain(['…']).collect(),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_their_width_on_screen() {
        let row = |key: &str| vec![key.to_string(), "x".to_string()];
        let mut table = Table::new(&["key", "data"]);
        assert_eq!(
            table.page([row("請求書"), row("a\nb")]),
            "KEY     DATA\n請求書  x\na\\nb    x\n"
        );
        assert_eq!(table.page([row("c")]), "c       x\n");
    }
}
