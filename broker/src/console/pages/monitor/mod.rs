//! Monitors: how each stands and why.

pub mod editor;

use botq_protocol::admin::*;
use botq_protocol::{Refusal, Span};
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn list(visit: Visit) -> Result<Page, Refusal> {
    let list = ListMonitors { queue: visit.query("queue")?, cursor: visit.query("cursor")? };
    let mut list = visit.call(list).await?;
    list.monitors.sort_by_key(|monitor| monitor.raised.is_none());
    let rows = html! { @for monitor in &list.monitors { tr #{ "monitor-" (monitor.name) } {
        td { a.subject href=(link(&monitor.name)) { (clipped(&monitor.name)) } small { (kind_name(monitor.monitor.kind)) } }
        td { (state(monitor)) }
        td.prose { (why(monitor)) }
        td.prose.soft { (purpose(&monitor.monitor)) }
    } } };
    let create = html! { @if visit.may::<SaveMonitor>(None) {
        a.button.primary href=(Link::to("/new-monitor")) { (icon("plus")) "New monitor" }
    } };
    let none = empty(
        "No monitors yet",
        "A monitor notices a silent bot, a growing backlog, or work that departs from its habits.",
    );
    let page = Page::new("Monitors")
        .summary("Each raises once for an outage, alerts the admins, and clears on recovery.");
    Ok(page.tools(create).live().body(html! { section.card {
        (table_or(&["Monitor", "State", "Why", "Raises when"], rows, none))
        (page_footer(&visit.here, list.next.as_deref()))
    } }))
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let detail = visit.call(GetMonitor { name: visit.part("name")? }).await?;
    let monitor = &detail.summary;
    let (name, definition) = (&monitor.name, &monitor.monitor);
    let history = ListEvents {
        kind: Some("monitor_raised,monitor_cleared".into()),
        subject: Some(name.clone()),
        newest_first: true,
        limit: Some(20),
        ..ListEvents::default()
    };
    let history = visit.call(history).await?.events;
    let delete = visit.form::<DeleteMonitor>(None).with("name", name).then(Link::to("/monitors"));
    let delete = delete.explain("Whatever it has learned goes with it.").done("Deleted.");
    let tools = html! { @if may_change(&visit, definition) {
        a.button href=(link(name).join("edit")) { (icon("edit")) "Edit" }
        (delete.class("danger").dialog("Delete", &format!("Delete {name}?"), "Delete"))
    } };
    let page = Page::new(name).under("Monitors", Link::to("/monitors")).badges(state(monitor));
    Ok(page.summary(format!("Raises when {}.", purpose(definition))).tools(tools).live().body(html! {
        @if monitor.state != MonitorState::Ok { (notice(tone(monitor.state), html! { p { (why(monitor)) } })) }
        @if definition.kind == MonitorKind::Learned {
            div.plot { (card("Expected against actual", html! { small { "Attempts an hour, for the last week and the next day" } }, plot(&detail.series))) }
        }
        div.with-side {
            (card("Lately", "", html! {
                @if history.is_empty() { p.padded.soft { "It has not raised lately." } }
                @else { ol.timeline { @for event in &history { (change(event)) } } }
            }))
            (card("Details", "", html! { dl.facts {
                (fact("Kind", kind_name(definition.kind)))
                (fact("Bot", optional(definition.bot.as_ref())))
                (fact("Queue", name_link("/queues", definition.queue.as_deref())))
                (fact("Calendar", optional(definition.calendar.as_ref())))
                (fact("Time zone", optional(definition.time_zone.as_ref())))
                (fact("Learned until", exact(monitor.learned_until)))
                (fact("Saved", html! { (relative(monitor.saved)) " by " (monitor.saved_by) }))
            } }))
        }
    }))
}

fn link(name: &str) -> Link {
    Link::to("/monitors").join(name)
}

fn may_change(visit: &Visit, monitor: &MonitorDefinition) -> bool {
    visit.has(SaveMonitor::ROLE, monitor.queue.as_deref().filter(|_| monitor.bot.is_none()))
}

