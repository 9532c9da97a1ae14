//! The rules that depend on the clock, the calendar or the exact text, which a test here can choose.

use botq_protocol::Span;
use botq_protocol::admin::DateOrder::{self, Dmy, Mdy};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;

const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";
/// Its clocks go forward at midnight, so that one day has no 00:00.
const HAVANA: &str = "CST5CDT,M3.2.0/0,M11.1.0/1";

fn calendar(now: &str, zone: &str, order: Option<DateOrder>) -> Calendar {
    Calendar { now: now.parse().unwrap(), zone: TimeZone::posix(zone).unwrap(), order }
}

/// Just after midnight, when it is still the day before in UTC.
fn berlin() -> Calendar {
    calendar("2027-03-09T00:30:00+01:00", BERLIN, None)
}

fn parse(name: &str, text: &str, calendar: &Calendar) -> Result<Criteria, Refusal> {
    let mut criteria = Criteria::default();
    criteria.add(&Filter::default().with(name, text)?, calendar).map(|()| criteria)
}

fn admits(name: &str, text: &str, calendar: &Calendar, trail: Trail) -> bool {
    parse(name, text, calendar).unwrap().admits_trail(&trail, &mut Vec::new())
}

/// `text` admits just the times from `first` until before `end`.
#[track_caller]
fn check_times(calendar: &Calendar, text: &str, first: &str, end: &str) {
    let [first, end] = [first, end].map(|time| time.parse::<Time>().unwrap().0);
    let admitted = [first - 1, first, end - 1, end].map(|added| {
        admits("added", text, calendar, Trail { added: Time(added), ..Trail::default() })
    });
    assert_eq!(admitted, [false, true, true, false], "{text}");
}

#[track_caller]
fn check_refused(name: &str, text: &str, calendar: &Calendar, says: &[&str]) {
    let message = parse(name, text, calendar).unwrap_err().message;
    assert!(
        message.starts_with(name) && says.iter().all(|part| message.contains(part)),
        "{message}"
    );
}

#[test]
fn attempts_take_a_number_or_bounds() {
    let cases: [(_, &[u32]); _] = [
        ("2", &[2]),
        (">2, <=5", &[3, 4, 5]),
        (">= 6", &[6, 7]),
        ("<2", &[0, 1]),
        (">1,>3,<6", &[4, 5]),
        (">5, <2", &[]),
    ];
    for (text, expected) in cases {
        let fits = |&attempt: &u32| {
            admits("attempt", text, &berlin(), Trail { attempt, ..Trail::default() })
        };
        assert_eq!((0..8).filter(fits).collect::<Vec<_>>(), expected, "{text}");
    }
}

#[test]
fn whole_seconds_of_work_meet_the_exact_bound() {
    let cases = [
        ("> 00:10.2", 11..=4000),
        (">= 00:10.2", 11..=4000),
        ("< 00:10.2", 0..=10),
        ("<= 00:10.9", 0..=10),
        ("> 10", 11..=4000),
        (">= 10.000", 10..=4000),
        ("< 10", 0..=9),
        ("10.49", 10..=10),
        ("00:10.5", 11..=11),
        ("10.05", 10..=10),
        ("90", 90..=90),
        ("01:30", 90..=90),
        (">59:59, <=1:00:01", 3600..=3601),
    ];
    for (text, expected) in cases {
        let criteria = parse("worked", text, &berlin()).unwrap();
        for millis in (0..=4000).flat_map(|seconds| [seconds * 1000, seconds * 1000 + 999]) {
            let trail = Trail { worked: Span(millis), ..Trail::default() };
            let admitted = criteria.admits_trail(&trail, &mut Vec::new());
            assert_eq!(admitted, expected.contains(&(millis / 1000)), "{text} on {millis} ms");
        }
    }
}

