//! Reads a sheet of an Excel 97-2003 workbook, which calamine holds whole in memory.

use std::io::Read;

use botq_protocol::Refusal;
use calamine::{Data, Reader, Xls, XlsError, XlsOptions};

use super::choice::{Fill, Tab, choose_sheet};
use super::sink::{Message, Sink};
use super::value::{Content, shows};
use super::xls_records::Survey;
use super::{damaged, protected};
use crate::source::{Source, check_size};
use crate::{FILE_BYTES, Result};

pub fn read(source: &Source, wanted: Option<&str>, sink: &mut Sink) -> Result<()> {
    let stream = workbook_stream(source)?;
    let survey = Survey::new(&stream)?;
    let mut options = XlsOptions::default();
    options.max_cells = FILE_BYTES as usize / size_of::<Data>();
    let mut workbook = Xls::new_with_options(source.open()?, options).or_else(|error| {
        if let XlsError::CellLimitExceeded { .. } = error {
            check_size(u64::MAX)?;
        }
        Err(damaged(error))
    })?;
    let tabs = Tab::all(workbook.sheets_metadata());
    let mut range = |index: usize| workbook.worksheet_range(&tabs[index].name).map_err(damaged);
    let index = choose_sheet(&tabs, wanted, sink, |index| {
        Fill::of(range(index)?.used_cells().filter(|cell| shows(cell.2)).map(|cell| Ok(cell.0)))
    })?;
    let (range, shapes) = (range(index)?, survey.shapes(index));
    let (top, left) = range.start().unwrap_or_default();
    sink.send(Message::LastRow(u64::from(top) + range.height() as u64))?;
    for (row, column, data) in range.used_cells() {
        let (row, column) = (top as usize + row, left as usize + column);
        let shape = shapes.get(&(row, column)).copied().unwrap_or_default();
        sink.cell(row as u64, column, &Content::new(data, shape))?;
    }
    Ok(())
}

fn workbook_stream(source: &Source) -> Result<Vec<u8>> {
    let mut file = cfb::CompoundFile::open(source.open()?).map_err(damaged)?;
    // An xlsx with a password is wrapped in the container that xls uses.
    if file.is_stream("EncryptedPackage") {
        return Err(protected());
    }
    let stream =
        file.open_stream("Workbook").or_else(|_| file.open_stream("Book")).map_err(|_| {
            Refusal::invalid("this Office file is not a workbook; save the table as xlsx or CSV")
        })?;
    let mut bytes = Vec::new();
    stream.take(source.bytes).read_to_end(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}
