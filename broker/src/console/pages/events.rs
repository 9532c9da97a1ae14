//! What has happened, newest first.

use botq_protocol::Refusal;
use botq_protocol::admin::{Event, EventType, ListEvents};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;
use crate::service::link_to;

const FILTERS: [(&str, &str); 5] = [
    ("subject", "Subject"),
    ("queue", "Queue"),
    ("actor", "Who"),
    ("text", "Any text"),
    ("time", "When: today"),
];

/// The list from this event back.
pub fn link(id: u64) -> Link {
    Link::to("/events").with("cursor", id + 1)
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = ListEvents {
        kind: visit.query("type")?,
        queue: visit.query("queue")?,
        actor: visit.query("actor")?,
        subject: visit.query("subject")?,
        text: visit.query("text")?,
        time: visit.query("time")?,
        time_zone: visit.time_zone.clone(),
        newest_first: true,
        cursor: visit.query("cursor")?,
        limit: Some(50),
        wait: None,
    };
    let (list, here) = (visit.call(list).await, &visit.here);
    let page = Page::new("Events").summary("What has happened, newest first. Rules act on these.");
    Ok(page.live().body(html! { section.card {
        header { form.search.many {
            input type="search" name="type" value=[here.get("type")] list="types" placeholder="Type" aria-label="Type" autocomplete="off";
            @for (name, label) in FILTERS { (search_field(here, name, label)) }
            button { "Filter" }
            datalist #types { @for kind in EventType::ALL { option value=(kind) {} } }
        } }
        @match &list {
            Err(refusal) => { (notice(Tone::Bad, &refusal.message)) }
            Ok(list) => {
                @let rows = html! { @for event in &list.events { (row(&here.without("cursor"), event)) } };
                @let advice = if list.next.is_some() { "The next page searches further back." } else { "Filters take whole names, but for Any text." };
                (table_or(&["When", "Type", "Subject", "Queue", "Who", "Details"], rows, empty("No events here", advice)))
                (page_footer(here, list.next.as_deref()))
            }
        }
    } }))
}

fn tone(event: &Event) -> Tone {
    use EventType::*;
    match event.kind {
        RunEnded if event.details.get("result").is_some_and(|it| it == "failure") => Tone::Bad,
        BrokerLowDisk | NodeOffline | RunRefused | RunLost | QueueStopped | ItemFailed
        | ItemLockLost | MonitorRaised | ChainCut | SourceFailed => Tone::Bad,
        WorkDisabled | SignInFailed | NodeDisabled | DesktopLocked | NodeLowDisk
        | NodeMemoryLimit | RunWaiting | RunAborted | QueuePaused | ItemReview | ItemLate
        | SourceUnreachable => Tone::Warning,
        WorkEnabled | NodeOnline | RunEnded | QueueResumed | QueueReopened | BatchFinished
        | ItemCompleted | MonitorCleared => Tone::Good,
        _ => Tone::Plain,
    }
}

fn row(here: &Link, event: &Event) -> Markup {
    let own_page = Some(link_to(event)).filter(|page| page != here.path());
    let subject = own_page.unwrap_or_else(|| here.with("subject", &event.subject).to_string());
    html! { tr #{ "event-" (event.id) } {
        td.soft { (exact(event.time)) }
        td { a href=(here.with("type", event.kind)) { (badge(tone(event), event.kind)) } }
        td { a.subject href=(subject) { (clipped(&event.subject)) } }
        td { @if let Some(queue) = &event.queue { a href=(here.with("queue", queue)) { (clipped(queue)) } } }
        td { a href=(here.with("actor", &event.actor)) { (clipped(&event.actor)) } }
        td.prose { @for (name, value) in &event.details { (argument(name, value)) } }
    } }
}
