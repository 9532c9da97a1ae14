use crate::{check, check_refused, items, open};

#[test]
fn lines_are_kept_byte_for_byte() {
    let line = r#"{"account": 1234567890123456789,"net":2455.00, "name":"Zo\u00eb"}"#;
    let file = format!("\u{feff}{line}\r\n\r\n{line}");
    check(&file, "", &[&format!("1 {line}"), &format!("3 {line}")]);
    assert_eq!(items(&file, "")[0].key.as_deref(), Some("1234567890123456789"));
    assert_eq!(items(&file, r#""key_column":"name""#)[0].key.as_deref(), Some("Zoë"));
    assert_eq!(open(&file, "").unwrap().columns(), ["account", "net", "name"]);
}

#[test]
fn the_key_is_the_same_field_on_every_line() {
    let read = items("{\"id\":1,\"n\":2}\n{\"n\":3,\"id\":4}\n", "");
    assert_eq!(read[1].key.as_deref(), Some("4"));
}

#[test]
fn a_named_field_may_first_appear_late() {
    let file = "{\"id\":1}\n".repeat(1500) + r#"{"id":2,"tags":["a;b","c"]}"#;
    assert_eq!(items(&file, r#""tags_column":"tags""#)[1500].tags, ["a;b", "c"]);
    check_refused(&file, r#""tags_column":"tag""#, &["--tags-column", r#""id", "tags""#]);
}

#[test]
fn a_bad_line_spoils_only_itself() {
    let long = format!("{{\"id\":\"{}\"}}", "x".repeat(8 << 20));
    let file = format!("{{\"id\":1,\n{{\"id\":[2]}}\n{{\"id\":null}}\n{long}\n{{\"id\":5}}\n");
    let nested = r#"row 2, column "id", value "[2]": this must be"#;
    let empty = r#"row 3, column "id": the key is empty"#;
    check(file, "", &["row 1, value", nested, empty, "row 4, value", r#"5 {"id":5}"#]);
}

#[test]
fn values_that_are_not_objects_have_no_key() {
    check_refused("[1]\n2\n", r#""format":"jsonl""#, &["--no-key"]);
    check("[1]\n2\n", r#""format":"jsonl","no_key":true"#, &["1 [1]", "2 2"]);
}

#[test]
fn a_json_document_is_named_as_such() {
    for file in ["[{\"id\":1},{\"id\":2}]\n", "[\n {\"id\":1}\n]\n", "{\n \"id\":1\n}\n"] {
        check_refused(file, "", &["one JSON document"]);
    }
}
