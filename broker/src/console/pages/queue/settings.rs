//! A queue's settings, and a new queue's. The fields follow [`Settings`].

use botq_protocol::admin::{CreateQueue, DeleteQueue, UpdateQueue};
use botq_protocol::{Refusal, Settings};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

/// Each with its settings. All others come first.
const SECTIONS: [(&str, &[&str]); 3] = [
    ("Steps", &["steps", "repeatable"]),
    ("Approval and sampling", &["approvers", "approval_timeout", "on_approval_timeout", "sample"]),
    ("Limits and schema", &["max_locked", "max_rate", "schema"]),
];

fn in_sections(settings: &Settings, fields: Vec<Field>) -> Markup {
    let is_in = |names: &[&str], field: &Field| names.contains(&field.name.as_str());
    let control = |field: &Field| match field.name.as_str() {
        "steps" => super::steps::editor(&settings.steps),
        "sample" => html! { (field.clone().example("5%")) },
        "max_rate" => html! { (field.clone().example("100/1m")) },
        "approvers" => html! { (field.clone().example("ada, treasury@example.com")) },
        "on_approval_timeout" => {
            html! { (field.clone().hint("What becomes of an item that nobody has answered by then.")) }
        }
        "schema" => {
            let text = settings.schema.as_ref().map(|schema| format!("{schema:#}"));
            let field = field.clone().example(r#"{"type": "object", "required": ["amount"]}"#);
            html! { div.across { (field.value(text.unwrap_or_default())) } }
        }
        _ => html! { (field) },
    };
    html! { div.fields {
        @for field in &fields { @if !SECTIONS.iter().any(|(_, names)| is_in(names, field)) { (field) } }
        @for (heading, names) in SECTIONS {
            h3.across { (heading) }
            @for field in &fields { @if is_in(names, field) { (control(field)) } }
        }
    } }
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let queue = super::find(&visit).await?;
    let name = Some(&*queue.name);
    let may_change = visit.may::<UpdateQueue>(name);
    let fields = html! { fieldset disabled[!may_change] { (in_sections(&queue.settings, fields_of(&queue.settings))) } };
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
            details { summary { "More settings" } (in_sections(&proposed, rest)) }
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
