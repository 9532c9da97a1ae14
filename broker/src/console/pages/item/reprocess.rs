//! Editing a failed item to run it again, with the difference from the original in sight.

use botq_protocol::admin::{GetItem, ItemInfo, Relation, ReprocessItems, Verb};
use botq_protocol::{Refusal, json};
use maud::{Markup, html};
use serde_json::Value;

use super::{Payload, name};
use crate::console::Visit;
use crate::console::kit::*;
use crate::console::pages::actions::comment;

/// Of a reprocessing, unless it has been deleted.
pub async fn original(visit: &Visit, queue: &str, item: &ItemInfo) -> Option<ItemInfo> {
    let parent = item.parent.as_ref().filter(|parent| parent.relation == Relation::Reprocessing)?;
    visit.call(GetItem { queue: queue.into(), id: parent.id }).await.ok()
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let queue: String = visit.part("queue")?;
    let item = visit.call(GetItem { queue: queue.clone(), id: visit.part("id")? }).await?;
    let (original, back) = (original(&visit, &queue, &item).await, Link::item(&queue, item.id));
    let page = Page::new("Edit and reprocess").under("Queues", Link::to(""));
    let page = page.under(&queue, Link::queue(&queue)).under(&name(&item), back.clone());
    let obstacle = match item.allowed.contains(&Verb::Reprocess) {
        false => {
            Some(format!("The item is {}, and only failed ones can be reprocessed", item.state))
        }
        true if visit.may::<ReprocessItems>(Some(&queue)) => None,
        true => Some("Only an admin of the queue can reprocess an item".into()),
    };
    if let Some(obstacle) = obstacle {
        let back = html! { a href=(back) { "Back to the item" } };
        return Ok(page.body(html! { section.card { (empty(&obstacle, back)) } }));
    }
    let form = visit
        .form::<ReprocessItems>(Some(&queue))
        .with("ids", [item.id])
        .sending_changes()
        .field(Field::text("key", "Key").value(item.key.as_deref().unwrap_or_default()))
        .field(Payload::data(&item).field("data", "Data"))
        .field(
            Field::new(Kind::Json, "headers", "Headers")
                .value(headers(&item))
                .hint("An object of texts, or {} for none."),
        )
        .field(comment())
        .then(format!("{}/{{added_ids}}", Link::queue(&queue).join("items")));
    let summary = "It runs again as a new item, from the first step. The original keeps its data, and is resolved if this run succeeds.";
    Ok(page.summary(summary).body(html! {
        (super::failure(&item))
        div.halves.reprocess {
            (card("New run", "", form.inline("Reprocess")))
            (difference(original.as_ref().unwrap_or(&item), &item))
        }
    }))
}

/// The script fills it in, and in a `.reprocess` follows the form.
pub fn difference(original: &ItemInfo, item: &ItemInfo) -> Markup {
    let (old, new) = (Payload::data(original), Payload::data(item));
    let is_whole = old.is_editable() && new.is_editable();
    let parts = |item: &ItemInfo, data: &Payload| -> Value {
        let data = if is_whole { &*data.text } else { "" };
        serde_json::json!({"key": item.key.as_deref().unwrap_or_default(), "data": data, "headers": headers(item)})
    };
    let body = html! {
        @if !is_whole { (notice(Tone::Plain, "The data is too large to compare here, so this covers the key and the headers.")) }
        div.difference data-before=(parts(original, &old)) data-after=(parts(item, &new)) {}
    };
    card("Difference from the original", html! { small { "item " (original.id) } }, body)
}

fn headers(item: &ItemInfo) -> String {
    let mut writer = serde_json::Serializer::pretty(Vec::new());
    // Writing texts to memory cannot fail.
    let _ = json::headers::serialize(&item.headers, &mut writer);
    String::from_utf8_lossy(&writer.into_inner()).into_owned()
}
