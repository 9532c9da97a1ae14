//! A queue's settings, and a new queue's. The fields follow [`Settings`].

use botq_protocol::admin::{CreateQueue, DeleteQueue, UpdateQueue};
use botq_protocol::{Refusal, Settings};
use maud::html;

use crate::console::Visit;
use crate::console::kit::*;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let queue = super::find(&visit).await?;
    let name = Some(&*queue.name);
    let may_change = visit.may::<UpdateQueue>(name);
    let fields = html! { fieldset.fields disabled[!may_change] { @for field in fields_of(&queue.settings) { (field) } } };
    let form = match may_change {
        true => visit
            .form::<UpdateQueue>(name)
            .sending_changes()
            .field(fields)
            .done("Saved.")
            .inline("Save"),
        false => html! { div.padded { (fields) } },
    };
    let open = queue.counts.open();
    let force = Field::new(
        Kind::Check,
        "force",
        &format!("Also with its {}", counted(open, "unfinished item")),
    );
    let delete = visit
        .form::<DeleteQueue>(name)
        .explain(&format!(
            "The queue and its {} are deleted for good.",
            counted(queue.counts.total(), "item")
        ))
        .field(html! { @if open > 0 { (force) } })
        .done("The queue is deleted.")
        .then(Link::to(""));
    let about = html! { dl.facts {
        (fact("Made", exact(queue.created)))
        (fact("By", &queue.created_by))
        (fact("Changed", exact(queue.changed)))
    } };
    Ok(super::head(&visit, &queue).body(html! { div.with-side {
        (card("Settings", html! { small { "Spans are written 30s, 2h or 7d. An empty field has its default." } }, form))
        (card("About", delete.class("small danger").dialog("Delete queue", &format!("Delete {}?", queue.name), "Delete"), about))
    } }))
}

pub async fn new_queue(visit: Visit) -> Result<Page, Refusal> {
    let proposed = Settings {
        stop_on_failures: Some(20),
        stop_on_lost_locks: Some(5),
        stop_on_streak: Some(10),
        ..Settings::default()
    };
    let (stops, rest): (Vec<_>, Vec<_>) =
        fields_of(&proposed).into_iter().partition(|field| field.name.starts_with("stop_on"));
    let (first, rest): (Vec<_>, Vec<_>) =
        rest.into_iter().partition(|field| field.name == "description");
    let form = visit
        .form::<CreateQueue>(None)
        .field(html! {
            (Field::text("queue", "Name").example("invoices").required())
            @for field in first { (field) }
            div { h3 { "Emergency stops" } p.soft { "They keep a broken bot from failing the whole queue. Empty one to turn it off." } }
            div.fields { @for field in stops { (field) } }
            details { summary { "More settings" } div.fields { @for field in rest { (field) } } }
        })
        .done("The queue is made.")
        .then("/console/queues/{name}");
    let form = match visit.may::<CreateQueue>(None) {
        true => form.inline("Make the queue"),
        false => empty(
            "Only an admin can make a queue",
            "Ask one to make it, and to give you a role on it.",
        ),
    };
    Ok(Page::new("New queue")
        .under("Queues", Link::to(""))
        .body(html! { section.card.narrow { (form) } }))
}
