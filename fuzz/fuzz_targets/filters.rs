//! What people type: filters, tag filters, spans, times, tokens and settings.
//!
//! An input is a byte that picks a filter, a byte that picks a calendar, the text, and after a line
//! break some data to match it against.
#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::LazyLock;

use botq_engine::{Calendar, Change, Criteria, Item, TagFilter, Trail};
use botq_fuzz::{sample, sow};
use botq_protocol::admin::{DateOrder, Filter};
use botq_protocol::{Settings, SettingsPatch, Span, Time, Token, When, json};
use botq_store::row;
use jiff::tz::TimeZone;

const TEXTS: &[&str] = &[
    "pending, locked",
    "257,260",
    "high",
    "warning",
    "Zoë\n{\"name\":\"Zo\\u00eb \\ud83d\\ude00\\n\"}",
    "urgent; -r?gion:*; +5**\nurgent region:eu",
    ">2, <=5",
    ">01:30, <1:00:00",
    ">2027-03-01, <today",
    "09/03/2027",
    "last 2 days",
    "next 90 mins",
    "2027-03-09T14:30:00.5+01:00",
    "7000000d 170000000h 30m 1.5s",
    "00000003000000000000002a1122334455667788",
    r#"{"attempts":5,"backoff":"2s","max_hold":"9000d 5h","keep_failed":null,"unique":"always"}"#,
];

static ITEMS: LazyLock<Vec<(Item, Vec<Change>)>> = LazyLock::new(|| {
    let page = sample::queue().reader().page(1).expect("a sound page");
    page.items().iter().flatten().cloned().zip(page.histories().expect("a sound page")).collect()
});

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let with_every_filter = |text: &'static &str| {
        (0..Filter::FIELDS.len() as u8).map(|field| [&[field, field], text.as_bytes()].concat())
    };
    TEXTS.iter().flat_map(with_every_filter)
}

libfuzzer_sys::fuzz_target!(init: sow("filters", seeds()), |input: &[u8]| {
    let [field, calendar, rest @ ..] = input else { return };
    let mut lines = rest.splitn(2, |&byte| byte == b'\n');
    let text = String::from_utf8_lossy(lines.next().unwrap_or_default());
    let data = lines.next().unwrap_or_default();

    reads_back::<Span>(&text);
    reads_back::<Time>(&text);
    reads_back::<When>(&text);
    reads_back::<Token>(&text);
    check_settings(&text);
    check_tags(&text, &String::from_utf8_lossy(data));
    let name = Filter::FIELDS[usize::from(*field) % Filter::FIELDS.len()].name;
    check_filter(name, &text, data, &pick_calendar(*calendar));
});

fn reads_back<T: FromStr + Display + Debug + PartialEq>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok().as_ref(), Some(&value), "written as {value}");
    }
}

/// Settings that are accepted are stored, and the next start must be able to read them.
fn check_settings(text: &str) {
    let patch = json::parse::<SettingsPatch>(text.as_bytes());
    if let Ok(settings) = patch.and_then(|patch| Settings::default().patched(&patch)) {
        assert_eq!(row::from_json(&row::json(&settings)), Ok(settings));
    }
}

fn check_tags(text: &str, data: &str) {
    let Ok(terms) = text.parse::<TagFilter>() else { return };
    let tags: Vec<_> = data.split(' ').map(String::from).collect();
    let matches = terms.matches(&tags);
    // The model tries every way, and folds only the simple cases.
    if text.is_ascii() && data.is_ascii() && text.matches('*').count() <= 4 && data.len() <= 24 {
        assert_eq!(matches, botq_simulation::passes_tag_filter(text, &tags));
    }
}

fn pick_calendar(choice: u8) -> Calendar {
    // In the second, summer time starts at midnight, so one day a year has no 00:00.
    let zones = ["UTC0", "CST5CDT,M3.2.0/0,M11.1.0/1", "LINT-14", "CET-1CEST,M3.5.0,M10.5.0/3"];
    let nows = [Time(1_798_761_700_000), Time(0), Time::MAX];
    let orders = [None, Some(DateOrder::Dmy), Some(DateOrder::Mdy)];
    let choice = usize::from(choice);
    let zone = TimeZone::posix(zones[choice % 4]).expect("a sound zone");
    Calendar { now: nows[choice / 12 % 3], zone, order: orders[choice % 3] }
}

fn check_filter(name: &str, text: &str, data: &[u8], calendar: &Calendar) {
    let filter = Filter::default().with(name, text).expect("a known name");
    let (mut criteria, scratch) = (Criteria::default(), &mut Vec::new());
    if criteria.add(&filter, calendar).is_err() {
        return;
    }
    for (id, (item, history)) in (257..).zip(&*ITEMS) {
        criteria.admits_item(id, item, calendar.now, scratch);
        criteria.admits_trail(&Trail::of(item, history, calendar.now), scratch);
    }
    for needle in criteria.texts() {
        needle.is_in_data(data, scratch);
        let escaped = serde_json::to_vec(text).expect("plain text");
        for form in [text.as_bytes(), &escaped] {
            assert!(needle.is_in_data(form, scratch), "a text does not find itself");
        }
    }
}
