//! Writes tables of text.

mod delimited;
mod xlsx;

use std::io::{BufWriter, Write};
use std::path::Path;

use botq_protocol::{Code, Refusal};

use self::xlsx::Sheets;
use crate::{FileFormat, Result};

/// The format that a file's extension stands for.
pub fn format_of_path(path: impl AsRef<Path>) -> Option<FileFormat> {
    match path.as_ref().extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "ndjson" => Some(FileFormat::Jsonl),
        extension => extension.parse().ok(),
    }
}

/// For a file that grows over time, where a [`Writer`] would repeat the header.
pub fn append_csv_row(text: &mut Vec<u8>, cells: impl IntoIterator<Item = impl AsRef<str>>) {
    delimited::write_row(text, b',', cells).expect("memory takes any write");
}

/// Writes CSV, TSV or xlsx a row at a time, in flat memory. The output is whole only after
/// [`finish`](Self::finish); after an error, throw it away.
pub struct Writer<W: Write> {
    output: BufWriter<W>,
    kind: Kind,
}

enum Kind {
    Delimited(u8),
    Xlsx(Box<Sheets>),
}

impl Kind {
    fn new(format: FileFormat) -> Result<Self> {
        match format {
            FileFormat::Csv => Ok(Self::Delimited(b',')),
            FileFormat::Tsv => Ok(Self::Delimited(b'\t')),
            FileFormat::Xlsx => Ok(Self::Xlsx(Box::default())),
            _ => Err(Refusal::invalid(format!(
                "a table cannot be written as {format}; choose csv, tsv or xlsx"
            ))),
        }
    }
}

impl<W: Write + Send> Writer<W> {
    pub fn new(output: W, format: FileFormat, columns: &[impl AsRef<str>]) -> Result<Self> {
        let kind = Kind::new(format)?;
        let mut writer = Self { output: BufWriter::with_capacity(64 * 1024, output), kind };
        match &mut writer.kind {
            Kind::Delimited(_) => writer.write_row(columns)?,
            Kind::Xlsx(sheets) => sheets.start(columns)?,
        }
        Ok(writer)
    }

    pub fn write_row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        match &mut self.kind {
            Kind::Delimited(delimiter) => {
                delimited::write_row(&mut self.output, *delimiter, cells).map_err(unwritable)
            }
            Kind::Xlsx(sheets) => sheets.write_row(cells),
        }
    }

    /// With all rows so far in it, unless it is a workbook.
    pub fn output(&mut self) -> Result<&mut W> {
        self.output.flush().map_err(unwritable)?;
        Ok(self.output.get_mut())
    }

    pub fn finish(mut self) -> Result<W> {
        if let Kind::Xlsx(sheets) = &mut self.kind {
            sheets.save(&mut self.output)?;
        }
        self.output.flush().map_err(unwritable)?;
        self.output.into_inner().map_err(unwritable)
    }
}

pub fn unwritable(error: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Invalid, format!("cannot write the file: {error}"))
}