#[test]
fn days_are_those_of_the_zone_and_greater_includes_the_day_named() {
    let cases = [
        ("today", 9, 10),
        ("Yesterday", 8, 9),
        ("tomorrow", 10, 11),
        ("2027-03-20", 20, 21),
        ("20/03/2027", 20, 21),
        ("3/20/2027", 20, 21),
        ("03/03/2027", 3, 4),
        (">2027-03-05, <2027-03-07", 5, 7),
        (">=2027-03-05, <=2027-03-07", 5, 8),
        ("> yesterday, < tomorrow", 8, 10),
    ];
    for (text, first, end) in cases {
        let [first, end] = [first, end].map(|day| format!("2027-03-{day:02}T00:00:00+01:00"));
        check_times(&berlin(), text, &first, &end);
    }
    let (first, end) = ("2027-03-05T10:00:00.001Z", "2027-03-05T11:00:00Z");
    check_times(&berlin(), ">2027-03-05T10:00:00Z, <2027-03-05T12:00:00+01:00", first, end);
}

#[test]
fn days_on_which_the_clocks_change_keep_their_length() {
    check_times(&berlin(), "2027-03-28", "2027-03-27T23:00:00Z", "2027-03-28T22:00:00Z");
    check_times(&berlin(), "2027-10-31", "2027-10-30T22:00:00Z", "2027-10-31T23:00:00Z");
    let havana = calendar("2027-03-14T12:00:00-04:00", HAVANA, None);
    check_times(&havana, "today", "2027-03-14T01:00:00-04:00", "2027-03-15T00:00:00-04:00");
    let after_now = "2027-03-14T12:00:00.001-04:00";
    check_times(&havana, "last 1 day", "2027-03-13T12:00:00-05:00", after_now);
    check_times(&havana, "last 24 hours", "2027-03-13T11:00:00-05:00", after_now);
}

#[test]
fn last_and_next_take_every_unit() {
    let units = [("minute min", 1), ("hour hr h", 60), ("day d", 1440)];
    for (names, minutes) in units {
        for unit in names.split(' ').flat_map(|name| [name.to_string(), format!("{name}s")]) {
            let at = |offset: i64| Time(berlin().now.0 + offset).to_string();
            let length = 2 * minutes * 60_000;
            check_times(&berlin(), &format!("last 2 {unit}"), &at(-length), &at(1));
            check_times(&berlin(), &format!("NEXT 2{unit}"), &at(0), &at(length + 1));
        }
    }
}

#[test]
fn a_slashed_date_follows_the_order_or_is_refused_with_both_readings() {
    let ordered = |order| Calendar { order: Some(order), ..berlin() };
    check_times(&ordered(Dmy), "09/03/2027", "2027-03-08T23:00:00Z", "2027-03-09T23:00:00Z");
    check_times(&ordered(Mdy), "09/03/2027", "2027-09-02T22:00:00Z", "2027-09-03T22:00:00Z");
    check_refused("added", "09/03/2027", &berlin(), &["2027-03-09", "2027-09-03", "date_order"]);
    check_refused("added", "20/03/2027", &ordered(Mdy), &["mdy", "2027-03-20"]);
}

#[test]
fn a_bad_filter_is_refused_at_its_place() {
    let cases = [
        ("state", "pending, faild", "character 10"),
        ("priority", "urgent", "highest"),
        ("kind", "ok,bad", "character 4"),
        ("id", "1,,2", "character 3"),
        ("id", "99999999999999999999", "too large"),
        ("batch", "-1", "whole number"),
        ("attempt", "≥2, <=x", "character 7"),
        ("attempt", ">", "missing"),
        ("attempt", "1, 2", "one of > >= < <="),
        ("worked", "> 1:75", "character 3"),
        ("worked", "1:2:3:4", "hh:mm:ss"),
        ("worked", "1.", "hh:mm:ss"),
        ("added", ">today, <2027-02-30", "character 10"),
        ("started", "09/03/27", "not a day"),
        ("finished", "last 2 weeks", "minutes, hours or days"),
        ("deferred", "next 4000000000 days", "beyond the calendar"),
        ("added", "9999-12-31", "beyond the calendar"),
        ("tags", "a; -", "term 2"),
        ("tags", " ; ", "no terms"),
    ];
    for (name, text, says) in cases {
        check_refused(name, text, &berlin(), &[says]);
    }
    for field in Filter::FIELDS {
        check_refused(field.name, "", &berlin(), &["empty"]);
        check_refused(field.name, &"1".repeat(20_000), &berlin(), &["limit"]);
    }
}