fn kind_name(kind: MonitorKind) -> String {
    if kind == MonitorKind::DeadMansSwitch { "Dead man's switch".into() } else { title(kind) }
}

fn tone(state: MonitorState) -> Tone {
    match state {
        MonitorState::Ok => Tone::Good,
        MonitorState::Learning => Tone::Waiting,
        MonitorState::Raised => Tone::Bad,
        MonitorState::NoQueue => Tone::Warning,
    }
}

fn state(monitor: &Monitor) -> Markup {
    badge(tone(monitor.state), title(monitor.state))
}

fn why(monitor: &Monitor) -> Markup {
    html! {
        @if let Some(raised) = &monitor.raised {
            (raised.message) " " span.soft { "(" (raised.code) ", raised " (relative(raised.since)) ")" }
        } @else if monitor.state == MonitorState::NoQueue {
            "Its queue has been deleted."
        } @else if let Some(left) = monitor.learning_left {
            "It learns for another " (duration(left.as_seconds())) ", and raises nothing until then."
        } @else { span.soft { "Nothing is amiss." } }
    }
}

/// Goes on from "Raises when".
fn purpose(monitor: &MonitorDefinition) -> String {
    let subject = optional(monitor.bot.as_ref().or(monitor.queue.as_ref()));
    match monitor.kind {
        MonitorKind::DeadMansSwitch => {
            format!("{subject} is silent for {}", optional(monitor.silence))
        }
        MonitorKind::Schedule => {
            let (grace, ticks) = (optional(monitor.grace), optional(monitor.schedule.as_ref()));
            format!("{subject} is not heard within {grace} of {ticks}")
        }
        MonitorKind::Backlog => {
            let old = monitor.oldest_pending.map(|span| format!("for {span}"));
            let alone = monitor.unattended.map(|span| format!("for {span} with no bot"));
            let limits: Vec<_> = old.into_iter().chain(alone).collect();
            format!("an item of {subject} waits {}", limits.join(", or "))
        }
        MonitorKind::Learned => format!("{subject} departs from its pattern by weekday and hour"),
    }
}

fn change(event: &Event) -> Markup {
    let is_raise = event.kind == EventType::MonitorRaised;
    let (tone, name) = if is_raise { (Tone::Bad, "Raised") } else { (Tone::Good, "Cleared") };
    let detail = |name: &str| optional(event.details.get(name).and_then(|value| value.as_str()));
    html! { li.(tone.class()) {
        div { strong { (name) } code.soft { (detail("code")) } (exact(event.time)) }
        p.soft { (detail("message")) }
    } }
}

fn plot(hours: &[MonitorHour]) -> Markup {
    let Some(first) = hours.first() else {
        return empty(
            "Nothing to plot yet",
            "The plot begins when the monitor has watched for a while.",
        );
    };
    let failed = |hour: &MonitorHour| hour.failures.unwrap_or(0);
    let completed = |hour: &MonitorHour| hour.actual.unwrap_or(0).saturating_sub(failed(hour));
    let series = vec![
        Series {
            name: "completed",
            tone: Tone::Good,
            values: hours.iter().map(completed).collect(),
        },
        Series { name: "failed", tone: Tone::Bad, values: hours.iter().map(failed).collect() },
    ];
    let expectation = |hour: &MonitorHour| {
        let outage = hour.outage.then_some((Tone::Bad, "outage"));
        let mark = outage.or(hour.excused.then_some((Tone::Plain, "not counted")));
        Expectation { start: hour.start, value: hour.expected, mark }
    };
    let expected: Vec<_> = hours.iter().map(expectation).collect();
    html! {
        (Chart { start: first.start, step: Span::hours(1), series }.against(&expected))
        @if hours.iter().all(|hour| hour.expected.is_none()) {
            footer { "An hour's bar shows when it has ended. The line shows from the second week." }
        }
    }
}
