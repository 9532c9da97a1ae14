//! The fields of each action of a rule.

use botq_protocol::Priority;
use maud::{Markup, html};
use serde_json::Value;

use crate::console::kit::*;

const ACTIONS: &[(&str, &str)] = &[
    ("email", "Send an email"),
    ("webhook", "Call a webhook"),
    ("request_run", "Request a run"),
    ("add_item", "Add an item"),
    ("pause_queue", "Pause a queue"),
    ("resume_queue", "Resume a queue"),
    ("enable_work", "Switch all work on"),
    ("disable_work", "Switch all work off"),
    ("toggle_work", "Toggle all work"),
    ("relaunch_agent", "Relaunch an agent"),
    ("start_any_container", "Start any fitting container"),
    ("start_container", "Start a container"),
    ("stop_container", "Stop a container"),
    ("restart_broker", "Restart the broker"),
];

pub fn label(action: &str) -> &str {
    ACTIONS.iter().find(|(name, _)| *name == action).map_or(action, |(_, label)| *label)
}

/// The row with this `number`, filled from the JSON of an action.
pub fn row(number: &str, old: &Value) -> Markup {
    let prefix = format!("rule.actions.{number}");
    let options: Vec<(String, String)> =
        ACTIONS.iter().map(|&(name, label)| (name.into(), label.into())).collect();
    let current = old["action"].as_str().unwrap_or_default();
    html! {
        (chooser(&format!("{prefix}.action"), "Action", &options, current))
        @for &(action, _) in ACTIONS {
            @let own = fields(action, &prefix, if action == current { old } else { &Value::Null });
            @if !own.is_empty() { (when("action", action, html! { div.fields { @for field in own { (field) } } })) }
        }
    }
}

fn fields(action: &str, prefix: &str, old: &Value) -> Vec<Field> {
    let field = |kind: Kind, name: &str, label: &str| {
        let value = match &old[name] {
            Value::Null => String::new(),
            value if kind == Kind::Json => format!("{value:#}"),
            value => unquoted(&value.to_string()),
        };
        Field::new(kind, &format!("{prefix}.{name}"), label).value(value)
    };
    let text = |name: &str, label: &str| field(Kind::Text, name, label);
    let list = |name: &str, label: &str| {
        let entries: Vec<String> = serde_json::from_value(old[name].clone()).unwrap_or_default();
        Field::list(&format!("{prefix}.{name}"), label, &entries)
    };
    let of_event = |name: &str| text(name, &title(name)).hint("The event's own, if empty.");
    let any_node = text("node", "Node").hint("Any that fits, if empty.");
    let priorities = Priority::ALL.iter().map(ToString::to_string);
    let priorities = Kind::Choice([String::new()].into_iter().chain(priorities).collect());
    match action {
        "email" => vec![
            list("to", "To")
                .example("admins, ops@example.com")
                .required()
                .hint("admins stands for those of the event's queue."),
            text("subject", "Subject"),
            field(Kind::Paragraph, "body", "Text").hint("Describes the event, if empty."),
        ],
        "webhook" => vec![
            text("url", "URL").example("https://example.com/hook").required(),
            field(Kind::Json, "body", "Body")
                .hint("JSON. The rule's name and the event, if empty."),
        ],
        "request_run" => vec![
            text("bot", "Bot").required(),
            text("queue", "Queue"),
            field(Kind::Number, "count", "Runs").example("1"),
            any_node,
            list("labels", "Labels").hint("The node must have all of them."),
        ],
        "add_item" => vec![
            text("queue", "Queue").required(),
            text("key", "Key"),
            field(priorities, "priority", "Priority"),
            list("tags", "Tags"),
            field(Kind::Json, "data", "Data").hint("JSON. The event, if empty."),
        ],
        "pause_queue" => vec![
            of_event("queue"),
            text("for", "For").example("30m").hint("Until it is resumed, if empty."),
        ],
        "resume_queue" => vec![of_event("queue")],
        "relaunch_agent" => vec![of_event("node")],
        "start_any_container" => vec![
            any_node,
            list("labels", "Labels")
                .hint("The container and its node must have them between them."),
        ],
        "start_container" | "stop_container" => vec![
            of_event("container"),
            text("node", "Node").hint("Needed if several have such a container."),
        ],
        _ => Vec::new(),
    }
}
