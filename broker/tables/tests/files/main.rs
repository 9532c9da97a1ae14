//! Files as people save them, through the library's public interface.
#![cfg(test)]

mod columns;
mod damage;
mod delimited;
mod export;
mod headers;
mod json_lines;
mod ods;
mod xls;
mod xlsx;

use std::io::{Cursor, Write};

use botq_protocol::{NewItem, Refusal};
use botq_tables::{Reader, Row};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// `options` is the inside of a JSON object.
fn open(file: impl AsRef<[u8]>, options: &str) -> Result<Reader, Refusal> {
    let options = serde_json::from_str(&format!("{{{options}}}")).unwrap();
    Reader::from_bytes(file.as_ref().to_vec(), "file", &options)
}

fn rows(file: impl AsRef<[u8]>, options: &str) -> Result<Vec<Row>, Refusal> {
    open(file, options)?.collect()
}

fn items(file: impl AsRef<[u8]>, options: &str) -> Vec<NewItem> {
    rows(file, options).unwrap().into_iter().map(|row| row.item.unwrap()).collect()
}

/// Compares each row, as `NUMBER DATA`, or with the start of its error.
#[track_caller]
fn check(file: impl AsRef<[u8]>, options: &str, expected: &[&str]) {
    let show = |(index, row): (usize, Row)| match row.item {
        Ok(item) => format!("{} {}", row.number, str::from_utf8(&item.data).unwrap()),
        Err(error) => match expected.get(index) {
            Some(start) if error.to_string().starts_with(start) => start.to_string(),
            _ => error.to_string(),
        },
    };
    let shown: Vec<String> =
        rows(file, options).unwrap().into_iter().enumerate().map(show).collect();
    assert_eq!(shown, expected);
}

#[track_caller]
fn check_refused(file: impl AsRef<[u8]>, options: &str, parts: &[&str]) {
    let message = rows(file, options).map(|rows| rows.len()).unwrap_err().message;
    assert!(message.starts_with("file: "), "{message}");
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

fn notes(file: impl AsRef<[u8]>, options: &str) -> String {
    let mut reader = open(file, options).unwrap();
    reader.by_ref().for_each(|row| _ = row.unwrap());
    reader.notes().join("\n")
}

/// The values of the second column.
fn values(file: impl AsRef<[u8]>) -> Vec<String> {
    let value = |row: Row| row.item.map(|_| row.cells.get(1).to_owned()).unwrap();
    rows(file, "").unwrap().into_iter().map(value).collect()
}

fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}
