//! Whether a monitor's settings make sense together.

use botq_protocol::admin::{MonitorDefinition, MonitorKind};
use botq_protocol::{Refusal, Span};
use jiff::tz::TimeZone;

use crate::cron::Schedule;
use crate::service::bots::check_bot_name;
use crate::service::views::time_zone;

/// Monitors look once a second.
const SHORTEST: Span = Span::seconds(1);
const LONGEST: Span = Span::days(400);

pub fn settings(monitor: &MonitorDefinition) -> Result<(), Refusal> {
    let MonitorDefinition { kind, bot, queue, schedule, time_zone: zone, .. } = monitor;
    let spans = [
        ("silence", monitor.silence),
        ("grace", monitor.grace),
        ("oldest_pending", monitor.oldest_pending),
        ("unattended", monitor.unattended),
    ];
    let texts = [("bot", bot), ("queue", queue), ("schedule", schedule), ("time_zone", zone)];
    let given = spans.iter().filter_map(|(name, span)| span.and(Some(*name)));
    let given: Vec<_> =
        given.chain(texts.iter().filter_map(|(name, it)| it.as_ref().and(Some(*name)))).collect();

    // It needs one of each list, and may have the last ones too.
    let (needed, optional): (&[&[&str]], &[&str]) = match kind {
        MonitorKind::DeadMansSwitch => (&[&["bot"], &["silence"]], &["queue"]),
        MonitorKind::Schedule => (&[&["bot"], &["schedule"], &["grace"]], &["queue", "time_zone"]),
        MonitorKind::Backlog => (&[&["queue"], &["oldest_pending", "unattended"]], &[]),
        MonitorKind::Learned => (&[&["queue", "bot"]], &["time_zone"]),
    };
    let known = [&needed.concat(), optional, &["calendar"]].concat();
    if let Some(name) = given.iter().find(|name| !known.contains(name)) {
        let known = known.join(", ");
        return Err(Refusal::invalid(format!("a {kind} monitor has no {name}; it takes {known}")));
    }
    if let Some(names) = needed.iter().find(|names| !names.iter().any(|it| given.contains(it))) {
        return Err(Refusal::invalid(format!("a {kind} monitor needs {}", names.join(" or "))));
    }
    for (name, span) in spans {
        if let Some(span) = span.filter(|span| !(SHORTEST..=LONGEST).contains(span)) {
            let message = format!("{name}: {span} is not between {SHORTEST} and {LONGEST}");
            return Err(Refusal::invalid(message));
        }
    }
    bot.as_ref().map(|bot| check_bot_name("bot name", bot)).transpose()?;
    let zone = zone.as_deref().map_or(Ok(TimeZone::UTC), time_zone)?;
    let schedule = schedule.as_ref().map(|cron| Schedule::new(cron, zone));
    schedule.transpose().map(drop).map_err(|why| why.at("schedule"))
}
