use crate::{check, check_refused, values, zip};

fn text(text: &str) -> String {
    format!(
        r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
    )
}

fn rows(repeats: u32, cells: &str) -> String {
    format!(r#"<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>"#)
}

/// An empty sheet, then one with a header and these rows.
fn workbook(body: &str) -> Vec<u8> {
    let header = rows(1, &(text("id") + &text("value")));
    let content = format!(
        r#"<table:table table:name="A"/><table:table table:name="B">{header}{body}</table:table>"#
    );
    zip(&[("META-INF/manifest.xml", "<manifest:manifest/>"), ("content.xml", &content)])
}

#[test]
fn libreoffice_values_keep_their_zeros() {
    assert_eq!(values(include_bytes!("saved/values.ods")), crate::xls::SAVED_VALUES);
}

#[test]
fn zeros_are_found_in_any_locale() {
    let cases = [
        ("2455", "2.455,00 €", "2455.00"),
        ("-0.5", "(0,50)", "-0.50"),
        ("0", "000.0", "000.0"),
        ("123.456", "00123.46", "00123.456"),
        ("99.999", "100.00", "99.999"),
        ("1", "1.00E+00", "1"),
        ("1234567890123456789", "1.23E+18", "1234567890123456789"),
    ];
    let row = |(value, shown, _): &(&str, &str, &str)| {
        let cell =
            format!(r#"office:value-type="float" office:value="{value}"><text:p>{shown}</text:p>"#);
        rows(1, &format!("{}<table:table-cell {cell}</table:table-cell>", text("a")))
    };
    let file = workbook(&cases.iter().map(row).collect::<String>());
    assert_eq!(values(file), cases.map(|(_, _, expected)| expected));
}

#[test]
fn repeats_comments_and_errors_are_understood() {
    let blank = r#"<table:table-cell table:number-columns-repeated="16384"/>"#;
    let comment = "</text:p><office:annotation><text:p>no</text:p></office:annotation><text:p>";
    let error = text("#DIV/0!").replace("office:", r#"calcext:value-type="error" office:"#);
    let body = [
        rows(2, &(text("a") + &text(&format!(r#"x<text:s text:c="2"/>&amp;{comment}y"#)))),
        rows(2, blank),
        rows(1, &(text("b") + &error)),
        rows(1_048_000, blank),
    ];
    let data = r#"{"id":"a","value":"x  &\ny"}"#;
    let bad = r##"row 6, column "value", value "#DIV/0!""##;
    check(workbook(&body.concat()), "", &[&format!("2 {data}"), &format!("3 {data}"), bad]);
}

#[test]
fn a_huge_repeated_range_is_refused_before_any_row() {
    let wide = text("x").replace("office:", r#"table:number-columns-repeated="16000" office:"#);
    let refusal = crate::open(workbook(&rows(1_000_000, &wide)), "").err().unwrap();
    assert!(refusal.message.contains("1 GiB"), "{refusal}");
    let spaces = text(r#"<text:s text:c="4000000000"/>x"#);
    check_refused(workbook(&rows(1, &spaces)), "", &["row 2", "8 MiB"]);
}

#[test]
fn a_password_is_named_as_the_cause() {
    let file = zip(&[("META-INF/manifest.xml", "<manifest:encryption-data/>")]);
    check_refused(file, "", &["password"]);
}
