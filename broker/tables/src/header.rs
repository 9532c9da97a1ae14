//! Finds a table's header among its first rows, and names its columns.

use std::collections::{HashMap, HashSet};

use botq_protocol::Refusal;

use crate::Result;
use crate::row::{Record, quote, quote_all};

/// How far down a header is looked for, and how many rows are passed over without asking.
const MOST_TITLE_ROWS: usize = 20;
const MOST_DETAIL_ROWS: usize = 6;

/// Which of `rows`, none of them blank, is the header. Refuses where a person would have to look.
pub fn find(rows: &[Record]) -> Result<usize> {
    let widths: Vec<usize> = rows.iter().map(|row| row.cells.filled().count()).collect();
    for index in (1..rows.len().min(MOST_TITLE_ROWS + 1)).rev() {
        let (row, below, width) = (&rows[index], &rows[index + 1..], widths[index]);
        let above = widths[..index].iter().copied().max().unwrap_or(0);
        if width < above || row.cells.filled().any(|(_, cell)| is_unlike_a_name(cell)) {
            continue;
        }
        let set_apart = row.number > rows[index - 1].number + 1;
        let heads_values = row.cells.filled().any(|(column, _)| holds_values(below, column));
        let wide_below = widths[index + 1..].iter().filter(|&&width| width > 1).count();
        let under_title = above == 1 && width > 1 && wide_below * 2 >= below.len();
        let signs = [set_apart, heads_values, under_title].into_iter().filter(|&sign| sign).count();
        // Titles, and pairs such as `Exported by, Ann`, can be passed over; a table cannot.
        let only_details = above <= 2 && index <= MOST_DETAIL_ROWS && !is_table(&rows[..index]);
        if width > above && signs >= 2 && only_details && (index == 1 || !below.is_empty()) {
            return Ok(index);
        }
        let over_table = under_title && (index == 1 || !below.is_empty());
        if over_table || (heads_values && (set_apart || width > above)) {
            let (first, other) = (rows[0].number, row.number);
            return Err(Refusal::invalid(format!(
                "the header could be row {first} ({}) or row {other} ({}); \
                 say which with --header-row {first} or --header-row {other}",
                show(&rows[0]),
                show(row),
            )));
        }
    }
    match rows {
        [first, second, ..] if is_like(first, second) => Err(Refusal::invalid(format!(
            "row {0} ({1}) looks like data, not a header; use --header-row 0 if there is no \
             header, or --header-row {0} if this is it",
            first.number,
            show(first),
        ))),
        _ => Ok(0),
    }
}

fn show(row: &Record) -> String {
    quote_all(&row.cells.filled().take(4).map(|(_, cell)| cell).collect::<Vec<_>>())
}

/// Whether the text is a number, date or the like.
pub fn is_value(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
}

/// Years are the one kind of number that often names a column.
fn is_unlike_a_name(cell: &str) -> bool {
    is_value(cell) && !matches!(cell.parse(), Ok(1900..=2100))
}

fn holds_values(rows: &[Record], column: usize) -> bool {
    let cells = rows.iter().map(|row| row.cells.get(column).trim());
    let mut filled = cells.filter(|cell| !cell.is_empty()).peekable();
    filled.peek().is_some() && filled.all(is_value)
}

/// Whether the first row names several columns, of which one holds values.
fn is_table(rows: &[Record]) -> bool {
    let names = || rows[0].cells.filled();
    names().count() > 1
        && !names().any(|(_, cell)| is_unlike_a_name(cell) || cell.ends_with(':'))
        && names().any(|(column, _)| holds_values(&rows[1..], column))
}

/// Whether `first` has values, and has them just where `second` does.
fn is_like(first: &Record, second: &Record) -> bool {
    let agrees = |(column, cell)| is_value(first.cells.get(column)) == is_value(cell);
    first.cells.filled().any(|(_, cell)| is_unlike_a_name(cell))
        && second.cells.filled().all(agrees)
}

/// The positions and distinct names of the columns. One without a name counts only if it lies
/// within `reach` and `rows` have something in it.
pub fn columns(
    header: &Record,
    rows: &[Record],
    reach: usize,
    notes: &mut Vec<String>,
) -> (Vec<usize>, Vec<String>) {
    let used = rows.iter().chain([header]).flat_map(|row| row.cells.filled());
    let used: HashSet<usize> = used.map(|(position, _)| position).collect();
    let positions: Vec<usize> = (0..reach).filter(|position| used.contains(position)).collect();

    let written: HashSet<&str> = header.cells.filled().map(|(_, name)| name).collect();
    let mut uses = HashMap::<String, usize>::new();
    let mut name_column = |&position: &usize| {
        let given = header.cells.get(position).trim();
        let stem = if given.is_empty() { format!("column_{}", position + 1) } else { given.into() };
        loop {
            let count = *uses.entry(stem.clone()).and_modify(|count| *count += 1).or_insert(1);
            let name = if count == 1 { stem.clone() } else { format!("{stem}_{count}") };
            if name == given {
                return name;
            }
            if !written.contains(name.as_str()) {
                let why = if given.is_empty() { "has no name" } else { "repeats a name" };
                notes.push(format!(
                    "column {} {why}, and is called {}",
                    position + 1,
                    quote(&name)
                ));
                return name;
            }
        }
    };
    let names = positions.iter().map(&mut name_column).collect();
    (positions, names)
}
