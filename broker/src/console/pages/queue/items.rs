//! A queue's items: state tabs, filters, rows, and the actions on a selection.

use std::time::Duration;

use botq_protocol::admin::*;
use botq_protocol::{Refusal, State};
use maud::{Markup, html};

use super::browse::{Browse, SIZES, field_parameter};
use super::columns::{self, Column};
use super::toolbar;
use crate::console::Visit;
use crate::console::kit::*;
use crate::console::pages::actions::Actions;
use crate::console::pages::item::Payload;

/// Counting matches reads every item, so a large queue's tabs go without.
pub const TIME_TO_COUNT: Duration = Duration::from_millis(500);

/// What the broker found.
pub struct Found {
    pub filter: Filter,
    pub page: ItemPage,
    /// Under all filters but the tab's.
    counts: Option<Counts>,
}

async fn search(visit: &Visit, browse: &Browse) -> Result<Found, Refusal> {
    let list = browse.request(visit)?;
    let (queue, filter) = (list.queue.clone(), list.filter.clone());
    let page = visit.call(list).await?;
    let others =
        Filter { state: filter.state.clone().filter(|_| browse.state.is_none()), ..filter.clone() };
    if others.is_empty() {
        return Ok(Found { filter, page, counts: Some(browse.queue.counts) });
    }
    let counting =
        tokio::time::timeout(TIME_TO_COUNT, visit.call(CountItems { queue, filter: others }));
    let counts = counting.await.ok().transpose()?.map(|count| count.counts);
    Ok(Found { filter, page, counts })
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let browse = Browse::read(&visit, super::find(&visit).await?).await?;
    let found = search(&visit, &browse).await;
    let views = toolbar::views(&visit).await;
    let (ok, items) =
        (found.as_ref().ok(), found.as_ref().map_or(&[][..], |found| &found.page.items));
    let columns = columns::shown(&browse, items);
    let actions = Actions::on_selection(&visit, &browse.queue.name, items).all();
    let has_ticks = !actions.0.is_empty();
    let of_data: Vec<_> = browse.columns.iter().map(|path| field_parameter(path)).collect();
    let filters = ["id", "key-contains"]
        .into_iter()
        .chain(of_data.is_empty().then_some("text"))
        .chain(of_data.iter().map(String::as_str))
        .chain(columns.iter().map(|column| column.filter));
    let others = filters.fold(browse.first.clone(), |link, name| link.without(name));
    Ok(super::head(&visit, &browse.queue).live().body(html! {
        section.card {
            (tabs(&browse, ok.and_then(|found| found.counts)))
            (toolbar::show(&visit, &browse, &views, ok))
            @if let Err(refusal) = &found { (notice(Tone::Bad, &refusal.message)) }
            div.scroll #items { table {
                (head(&browse, &columns, has_ticks))
                tbody { @for item in items { (row(&browse, &columns, has_ticks, item)) } }
            } }
            @if let Some(found) = ok {
                @if items.is_empty() { (nothing(&visit, &browse, found)) }
                (foot(&visit, &browse, found))
            }
        }
        form #filters hidden { (hidden_fields(&others)) button {} }
        @if let Some(found) = ok.filter(|_| has_ticks) { (bulk(&browse, found, actions)) }
    }))
}

fn tabs(browse: &Browse, counts: Option<Counts>) -> Markup {
    let states = [None].into_iter().chain(State::ALL.iter().copied().map(Some));
    html! { nav.states aria-label="State" { @for state in states {
        @let name = state.map_or("all", Into::into);
        @let count = counts.map(|counts| state.map_or(counts.total(), |state| counts[state]));
        (counted_tab(&browse.first.with("state", name), state == browse.state, state.map(Tone::from), name, count))
    } } }
}

