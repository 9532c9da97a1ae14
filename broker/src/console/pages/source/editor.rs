//! The form for a source.

use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal};
use maud::{Markup, html};

use super::link;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub const START_HINT: &str =
    "earliest, latest, a time such as 2027-03-09T14:30:00Z, or offsets such as 0:120,1:88.";

pub async fn new(visit: Visit) -> Result<Page, Refusal> {
    let form = form(&visit, None, &SourceDefinition::default()).await?;
    Ok(Page::new("New source").under("Sources", Link::to("/sources")).body(form))
}

pub async fn edit(visit: Visit) -> Result<Page, Refusal> {
    let Source { name, source, .. } = visit.call(GetSource { name: visit.part("name")? }).await?;
    let form = form(&visit, Some(&name), &source).await?;
    let page = Page::new("Edit").under("Sources", Link::to("/sources")).under(&name, link(&name));
    Ok(page
        .summary("It keeps its status and offsets. Its topic and queue cannot change.")
        .body(form))
}

async fn form(
    visit: &Visit,
    name: Option<&str>,
    old: &SourceDefinition,
) -> Result<Markup, Refusal> {
    if !visit.may::<SaveSource>(None) {
        let message = "changing sources needs the role admin on the whole broker";
        return Err(Refusal::new(Code::Forbidden, message));
    }
    let connections = visit.call(ListSources::default()).await?.connections;
    if connections.is_empty() {
        let advice = "Add a table [kafka.NAME] to the broker's configuration file, and restart it.";
        return Ok(html! { section.card { (empty("The broker knows no Kafka cluster", advice)) } });
    }
    let text = |name: &str, label| Field::text(&format!("source.{name}"), label);
    let fields = [
        Field::choice("source.connection", "Connection", &connections).value(&old.connection),
        text("topic", "Topic").value(&old.topic).required(),
        text("queue", "Queue").value(&old.queue).required(),
        text("start", "Start").value(&old.start).hint(START_HINT),
        Field::choice("source.format", "Format", SourceFormat::ALL)
            .value(old.format)
            .hint("A record whose value is not of it becomes a failed item."),
        text("filter", "Filter")
            .value(optional(old.filter.as_ref()))
            .example("header.type=order; data.city!=Graz|Linz")
            .hint("Records that do not fit are passed over."),
        Field::new(Kind::Number, "source.max_waiting", "Most waiting")
            .value(old.max_waiting)
            .hint("It waits while the queue has this many pending and deferred items."),
        text("record_header", "Record header")
            .value(optional(old.record_header.as_ref()))
            .hint("Optional. Tells bots the topic, partition and offset."),
    ];
    let form = visit.form::<SaveSource>(None).named(name);
    let form = form.field(html! { div.fields { @for field in fields { (field) } } });
    let form = form.then(Link::to("/sources/{name}")).done("Saved.");
    Ok(html! { section.card.narrow.editor { (form.inline("Save")) } })
}
