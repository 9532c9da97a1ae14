//! The file of rows that an import left out.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use super::{Writer, create_file, unwritable};
use crate::{Cells, FileFormat, Reader, Result};

/// Holds rows as they were read, so that the file can be corrected and imported in its turn.
pub struct Rejects(Output);

enum Output {
    Table(Writer<File>),
    Lines(BufWriter<File>),
}

impl Rejects {
    /// The format in which the rows of `reader` are written, which is also the fitting extension.
    pub fn format(reader: &Reader) -> FileFormat {
        match reader.format() {
            FileFormat::Xls | FileFormat::Ods => FileFormat::Xlsx,
            format => format,
        }
    }

    pub fn create(path: impl AsRef<Path>, reader: &Reader) -> Result<Self> {
        Ok(Self(match Self::format(reader) {
            FileFormat::Jsonl => Output::Lines(BufWriter::new(create_file(path.as_ref())?)),
            format => Output::Table(Writer::create(path, format, reader.columns())?),
        }))
    }

    pub fn write(&mut self, cells: &Cells) -> Result<()> {
        match &mut self.0 {
            Output::Table(writer) => writer.write_row(cells.iter()),
            Output::Lines(file) => writeln!(file, "{}", cells.get(0)).map_err(unwritable),
        }
    }

    pub fn finish(self) -> Result<()> {
        match self.0 {
            Output::Table(writer) => writer.finish().map(drop),
            Output::Lines(mut file) => file.flush().map_err(unwritable),
        }
    }
}
