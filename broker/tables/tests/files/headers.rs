use crate::{check, check_refused, notes, open};

#[test]
fn a_title_is_passed_over() {
    let item = r#"{"id":"7","name":"Ann","city":"Rome"}"#;
    for (above, row) in [
        ("Invoices\n", 3),
        ("Invoices,,\n,,\n", 4),
        ("Invoices\nMarch 2027\n\n", 5),
        ("Exported,2027-03-09\nBy,Ann\n\n", 5),
    ] {
        let file = format!("{above}id,name,city\n7,Ann,Rome\n");
        check(&file, "", &[&format!("{row} {item}")]);
        assert!(notes(&file, "").contains(&format!("row {} is the header", row - 1)));
    }
}

#[test]
fn an_unclear_header_is_asked_for() {
    let file = "Staff\nname,city\nAnn,Rome\n";
    check_refused(file, "", &["--header-row 1", "--header-row 2"]);
    check(file, r#""header_row":2"#, &[r#"3 {"name":"Ann","city":"Rome"}"#]);
    check_refused(file, r#""header_row":9"#, &["row 9 is empty"]);
    check_refused("Who,,Sums,\nid,name,net,tax\n1,Ann,2,3\n", "", &["--header-row 2"]);
    check_refused("id,net\n1,2\n\nid,net,tax\n3,4,5\n", "", &["--header-row 4"]);
}

#[test]
fn a_first_row_of_data_is_not_taken_for_the_header() {
    let file = "A-1,12.50\nA-2,7.00\n";
    check_refused(file, "", &["looks like data", "--header-row 0"]);
    let first = r#"1 {"column_1":"A-1","column_2":"12.50"}"#;
    check(file, r#""header_row":0"#, &[first, r#"2 {"column_1":"A-2","column_2":"7.00"}"#]);
    check("name,2026\nAnn,12\n", "", &[r#"2 {"name":"Ann","2026":"12"}"#]);
}

#[test]
fn blank_and_repeated_names_become_distinct() {
    let file = ",id, ,id,id_2,\n,1,b,c,d,\n";
    assert_eq!(open(file, "").unwrap().columns(), ["id", "column_3", "id_3", "id_2"]);
    check(file, "", &[r#"2 {"id":"1","column_3":"b","id_3":"c","id_2":"d"}"#]);
    assert!(notes(file, "").contains("column 4 repeats a name"));
}

#[test]
fn a_header_alone_gives_no_rows() {
    assert_eq!(open("id;name\n", "").unwrap().columns(), ["id", "name"]);
    check("id;name\n", "", &[]);
}

#[test]
fn a_row_of_totals_is_not_work() {
    let (file, first) = ("id,net\n1,2\nTotal:,2\n", r#"2 {"id":"1","net":"2"}"#);
    check(file, "", &[first, r#"row 3, value "Total:": this looks like a row of totals"#]);
    check(file, r#""totals_row":"ignore""#, &[first]);
    check(file, r#""totals_row":"include""#, &[first, r#"3 {"id":"Total:","net":"2"}"#]);
    check(
        "id,net\nTotal,1\nBP,2\n",
        "",
        &[r#"2 {"id":"Total","net":"1"}"#, r#"3 {"id":"BP","net":"2"}"#],
    );
}
