//! The inbox: what waits for a person in all queues, with enough of each item to decide.

use botq_protocol::admin::*;
use botq_protocol::{Refusal, ReviewKind, State};
use futures_util::future::join_all;
use maud::{Markup, html};

use super::actions::Actions;
use super::home::all_queues;
use super::item::{self, Payload, attachments};
use super::queue::items::TIME_TO_COUNT;
use crate::console::Visit;
use crate::console::kit::*;

/// Each is read in full.
const ITEMS_PER_PAGE: u32 = 20;

fn in_review(kind: Option<ReviewKind>) -> Filter {
    let (state, kind) = (Some(State::Review.to_string()), kind.map(|kind| kind.to_string()));
    Filter { state, kind, ..Filter::default() }
}

/// For the sidebar.
pub async fn waiting(visit: &Visit) -> u64 {
    if visit.may::<CountAllItems>(None) { count(visit, None, None).await.unwrap_or(0) } else { 0 }
}

/// In one queue or in all. Absent if counting is slow, so that no page waits long for it.
async fn count(visit: &Visit, queue: Option<&str>, kind: Option<ReviewKind>) -> Option<u64> {
    let filter = in_review(kind);
    let counting = async {
        match queue {
            Some(queue) => visit.call(CountItems { queue: queue.into(), filter }).await,
            None => visit.call(CountAllItems { filter }).await,
        }
    };
    Some(tokio::time::timeout(TIME_TO_COUNT, counting).await.ok()?.ok()?.count)
}

async fn list(visit: &Visit, queue: Option<&str>, filter: Filter) -> Result<ItemPage, Refusal> {
    let (limit, cursor) = (Some(ITEMS_PER_PAGE), visit.query("cursor")?);
    let list = ListItems {
        queue: queue.unwrap_or_default().into(),
        limit,
        cursor,
        filter,
        ..Default::default()
    };
    match queue {
        Some(_) => visit.call(list).await,
        None => visit.call(list.split().1).await,
    }
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let (here, only) = (&visit.here, visit.here.get("queue"));
    let kind: Option<ReviewKind> = visit.query("kind")?;
    let ItemPage { items, next } = list(&visit, only, in_review(kind)).await?;
    let mut entries = html! {};
    for ItemInfo { queue, id, .. } in items {
        let queue = queue.as_deref().or(only).unwrap_or_default();
        // Somebody may have settled or deleted it since.
        if let Ok(item) = visit.call(GetItem { queue: queue.into(), id }).await
            && let Some(kind) = item::review_kind(&item)
        {
            entries.0 += &entry(&visit, queue, &item, kind).0;
        }
    }
    let (tabs, queues) = (tabs(&visit, only, kind).await, all_queues(&visit).await?);
    let page = Page::new("Review").summary("What waits for a person, by queue and oldest first.");
    Ok(page.tools(queue_menu(here, &queues)).live().body(html! {
        section.card.kinds { (tabs) }
        @if entries.0.is_empty() { section.card {
            @if next.is_some() || here.pairs().next().is_some() {
                (empty("Nothing on this page", html! { a href=(Link::to("/review")) { "Show all that waits" } }))
            } @else {
                (empty("Nothing waits for a person", "Approvals, samples, manual work and interrupted work arrive here."))
            }
        } }
        (entries)
        div.tools { (pager(here, next.as_deref())) }
    }))
}

async fn tabs(visit: &Visit, queue: Option<&str>, current: Option<ReviewKind>) -> Markup {
    let kinds: Vec<_> =
        [None].into_iter().chain(ReviewKind::ALL.iter().copied().map(Some)).collect();
    let mut asked = Vec::new();
    for &kind in &kinds {
        asked.push(count(visit, queue, kind));
    }
    let (counts, all) = (join_all(asked).await, visit.here.without("cursor").without("kind"));
    html! { nav.states aria-label="Kind" { @for (kind, count) in kinds.into_iter().zip(counts) {
        @let link = kind.map_or(all.clone(), |kind| all.with("kind", kind));
        (counted_tab(&link, kind == current, kind.map(tone), kind.map_or("all", Into::into), count))
    } } }
}

fn tone(kind: ReviewKind) -> Tone {
    match kind {
        ReviewKind::Approval => Tone::Warning,
        ReviewKind::Sample => Tone::Later,
        ReviewKind::Manual => Tone::Waiting,
        ReviewKind::Interrupted => Tone::Bad,
    }
}

fn queue_menu(here: &Link, queues: &[QueueInfo]) -> Markup {
    let all = here.without("cursor").without("queue");
    let entries = html! {
        a href=(all) { "All queues" }
        @for queue in queues.iter().filter(|queue| queue.counts.review > 0) {
            a href=(all.with("queue", &queue.name)) { (queue.name) " " small { (number(queue.counts.review)) } }
        }
    };
    menu(html! { (icon("filter")) (clipped(here.get("queue").unwrap_or("All queues"))) }, entries)
}

fn entry(visit: &Visit, queue: &str, item: &ItemInfo, kind: ReviewKind) -> Markup {
    let (whole, decisions) =
        (item::whole(queue, item), Actions::on_item(visit, queue, item).decisions());
    let arrival =
        item.history.iter().rfind(|entry| entry.ended.is_some() || entry.event == "manual");
    let part = |heading: &str, body: Markup| html! { div { h3 { (heading) } (body) } };
    html! { article.card.review #{ "review-" (item.id) "-" (queue) } {
        header {
            div.name {
                a.subject href=(Link::item(queue, item.id)) { (clipped(&item::name(item))) }
                (badge(tone(kind), title(kind)))
                (item::marks(item))
            }
            small {
                a href=(Link::queue(queue)) { (queue) }
                @if let Some(step) = &item.step { " · step " bdi { (step) } }
                @if let Some(arrival) = arrival {
                    " · " @if let Some(by) = &arrival.by { "from " bdi { (by) } ", " }
                    (relative(arrival.ended.unwrap_or(arrival.at)))
                }
            }
        }
        div.question.(tone(kind).class()) {
            strong { (item::question(kind)) }
            @if let Some(reason) = item::review_reason(item) { p { (reason) } }
        }
        div.evidence {
            (part("Data", Payload::data(item).brief(&whole)))
            @for done in &item.earlier_steps {
                @if let Some(result) = Payload::new(&done.result, &done.result_base64) {
                    (part(&format!("Result of {}", done.step), result.brief(&whole)))
                }
            }
            @if let Some(result) = Payload::result(item) { (part("Result", result.brief(&whole))) }
            @for (heading, body) in attachments::all(queue, item) { (part(heading, html! { div.brief { (body) } })) }
        }
        footer {
            div.tools { @if decisions.0.is_empty() { "An editor of this queue can decide." } @else { (decisions) } }
            div.tools {
                @if let Some(time) = item.answer_by { span { "Runs out " (relative(time)) } }
                @if let Some(time) = item.due { span { "Due " (relative(time)) } }
            }
        }
    } }
}
