//! One item: what went wrong, then what it holds, then what has happened to it.

mod payload;

use botq_protocol::admin::{GetItem, HistoryEntry, ItemInfo};
use botq_protocol::{Refusal, State};
use maud::{Markup, html};
pub use payload::Payload;

use super::actions;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub fn name(item: &ItemInfo) -> String {
    item.key.clone().unwrap_or_else(|| format!("Item {}", item.id))
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let queue: String = visit.part("queue")?;
    let item = visit.call(GetItem { queue: queue.clone(), id: visit.part("id")? }).await?;
    let whole = Link::queue_api(&queue).join("items").join(item.id);
    let original = Payload::new(&item.original_data, &item.original_data_base64);
    let page =
        Page::new(name(&item)).under("Queues", Link::to("")).under(&queue, Link::queue(&queue));
    let badges = html! {
        (badge(item.state, title(item.state)))
        @if let Some(key) = &item.key { (copy_button("Copy key", key)) }
    };
    let tools = actions::buttons(&visit, &queue, &[item.state], Some(&item));
    Ok(page.badges(badges).tools(tools).live().body(html! {
        (failure(&item))
        div.with-side {
            div.stack {
                (Payload::data(&item).card("Data", &whole))
                @if let Some(result) = Payload::result(&item) { (result.card("Result", &whole)) }
                (card("Timeline", "", html! { ol.timeline { @for entry in &item.history { (event(entry)) } } }))
                @if let Some(original) = original { (original.card("Data as it was added", &whole)) }
            }
            div.stack {
                (card("Details", "", details(&item)))
                @if !item.headers.is_empty() {
                    (card("Headers", "", html! { dl.facts { @for (name, value) in &item.headers { dt { (name) } dd.code { (value) } } } }))
                }
            }
        }
    }))
}

fn failure(item: &ItemInfo) -> Markup {
    let Some(failure) = &item.last_failure else { return html! {} };
    let (tone, lead) = match item.state {
        State::Failed | State::Dropped => (Tone::Bad, "Failed"),
        State::Completed | State::Cancelled => (Tone::Plain, "Failed earlier"),
        _ => (Tone::Warning, "Failed last time"),
    };
    notice(
        tone,
        html! { h2 { (lead) ": " (failure.kind) " error" } pre { (verbatim(&failure.reason)) } },
    )
}

fn details(item: &ItemInfo) -> Markup {
    let limit = optional(item.attempt_limit.map(|limit| format!(" of {limit}")));
    html! { dl.facts {
        (fact("Id", item.id))
        (fact("Kind", optional(item.kind.as_ref())))
        (fact("Completed", if item.by_hand { "by hand" } else { "" }))
        (fact("Text", if item.erased { "erased" } else { "" }))
        (fact("Result code", optional(item.result_code.as_ref())))
        (fact("Status", optional(item.status.as_ref())))
        (fact("Priority", item.priority.to_string()))
        (fact("Tags", tags(&item.tags)))
        (fact("Label", optional(item.label.as_ref())))
        (fact("Attempts", format!("{}{limit}", item.attempt)))
        (fact("Bot", optional(item.bot.as_ref())))
        (fact("Worked", optional(item.started.map(|_| duration(item.worked_seconds)))))
        (fact("Added", exact(item.added)))
        (fact("Started", exact(item.started)))
        (fact("Finished", exact(item.finished)))
        (fact("Due", exact(item.deferred_until)))
        (fact("Lease ends", exact(item.lease_ends)))
    } }
}

fn event(entry: &HistoryEntry) -> Markup {
    let tone = match (&*entry.event, entry.outcome.as_deref()) {
        ("attempt", None) => Tone::Busy,
        (_, Some("ok")) | ("resolve", _) => Tone::Good,
        (_, Some("warning")) => Tone::Warning,
        (_, Some("deferred" | "released" | "unlocked")) => Tone::Later,
        (_, Some(_)) | ("fail", _) => Tone::Bad,
        ("added" | "updated" | "folded", _) => Tone::Plain,
        _ => Tone::Waiting,
    };
    let outcome = match entry.outcome.as_deref() {
        Some(kind @ ("system" | "business")) => Some(format!("{kind} error")),
        None if entry.event == "attempt" => Some("under way".into()),
        other => other.map(Into::into),
    };
    html! { li.(tone.class()) {
        div {
            @match (&*entry.event, entry.count) {
                ("folded", Some(locks)) => { strong { (counted(locks, "lock")) " deferred or released" } }
                (event, _) => { strong { (title(event)) " " (optional(entry.attempt)) } }
            }
            @if let Some(outcome) = outcome { (badge(tone, title(outcome))) }
            span.soft {
                @if let Some(by) = &entry.by { "by " bdi { (by) } }
                @if let Some(ended) = entry.ended { " in " (duration(ended.since(entry.at).as_seconds())) }
            }
            @if let Some(run) = entry.run { a href={ (Link::run(run).with("since", entry.at)) "#log" } { "Log of run " (run) } }
            (exact(entry.at))
        }
        @if let Some(reason) = &entry.reason { pre { (verbatim(reason)) } }
        @if let Some(comment) = &entry.comment { blockquote { (comment) } }
    } }
}
