//! The columns that give an item its key, priority, tags and deferral.

use botq_protocol::Priority;

use crate::{check, check_refused, items, notes, rows};

#[test]
fn the_key_is_the_first_column_unless_told_otherwise() {
    let file = "id,Order No\n\" 007 \",A9\n";
    let key = |options| items(file, options).remove(0).key;
    assert_eq!(key("").as_deref(), Some("007"));
    assert_eq!(key(r#""key_column":"order no""#).as_deref(), Some("A9"));
    assert_eq!(key(r#""no_key":true"#), None);
    check_refused(file, r#""key_column":"x""#, &["--key-column", r#""id", "Order No""#]);
    check_refused(file, r#""key_column":"id","no_key":true"#, &["not both"]);
    check("id,name\n,Ann\n", "", &[r#"row 2, column "id": the key is empty"#]);
    check(format!("id\n{}\n", "k".repeat(1025)), "", &[r#"row 2, column "id", value "kkk"#]);
}

#[test]
fn priority_and_tags_come_from_their_columns() {
    let options = r#""priority_column":"p","tags_column":"t""#;
    let read = items("id,p,t\n1,HIGH,\"a; b,c\"\n2,,\n", options);
    assert_eq!((read[0].priority, read[0].tags.join("+")), (Priority::High, "a+b+c".into()));
    assert_eq!((read[1].priority, read[1].tags.len()), (Priority::Normal, 0));
    let error = r#"row 2, column "p", value "\u{1b}[2Jasap": write a priority as one of highest"#;
    check("id,p,t\n1,\x1b[2Jasap,\n", options, &[error]);
}

#[test]
fn deferrals_are_read_in_the_given_zone_and_order() {
    let (dmy, mdy) = (r#","date_order":"dmy""#, r#","date_order":"mdy""#);
    for (text, order, expected) in [
        ("2h", "", "2h"),
        ("2027-03-09T14:30:00Z", "", "2027-03-09T14:30:00.000Z"),
        ("2027-03-09", "", "2027-03-08T23:00:00.000Z"),
        ("2027-07-09T14:30:05", "", "2027-07-09T12:30:05.000Z"),
        ("13.03.2027 9:05", "", "2027-03-13T08:05:00.000Z"),
        ("3/13/2027 2:30 PM", "", "2027-03-13T13:30:00.000Z"),
        ("09/03/2027", dmy, "2027-03-08T23:00:00.000Z"),
        ("09/03/2027", mdy, "2027-09-02T22:00:00.000Z"),
        ("09/03/2027", "", "this is 2027-03-09 with --date-order dmy and 2027-09-03 with"),
        ("13/03/2027", mdy, "this is no date with --date-order mdy"),
        ("2027-03-28 02:30", "", "the time zone skips or repeats"),
        ("9 Mar 2027", "", "2027-03-08T23:00:00.000Z"),
        ("March 9, 2027 14:30", "", "2027-03-09T13:30:00.000Z"),
        ("9-Mar-27", "", "write a deferral as in"),
        ("10:30:00", "", "write a deferral as in"),
        ("09/03/27", dmy, "this is no date"),
        ("46455", "", "write a deferral as in"),
    ] {
        let options = format!(r#""defer_column":"due","time_zone":"Europe/Berlin"{order}"#);
        let read = match rows(format!("id;due\n1;{text}\n"), &options).unwrap().remove(0).item {
            Ok(item) => item.defer.unwrap().to_string(),
            Err(error) => error.problem,
        };
        assert!(read.starts_with(expected), "{text}: {read}");
    }
    check_refused("id\n", r#""time_zone":"Mars""#, &["--time-zone"]);
}

#[test]
fn a_note_tells_when_the_machines_zone_decided() {
    let options = r#""defer_column":"due""#;
    assert!(notes("id,due\n1,2027-01-09\n", options).contains("--time-zone"));
    assert_eq!(notes("id,due\n1,2h\n", options), "");
}
