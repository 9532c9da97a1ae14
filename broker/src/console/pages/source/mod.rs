//! Sources: how each stands, and the switches that start and stop it.

pub mod detail;
pub mod editor;

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

pub async fn list(visit: Visit) -> Result<Page, Refusal> {
    let list = ListSources {
        queue: visit.query("queue")?,
        connection: visit.query("connection")?,
        status: visit.query("status")?,
        cursor: visit.query("cursor")?,
    };
    let (list, here) = (visit.call(list).await?, &visit.here);
    let rows = html! { @for source in &list.sources { (row(&visit, source)) } };
    let create = html! { @if visit.may::<SaveSource>(None) {
        a.button.primary href=(Link::to("/new-source")) { (icon("plus")) "New source" }
    } };
    let none =
        empty("No sources here", "A source adds each record of a Kafka topic to a queue, once.");
    let headings =
        ["Source", "Connection", "Topic", "Status", "#Lag", "#Failed", "#Reprocessed", ""];
    let page = Page::new("Sources").summary("Kafka topics that feed queues.");
    Ok(page.tools(create).live().body(html! { section.card {
        header {
            form.search {
                (icon("search")) (search_field(here, "connection", "Connection"))
                (hidden_fields(&here.without("connection").without("cursor")))
            }
            (switch(here, "status", SourceStatus::ALL))
        }
        (table_or(&headings, rows, none))
        (page_footer(here, list.next.as_deref()))
    } }))
}

fn row(visit: &Visit, it: &Source) -> Markup {
    let SourceDefinition { connection, topic, queue, .. } = &it.source;
    html! { tr #{ "source-" (it.name) } {
        td { a.subject href=(link(&it.name)) { (clipped(&it.name)) } small { "into " (name_link("/queues", Some(queue))) } }
        td { a href=(visit.here.without("cursor").with("connection", connection)) { (connection) } }
        td { (clipped(topic)) }
        td { (status(it)) @if let Some(error) = &it.error { small { (title(error.code)) } } }
        td.number { (lag(it.lag)) }
        td.number { (number(it.items.failed)) }
        td.number { (number(it.items.reprocessed)) }
        td { div.tools { (switches(visit, it, "small")) } }
    } }
}

fn link(name: &str) -> Link {
    Link::to("/sources").join(name)
}

fn lag(lag: Option<u64>) -> String {
    lag.map_or("–".into(), number)
}

fn status(source: &Source) -> Markup {
    match source.status {
        SourceStatus::Error => badge(Tone::Bad, "Error"),
        SourceStatus::Inactive => badge(Tone::Plain, "Inactive"),
        SourceStatus::Active => html! {
            @if source.items.unresolved > 0 { (badge(Tone::Warning, "Active, with failures")) }
            @else { (badge(Tone::Good, "Active")) }
            @if source.retrying.is_some() { " " (badge(Tone::Warning, "Retrying")) }
            @if let Some(held) = source.held_back { " " (badge(Tone::Later, title(held))) }
        },
    }
}

fn switches(visit: &Visit, source: &Source, class: &'static str) -> Markup {
    let start = visit.form::<StartSource>(None).with("name", &source.name).done("Started.");
    let stop = visit.form::<StopSource>(None).with("name", &source.name).done("Stopped.");
    html! { @if visit.has(StartSource::ROLE, Some(&source.source.queue)) {
        @if source.status != SourceStatus::Active { (start.icon("play").class(class).button("Start")) }
        @if source.status != SourceStatus::Inactive { (stop.icon("pause").class(class).button("Stop")) }
    } }
}
