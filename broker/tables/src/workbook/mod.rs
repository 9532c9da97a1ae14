//! Workbooks: xlsx, xls and ods.
//!
//! A sheet is read on a thread of its own, a few rows ahead. That lets each format be a plain loop,
//! and turns a panic in a library into a refusal.

mod archive;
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
use crate::mapping::find_name;
use crate::row::{Record, quote, quote_all};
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
            let outcome = read(&source, wanted.as_deref(), &mut sink);
            sink.finish(outcome);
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

/// A sheet as its workbook lists it.
struct Tab {
    name: String,
    visible: bool,
}

impl Tab {
    fn all(sheets: &[calamine::Sheet]) -> Vec<Self> {
        let tab = |sheet: &calamine::Sheet| Self {
            name: sheet.name.clone(),
            visible: sheet.visible == calamine::SheetVisible::Visible,
        };
        sheets.iter().map(tab).collect()
    }
}

/// The position of the sheet that is `wanted`, or else of the only visible one with data.
fn choose_sheet(
    tabs: &[Tab],
    wanted: Option<&str>,
    mut has_data: impl FnMut(usize) -> Result<bool>,
) -> Result<usize> {
    let names: Vec<&str> = tabs.iter().map(|tab| tab.name.as_str()).collect();
    if let Some(wanted) = wanted {
        let position = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&i| i < tabs.len());
        return find_name(&names, wanted).or_else(position).ok_or_else(|| {
            let (wanted, all) = (quote(wanted), quote_all(&names));
            Refusal::invalid(format!("there is no sheet {wanted}; give --sheet one of {all}"))
        });
    }
    let mut filled = Vec::new();
    for (index, tab) in tabs.iter().enumerate() {
        if tab.visible && has_data(index)? {
            filled.push(index);
        }
    }
    let message = match filled[..] {
        [only] => return Ok(only),
        [] if tabs.iter().all(|tab| tab.visible) => {
            "every sheet is empty; check that the workbook was saved in full".to_owned()
        }
        [] => format!("every visible sheet is empty; give --sheet one of {}", quote_all(&names)),
        _ => {
            let names: Vec<&str> = filled.iter().map(|&index| names[index]).collect();
            format!("several sheets hold data; give --sheet one of {}", quote_all(&names))
        }
    };
    Err(Refusal::invalid(message))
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
