//! Gathers a sheet's cells into records, within the limits, and sends them to the reader.

use std::mem::take;
use std::sync::mpsc::SyncSender;

use botq_protocol::limits::DATA_BYTES;
use botq_protocol::{Code, Refusal};

use super::damaged;
use super::value::Content;
use crate::row::Record;
use crate::source::check_size;
use crate::{COLUMNS, Result};

const BATCH_BYTES: usize = 64 * 1024;

pub enum Message {
    Records(Vec<Record>),
    LastRow(u64),
    Note(String),
    End(Result<()>),
}

pub struct Sink {
    sender: SyncSender<Message>,
    record: Record,
    batch: Vec<Record>,
    batch_bytes: usize,
    /// The size of the rows so far as CSV. Shared texts let it outgrow the archive's parts.
    unpacked: u64,
}

impl Sink {
    pub fn new(sender: SyncSender<Message>) -> Self {
        Self { sender, record: Record::default(), batch: Vec::new(), batch_bytes: 0, unpacked: 0 }
    }

    /// Fails if the reader has gone, which ends the work.
    pub fn send(&self, message: Message) -> Result<()> {
        self.sender.send(message).map_err(|_| Refusal::invalid("the file is no longer wanted"))
    }

    /// Takes the cells in reading order. Rows and columns count from 0.
    pub fn cell(&mut self, row: u64, column: usize, content: &Content) -> Result<()> {
        if content.is_empty() {
            return Ok(());
        }
        let number = row.saturating_add(1);
        if (number, column) < (self.record.number, self.record.cells.len()) {
            return Err(damaged(format_args!("cells are out of order in row {number}")));
        }
        if number > self.record.number {
            self.end_row()?;
            self.record.number = number;
        }
        let cells = &mut self.record.cells;
        check_row(number, column as u64 + 1, cells.bytes() + content.text.len())?;
        (cells.len()..column).for_each(|_| cells.push(""));
        cells.push(&content.text);
        self.record.fault = self.record.fault.or(content.fault.map(|problem| (column, problem)));
        Ok(())
    }

    fn end_row(&mut self) -> Result<()> {
        let record = take(&mut self.record);
        let bytes = record.cells.bytes() + record.cells.len();
        self.unpacked += bytes as u64;
        check_size(self.unpacked)?;
        if !record.is_blank() {
            self.batch.push(record);
            self.batch_bytes += bytes;
        }
        if self.batch_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.batch_bytes = 0;
        let batch = take(&mut self.batch);
        self.send(Message::Records(batch))
    }

    pub fn finish(mut self, outcome: Result<()>) {
        let outcome = outcome.and_then(|()| self.end_row()).and_then(|()| self.flush());
        // If the reader has gone, nobody is left to tell.
        _ = self.send(Message::End(outcome));
    }
}

pub fn check_row(number: u64, columns: u64, bytes: usize) -> Result<()> {
    if columns <= COLUMNS as u64 && bytes <= DATA_BYTES {
        return Ok(());
    }
    let message = format!("row {number} is above the limit of 8 MiB or 16384 columns; shorten it");
    Err(Refusal::new(Code::LimitExceeded, message))
}
