//! Values from small sets, so that keys, tags and deadlines often meet.

use botq_protocol::{NewItem, OnExpiry, Priority, Settings, Span, Time, Unique, When};
use bytes::Bytes;

use crate::Choices;

const TAGS: [&str; 7] = ["a", "A", "b", "ab", "x:1", "x:2", "Ü"];
const TERMS: [&str; 12] = ["a", "+B", "-a", "-b", "x:*", "x:?", "-x:2", "*", "-*", "a*", "ü", "z"];
const LABELS: [&str; 3] = ["eu", "EU", "hr"];
const SPANS: [u64; 9] = [1, 2, 1000, 1000, 10_000, 60_000, 60_000, 1_800_000, 7_200_000];

pub fn span(choices: &mut Choices) -> Span {
    Span(choices.pick(&SPANS))
}

pub fn when(choices: &mut Choices, now: Time) -> When {
    match choices.below(4) {
        0 => When::At(now + span(choices)),
        1 => When::At(Time(now.0 - choices.pick(&[0, 5000]))),
        _ => When::In(span(choices)),
    }
}

pub fn settings(choices: &mut Choices) -> Settings {
    let backoff = Span(choices.pick(&[0, 1, 1000, 10_000]));
    Settings {
        unique: choices.pick(Unique::ALL),
        attempts: choices.pick(&[1, 2, 3, 3, 100]),
        backoff,
        backoff_max: Span(backoff.0 * choices.pick(&[1, 3, 360])),
        lease: span(choices),
        on_expiry: if choices.one_in(4) { OnExpiry::Review } else { OnExpiry::Retry },
        max_hold: Span(choices.pick(&[86_400_000, 86_400_000, 90_000, 1500])),
        stop_on_failures: choices.maybe(6, threshold),
        stop_on_lost_locks: choices.maybe(6, threshold),
        stop_on_streak: choices.maybe(6, threshold),
        reopen_after: choices.maybe(2, span),
        ..Settings::default()
    }
}

fn threshold(choices: &mut Choices) -> u32 {
    choices.pick(&[1, 2, 3, 8])
}

pub fn label(choices: &mut Choices) -> String {
    choices.pick(&LABELS).into()
}

pub fn all_labels() -> Vec<String> {
    LABELS.map(Into::into).into()
}

/// Mostly a number. Now and then large enough to overflow a pack.
pub fn data(choices: &mut Choices) -> Bytes {
    let size = if choices.one_in(200) { 40_000 } else { choices.pick(&[3, 3, 3, 0, 200]) };
    vec![choices.pick(b"1112a"); size].into()
}

pub fn text(choices: &mut Choices) -> String {
    choices.pick(&["", "begun", "half way", "ünïcode"]).into()
}

pub fn key(choices: &mut Choices) -> String {
    let keys = choices.pick(&[5, 40, 5000]);
    format!("k{}", choices.below(keys))
}

pub fn tags(choices: &mut Choices) -> Vec<String> {
    (0..choices.below(4)).map(|_| choices.pick(&TAGS).into()).collect()
}

pub fn tag_filter(choices: &mut Choices) -> String {
    Vec::from_iter((0..=choices.below(2)).map(|_| choices.pick(&TERMS))).join("; ")
}

pub fn priority(choices: &mut Choices) -> Priority {
    choices.maybe(3, |choices| choices.pick(Priority::ALL)).unwrap_or_default()
}

pub fn item(choices: &mut Choices, now: Time) -> NewItem {
    NewItem {
        data: data(choices),
        key: choices.maybe(2, key),
        tags: tags(choices),
        headers: Vec::from_iter(choices.maybe(5, |choices| ("h".into(), text(choices)))),
        priority: priority(choices),
        defer: choices.maybe(5, |choices| when(choices, now)),
        status: choices.maybe(8, text),
        label: choices.maybe(4, label),
        flow: None,
    }
}
