//! Above a queue's rows: the filters in use, views, columns and export.

use botq_protocol::State;
use botq_protocol::admin::*;
use maud::{Markup, html};

use super::browse::{Browse, with_filter};
use super::downloads;
use super::items::Found;
use crate::console::Visit;
use crate::console::kit::*;
use crate::console::pages::item::Payload;

/// More can be named under "Filters".
const VIEWS_OFFERED: usize = 96;

pub async fn views(visit: &Visit) -> Vec<View> {
    let (mut views, mut cursor) = (Vec::new(), None);
    while let Ok(page) = visit.call(ListViews { cursor }).await {
        views.extend(page.views);
        cursor = page.next;
        if cursor.is_none() || views.len() >= VIEWS_OFFERED {
            break;
        }
    }
    views
}

pub fn show(visit: &Visit, browse: &Browse, views: &[View], found: Option<&Found>) -> Markup {
    let chips = browse.given().filter(|&(name, _)| name != "state" || browse.state.is_none());
    let without = |name| {
        if name == "state" { browse.first.with(name, "all") } else { browse.first.without(name) }
    };
    let (name, items) = (&browse.queue.name, found.map_or(&[][..], |found| &found.page.items));
    html! { header {
        div.tools {
            (views_menu(visit, browse, views))
            (filters(browse))
            @for (name, text) in chips {
                a.chip href=(without(name)) title="Remove this filter" { span.soft { (name) } (clipped(text)) (icon("close")) }
            }
            @if browse.state == Some(State::Failed) {
                a.button.small.quiet href={ (Link::queue(name).join("statistics")) "#failures" } { "Group by reason" }
            }
        }
        div.tools {
            @if browse.columns != browse.queue.settings.columns {
                @let keep = visit.form::<UpdateQueue>(Some(name)).with("columns", &browse.columns);
                (keep.done("Everybody now gets these columns.").class("small quiet").button("Keep these columns"))
            }
            (columns(browse, items))
            @if let Some(found) = found.filter(|_| !items.is_empty()) { (export(browse, found)) }
        }
    } }
}

fn views_menu(visit: &Visit, browse: &Browse, views: &[View]) -> Markup {
    let (queue, filter) = (Some(&*browse.queue.name), browse.filter().unwrap_or_default());
    let current = views.iter().find(|view| view.filter == filter);
    let default = browse.queue.settings.default_view.as_ref();
    let save = visit.form::<SaveView>(None).with("filter", &filter).done("The view is saved.");
    let save = save.explain("Saves these filters for everybody and for every queue, in place of any view of the same name.");
    let label = html! { (icon("view")) (clipped(current.map_or("Views", |view| &view.name))) };
    menu(
        label,
        html! {
            a href=(browse.unfiltered()) { "All items" }
            @for view in views {
                a href=(with_filter(&browse.unfiltered(), &view.filter)) aria-current=[(view.filter == filter).then_some("true")] {
                    (view.name) @if default == Some(&view.name) { " " small { "default" } }
                }
            }
            @if views.is_empty() && filter.is_empty() { small { "Set some filters, and save them here." } }
            @if let Some(View { name, .. }) = current {
                @let wanted = (default != Some(name)).then_some(name);
                @let set = visit.form::<UpdateQueue>(queue).with("default_view", wanted).done("Saved.");
                (set.button(if wanted.is_some() { "Open the queue with this view" } else { "Open the queue with all items" }))
                @let delete = visit.form::<DeleteView>(None).with("name", name).explain("It goes for everybody, in every queue.");
                (delete.done("The view is deleted.").class("danger").dialog("Delete this view…", &format!("Delete the view {name}?"), "Delete"))
            } @else if !filter.is_empty() {
                (save.field(Field::text("name", "Name").required()).dialog("Save as a view…", "Save as a view", "Save"))
            }
        },
    )
}

fn filters(browse: &Browse) -> Markup {
    let names = Filter::FIELDS.iter().map(|field| field.name).chain(["attempts"]);
    let others = names.fold(browse.first.clone(), |link, name| link.without(name));
    let form = html! { form {
        div.fields { @for field in Filter::FIELDS {
            (Field::text(field.name, &title(field.name)).value(browse.first.get(field.name).unwrap_or_default()).hint(field.help.trim()))
        } }
        (Field::new(Kind::Check, "attempts", "A row for each attempt").value(browse.is_by_attempt))
        (hidden_fields(&others))
        footer { button.primary { "Apply" } button type="button" data-closes { "Back" } }
    } };
    dialog("small", html! { (icon("filter")) "Filters" }, "All filters", form)
}

fn columns(browse: &Browse, items: &[ItemInfo]) -> Markup {
    let mut names = browse.columns.clone();
    for name in items.iter().take(5).flat_map(|item| Payload::data(item).names()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let form = html! { form {
        p { "Show fields of the items' data as columns of their own." }
        div.fields { @for name in &names { div.field.check { label {
            span { (name) } input type="checkbox" name="column" value=(name) checked[browse.columns.contains(name)];
        } } } }
        (Field::text("column", "Another field").example("customer.email").hint("A dot leads into an object."))
        (hidden_fields(&browse.first.without("column").with("columns", "chosen")))
        footer { button.primary { "Apply" } button type="button" data-closes { "Back" } }
    } };
    dialog("small", html! { (icon("columns")) "Columns" }, "Data columns", form)
}

fn export(browse: &Browse, found: &Found) -> Markup {
    let export = Link::queue_api(&browse.queue.name).join("export");
    let ids: Vec<_> = found.page.items.iter().map(|item| item.id.to_string()).collect();
    menu(
        html! { (icon("download")) "Export" },
        html! {
            @if !browse.is_by_attempt { (downloads("All matches", &with_filter(&export, &found.filter))) hr; }
            (downloads("This page", &export.with("id", ids.join(","))))
        },
    )
}
