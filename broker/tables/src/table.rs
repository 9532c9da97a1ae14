//! Turns the records of a delimited file or a sheet into items.

use std::collections::VecDeque;

use botq_protocol::{NewItem, Refusal};

use crate::mapping::{Mapping, Value};
use crate::reader::Rows;
use crate::row::Record;
use crate::{Cells, DoubtfulRows, ImportOptions, Progress, Result, Row, RowError, header};

/// The header is judged by this many rows, or by as many as fit in these bytes.
const SAMPLE_ROWS: usize = 1000;
const SAMPLE_BYTES: usize = 4 << 20;
const GAP_ROWS: u64 = 3;
const TOTAL_LABELS: &[&str] =
    &["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"];

/// The rows of a file that are not blank.
pub trait Records: Send {
    /// In a sheet, cells cannot slip into the wrong column, and empty rows can end the table.
    const IS_SHEET: bool;

    fn next_record(&mut self) -> Result<Option<Record>>;
    fn progress(&self) -> Progress;
    fn notes(&self) -> Vec<String>;
}

pub struct Table<R> {
    records: R,
    ahead: VecDeque<Record>,
    columns: Vec<String>,
    /// Where each column lies in a record.
    positions: Vec<usize>,
    /// Each column's `"name":`, encoded once.
    prefixes: Vec<String>,
    mapping: Mapping,
    below_gap: Option<DoubtfulRows>,
    totals_row: Option<DoubtfulRows>,
    last_row: u64,
    /// How many rows end before the last column, and the first that does.
    short_rows: Option<(u64, u64)>,
    notes: Vec<String>,
}

impl<R: Records> Table<R> {
    pub fn new(mut records: R, options: &ImportOptions) -> Result<Self> {
        let mut notes = Vec::new();
        let mut sample = read_sample(&mut records, options.header_row.unwrap_or(0))?;
        let end = if R::IS_SHEET { first_table_end(&sample) } else { sample.len() };
        let header = take_header(&mut sample, end, options.header_row, &mut notes)?;
        let reach = match options.header_row {
            _ if R::IS_SHEET => crate::COLUMNS,
            Some(0) => sample[0].cells.len(),
            _ => header.cells.len(),
        };
        let last_row = if header.number == 0 { sample[0].number } else { header.number };
        let mut body = &sample[..];
        if R::IS_SHEET && options.below_gap != Some(DoubtfulRows::Include) {
            let above = std::iter::once(last_row).chain(body.iter().map(|row| row.number));
            let joined = above.zip(body).take_while(|(above, row)| !is_gap(*above, row.number));
            body = &body[..joined.count()];
        }
        let (positions, columns) = header::columns(&header, body, reach, &mut notes);
        let prefix = |name: &String| format!("{}:", serde_json::Value::from(name.as_str()));
        Ok(Self {
            records,
            last_row,
            ahead: sample.into(),
            prefixes: columns.iter().map(prefix).collect(),
            mapping: Mapping::new(&columns, options)?,
            columns,
            positions,
            below_gap: options.below_gap,
            totals_row: options.totals_row,
            short_rows: None,
            notes,
        })
    }

    fn peek(&mut self) -> Result<Option<&Record>> {
        if self.ahead.is_empty() {
            self.ahead.extend(self.records.next_record()?);
        }
        Ok(self.ahead.front())
    }

    /// The number of the table's next row, unless the table has ended.
    fn upcoming(&mut self) -> Result<Option<u64>> {
        let Some(number) = self.peek()?.map(|record| record.number) else { return Ok(None) };
        if !R::IS_SHEET || !is_gap(self.last_row, number) {
            return Ok(Some(number));
        }
        match self.below_gap {
            Some(DoubtfulRows::Include) => Ok(Some(number)),
            Some(DoubtfulRows::Ignore) => Ok(None),
            None => Err(Refusal::invalid(format!(
                "three empty rows end the table at row {}, but row {number} holds data; \
                 use --below-gap include or --below-gap ignore, or --header-row if the table is there",
                self.last_row
            ))),
        }
    }

    /// Moves the cells under their columns, and those that have none to the end.
    fn align(&mut self, record: Record) -> (Cells, Option<Box<RowError>>) {
        let Record { number, cells, fault } = record;
        let fault = fault.map(|(position, problem)| {
            let column = self.positions.binary_search(&position).ok();
            let column = column.map(|index| self.columns[index].as_str());
            RowError::new(number, column, cells.get(position), problem)
        });
        let reach = self.positions.last().map_or(0, |last| last + 1);
        if cells.len() == reach && reach == self.positions.len() {
            return (cells, fault);
        }
        if cells.len() < reach && !R::IS_SHEET {
            self.short_rows.get_or_insert((0, number)).0 += 1;
        }
        let mut aligned: Cells = self.positions.iter().map(|&at| cells.get(at)).collect();
        let mut error = fault;
        for (at, stray) in
            cells.filled().filter(|(at, _)| self.positions.binary_search(at).is_err())
        {
            aligned.push(stray);
            error.get_or_insert_with(|| {
                let fix =
                    if R::IS_SHEET { "" } else { ", or quote a value that holds the delimiter" };
                let problem =
                    format!("cell {} has no header; name its column in the header{fix}", at + 1);
                RowError::new(number, None, stray, problem)
            });
        }
        (aligned, error)
    }

