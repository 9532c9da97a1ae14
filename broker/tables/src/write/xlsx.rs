//! Writes xlsx. Rows wait in temporary files until the workbook is saved.

use std::io::Write;

use botq_protocol::{Code, Refusal};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::unwritable;
use crate::row::quote;
use crate::{COLUMNS, Result};

const SHEET_ROWS: u32 = 1_048_576;

#[derive(Default)]
pub struct Sheets {
    workbook: Workbook,
    columns: Vec<String>,
    /// Keeps a cell text even after someone edits it.
    text: Format,
    /// The next row of the last sheet, from 0.
    row: u32,
    bytes: u64,
}

impl Sheets {
    pub fn start(&mut self, columns: &[impl AsRef<str>]) -> Result<()> {
        Refusal::check_limit("the number of columns", columns.len(), COLUMNS)?;
        self.columns = columns.iter().map(|name| name.as_ref().to_owned()).collect();
        self.text = Format::new().set_num_format("@");
        self.add_sheet()
    }

    fn add_sheet(&mut self) -> Result<()> {
        let sheet = self.workbook.add_worksheet_with_constant_memory().map_err(unwritable)?;
        sheet.set_freeze_panes(1, 0).map_err(unwritable)?;
        for (column, name) in (0..).zip(&self.columns) {
            let width = name.chars().count().clamp(14, 60) as f64 + 2.0;
            sheet.set_column_width(column, width).map_err(unwritable)?;
        }
        self.row = 0;
        self.write_row(self.columns.clone())
    }

    pub fn write_row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        if self.row == SHEET_ROWS {
            self.add_sheet()?;
        }
        let last = self.workbook.worksheets().len() - 1;
        let sheet = self.workbook.worksheet_from_index(last).map_err(unwritable)?;
        let (row, header) = (self.row, (self.row == 0).then(|| self.text.clone().set_bold()));
        let format = header.as_ref().unwrap_or(&self.text);
        for (column, cell) in (0..).zip(cells) {
            let cell = cell.as_ref();
            // At most: its markup, and every byte escaped.
            self.bytes += 100 + 7 * cell.len() as u64;
            match guarded(|| sheet.write_string_with_format(row, column, cell, format).map(drop))? {
                Err(XlsxError::MaxStringLengthExceeded) => {
                    let name = quote(self.columns.get(usize::from(column)).map_or("", |name| name));
                    let message = format!(
                        "row {}, column {name}: the text is above Excel's limit of 32767 \
                         characters in a cell; export as CSV or JSON Lines instead",
                        row + 1
                    );
                    return Err(Refusal::new(Code::LimitExceeded, message));
                }
                written => written.map_err(unwritable)?,
            }
        }
        self.row += 1;
        Ok(())
    }

    pub fn save(&mut self, output: impl Write + Send) -> Result<()> {
        // Some programs cannot open the large kind of archive, so it is used only if it may be needed.
        self.workbook.use_zip_large_file(self.bytes > u64::from(u32::MAX));
        guarded(|| self.workbook.save_to_writer(output))?.map_err(unwritable)
    }
}

/// The library panics if it cannot write to its temporary files.
fn guarded<T>(call: impl FnOnce() -> T) -> Result<T> {
    crate::panics::contain(call)
        .ok_or_else(|| unwritable("check the free space for it and in the temporary folder"))
}
