//! Writes CSV and TSV. The `csv` crate cannot be told to quote one cell and not the next.

use std::io::{self, Write};

use crate::formula;

pub fn write_row(
    output: &mut impl Write,
    delimiter: u8,
    cells: impl IntoIterator<Item = impl AsRef<str>>,
) -> io::Result<()> {
    for (index, cell) in cells.into_iter().enumerate() {
        if index > 0 {
            output.write_all(&[delimiter])?;
        }
        let cell = cell.as_ref();
        let guard = if formula::needs_guard(cell) { "'" } else { "" };
        if guard.is_empty() && !needs_quotes(cell) {
            output.write_all(cell.as_bytes())?;
        } else {
            write!(output, "\"{guard}{}\"", cell.replace('"', "\"\""))?;
        }
    }
    output.write_all(b"\r\n")
}

/// Any delimiter counts, since whoever opens the file has to guess ours.
fn needs_quotes(cell: &str) -> bool {
    cell.bytes().any(|byte| matches!(byte, b'"' | b',' | b';' | b'|' | b'\t' | b'\r' | b'\n'))
        || cell.starts_with([' ', '\u{feff}'])
        || cell.ends_with(' ')
}
