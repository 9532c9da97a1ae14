//! Alerts and events as plain text. Each value is kept to one line, so none can pass for another.

use botq_protocol::Time;
use botq_protocol::admin::{Alert, AlertKind, Event, EventType};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::cli::text::escape;
use crate::service::events::plain;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// Such as `2027-03-09 14:30:00 CET`.
pub fn local(time: Time, zone: &TimeZone) -> String {
    let Ok(instant) = Timestamp::from_millisecond(time.0) else { return time.to_string() };
    instant.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

pub fn queue_link(queue: &str) -> String {
    format!("/console/queues/{}", utf8_percent_encode(queue, IN_PATH))
}

/// The path of the console's page about the event's subject.
pub fn link_to(event: &Event) -> String {
    let subject = utf8_percent_encode(&event.subject, IN_PATH);
    match (event.kind, event.queue.as_deref().map(queue_link)) {
        (EventType::MonitorRaised | EventType::MonitorCleared, _) => {
            format!("/console/monitors/{subject}")
        }
        (EventType::ShippingFailed | EventType::ShippingResumed, _) => "/console/logs".into(),
        (kind, _) if kind.is_about_source() => format!("/console/sources/{subject}"),
        (kind, _) if kind.is_about_run() => format!("/console/runs/{subject}"),
        (kind, Some(queue)) if kind.is_about_item() => format!("{queue}/items/{subject}"),
        (kind, Some(queue)) if kind != EventType::QueueDeleted => queue,
        _ => "/console/events".into(),
    }
}

fn lines<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let given = facts.into_iter().filter(|(_, value)| !value.is_empty());
    given.map(|(name, value)| escape(&format!("{name}: {value}")) + "\n").collect()
}

pub fn describe(event: &Event, zone: &TimeZone) -> String {
    let facts = [
        ("When", local(event.time, zone)),
        ("Event", event.kind.to_string()),
        ("Queue", event.queue.clone().unwrap_or_default()),
        ("Subject", event.subject.clone()),
        ("Actor", event.actor.clone()),
    ];
    let details = lines(event.details.iter().map(|(name, value)| (&**name, plain(value))));
    details.lines().fold(lines(facts), |text, line| text + "  " + line + "\n")
}

pub fn headline(alert: &Alert) -> String {
    let news = match alert.kind {
        AlertKind::QueueStopped => "is stopped",
        AlertKind::MonitorRaised => "is raised",
        AlertKind::MonitorCleared => "has cleared",
        AlertKind::ItemFailures => "has failed items",
        AlertKind::LowDisk => "is low on disk",
        AlertKind::ShippingFailed => "keeps failing",
        AlertKind::ShippingResumed => "has resumed",
        AlertKind::SourceFailed => "has stopped with an error",
    };
    format!("{} {news}", alert.place)
}

pub fn body(alert: &Alert, more: &str, zone: &TimeZone, console: &str) -> String {
    let facts = lines([
        ("When", local(alert.time, zone)),
        ("Where", alert.place.clone()),
        ("What", alert.message.clone()),
        ("Code", alert.code.clone()),
    ]);
    format!("{facts}{more}\n{console}{}\n", alert.link)
}
