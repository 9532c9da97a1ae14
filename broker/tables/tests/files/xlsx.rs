use std::io::{Cursor, Write};

use botq_tables::Progress;
use rust_xlsxwriter::{Format, Workbook, Worksheet};

use crate::{check, check_refused, notes, open, rows, values, zip};

/// Cells are split by commas and rows by line ends; an empty line is an empty row.
fn sheet(name: &str, text: &str) -> Worksheet {
    let mut sheet = Worksheet::new();
    sheet.set_name(name).unwrap();
    for (row, line) in (0..).zip(text.lines()) {
        sheet.write_row(row, 0, line.split(',')).unwrap();
    }
    sheet
}

fn save(sheets: impl IntoIterator<Item = Worksheet>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    sheets.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    workbook.save_to_buffer().unwrap()
}

/// A workbook as other programs write it, with these cells in the second column. Style 1 is a date.
pub fn by_hand(properties: &str, cells: &[&str]) -> Vec<u8> {
    let text = |text: &str| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#);
    let header = text("value");
    let row = |cell: &&str| format!("<row>{}{cell}</row>", text("id"));
    let rows: String = [header.as_str()].iter().chain(cells).map(row).collect();
    let relation = |kind: &str, target: &str| {
        let kind =
            format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(
            r#"<Relationships><Relationship Id="r" Type="{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let sheets = r#"<sheets><sheet name="A" sheetId="1" r:id="r"/></sheets>"#;
    let styles = r#"<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>"#;
    zip(&[
        ("xl/worksheets/a.xml", &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")),
        ("_rels/.rels", &relation("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", &format!("<workbook>{properties}{sheets}</workbook>")),
        ("xl/_rels/workbook.xml.rels", &relation("worksheet", "/xl/worksheets/a.xml")),
        ("xl/styles.xml", &format!("<styleSheet>{styles}</styleSheet>")),
    ])
}

#[test]
fn numbers_keep_their_value_and_the_zeros_that_their_format_shows() {
    let cases = [
        (123.0, "00000", "00123"),
        (-123.0, "00000", "-00123"),
        (2455.0, "0.00", "2455.00"),
        (2455.0, "General", "2455"),
        (2455.5, r#"#,##0.00\ "€";[Red]-#,##0.00"#, "2455.50"),
        (2455.0, r#"[$€-407] #,##0.00_)"#, "2455.00"),
        (2455.678, "0.00", "2455.678"),
        (2.5, "0", "2.5"),
        (0.5, "0.00%", "0.5"),
        (1500.0, "0.00E+00", "1500"),
        (12345678.0, "000-00-0000", "012345678"),
        (0.000_000_12, "General", "0.00000012"),
        (46455.0, "dd/mm/yyyy", "2027-03-09"),
        (46455.0, "m/d/yy h:mm", "2027-03-09T00:00:00"),
        (46_455.604_166_666_664, "d-mmm", "2027-03-09T14:30:00"),
        (46_455.999_999_999_9, "d-mmm", "2027-03-10"),
        (0.75, "h:mm", "18:00:00"),
        (1.5, "[h]:mm", "36:00:00"),
    ];
    let mut sheet = sheet("A", "id,value");
    for (row, (number, code, _)) in (1..).zip(cases) {
        sheet.write(row, 0, row).unwrap();
        sheet.write_with_format(row, 1, number, &Format::new().set_num_format(code)).unwrap();
    }
    assert_eq!(values(save([sheet])), cases.map(|(_, _, text)| text));
}

#[test]
fn text_stays_as_stored() {
    let file = save([sheet("A", "id,value\na,00123\nb,1234567890123456789\nc, x ")]);
    assert_eq!(values(file), ["00123", "1234567890123456789", " x "]);
}

#[test]
fn a_long_number_keeps_every_stored_digit() {
    let whole = "<c><v>1234567890123456789</v></c>";
    let file = by_hand("", &[whole, r#"<c s="0"/>"#, r#"<c t="b"><v>1</v></c>"#, whole]);
    assert_eq!(values(&file), ["1234567890123456789", "", "TRUE", "1234567890123456789"]);
    assert_eq!(notes(&file, ""), "");

    let file = by_hand("", &["<c><v>1.23456789012345E+18</v></c>"]);
    assert_eq!(values(&file), ["1234567890123450000"]);
    assert!(notes(&file, "").contains("row 2 has a number of more than 15 digits"));
}

#[test]
fn dates_follow_the_workbooks_date_system() {
    let cell = [r#"<c s="1"><v>44993</v></c>"#];
    assert_eq!(values(by_hand("", &cell)), ["2023-03-08"]);
    assert_eq!(values(by_hand(r#"<workbookPr date1904="1"/>"#, &cell)), ["2027-03-09"]);
}

#[test]
fn cells_without_a_value_make_bad_rows() {
    let cells = [
        r#"<c t="e"><v>#N/A</v></c>"#,
        "<c><f>1+1</f><v/></c>",
        r#"<c s="1"><v>-5</v></c>"#,
        r#"<c t="str"><f>""</f><v/></c>"#,
        "<c><f>1+1</f><v>2</v></c>",
    ];
    let expected = [
        r##"row 2, column "value", value "#N/A": the cell holds an error"##,
        r#"row 3, column "value": the formula has no stored result"#,
        r#"row 4, column "value", value "-5": the cell is formatted as a date"#,
        r#"5 {"id":"id","value":""}"#,
        r#"6 {"id":"id","value":"2"}"#,
    ];
    check(by_hand("", &cells), "", &expected);
}

#[test]
fn rows_of_formatting_alone_are_not_rows() {
    let mut sheet = sheet("A", "Invoices\n\n\n\n,id,name\n,1,Ann,x\n,2");
    for row in [7, 8, 20, 1_048_575] {
        sheet.write_blank(row, 9, &Format::new().set_bold()).unwrap();
    }
    let first = r#"6 {"id":"1","name":"Ann","column_4":"x"}"#;
    check(save([sheet]), "", &[first, r#"7 {"id":"2","name":"","column_4":""}"#]);
}

#[test]
fn three_empty_rows_end_the_table() {
    let file = save([sheet("A", "id,net\na,1\n\n\nb,2\n\n\n\nnotes,x,y\n1,2,3")]);
    check_refused(&file, "", &["at row 5", "row 9", "--below-gap include", "--below-gap ignore"]);
    let ignore = r#""below_gap":"ignore""#;
    check(&file, ignore, &[r#"2 {"id":"a","net":"1"}"#, r#"5 {"id":"b","net":"2"}"#]);
    assert!(notes(&file, ignore).contains("row 9"));
    let all = rows(&file, r#""below_gap":"include""#).unwrap();
    assert_eq!(
        all.iter().map(|row| row.item.as_ref().map(|_| row.number).unwrap()).collect::<Vec<_>>(),
        [2, 5, 9, 10]
    );
}

#[test]
fn a_sheet_is_chosen_only_if_it_is_clear_which() {
    let (item, table) = ([r#"2 {"id":"1","net":"2"}"#], || sheet("Data", "id,net\n1,2"));
    let mut hidden = sheet("Lists", "a,b\nc,d");
    hidden.set_hidden(true);
    check(save([sheet("Empty", ""), table(), hidden]), "", &item);

    let with_notes = save([table(), sheet("Read me", "Ask Ann\nbefore paying")]);
    check(&with_notes, "", &item);
    assert!(notes(&with_notes, "").contains("Read me"));

    let two = save([sheet("Old", "id,net\n8,9"), table()]);
    check_refused(&two, "", &["several sheets", "--sheet", r#""Old", "Data""#]);
    check(&two, r#""sheet":"data""#, &item);
    check(&two, r#""sheet":"2""#, &item);
    check_refused(&two, r#""sheet":"New""#, &["no sheet \"New\"", r#""Old", "Data""#]);
    check_refused(save([sheet("Keys", "id\n1"), table()]), "", &["several sheets"]);
}

#[test]
fn an_empty_sheet_is_refused_and_a_header_alone_gives_no_rows() {
    check_refused(save([sheet("A", "")]), "", &["every sheet is empty"]);
    check_refused(save([sheet("A", "")]), r#""sheet":"A""#, &["empty"]);
    check(save([sheet("A", "id,name")]), "", &[]);
}

#[test]
fn progress_counts_rows() {
    let mut reader = open(save([sheet("A", "id\na\nb")]), "").unwrap();
    assert_eq!(reader.by_ref().count(), 2);
    assert_eq!(reader.progress(), Progress::Rows { read: 3, total: Some(3) });
}

#[test]
fn a_password_is_named_as_the_cause() {
    let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
    for name in ["EncryptionInfo", "EncryptedPackage"] {
        file.create_stream(name).unwrap().write_all(&[7; 100]).unwrap();
    }
    check_refused(file.into_inner().into_inner(), "", &["password"]);
}
