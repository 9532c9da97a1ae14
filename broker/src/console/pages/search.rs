//! Finding items in all queues.

use botq_protocol::Refusal;
use botq_protocol::admin::{Filter, ItemInfo, ListAllItems};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

const FILTERS: [(&str, &str); 5] = [
    ("key", "Whole key"),
    ("key-contains", "Part of the key"),
    ("text", "Text in data or result"),
    ("state", "State"),
    ("parent", "Parent, as queue/id"),
];

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let (here, mut filter) = (&visit.here, Filter::default());
    FILTERS.iter().try_for_each(|(name, _)| filter.set(name, here.get(name).map(Into::into)))?;
    let list = ListAllItems {
        filter,
        cursor: visit.query("cursor")?,
        newest_first: true,
        ..Default::default()
    };
    let found = if list.filter.is_empty() { None } else { Some(visit.call(list).await) };
    Ok(Page::new("Find an item").summary("In all the queues that you can see.").body(html! { section.card {
        header { form.search {
            @for (name, label) in FILTERS { (search_field(here, name, label)) }
            button.primary { "Find" }
        } }
        @match &found {
            None => { (empty("What are you looking for?", "A whole key is found at once. Other searches read every item.")) }
            Some(Err(refusal)) => { (notice(Tone::Bad, &refusal.message)) }
            Some(Ok(found)) => {
                @if !found.items.is_empty() {
                    (table(&["Item", "Queue", "State", "Data", "Added"], html! { @for item in &found.items { (row(item)) } }))
                } @else if found.next.is_some() {
                    (empty("Nothing yet", "There are more items to search. Go on with the next page."))
                } @else {
                    (empty("No item matches", "Try a shorter part of the key or the text."))
                }
                (page_footer(here, found.next.as_deref()))
            }
        }
    } }))
}

fn row(item: &ItemInfo) -> Markup {
    let queue = item.queue.as_deref().unwrap_or_default();
    html! { tr {
        td { a.subject href=(Link::item(queue, item.id)) { (clipped(&super::item::name(item))) } }
        td { a href=(Link::queue(queue)) { (queue) } }
        td { (badge(item.state, title(item.state))) }
        td.code.soft { (clipped(&super::item::Payload::data(item).text)) }
        td.soft { (relative(item.added)) }
    } }
}
