use std::io::{Cursor, Read};

use botq_protocol::Code;
use botq_tables::{DataColumns, FileFormat, Writer, beside};
use proptest::prelude::*;

use crate::damage::seeded;
use crate::rows;

fn write(format: FileFormat, values: &[impl AsRef<str>]) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), format, &["id", "value"]).unwrap();
    values.iter().for_each(|value| writer.write_row(["k", value.as_ref()]).unwrap());
    writer.finish().unwrap()
}

#[test]
fn a_csv_cell_never_becomes_a_formula() {
    for (value, written) in [
        ("=1+1", "\"'=1+1\""),
        (" =1+1", "\"' =1+1\""),
        ("+49 30 1", "\"'+49 30 1\""),
        ("-1+A1", "\"'-1+A1\""),
        ("@SUM(A1)", "\"'@SUM(A1)\""),
        ("\t=1", "\"'\t=1\""),
        ("'=1", "\"''=1\""),
        ("-12.50", "-12.50"),
        ("-1e-7", "-1e-7"),
        ("-12,50", "\"-12,50\""),
        ("'t Hooft", "'t Hooft"),
    ] {
        let file = String::from_utf8(write(FileFormat::Csv, &[value])).unwrap();
        assert_eq!(file, format!("id,value\r\nk,{written}\r\n"));
    }
}

#[test]
fn an_xlsx_cell_is_always_text() {
    let file = write(FileFormat::Xlsx, &["=1+1", "00123"]);
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
    let mut sheet = String::new();
    archive.by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut sheet).unwrap();
    assert!(sheet.contains("<t>=1+1</t>") && sheet.contains("<t>00123</t>"), "{sheet}");
    assert!(!sheet.contains("<f>"));
}

#[test]
fn a_text_too_long_for_excel_is_refused_not_cut() {
    let mut writer = Writer::new(Vec::new(), FileFormat::Xlsx, &["note"]).unwrap();
    writer.write_row(["x".repeat(32_767)]).unwrap();
    let refusal = writer.write_row(["x".repeat(32_768)]).unwrap_err();
    assert_eq!(refusal.code, Code::LimitExceeded);
    assert!(refusal.message.starts_with("row 3, column \"note\""), "{refusal}");
}

#[test]
fn rows_past_excels_last_go_on_in_a_further_sheet() {
    let mut writer = Writer::new(Vec::new(), FileFormat::Xlsx, &["id"]).unwrap();
    (0..1_048_574).for_each(|_| writer.write_row([""; 0]).unwrap());
    ["last", "next"].iter().for_each(|id| writer.write_row([id]).unwrap());
    let file = writer.finish().unwrap();
    crate::check(&file, r#""sheet":"1","below_gap":"include""#, &[r#"1048576 {"id":"last"}"#]);
    crate::check(&file, r#""sheet":"2""#, &[r#"2 {"id":"next"}"#]);
}

#[test]
fn data_becomes_cells() {
    let data = br#"{"net":2455.00,"name":"Zo\u00eb","tags":[1, 2],"none":null}"#;
    let mut columns = DataColumns::default();
    columns.widen(data).unwrap();
    assert_eq!(columns.cells(b"[1]"), None);
    columns.widen(b"[1]").unwrap();
    assert_eq!(columns.names(), ["net", "name", "tags", "none", "data"]);
    assert_eq!(columns.cells(data).unwrap(), ["2455.00", "Zoë", "[1, 2]", "", ""]);
    assert_eq!(columns.cells(b"plain").unwrap()[4], "plain");
    assert_eq!(columns.cells(b"\xff").unwrap()[4], "base64:/w==");
}

#[test]
fn added_columns_give_way_to_the_users() {
    let users = ["Status", "botq_status", "net"].map(String::from);
    assert_eq!(beside(&users, &["state", "status"]), ["state", "botq_botq_status"]);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn what_is_written_reads_back_the_same(
        values in prop::collection::vec("([-=+@'\" ,;|\t\r\n\0\x1b<&0-9ae.ë😀\u{a0}\u{feff}]|_x000D_){0,6}", 1..8),
    ) {
        for format in [FileFormat::Csv, FileFormat::Tsv, FileFormat::Xlsx] {
            let read = rows(write(format, &values), "").unwrap();
            prop_assert!(read.iter().all(|row| row.item.is_ok()), "{format}");
            let read: Vec<&str> = read.iter().map(|row| row.cells.get(1)).collect();
            prop_assert_eq!(read, values.clone(), "{}", format);
        }
    }
}
