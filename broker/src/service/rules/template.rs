//! Filling an event's values into the texts of an action.
//!
//! A value is put in once and never read again. In JSON only the strings are templates, so a value
//! cannot end its string.

use std::borrow::Cow;

use botq_protocol::admin::{Event, RuleAction};
use serde_json::{Value, json};

/// What every event has.
pub const FIELDS: &[&str] = &["id", "time", "type", "actor", "queue", "subject"];

/// A field of the event or else a detail. `null` if it has neither.
pub fn field<'a>(event: &'a Event, name: &str) -> Cow<'a, Value> {
    Cow::Owned(match name {
        "id" => json!(event.id),
        "time" => json!(event.time),
        "type" => json!(event.kind),
        "actor" => json!(event.actor),
        "queue" => json!(event.queue),
        "subject" => json!(event.subject),
        _ => return event.details.get(name).map_or(Cow::Owned(Value::Null), Cow::Borrowed),
    })
}

/// `action` with what it leaves out taken from the event, and each `{name}` replaced.
pub fn filled(action: &RuleAction, mut value_of: impl FnMut(&str) -> String) -> RuleAction {
    let mut action = action.clone();
    for text in texts(&mut action) {
        *text = fill(text, &mut value_of);
    }
    action
}

/// Any other brace is itself, and `{{` is one brace.
fn fill(template: &str, value_of: &mut impl FnMut(&str) -> String) -> String {
    let (mut text, mut rest) = (String::new(), template);
    while let Some((before, after)) = rest.split_once('{') {
        text += before;
        let tail =
            after.trim_start_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        let name = &after[..after.len() - tail.len()];
        rest = match tail.strip_prefix('}').filter(|_| !name.is_empty()) {
            Some(tail) => {
                text += &value_of(name);
                tail
            }
            None => {
                text.push('{');
                after.strip_prefix('{').unwrap_or(after)
            }
        };
    }
    text + rest
}

fn texts(action: &mut RuleAction) -> Vec<&mut String> {
    use RuleAction::*;
    fn or<'a>(text: &'a mut Option<String>, usual: &str) -> &'a mut String {
        text.get_or_insert_with(|| usual.into())
    }
    match action {
        Email { to: _, subject, body } => {
            [or(subject, "[botq] {rule}: {type} {subject}")].into_iter().chain(body).collect()
        }
        Webhook { url: _, body } => body.iter_mut().flat_map(strings).collect(),
        RequestRun { bot, queue, node, labels, count: _ } => {
            [bot].into_iter().chain(queue).chain(node).chain(labels).collect()
        }
        AddItem { queue, data, key, tags, priority: _ } => {
            let data = data.iter_mut().flat_map(strings);
            [queue].into_iter().chain(key).chain(tags).chain(data).collect()
        }
        PauseQueue { queue, span: _ } | ResumeQueue { queue } => vec![or(queue, "{queue}")],
        RelaunchAgent { node } => vec![or(node, "{node}")],
        StartAnyContainer { node, labels } => node.iter_mut().chain(labels).collect(),
        StartContainer { container, node } | StopContainer { container, node } => {
            if container.is_none() {
                or(node, "{node}");
            }
            [or(container, "{container}")].into_iter().chain(node).collect()
        }
        EnableWork {} | DisableWork {} | ToggleWork {} | RestartBroker {} => Vec::new(),
    }
}

fn strings(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(values) => values.iter_mut().flat_map(strings).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}
