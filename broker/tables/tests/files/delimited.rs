use botq_tables::{FileFormat, ImportOptions, Progress, Reader};
use encoding_rs::{SHIFT_JIS, WINDOWS_1250, WINDOWS_1251, WINDOWS_1252};

use crate::{check, check_refused, notes, open, values};

const CLEAN: &str = "id,name\n00123,Zoë Müller\n";
const ITEM: &str = r#"2 {"id":"00123","name":"Zoë Müller"}"#;

#[test]
fn every_spelling_gives_the_same_item() {
    for file in [
        CLEAN,
        CLEAN.trim_end(),
        &format!("\u{feff}{CLEAN}"),
        &format!("{CLEAN}\n  \n,\n\x1a"),
        &CLEAN.replace('\n', "\r\n"),
        &CLEAN.replace('\n', "\r"),
        &CLEAN.replace('\n', ",\n"),
        &CLEAN.replace(',', ";"),
        &CLEAN.replace(',', "\t"),
        &CLEAN.replace(',', "|"),
        &format!("\u{feff}sep=;\r\n{}", CLEAN.replace(',', ";")),
        &format!("sep=^\n{}", CLEAN.replace(',', "^")),
        "\"id\" , \"name\"\n00123 , \"Zoë Müller\" \n",
    ] {
        check(file, "", &[ITEM]);
    }
    check(CLEAN.replace(',', "~"), r#""delimiter":"~""#, &[ITEM]);
}

#[test]
fn decimal_commas_stay_as_typed() {
    assert_eq!(values("id;amount\n1;2455,00\n2;1.234,5\n"), ["2455,00", "1.234,5"]);
    assert_eq!(values("Bills, March\nAnn, Sales\nid;amount\n1;2,5\n2;3,5\n"), ["2,5", "3,5"]);
    assert_eq!(values("name, first;net, EUR\nLee, Jo;2,5\n"), ["2,5"]);
    assert_eq!(values("id,tags\n1,a;b;c\n2,d;e;f\n"), ["a;b;c", "d;e;f"]);
}

#[test]
fn utf16_is_read_with_or_without_a_mark() {
    for text in [CLEAN, &format!("\u{feff}{CLEAN}")] {
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            check(text.encode_utf16().flat_map(order).collect::<Vec<u8>>(), "", &[ITEM]);
        }
    }
}

#[test]
fn legacy_encodings_are_recognised() {
    let western = ["Zoë Müller", "Café", "Straße", "Peña", "€ 12", "£5", "São Paulo", "Søren"];
    let more = ["it’s", "naïve", "Åse", "Crème brûlée", "20 °C", "a – b", "Loïc", "città", "Þór"];
    let others = [
        (WINDOWS_1250, "Łukasz Wałęsa, Gdańsk"),
        (WINDOWS_1251, "Иван Петров, Москва"),
        (SHIFT_JIS, "東京都の請求書です"),
    ];
    let western = western.into_iter().chain(more).map(|name| (WINDOWS_1252, name));
    let misread: Vec<_> = (western.chain(others))
        .map(|(encoding, name)| (name, values(encoding.encode(&format!("id;name\n1;{name}\n")).0)))
        .filter(|(name, read)| read != &[*name])
        .collect();
    assert_eq!(misread, []);
    assert!(notes(WINDOWS_1252.encode(CLEAN).0, "").contains("windows-1252"));
    check(b"id\n\xa3\n", r#""encoding":"iso-8859-2""#, &[r#"2 {"id":"Ł"}"#]);
    check_refused(CLEAN, r#""encoding":"klingon""#, &["klingon", "--encoding"]);
}

#[test]
fn the_first_accent_may_come_late() {
    let text = format!("id,name\n{}2,Müller\n", format!("1,{}\n", "x".repeat(500)).repeat(2000));
    assert_eq!(values(WINDOWS_1252.encode(&text).0).last().unwrap(), "Müller");
    assert_eq!(values(&text).last().unwrap(), "Müller");
}

#[test]
fn a_damaged_byte_spoils_only_its_row() {
    let file = [CLEAN.as_bytes(), b"2,M\xfcller\n"].concat();
    check(file, "", &[ITEM, "row 3, column \"name\", value \"M\u{fffd}ller\": these bytes"]);
}

#[test]
fn rows_are_numbered_as_a_spreadsheet_shows_them() {
    let file = "id,note\r\n1,\"two\r\nlines, \"\"quoted\"\"\"\r\n\r\n\r\n\r\n2,\" x \"\r\n";
    let first = r#"2 {"id":"1","note":"two\r\nlines, \"quoted\""}"#;
    check(file, "", &[first, r#"6 {"id":"2","note":" x "}"#]);
}

#[test]
fn an_open_quote_swallows_nothing() {
    check_refused("id,name\n1,\"Ann\n2,Bo\n", "", &["row 2", "quote is not closed"]);
    check_refused("id,name\n1,\"Ann\n2,\"Bo\"\n3,Cy\n", "", &["row 2", "quote is not closed"]);
    check("id,name,city\n1,\"Ann,\"Rome\"\n", "", &[r#"row 2, column "name""#]);
    check("id,name\n1,\"Ann", "", &[r#"row 2, column "name", value "\"Ann": a quote"#]);
    assert_eq!(values("id,name\n1,5\" disk\n2,\"Big\" shop\n"), ["5\" disk", "\"Big\" shop"]);
}

#[test]
fn short_rows_are_filled_and_long_rows_are_bad() {
    let file = "id,name\n1\n2,Lee, Jo\n3,Bo,,\n";
    let long = r#"row 3, value "Jo": cell 3 has no header"#;
    check(file, "", &[r#"2 {"id":"1","name":""}"#, long, r#"4 {"id":"3","name":"Bo"}"#]);
    assert!(notes(file, "").contains("1, first row 2"));
}

#[test]
fn the_content_decides_the_format() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.xlsx");
    std::fs::write(&path, CLEAN).unwrap();
    let mut reader = Reader::open(&path, "report.xlsx", &ImportOptions::default()).unwrap();
    assert_eq!(reader.format(), FileFormat::Csv);
    assert_eq!(reader.columns(), ["id", "name"]);
    assert_eq!(reader.by_ref().count(), 1);
    let total = CLEAN.len() as u64;
    assert_eq!(reader.progress(), Progress::Bytes { read: total, total });

    check_refused(CLEAN, r#""format":"xlsx""#, &["not xlsx", "--format"]);
    check_refused("<html><table>", "", &["HTML"]);
    check_refused(" \n", "", &["empty"]);
}

#[test]
fn rows_come_before_the_file_is_read() {
    let mut reader = open(format!("id,name\n{}", "1,Ann\n".repeat(200_000)), "").unwrap();
    reader.next().unwrap().unwrap();
    assert!(matches!(reader.progress(), Progress::Bytes { read, total } if read < total / 10));
}
