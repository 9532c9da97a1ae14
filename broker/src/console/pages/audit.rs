//! Who changed what.

use botq_protocol::Refusal;
use botq_protocol::admin::{AuditEntry, CallerKind, ListAudit};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

const FILTERS: [(&str, &str); 4] =
    [("actor", "Who"), ("operation", "Operation"), ("queue", "Queue"), ("outcome", "Outcome")];

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = ListAudit {
        actor: visit.query("actor")?,
        operation: visit.query("operation")?,
        queue: visit.query("queue")?,
        outcome: visit.query("outcome")?,
        cursor: visit.query("cursor")?,
        ..ListAudit::default()
    };
    let (list, here) = (visit.call(list).await, &visit.here);
    let page = Page::new("Audit trail")
        .summary("Each change of configuration, and each action by a person.");
    Ok(page.live().body(html! { section.card {
        header { form.search {
            @for (name, label) in FILTERS { (search_field(here, name, label)) }
            button { "Filter" }
        } }
        @match &list {
            Err(refusal) => { (notice(Tone::Bad, &refusal.message)) }
            Ok(list) => {
                @if list.entries.is_empty() {
                    (empty("No entries here", "Filters take whole names, such as queue.delete, or queue for all of its kind."))
                } @else {
                    @let rows = html! { @for entry in &list.entries { (row(&here.without("cursor"), entry)) } };
                    (table(&["When", "Who", "Operation", "Queue", "Outcome", "Arguments"], rows))
                }
                (page_footer(here, list.next.as_deref()))
            }
        }
    } }))
}

fn row(here: &Link, entry: &AuditEntry) -> Markup {
    let tone = match &*entry.outcome {
        "ok" => Tone::Good,
        "unknown" => Tone::Warning,
        _ => Tone::Bad,
    };
    html! { tr #{ "entry-" (entry.id) } {
        td.soft { (exact(entry.time)) }
        td {
            a.subject href=(here.with("actor", &entry.actor)) { (entry.actor) }
            @if entry.actor_kind != CallerKind::User { " " small { (entry.actor_kind) } }
        }
        td { a.code href=(here.with("operation", &entry.operation)) { (entry.operation) } }
        td { @if let Some(queue) = &entry.queue { a href=(here.with("queue", queue)) { (clipped(queue)) } } }
        td { (badge(tone, &entry.outcome)) @if let Some(changed) = entry.changed { " " (counted(changed, "item")) } }
        td.prose { @for (name, value) in &entry.arguments { (argument(name, value)) } }
    } }
}
