use std::io::{Cursor, Write};

use crate::{check_refused, values};

/// What the workbooks in `saved` hold. LibreOffice wrote all three from one sheet.
pub const SAVED_VALUES: [&str; 11] = [
    "00123",
    "00123",
    "2455.00",
    "2455.678",
    "-12.50",
    "0.5",
    "2027-03-09",
    "2027-03-09T14:30:00",
    "18:00:00",
    "Zoë  & 東京\nline",
    "3.00",
];

fn record(kind: u16, body: &[u8]) -> Vec<u8> {
    [&kind.to_le_bytes(), &(body.len() as u16).to_le_bytes(), body].concat()
}

fn workbook(stream: &[u8]) -> Vec<u8> {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    file.create_stream("Workbook").unwrap().write_all(stream).unwrap();
    file.into_inner().into_inner()
}

#[test]
fn libreoffice_values_keep_their_zeros() {
    assert_eq!(values(include_bytes!("saved/values.xls")), SAVED_VALUES);
    assert_eq!(values(include_bytes!("saved/values.xlsx")), SAVED_VALUES);
}

#[test]
fn a_password_is_named_as_the_cause() {
    let stream = [record(0x0809, &[0, 6, 5, 0]), record(0x002f, &[0; 6])].concat();
    check_refused(workbook(&stream), "", &["password"]);
}

#[test]
fn a_long_text_shared_by_many_cells_counts_for_each() {
    let begin = record(0x0809, &[0, 6, 5, 0]);
    // A text of 16,000 letters, half of them in a record of their own.
    let texts =
        record(0x00fc, &[&[0; 8][..], &16_000u16.to_le_bytes(), &[0], &[b'x'; 8000]].concat());
    let more = record(0x003c, &[&[0][..], &[b'x'; 8000]].concat());
    let globals = |start: usize| {
        let sheet =
            record(0x0085, &[&(start as u32).to_le_bytes()[..], &[0, 0, 1, 0, b'A']].concat());
        [&begin[..], &sheet, &texts, &more, &record(0x000a, &[])].concat()
    };
    let cells = record(0x00fd, &[0; 10]).repeat(70_000);
    let stream = [globals(globals(0).len()), begin.clone(), cells].concat();
    check_refused(workbook(&stream), "", &["1 GiB"]);
}
