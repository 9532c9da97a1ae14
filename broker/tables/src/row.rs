//! What a reader gives for each row.

use std::fmt;

use botq_protocol::NewItem;

#[derive(Debug, Clone)]
pub struct Row {
    /// The row as a spreadsheet numbers it, or the line of a JSON Lines file.
    pub number: u64,
    pub item: Result<NewItem, Box<RowError>>,
    /// The values under the columns, then any that stand outside them. For JSON Lines, the line.
    pub cells: Cells,
}

/// Why a row cannot become an item.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowError {
    pub row: u64,
    pub column: Option<String>,
    /// The start of the value at fault.
    pub value: String,
    /// What is wrong, and how to put it right.
    pub problem: String,
}

impl RowError {
    pub(crate) fn new(
        row: u64,
        column: Option<&str>,
        value: &str,
        problem: impl Into<String>,
    ) -> Box<Self> {
        let column = column.map(str::to_owned);
        Box::new(Self { row, column, value: shorten(value), problem: problem.into() })
    }
}

impl fmt::Display for RowError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {}", self.row)?;
        if let Some(column) = &self.column {
            write!(f, ", column {}", quote(column))?;
        }
        if !self.value.is_empty() {
            write!(f, ", value {:?}", self.value)?;
        }
        write!(f, ": {}", self.problem)
    }
}

impl std::error::Error for RowError {}

fn shorten(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A file's text as it may stand in a message: short, and harmless to a terminal.
pub(crate) fn quote(text: &str) -> String {
    format!("{:?}", shorten(text))
}

pub(crate) fn quote_all(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 30;
    let shown: Vec<String> = names.iter().take(SHOWN).map(|name| quote(name.as_ref())).collect();
    shown.join(", ") + if names.len() > SHOWN { ", …" } else { "" }
}

/// The texts of one row, packed so that a row costs two allocations however wide it is.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cells {
    text: String,
    ends: Vec<usize>,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The text of a cell, which is empty past the end of the row.
    pub fn get(&self, index: usize) -> &str {
        let Some(&end) = self.ends.get(index) else { return "" };
        &self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.get(index))
    }

    pub(crate) fn with_capacity(bytes: usize, cells: usize) -> Self {
        Self { text: String::with_capacity(bytes), ends: Vec::with_capacity(cells) }
    }

    pub(crate) fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    /// The size of all its texts.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    /// The cells that show something, trimmed, with their positions.
    pub(crate) fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        self.iter().map(str::trim).enumerate().filter(|(_, cell)| !cell.is_empty())
    }
}

impl<'a> FromIterator<&'a str> for Cells {
    fn from_iter<I: IntoIterator<Item = &'a str>>(texts: I) -> Self {
        let mut cells = Self::default();
        texts.into_iter().for_each(|text| cells.push(text));
        cells
    }
}

/// A row as its file holds it, before a header gives it meaning.
#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    pub number: u64,
    pub cells: Cells,
    /// The first cell that holds no usable value, and what to do about it.
    pub fault: Option<(usize, &'static str)>,
}

impl Record {
    pub fn is_blank(&self) -> bool {
        self.fault.is_none() && self.cells.is_blank()
    }
}
