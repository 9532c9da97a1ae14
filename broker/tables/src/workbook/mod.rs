//! Workbooks: xlsx, xls and ods.
//!
//! A sheet is read on a thread of its own, a few rows ahead. That lets each format be a plain loop,
//! and turns a panic in a library into a refusal.

mod archive;
mod choice;
mod ods;
mod sink;
mod value;
mod xls;
mod xls_records;
mod xlsx;
mod xlsx_stored;

use std::fmt::Display;
use std::sync::mpsc::{Receiver, sync_channel};

use botq_protocol::Refusal;

use self::sink::{Message, Sink};
use crate::panics::contain;
use crate::row::{Record, quote};
use crate::source::{Source, unreadable};
use crate::table::Records;
use crate::{FileFormat, ImportOptions, Progress, Result};

/// The kind of workbook that the file is, if it is one.
pub fn recognise(source: &Source) -> Result<Option<FileFormat>> {
    match source.head()?[..] {
        [b'P', b'K', 3, 4, ..] => archive::recognise(source).map(Some),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Ok(Some(FileFormat::Xls)),
        _ => Ok(None),
    }
}

pub fn open(source: Source, format: FileFormat, options: &ImportOptions) -> Result<Sheet> {
    let (sender, messages) = sync_channel(2);
    let wanted = options.sheet.clone();
    let read = match format {
        FileFormat::Xls => xls::read,
        FileFormat::Ods => ods::read,
        _ => xlsx::read,
    };
    std::thread::Builder::new()
        .name("workbook".to_owned())
        .spawn(move || {
            let mut sink = Sink::new(sender);
            if let Some(outcome) = contain(|| read(&source, wanted.as_deref(), &mut sink)) {
                sink.finish(outcome);
            }
        })
        .map_err(unreadable)?;
    let (batch, notes) = Default::default();
    Ok(Sheet { messages: Some(messages), batch, notes, read: 0, total: None })
}

pub struct Sheet {
    /// Absent once the sheet has ended.
    messages: Option<Receiver<Message>>,
    batch: std::vec::IntoIter<Record>,
    notes: Vec<String>,
    read: u64,
    total: Option<u64>,
}

impl Records for Sheet {
    const IS_SHEET: bool = true;

    fn next_record(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some(record) = self.batch.next() {
                self.read = record.number;
                return Ok(Some(record));
            }
            let Some(messages) = &self.messages else { return Ok(None) };
            match messages.recv().map_err(|_| damaged("its reader gave up"))? {
                Message::Records(batch) => self.batch = batch.into_iter(),
                Message::LastRow(row) => self.total = Some(row),
                Message::Note(note) => self.notes.push(note),
                Message::End(outcome) => {
                    self.messages = None;
                    outcome?;
                }
            }
        }
    }

    fn progress(&self) -> Progress {
        // Some programs declare a size that is too small.
        Progress::Rows { read: self.read, total: self.total.filter(|&total| total >= self.read) }
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}

fn damaged(cause: impl Display) -> Refusal {
    let cause = quote(&cause.to_string());
    Refusal::invalid(format!(
        "the workbook is damaged or cut short ({cause}); open it in a spreadsheet and save it again"
    ))
}

fn protected() -> Refusal {
    Refusal::invalid("the workbook is password-protected; save a copy without the password")
}