fn head(browse: &Browse, columns: &[&Column], has_ticks: bool) -> Markup {
    let filter = |name: &str, example: &str| {
        let help =
            Filter::FIELDS.iter().find(|field| field.name == name).map(|field| field.help.trim());
        html! { input type="search" form="filters" name=(name) value=[browse.first.get(name)] size="1"
        placeholder=(example) title=[help] aria-label={ "Filter by " (name) } autocomplete="off"; }
    };
    let (has_state, has_position) = (browse.state.is_none(), browse.state == Some(State::Pending));
    let (other_order, arrow) =
        if browse.is_newest_first { ("oldest", "↓") } else { ("newest", "↑") };
    html! { thead {
        tr {
            @if has_ticks { th.tick { input type="checkbox" data-all-rows aria-label="Select all rows"; } }
            th.slim { a href=(browse.first.with("order", other_order)) title={ "Show the " (other_order) " first" } { "Id " (arrow) } }
            th { "Key" }
            @if has_state { th { "State" } }
            @if has_position { th.slim title="1 is next" { "Position" } }
            @if browse.columns.is_empty() { th { "Data" } }
            @for name in &browse.columns { th { (clipped(name)) } }
            @for column in columns { th { (column.heading) } }
        }
        tr.filters {
            @if has_ticks { td {} }
            td { (filter("id", "is")) }
            td { (filter("key-contains", "contains")) }
            @if has_state || has_position { td {} }
            @if browse.columns.is_empty() { td { (filter("text", "data or result contains")) } }
            @for path in &browse.columns { td { (filter(&field_parameter(path), "contains")) } }
            @for column in columns { td { @if !column.filter.is_empty() { (filter(column.filter, column.example)) } } }
        }
    } }
}

fn row(browse: &Browse, columns: &[&Column], has_ticks: bool, item: &ItemInfo) -> Markup {
    let (link, data) = (Link::item(&browse.queue.name, item.id), Payload::data(item));
    html! { tr {
        @if has_ticks { td.tick { input type="checkbox" data-row value=(item.id) aria-label={ "Select item " (item.id) }; } }
        td { a href=(link) { (item.id) } }
        td { @if let Some(key) = &item.key { a.subject href=(link) tabindex="-1" { (clipped(key)) } } }
        @if browse.state.is_none() { td { (badge(item.state, title(item.state))) } }
        @if browse.state == Some(State::Pending) { td { @if let Some(position) = item.position { (number(position)) } } }
        @if browse.columns.is_empty() { td.code.soft { (clipped(&data.text)) } }
        @for name in &browse.columns { td { (clipped(&data.value(name).unwrap_or_default())) } }
        @for column in columns { td { ((column.cell)(item)) } }
    } }
}

fn nothing(visit: &Visit, browse: &Browse, found: &Found) -> Markup {
    let name = &browse.queue.name;
    let everything = html! { a href=(browse.unfiltered()) { "Show all items" } };
    if found.page.next.is_some() {
        empty(
            "Nothing yet",
            "There are more items to search. Go on with the next page, or narrow the search by state.",
        )
    } else if browse.queue.counts.total() == 0 {
        empty(
            "This queue has no items",
            html! {
                p { "Bots add them, and so does " code { "botq admin item add" } "." }
                @if visit.may::<StartImport>(Some(name)) {
                    a.button.primary href=(Link::queue(name).join("upload")) { (icon("upload")) "Upload a file" }
                }
            },
        )
    } else if let Some(state) = browse.state.filter(|_| browse.given().count() == 1) {
        empty(&format!("No {state} items"), everything)
    } else {
        empty("No item matches", everything)
    }
}

fn matches(browse: &Browse, found: &Found) -> Option<u64> {
    found.counts.map(|counts| browse.state.map_or(counts.total(), |state| counts[state]))
}

fn foot(visit: &Visit, browse: &Browse, found: &Found) -> Markup {
    let rows = found.page.items.len() as u64;
    let here = visit
        .here
        .get("cursor")
        .map_or(browse.first.clone(), |cursor| browse.first.with("cursor", cursor));
    html! { footer {
        span { @match matches(browse, found) {
            _ if browse.is_by_attempt => { (counted(rows, "row")) }
            Some(all) if all > rows => { (number(rows)) " of " (counted(all, "item")) }
            _ => { (counted(rows, "item")) }
        } }
        div.tools {
            "Rows"
            nav.switch aria-label="Rows on a page" {
                @for size in SIZES { (tab(&browse.first.with("size", size), size == browse.size, size)) }
            }
            (pager(&here, found.page.next.as_deref()))
        }
    } }
}

fn bulk(browse: &Browse, found: &Found, actions: Markup) -> Markup {
    let all =
        matches(browse, found).map_or("matching items".into(), |all| counted(all, "matching item"));
    html! { div.bulk #bulk hidden role="region" aria-label="Selection"
        data-filter=(serde_json::json!(found.filter)) data-matches={ "All " (all) } {
        span data-selected {}
        // Filters judge a row for an attempt otherwise than an action's items.
        @if !browse.is_by_attempt { button.quiet type="button" data-all-matches { "Select all " (all) } }
        (actions)
        button.quiet type="button" data-no-rows aria-label="Clear the selection" { (icon("close")) }
    } }
}
