//! Imported files. An input is a byte for each option, a byte that picks a wrapping, and the content.
#![no_main]

use std::io::{Cursor, Read, Write};
use std::panic;
use std::path::Path;

use botq_fuzz::{sow, take_number};
use botq_tables::{DateOrder, DoubtfulRows, FileFormat, ImportOptions, Reader};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

const XLSX: &[u8] = include_bytes!("../../broker/tables/tests/files/saved/values.xlsx");
const XLS: &[u8] = include_bytes!("../../broker/tables/tests/files/saved/values.xls");
const ODS: &[u8] = include_bytes!("../../broker/tables/tests/files/saved/values.ods");
const TEXTS: &[&[u8]] = &[
    b"Title\n\nid;name;due;tags\r\n1;\"A \"\"b\"\"\r\nc\";09/03/2027 14:30;a,b\r\nTotal;Zo\xeb;2h;\r\n",
    b"sep=,\nid,priority,due\n=\"01\",high,2027-03-09T14:30:00Z\n",
    b"\xff\xfei\0d\0\t\0b\0\n\x001\0\t\x002\0",
    b"{\"id\":1,\"due\":\"2h\"}\n{\"id\":\"\\u00eb\",\"tags\":[\"a\"],\"priority\":\"low\"}\n",
];
/// The content takes the place of one of these, so that a checksum does not stop every change.
const PARTS: &[(&[u8], &str)] = &[
    (XLSX, "xl/worksheets/sheet1.xml"),
    (XLSX, "xl/workbook.xml"),
    (XLSX, "xl/_rels/workbook.xml.rels"),
    (XLSX, "xl/sharedStrings.xml"),
    (XLSX, "xl/styles.xml"),
    (ODS, "content.xml"),
];
const OPTION_BYTES: usize = 14;
/// A few bytes of a workbook can rightly stand for a million rows.
const MOST_ROWS: usize = 300;

fn seeds() -> Vec<Vec<u8>> {
    let files = TEXTS.iter().chain(&[XLSX, XLS, ODS]).map(|file| (0, file.to_vec()));
    let parts = (1..).zip(PARTS.iter().map(|(workbook, name)| {
        let (mut archive, mut content) = (open(workbook), Vec::new());
        archive.by_name(name).expect("a part").read_to_end(&mut content).expect("a sound part");
        content
    }));
    let seed = |(wrapping, content): (u8, Vec<u8>)| {
        [&[0; OPTION_BYTES][..], &[wrapping], &content].concat()
    };
    files.chain(parts).map(seed).collect()
}

/// The reader turns a library's panic into a refusal. One in botq's own code still ends the run.
fn let_libraries_unwind() {
    let abort = panic::take_hook();
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("a parent");
    panic::set_hook(Box::new(move |info| {
        let file = Path::new(info.location().map_or("", |location| location.file()));
        if file.is_relative() || file.starts_with(project) || !botq_tables::is_panic_contained() {
            abort(info);
        }
    }));
}

libfuzzer_sys::fuzz_target!(init: { sow("tables", seeds()); let_libraries_unwind() }, |input: &[u8]| {
    let Some((choices, [wrapping, content @ ..])) = input.split_at_checked(OPTION_BYTES) else {
        return;
    };
    let file = match PARTS.get(usize::from(*wrapping).wrapping_sub(1)) {
        Some((workbook, name)) => with_part(workbook, name, content),
        None => content.to_vec(),
    };
    if let Err(refusal) = read(file, &options(choices)) {
        assert!(!refusal.message.contains(char::is_control), "{refusal:?}");
    }
});

fn read(file: Vec<u8>, options: &ImportOptions) -> Result<(), botq_protocol::Refusal> {
    let (mut reader, mut last) = (Reader::from_bytes(file, "file", options)?, 0);
    for row in reader.by_ref().take(MOST_ROWS) {
        let row = row?;
        assert!(row.number > std::mem::replace(&mut last, row.number), "rows are out of order");
        match row.item {
            Ok(item) => {
                serde_json::from_slice::<serde::de::IgnoredAny>(&item.data).expect("data is JSON");
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{error:?}"),
        }
    }
    assert!(!reader.notes().concat().contains(char::is_control), "{:?}", reader.notes());
    Ok(())
}

fn options(mut choices: &[u8]) -> ImportOptions {
    /// Most values of a byte leave the option out, since most options make most files a refusal.
    fn pick<T: Copy>(choices: &mut &[u8], values: &[T]) -> Option<T> {
        values.get(take_number(choices, 1).wrapping_sub(1)).copied()
    }
    let text = |choices: &mut &[u8], values: &[&str]| pick(choices, values).map(String::from);
    let (choices, columns) = (&mut choices, &["id", "name", "due", "tags", "priority", "2", ""]);
    ImportOptions {
        format: pick(choices, FileFormat::ALL),
        key_column: text(choices, columns),
        no_key: pick(choices, &[()]).is_some(),
        priority_column: text(choices, columns),
        tags_column: text(choices, columns),
        defer_column: text(choices, columns),
        group_column: text(choices, columns),
        sheet: text(choices, &["1", "2", "0", "Sheet1", ""]),
        header_row: pick(choices, &[0, 1, 2, 3, u64::MAX]),
        delimiter: text(choices, &[",", ";", "tab", "|", "\"", "\n", "é", ""]),
        encoding: text(choices, &["utf-8", "utf-16", "latin1", "shift_jis", "iso-2022-kr", "?"]),
        below_gap: pick(choices, DoubtfulRows::ALL),
        totals_row: pick(choices, DoubtfulRows::ALL),
        date_order: pick(choices, DateOrder::ALL),
        time_zone: text(choices, &["UTC", "Europe/Berlin", "+14:00", "?"]),
    }
}

fn open(workbook: &[u8]) -> ZipArchive<Cursor<&[u8]>> {
    ZipArchive::new(Cursor::new(workbook)).expect("a sound workbook")
}

fn with_part(workbook: &[u8], name: &str, content: &[u8]) -> Vec<u8> {
    let (mut old, mut new) = (open(workbook), ZipWriter::new(Cursor::new(Vec::new())));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    new.start_file(name, stored).expect("room in memory");
    new.write_all(content).expect("room in memory");
    let replaced = old.index_for_name(name);
    for index in (0..old.len()).filter(|&index| Some(index) != replaced) {
        new.raw_copy_file(old.by_index_raw(index).expect("a part")).expect("room in memory");
    }
    new.finish().expect("room in memory").into_inner()
}
