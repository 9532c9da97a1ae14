//! One item: what went wrong, then what it holds, then what has happened to it.

pub mod attachments;
mod payload;
mod relatives;
pub mod reprocess;
mod steps;

use botq_protocol::admin::{GetItem, GetQueue, HistoryEntry, ItemInfo};
use botq_protocol::{Refusal, ReviewKind, State};
use maud::{Markup, html};
pub use payload::Payload;

use super::actions::Actions;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub fn name(item: &ItemInfo) -> String {
    item.key.clone().unwrap_or_else(|| format!("Item {}", item.id))
}

pub fn review_kind(item: &ItemInfo) -> Option<ReviewKind> {
    item.kind.as_ref().filter(|_| item.state == State::Review)?.parse().ok()
}

/// Work that was interrupted has no reason but its failure.
pub fn review_reason(item: &ItemInfo) -> Option<&str> {
    let is_interrupted = review_kind(item) == Some(ReviewKind::Interrupted);
    let failure = item.last_failure.as_ref().filter(|_| is_interrupted);
    item.review_reason.as_deref().or(failure.map(|failure| failure.reason.as_str()))
}

/// What the reader is asked to do.
pub fn question(kind: ReviewKind) -> &'static str {
    match kind {
        ReviewKind::Approval => "A bot waits for approval to go on",
        ReviewKind::Sample => "Picked at random: is the bot's work right?",
        ReviewKind::Manual => "Handed to a person to do",
        ReviewKind::Interrupted => "Interrupted: check whether the work took effect",
    }
}

/// The item in the HTTP API, for what is too large to show.
pub fn whole(queue: &str, item: &ItemInfo) -> Link {
    Link::queue_api(queue).join("items").join(item.id)
}

pub fn marks(item: &ItemInfo) -> Markup {
    let marks = [
        (item.late, Tone::Bad, "Late"),
        (item.expired, Tone::Plain, "Expired"),
        (item.returned, Tone::Later, "Returned"),
        (item.reserved, Tone::Busy, "Reserved"),
        (item.reprocessed, Tone::Later, "Reprocessed"),
    ];
    html! { @for (holds, tone, name) in marks { @if holds { (badge(tone, name)) } } }
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let queue: String = visit.part("queue")?;
    let item = visit.call(GetItem { queue: queue.clone(), id: visit.part("id")? }).await?;
    let settings = visit.call(GetQueue { queue: queue.clone() }).await?.settings;
    let relatives = relatives::show(&visit, &queue, &item).await;
    let first_run = reprocess::original(&visit, &queue, &item).await;
    let whole = whole(&queue, &item);
    let original = Payload::new(&item.original_data, &item.original_data_base64);
    let page =
        Page::new(name(&item)).under("Queues", Link::to("")).under(&queue, Link::queue(&queue));
    let badges = html! {
        (badge(item.state, title(item.state)))
        (marks(&item))
        @if let Some(key) = &item.key { (copy_button("Copy key", key)) }
    };
    let actions = Actions::on_item(&visit, &queue, &item);
    Ok(page.badges(badges).tools(actions.all()).live().body(html! {
        (review(&item).unwrap_or_else(|| failure(&item)))
        div.with-side {
            div.stack {
                (Payload::data(&item).card("Data", &whole))
                @if let Some(first_run) = &first_run { (reprocess::difference(first_run, &item)) }
                (steps::show(&settings, &item, &actions, &whole))
                @if let Some(result) = Payload::result(&item) { (result.card("Result", &whole)) }
                (card("Timeline", "", html! { ol.timeline { @for entry in &item.history { (event(entry)) } } }))
                @if let Some(original) = original { (original.card("Data as it was added", &whole)) }
            }
            div.stack {
                (card("Details", "", details(&queue, &item)))
                (relatives)
                @for (heading, body) in attachments::all(&queue, &item) { (card(heading, "", html! { div.padded { (body) } })) }
                @if !item.headers.is_empty() {
                    (card("Headers", "", html! { dl.facts { @for (name, value) in &item.headers { dt { (name) } dd.code { (value) } } } }))
                }
            }
        }
    }))
}

fn review(item: &ItemInfo) -> Option<Markup> {
    let body = html! {
        h2 { (question(review_kind(item)?)) }
        @if let Some(reason) = review_reason(item) { pre { (verbatim(reason)) } }
    };
    Some(notice(Tone::Warning, body))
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

fn details(queue: &str, item: &ItemInfo) -> Markup {
    let limit = optional(item.attempt_limit.map(|limit| format!(" of {limit}")));
    html! { dl.facts {
        (fact("Id", item.id))
        (fact("Kind", optional(item.kind.as_ref())))
        (fact("Completed", if item.by_hand { "by hand" } else { "" }))
        (fact("Text", if item.erased { "erased" } else { "" }))
        (fact("Result code", optional(item.result_code.as_ref())))
        (fact("Status", optional(item.status.as_ref())))
        (fact("Verdict", optional(item.verdict)))
        (fact("Approved", html! { @if let Some(approval) = &item.approval { "by " bdi { (approval.by) } ", " (relative(approval.at)) } }))
        (fact("Group", html! { @if let Some(group) = &item.group { a href=(Link::queue(queue).with("group", group)) { (group) } } }))
        (fact("Record", html! { @if let Some(record) = &item.record { (record.to_string()) ", by " (name_link("/sources", Some(&record.source))) } }))
        (fact("Priority", item.priority.to_string()))
        (fact("Tags", tags(&item.tags)))
        (fact("Label", optional(item.label.as_ref())))
        (fact("Attempts", format!("{}{limit}", item.attempt)))
        (fact("Bot", optional(item.bot.as_ref())))
        (fact("Worked", optional(item.started.map(|_| duration(item.worked_seconds)))))
        (fact("Added", exact(item.added)))
        (fact("Started", exact(item.started)))
        (fact("Finished", exact(item.finished)))
        (fact("Deferred until", exact(item.deferred_until)))
        (fact("Answer by", exact(item.answer_by)))
        (fact("Due", exact(item.due)))
        (fact("Expires", exact(item.expires)))
        (fact("Lease ends", exact(item.lease_ends)))
    } }
}

fn event(entry: &HistoryEntry) -> Markup {
    let tone = match (&*entry.event, entry.outcome.as_deref()) {
        ("attempt", None) => Tone::Busy,
        (_, Some("ok" | "right")) | ("resolve" | "approve" | "pass", _) => Tone::Good,
        (_, Some("warning" | "asked_approval" | "manual")) | ("manual" | "signal", _) => {
            Tone::Warning
        }
        (_, Some("deferred" | "released" | "unlocked" | "returned" | "lapsed")) => Tone::Later,
        (_, Some(_)) | ("fail" | "reject" | "late" | "unanswered" | "follow_up_refused", _) => {
            Tone::Bad
        }
        ("added" | "updated" | "folded" | "report" | "file" | "expired", _) => Tone::Plain,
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
                (event, _) => { strong { (title(event)) " " (entry.name.clone().unwrap_or_else(|| optional(entry.attempt))) } }
            }
            @if let Some(step) = entry.step.as_ref().filter(|_| ["attempt", "pass"].contains(&entry.event.as_str())) { span.tag { (step) } }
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
