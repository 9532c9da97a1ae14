//! The form for a monitor, with the settings of the chosen kind.

use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{kind_name, link, may_change};
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;
use crate::console::pages::calendars;

pub async fn new(visit: Visit) -> Result<Page, Refusal> {
    let may_watch_bots = visit.has(SaveMonitor::ROLE, None);
    let kind = if may_watch_bots { MonitorKind::DeadMansSwitch } else { MonitorKind::Backlog };
    let monitor = MonitorDefinition { kind, ..MonitorDefinition::default() };
    let may = visit.may::<SaveMonitor>(None);
    let form = form(&visit, may, None, &monitor).await?;
    Ok(Page::new("New monitor").under("Monitors", Link::to("/monitors")).body(form))
}

pub async fn edit(visit: Visit) -> Result<Page, Refusal> {
    let found = visit.call(GetMonitor { name: visit.part("name")? }).await?;
    let Monitor { name, monitor, .. } = found.summary;
    let form = form(&visit, may_change(&visit, &monitor), Some(name.as_str()), &monitor).await?;
    let page = Page::new("Edit").under("Monitors", Link::to("/monitors")).under(&name, link(&name));
    Ok(page.summary("With the same kind, bot, queue and time zone, it keeps its state and what it has learned.").body(form))
}

async fn form(
    visit: &Visit,
    may: bool,
    name: Option<&str>,
    monitor: &MonitorDefinition,
) -> Result<Markup, Refusal> {
    if !may {
        return Err(Refusal::new(Code::Forbidden, "changing monitors needs the role admin"));
    }
    let calendars = calendars::choices(visit).await?;
    let may_watch_bots = visit.has(SaveMonitor::ROLE, None);
    let is_offered = |kind: &MonitorKind| {
        may_watch_bots || matches!(kind, MonitorKind::Backlog | MonitorKind::Learned)
    };
    let kinds: Vec<_> = MonitorKind::ALL.iter().copied().filter(is_offered).collect();
    let options: Vec<_> = kinds.iter().map(|&kind| (kind.to_string(), kind_name(kind))).collect();
    let calendar = Field::choice("monitor.calendar", "Calendar", &calendars)
        .value(optional(monitor.calendar.as_ref()))
        .hint("Its hours off and holidays are not held against anybody. The bot's own, if empty.");
    let old = json!(monitor);
    let form = visit.form::<SaveMonitor>(None).named(name).field(html! {
        (chooser("monitor.kind", "Kind", &options, &monitor.kind.to_string()))
        @for &kind in &kinds { (when("kind", &kind.to_string(), settings(kind, &old))) }
        (calendar)
    });
    let form = form.then(Link::to("/monitors/{name}")).done("Saved.");
    Ok(html! { section.card.narrow.editor { (form.inline("Save")) } })
}

fn settings(kind: MonitorKind, old: &Value) -> Markup {
    let field = |name: &str, label: &str| {
        Field::text(&format!("monitor.{name}"), label).value(optional(old[name].as_str()))
    };
    let audience = field("queue", "Queue")
        .hint("Optional. Its viewers see the monitor, and its admins are alerted.");
    let zone = field("time_zone", "Time zone")
        .example("Europe/Berlin")
        .hint("The calendar's if empty, or else the broker's.");
    let (purpose, fields) = match kind {
        MonitorKind::DeadMansSwitch => (
            "Raises when a bot has made no call for a while.",
            vec![
                field("bot", "Bot").required(),
                field("silence", "Longest silence").example("30m").required(),
                audience,
            ],
        ),
        MonitorKind::Schedule => (
            "Raises when a bot is not heard from at the times that it is due.",
            vec![
                field("bot", "Bot").required(),
                field("schedule", "Schedule")
                    .example("0 2 * * *")
                    .hint("Minute, hour, day, month, weekday.")
                    .required(),
                field("grace", "May be late by").example("15m").required(),
                zone,
                audience,
            ],
        ),
        MonitorKind::Backlog => (
            "Raises when items wait for too long. Give one limit, or both.",
            vec![
                field("queue", "Queue").required(),
                field("oldest_pending", "Longest wait").example("2h"),
                field("unattended", "Longest wait with no bot").example("10m"),
            ],
        ),
        MonitorKind::Learned => (
            "Learns for three weeks what is usual by weekday and hour, and then raises on silence, low throughput, failures or slow work.",
            vec![
                field("queue", "Queue"),
                field("bot", "Bot").hint("Watched instead of the queue, if given."),
                zone,
            ],
        ),
    };
    html! { p.soft { (purpose) } div.fields { @for field in fields { (field) } } }
}
