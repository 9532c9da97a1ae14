//! The one way in: a file of any format as a stream of rows.

use std::io::{BufRead, Cursor, Seek};
use std::path::Path;

use botq_protocol::Refusal;
use bytes::Bytes;

use crate::panics::contain;
use crate::source::Source;
use crate::table::Table;
use crate::{FileFormat, ImportOptions, Result, Row, text, workbook};

/// How much of a file has been read: bytes of a text file, rows of a workbook.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Bytes { read: u64, total: u64 },
    Rows { read: u64, total: Option<u64> },
}

impl Progress {
    pub fn percent(self) -> Option<u8> {
        let (Self::Bytes { read, total } | Self::Rows { read, total: Some(total) }) = self else {
            return None;
        };
        Some((read * 100).checked_div(total)?.min(100) as u8)
    }
}

/// What each family of formats does for a [`Reader`].
pub trait Rows: Send {
    fn next_row(&mut self) -> Result<Option<Row>>;
    fn columns(&self) -> &[String];
    fn progress(&self) -> Progress;
    fn notes(&self) -> Vec<String>;
}

/// The rows of a file, in order. An `Err` concerns the whole file and is the last thing given; it
/// can come after good rows, so read to the end before acting on any.
pub struct Reader {
    name: String,
    format: FileFormat,
    rows: Box<dyn Rows>,
    ended: bool,
}

impl Reader {
    /// Opens the file at `path`, which messages call `name`.
    pub fn open(path: impl AsRef<Path>, name: &str, options: &ImportOptions) -> Result<Self> {
        Self::new(Source::from_path(path.as_ref()), name, options)
    }

    pub fn from_bytes(
        bytes: impl Into<Bytes>,
        name: &str,
        options: &ImportOptions,
    ) -> Result<Self> {
        Self::from_input(Cursor::new(bytes.into()), name, options)
    }

    /// Reads from clones of `input`, each of which must keep its own position.
    pub fn from_input(
        input: impl BufRead + Seek + Clone + Send + 'static,
        name: &str,
        options: &ImportOptions,
    ) -> Result<Self> {
        Self::new(Source::from_input(input), name, options)
    }

    fn new(source: Result<Source>, name: &str, options: &ImportOptions) -> Result<Self> {
        let name = name.replace(char::is_control, "\u{fffd}");
        match contain(|| open_rows(source?, &name, options)).unwrap_or_else(damaged) {
            Ok((format, rows)) => Ok(Self { name, format, rows, ended: false }),
            Err(refusal) => Err(refusal.at(name)),
        }
    }

    pub fn format(&self) -> FileFormat {
        self.format
    }

    /// The names of the columns, in order. For JSON Lines, the fields of the first lines.
    pub fn columns(&self) -> &[String] {
        self.rows.columns()
    }

    pub fn progress(&self) -> Progress {
        self.rows.progress()
    }

    /// What the reader decided by itself, such as an encoding or a title that it passed over.
    /// Complete after the last row; show them to the user.
    pub fn notes(&self) -> Vec<String> {
        self.rows.notes()
    }
}

impl Iterator for Reader {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.ended {
            return None;
        }
        let row = contain(|| self.rows.next_row()).unwrap_or_else(damaged);
        let row = row.map_err(|refusal| refusal.at(&self.name)).transpose();
        self.ended = !matches!(row, Some(Ok(_)));
        row
    }
}

fn damaged<T>() -> Result<T> {
    Err(Refusal::invalid("the file is damaged; save it again"))
}

fn open_rows(
    source: Source,
    name: &str,
    options: &ImportOptions,
) -> Result<(FileFormat, Box<dyn Rows>)> {
    let Some(format) = workbook::recognise(&source)? else {
        if let Some(asked @ (FileFormat::Xlsx | FileFormat::Xls | FileFormat::Ods)) = options.format
        {
            return Err(Refusal::invalid(format!("the file is not {asked}; leave out --format")));
        }
        return text::open(source, name, options);
    };
    if let Some(asked) = options.format.filter(|&asked| asked != format) {
        let message = format!("the file is {format}, not {asked}; leave out --format");
        return Err(Refusal::invalid(message));
    }
    let sheet = workbook::open(source, format, options)?;
    Ok((format, Box::new(Table::new(sheet, options)?)))
}