    fn item(&self, number: u64, cells: &Cells) -> Result<NewItem, Box<RowError>> {
        let frame: usize = self.prefixes.iter().map(|prefix| prefix.len() + 3).sum();
        let mut data = Vec::with_capacity(frame + cells.bytes() + 1);
        for (prefix, cell) in self.prefixes.iter().zip(cells.iter()) {
            data.push(if data.is_empty() { b'{' } else { b',' });
            data.extend_from_slice(prefix.as_bytes());
            serde_json::to_writer(&mut data, cell).expect("text can always be written to memory");
        }
        data.push(b'}');
        self.mapping.item(number, data, |index, _| Value::Text(cells.get(index).into()))
    }
}

impl<R: Records> Rows for Table<R> {
    fn next_row(&mut self) -> Result<Option<Row>> {
        let Some(record) = self.upcoming()?.and_then(|_| self.ahead.pop_front()) else {
            if let Some(ignored) = self.ahead.front() {
                self.notes.push(format!("row {} and those below were ignored", ignored.number));
            }
            return Ok(None);
        };
        let number = record.number;
        self.last_row = number;
        let (cells, mut error) = self.align(record);
        if self.totals_row != Some(DoubtfulRows::Include)
            && let Some(label) = totals_label(&cells)
            && self.upcoming()?.is_none()
        {
            if self.totals_row == Some(DoubtfulRows::Ignore) {
                self.notes.push(format!("row {number} was ignored as a row of totals"));
                return self.next_row();
            }
            let problem = "this looks like a row of totals; \
                           use --totals-row ignore or --totals-row include";
            error = Some(RowError::new(number, None, label, problem));
        }
        let item = error.map_or_else(|| self.item(number, &cells), Err);
        Ok(Some(Row { number, item, cells }))
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn progress(&self) -> Progress {
        self.records.progress()
    }

    fn notes(&self) -> Vec<String> {
        let short = self.short_rows.map(|(count, first)| {
            format!("rows shorter than the header got empty values: {count}, first row {first}")
        });
        let own = self.notes.iter().cloned().chain(short).chain(self.mapping.note());
        self.records.notes().into_iter().chain(own).collect()
    }
}

fn read_sample(records: &mut impl Records, from_row: u64) -> Result<Vec<Record>> {
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while sample.len() < SAMPLE_ROWS && bytes < SAMPLE_BYTES {
        let Some(record) = records.next_record()? else { break };
        if record.number >= from_row {
            bytes += record.cells.bytes() + record.cells.len() * size_of::<usize>();
            sample.push(record);
        }
    }
    Ok(sample)
}

fn is_gap(above: u64, below: u64) -> bool {
    below > above + GAP_ROWS
}

/// How many rows come before the first gap that has more than a title above it.
fn first_table_end(rows: &[Record]) -> usize {
    let is_wide = |row: &Record| row.cells.filled().count() > 1;
    let ends = |&end: &usize| {
        is_gap(rows[end - 1].number, rows[end].number)
            && (end > 2 || rows[..end].iter().all(is_wide))
    };
    (2..rows.len()).find(ends).unwrap_or(rows.len())
}

/// Takes the header from the first `end` rows of `sample`, and leaves the rows below it.
fn take_header(
    sample: &mut Vec<Record>,
    end: usize,
    header_row: Option<u64>,
    notes: &mut Vec<String>,
) -> Result<Record> {
    let index = match (header_row, sample.first()) {
        (None | Some(0), None) => {
            return Err(Refusal::invalid("the table is empty; check that it was saved in full"));
        }
        (None, Some(_)) => header::find(&sample[..end])?,
        (Some(0), Some(_)) => return Ok(Record::default()),
        (Some(row), Some(first)) if first.number == row => 0,
        (Some(row), _) => {
            return Err(Refusal::invalid(format!(
                "row {row} is empty; give --header-row the row that names the columns"
            )));
        }
    };
    let header = sample.drain(..=index).next_back().unwrap_or_default();
    if index > 0 {
        notes.push(format!("row {} is the header; the rows above were passed over", header.number));
    }
    match header.fault {
        Some((position, problem)) => {
            let error = RowError::new(header.number, None, header.cells.get(position), problem);
            Err(Refusal::invalid(error.to_string()))
        }
        None => Ok(header),
    }
}

/// The label of a row that holds nothing but a word for "total" and numbers.
fn totals_label(cells: &Cells) -> Option<&str> {
    let mut filled = cells.filled().map(|(_, cell)| cell).peekable();
    let label = filled.next()?;
    let word = label.trim_end_matches(':');
    let is_total = TOTAL_LABELS.iter().any(|total| total.eq_ignore_ascii_case(word));
    (is_total && filled.peek().is_some() && filled.all(header::is_value)).then_some(label)
}
