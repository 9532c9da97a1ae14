//! The records of a CSV or TSV file.
//!
//! `csv_core` splits and unquotes, but accepts anything and hides blank lines. Feeding it a cell at
//! a time shows what it was given, so rows keep their numbers and an open quote is noticed.

use std::io::BufRead;

use botq_protocol::limits::DATA_BYTES;
use botq_protocol::{Code, Refusal};
use csv_core::{ReadFieldResult, ReaderBuilder};

use super::stream::{Stream, UNDECODABLE};
use crate::row::{Record, quote};
use crate::table::Records;
use crate::{COLUMNS, Cells, Progress, Result, formula};

const OPEN_QUOTE: &str = "a quote is not closed; close it, and double any quote inside a value";

pub struct Delimited {
    stream: Stream,
    parser: csv_core::Reader,
    delimiter: u8,
    row: u64,
    /// The current cell as the file has it, with the byte that ends it.
    written: Vec<u8>,
    /// Starts with the current cell, unquoted.
    unquoted: Vec<u8>,
    /// The bytes and cells of the last row, as a guess at the next.
    last_size: (usize, usize),
}

impl Delimited {
    pub fn new(stream: Stream, delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        let (written, unquoted) = (Vec::new(), vec![0; 1024]);
        Self { stream, parser, delimiter, row: 0, written, unquoted, last_size: (0, 0) }
    }

    fn skip_spaces(&mut self) -> Result<()> {
        while self.delimiter != b' ' && self.stream.skip(b' ')? {}
        Ok(())
    }

    /// Reads a cell of at most `room` bytes. Gives its length and whether it ends the row.
    fn read_cell(&mut self, room: usize) -> Result<(usize, bool)> {
        self.written.clear();
        let mut length = 0;
        loop {
            let input = self.stream.buffer()?;
            let at_end = input.is_empty();
            let (result, read, wrote) = self.parser.read_field(input, &mut self.unquoted[length..]);
            self.written.extend_from_slice(&input[..read]);
            self.stream.input.consume(read);
            length += wrote;
            if length > room {
                return Err(self.too_large("is above the limit of 8 MiB"));
            }
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.unquoted.resize(self.unquoted.len() * 2, 0),
                ReadFieldResult::End => return Ok((length, true)),
                ReadFieldResult::Field { record_end } => {
                    if !at_end && self.written.pop() == Some(b'\r') {
                        self.stream.skip(b'\n')?;
                    }
                    return Ok((length, record_end));
                }
            }
        }
    }

    fn too_large(&self, how: &str) -> Refusal {
        let message = format!(
            "row {} {how}; look there for a quote that is not closed, or give the right --delimiter",
            self.row
        );
        Refusal::new(Code::LimitExceeded, message)
    }

    /// Adds the cell that was just read, which is `length` bytes when unquoted.
    fn push_cell(&self, record: &mut Record, length: usize) -> Result<()> {
        let spaces = self.written.iter().rev().take_while(|&&byte| byte == b' ').count();
        let written = &self.written[..self.written.len() - spaces];
        let unquoted = &self.unquoted[..length.saturating_sub(spaces)];
        let opens = written.starts_with(b"\"");
        let quoted = opens && written.ends_with(b"\"") && {
            let inner_quotes = unquoted.iter().filter(|&&byte| byte == b'"').count();
            written.len() == unquoted.len() + inner_quotes + 2
        };
        let (text, decoded) = self.stream.text(if quoted { unquoted } else { written });
        let position = record.cells.len();
        if !decoded {
            record.fault.get_or_insert((position, UNDECODABLE));
        }
        // `"Big" shop` is harmless and stays as typed, but an open quote swallows what follows.
        if opens && !quoted {
            if text.trim_end().contains(['\r', '\n']) {
                let (row, value) = (self.row, quote(&text));
                return Err(Refusal::invalid(format!("row {row}, value {value}: {OPEN_QUOTE}")));
            }
            if written.contains(&self.delimiter) || text.matches('"').count() % 2 == 1 {
                record.fault.get_or_insert((position, OPEN_QUOTE));
            }
        }
        record.cells.push(if quoted { formula::unguard(&text) } else { &text });
        Ok(())
    }

    fn read_record(&mut self) -> Result<Record> {
        let cells = Cells::with_capacity(self.last_size.0 + 16, self.last_size.1);
        let mut record = Record { number: self.row, cells, fault: None };
        loop {
            let (length, ends_row) =
                self.read_cell(DATA_BYTES.saturating_sub(record.cells.bytes()))?;
            self.push_cell(&mut record, length)?;
            if ends_row {
                self.last_size = (record.cells.bytes(), record.cells.len());
                return Ok(record);
            }
            if record.cells.len() == COLUMNS {
                return Err(self.too_large("is above the limit of 16384 columns"));
            }
            self.skip_spaces()?;
        }
    }
}

impl Records for Delimited {
    const IS_SHEET: bool = false;

    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            self.row += 1;
            self.skip_spaces()?;
            match self.stream.peek()? {
                None => return Ok(None),
                Some(b'\r' | b'\n') => _ = self.stream.skip_line_end()?,
                Some(_) => {
                    let record = self.read_record()?;
                    // DOS programs end a file with Ctrl-Z.
                    if !record.is_blank() && !record.cells.iter().eq(["\x1a"]) {
                        return Ok(Some(record));
                    }
                }
            }
        }
    }

    fn progress(&self) -> Progress {
        self.stream.progress()
    }

    fn notes(&self) -> Vec<String> {
        self.stream.notes()
    }
}
