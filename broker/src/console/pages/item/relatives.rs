//! The item that this one came from, and those that came from it.

use botq_protocol::admin::{ChildInfo, Delivery, GetItem, ItemInfo, Relation};
use futures_util::future::join_all;
use maud::{Markup, html};

use super::Payload;
use crate::console::Visit;
use crate::console::kit::*;

/// Each is read for its key and state.
const CHILDREN_SHOWN: usize = 20;

pub async fn show(visit: &Visit, queue: &str, item: &ItemInfo) -> Markup {
    let mut rows = Vec::new();
    if let Some(parent) = &item.parent {
        let label = match parent.relation {
            Relation::FollowUp => "Parent",
            Relation::Successor => "Predecessor",
            Relation::Reprocessing => "Original",
        };
        rows.push((label, link(visit, queue, parent.queue.as_deref(), parent.id).await));
    }
    // No search finds a child that is not an item, so those come first.
    let mut children: Vec<_> = item.children.iter().collect();
    children.sort_by_key(|child| child.id.is_some());
    children.truncate(CHILDREN_SHOWN);
    let (whole, mut asked) = (super::whole(queue, item), Vec::new());
    for one in children {
        asked.push(child(visit, queue, one, &whole));
    }
    rows.extend(join_all(asked).await);
    let search = Link::to("/search").with("parent", format!("{queue}/{}", item.id));
    let all = html! { @if item.children.len() > CHILDREN_SHOWN {
        a.button.small href=(search) { "All " (number(item.children.len() as u64)) }
    } };
    html! { @if !rows.is_empty() {
        (card("Related items", all, html! { dl.facts.relatives { @for (label, row) in rows { dt { (label) } dd { (row) } } } }))
    } }
}

async fn child(
    visit: &Visit,
    own: &str,
    child: &ChildInfo,
    whole: &Link,
) -> (&'static str, Markup) {
    let label = match child.relation {
        Relation::FollowUp => "Follow-up",
        Relation::Successor => "Successor",
        Relation::Reprocessing => "Reprocessing",
    };
    let queue = child.queue.as_deref();
    let found = match child.id {
        Some(id) => link(visit, own, queue, id).await,
        None => {
            html! { (child.key.as_deref().unwrap_or("An item")) " " small { "for " (queue.unwrap_or("another queue")) } }
        }
    };
    let row = html! {
        (found)
        @match child.delivery {
            Delivery::Added => {}
            Delivery::Waiting => { " " (badge(Tone::Waiting, "On its way")) }
            Delivery::Duplicate => { " " small { "was there already" } }
            Delivery::Refused => { " " (badge(Tone::Bad, "Refused")) }
        }
        @if let Some(reason) = &child.reason { p.soft { (reason) } }
        @if let Some(data) = Payload::new(&child.data, &child.data_base64) { (data.brief(whole)) }
    };
    (label, row)
}

/// `queue` is absent if the visitor may not see it.
async fn link(visit: &Visit, own: &str, queue: Option<&str>, id: u64) -> Markup {
    let Some(queue) = queue else {
        return html! { span.soft { "In a queue that you cannot see" } };
    };
    let found = visit.call(GetItem { queue: queue.into(), id }).await;
    html! {
        @match &found {
            Ok(item) => { a href=(Link::item(queue, id)) { (super::name(item)) } " " (badge(item.state, title(item.state))) }
            Err(refusal) => { span.soft { (refusal.message) } }
        }
        small { "item " (id) @if queue != own { " in " (queue) } }
    }
}
