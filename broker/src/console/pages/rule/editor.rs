//! The form for a rule: when, if, then.

use std::collections::BTreeMap;

use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal};
use maud::{Markup, html};
use serde_json::{Value, json};

use super::{actions, link};
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn new(visit: Visit) -> Result<Page, Refusal> {
    if !visit.may::<SaveRule>(None) {
        return Err(Refusal::new(Code::Forbidden, "rules need the role admin on the whole broker"));
    }
    let mail = RuleAction::Email { to: vec!["admins".into()], subject: None, body: None };
    let (event, actions) = (Some(EventType::RunEnded), vec![mail]);
    let rule = RuleDefinition { event, actions, ..RuleDefinition::default() };
    Ok(Page::new("New rule").under("Rules", Link::to("/rules")).body(form(&visit, None, &rule)))
}

pub async fn edit(visit: Visit) -> Result<Page, Refusal> {
    let Rule { name, rule, .. } = visit.call(GetRule { name: visit.part("name")? }).await?;
    let page = Page::new("Edit").under("Rules", Link::to("/rules")).under(&name, link(&name));
    Ok(page.body(form(&visit, Some(name.as_str()), &rule)))
}

pub fn missed_label(missed: Missed) -> &'static str {
    match missed {
        Missed::Skip => "Skip them",
        Missed::Once => "Make up the latest",
        Missed::All => "Make up all",
    }
}

fn form(visit: &Visit, name: Option<&str>, rule: &RuleDefinition) -> Markup {
    let steps = rule.actions.iter().enumerate();
    let steps = steps.map(|(number, action)| actions::row(&number.to_string(), &json!(action)));
    let form = visit.form::<SaveRule>(None).named(name).with("rule", json!({"conditions": {}}));
    let form = form.field(html! {
        (Field::text("rule.description", "Description").value(&rule.description))
        (Field::new(Kind::Check, "rule.enabled", "Switched on").value(rule.enabled))
        h2 { "When" }
        (trigger(rule))
        h2 { "If" }
        (conditions(rule))
        h2 { "Then" }
        p { "In a text, a field's name in braces, such as " code { "{subject}" } ", stands for its value. " code { "{link}" } " leads to the console." }
        (entries(steps, actions::row("#", &Value::Null), "Add an action"))
        details {
            summary { "Secret for webhooks" }
            (Field::text("rule.secret", "Secret").hint("16 characters or more. If empty, the rule keeps its secret, or gets one when it needs one."))
        }
        p.with-secret {
            "The rule's webhooks are signed with the secret below. Copy it now: it is not shown again. "
            a href=(Link::to("/rules")) { "Back to the rules" }
        }
    });
    let form = form.then(Link::to("/rules/{name}")).done("Saved.").reveal("new_secret");
    html! { section.card.narrow.editor { (form.with_trial().inline("Save")) } }
}

fn trigger(rule: &RuleDefinition) -> Markup {
    let events = EventType::ALL.iter().map(|kind| match kind {
        EventType::Schedule => (kind.to_string(), "Another rule's schedule ticks".to_owned()),
        _ => (kind.to_string(), title(kind)),
    });
    let schedule = (String::new(), "On a schedule".to_owned());
    let triggers: Vec<_> = [schedule].into_iter().chain(events).collect();
    let policy = |&missed: &Missed| (missed.to_string(), missed_label(missed).to_owned());
    let policies: Vec<_> = Missed::ALL.iter().map(policy).collect();
    let cron = Field::text("rule.schedule", "Schedule").value(optional(rule.schedule.as_ref()));
    let zone = Field::text("rule.time_zone", "Time zone").value(optional(rule.time_zone.as_ref()));
    html! {
        div.fields {
            (chooser("rule.event", "Event or schedule", &triggers, &optional(rule.event)))
            (zone.example("Europe/Berlin").hint("Of a schedule, and of times in mail."))
        }
        (when("event", "", html! { div.fields {
            (cron.example("30 6 * * mon-fri").hint("Minute, hour, day, month, weekday.").required())
            (chooser("rule.missed", "Ticks missed while down", &policies, &rule.missed.to_string()))
        } }))
    }
}

/// Each name that a condition can have, with the triggers that have it. A schedule's is empty.
fn names() -> BTreeMap<&'static str, Vec<String>> {
    let mut names = BTreeMap::<_, Vec<_>>::new();
    let events = EventType::ALL.iter().map(|&kind| (kind, kind.to_string()));
    for (kind, trigger) in events.chain([(EventType::Schedule, String::new())]) {
        let queue = (kind != EventType::Schedule).then_some("queue");
        let details = kind.details().unwrap_or_default().iter().copied();
        for name in details.chain(["actor", "subject"]).chain(queue) {
            names.entry(name).or_default().push(trigger.clone());
        }
    }
    names
}

fn conditions(rule: &RuleDefinition) -> Markup {
    let condition = |key: &str, value: &str| pair("rule.conditions", "event-fields", key, value);
    let filter = |key: &str, value: &str| pair("rule.filter", "item-filters", key, value);
    let given = rule.conditions.iter().map(|(key, value)| match value {
        // As a text it would no longer be compared as a number.
        Value::Number(number) => condition(key, &format!("={number}")),
        other => condition(key, &unquoted(&other.to_string())),
    });
    let filters = json!(rule.filter);
    let filters = filters.as_object().into_iter().flatten();
    let filters = filters.map(|(key, value)| filter(key, value.as_str().unwrap_or_default()));
    let of_items = EventType::ALL.iter().filter(|kind| kind.is_about_item());
    let of_items: Vec<_> = of_items.map(ToString::to_string).collect();
    let names = names();
    html! {
        p {
            "All conditions must hold. " code { "a, b" } " is either, " code { "*" } " any value, "
            code { "-*" } " none, and " code { ">0" } " or " code { ">5m" } " a bound."
        }
        (entries(given, condition("", ""), "Add a condition"))
        small.names { "Fields: " @for (name, triggers) in &names {
            span.tag data-when="event" data-is=(triggers.join(",")) hidden { (name) }
        } }
        datalist #event-fields { @for (name, triggers) in &names {
            option value=(name) data-when="event" data-is=(triggers.join(",")) {}
        } }
        (when("event", &of_items.join(","), entries(filters, filter("", ""), "Add a filter on the item")))
        datalist #item-filters { @for field in Filter::FIELDS { option value=(field.name) { (field.help) } } }
    }
}