#[test]
fn text_is_found_in_any_case_script_and_escape() {
    let cases: [(&str, &[u8], bool); _] = [
        ("café", r#"{"shop": "CAFÉ"}"#.as_bytes(), true),
        ("CAFÉ", br#""caf\u00e9""#, true),
        ("cafe", br#""caf\u00e9""#, false),
        ("οδοσ", "ΟΔΟΣ οδος".as_bytes(), true),
        ("ПРИВЕТ", "привет".as_bytes(), true),
        ("strasse", "STRAẞE".as_bytes(), true),
        ("istanbul", "İSTANBUL".as_bytes(), true),
        ("𐐨😀", br#""\uD801\udc00\ud83d\ude00""#, true),
        ("a/b \"c\"\n", br#""a\/b \"c\"\n""#, true),
        (r"c:\new", br#""C:\\new""#, true),
        (r"c:\new", br"C:\new", true),
        ("é", br#""\\u00e9""#, false),
        ("x", br"\ud83d\u00 \x\", true),
        ("ab", b"\xffAB\xfe", true),
        ("ab", b"a\xffb", false),
    ];
    for (text, data, expected) in cases {
        let found = Needle::new(text).is_in_data(data, &mut Vec::new());
        assert_eq!(found, expected, "{text:?} in {:?}", String::from_utf8_lossy(data));
    }
}

/// The naive way: find each time's date, and compare dates.
#[test]
fn bounds_on_days_agree_with_comparing_dates() {
    let mut random = StdRng::seed_from_u64(3);
    let changes = [(BERLIN, "03-28"), (BERLIN, "10-31"), (HAVANA, "03-14"), (HAVANA, "11-07")];
    for _ in 0..5000 {
        let (zone, day) = changes.choose(&mut random).unwrap();
        let calendar = calendar(&format!("2027-{day}T12:00:00Z"), zone, None);
        let mut near = || {
            Time(
                calendar.now.0 + random.random_range(-96..96) * 1_800_000
                    - random.random_range(0..2),
            )
        };
        let date = |time: Time| {
            calendar.zone.to_datetime(Timestamp::from_millisecond(time.0).unwrap()).date()
        };
        let (added, named) = (near(), date(near()));
        let own = date(added);
        let rules = [("", own == named), (">", own >= named), (">=", own >= named)];
        for (sign, expected) in rules.into_iter().chain([("<", own < named), ("<=", own <= named)])
        {
            let (text, trail) = (format!("{sign}{named}"), Trail { added, ..Trail::default() });
            assert_eq!(
                admits("added", &text, &calendar, trail),
                expected,
                "{text} on {added} in {zone}"
            );
        }
    }
}

#[test]
fn any_text_is_parsed_or_refused_by_name() {
    let pieces: Vec<_> =
        "> < = , : . / - ; * 0 9 12 2027 9999 4294967295 last next d é ≥ \\ today T Z"
            .split(' ')
            .chain([" "])
            .collect();
    let mut random = StdRng::seed_from_u64(5);
    for _ in 0..5000 {
        let length = random.random_range(1..8);
        let text: String = (0..length).map(|_| *pieces.choose(&mut random).unwrap()).collect();
        for field in Filter::FIELDS {
            let refusal = parse(field.name, &text, &berlin()).err();
            assert!(refusal.is_none_or(|why| why.message.starts_with(field.name)), "{text:?}");
        }
    }
}
