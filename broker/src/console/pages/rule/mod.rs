//! Rules: their list, and each one's page.

mod actions;
pub mod editor;
pub mod outcomes;

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

/// The page of one of the section's tabs.
fn head(title: &str) -> Page {
    Page::new(title).live().body(html! { nav.tabs aria-label="Rules" {
        (tab(&Link::to("/rules"), title == "Rules", "Rules"))
        (tab(&Link::to("/outcomes"), title == "Outcomes", "Outcomes"))
    } })
}

pub async fn list(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListRules { cursor: visit.query("cursor")? }).await?;
    let rows = html! { @for rule in &list.rules { tr #{ "rule-" (rule.name) } {
        td { a.subject href=(link(&rule.name)) { (clipped(&rule.name)) } small { (clipped(&rule.rule.description)) } }
        td { (state(rule)) }
        td { (trigger(rule)) }
        td.prose { (conditions(&rule.rule)) }
        td.prose { @for action in &rule.rule.actions { span.tag { (actions::label(action.name())) } } }
        td { div.tools {
            (toggle(&visit, rule, "small"))
            a.button.small href=(link(&rule.name).join("edit")) { "Edit" }
        } }
    } } };
    let create =
        html! { a.button.primary href=(Link::to("/new-rule")) { (icon("plus")) "New rule" } };
    let none = empty(
        "No rules yet",
        "A rule can mail somebody, call a webhook, start a bot or pause a queue.",
    );
    let page = head("Rules").summary("What the broker does on an event, or on a schedule.");
    Ok(page.tools(create).body(html! { section.card {
        (table_or(&["Rule", "State", "When", "If", "Then", ""], rows, none))
        (page_footer(&visit.here, list.next.as_deref()))
    } }))
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let rule = visit.call(GetRule { name: visit.part("name")? }).await?;
    let (name, definition) = (&rule.name, &rule.rule);
    let outcomes = outcomes::list(&visit, Some(name.clone())).await?;
    let delete = visit.form::<DeleteRule>(None).with("name", name).then(Link::to("/rules"));
    let delete = delete.explain("Its actions that still wait are cancelled.").done("Deleted.");
    let tools = html! {
        (toggle(&visit, &rule, ""))
        a.button href=(link(name).join("edit")) { (icon("edit")) "Edit or try" }
        (delete.class("danger").dialog("Delete", &format!("Delete {name}?"), "Delete"))
    };
    let missed = definition.schedule.as_ref().map(|_| editor::missed_label(definition.missed));
    let page = Page::new(name).under("Rules", Link::to("/rules")).badges(state(&rule));
    Ok(page.summary(&definition.description).tools(tools).live().body(html! {
        section.card { dl.facts {
            (fact("When", trigger(&rule)))
            (fact("Time zone", optional(definition.time_zone.as_ref())))
            (fact("Missed ticks", optional(missed)))
            (fact("If", conditions(definition)))
            (fact("Then", html! { ol.steps { @for action in &definition.actions { li {
                strong.argument { (actions::label(action.name())) } " " (settings(&json!(action)))
            } } } }))
            (fact("Saved", html! { (relative(rule.saved)) " by " (rule.saved_by) }))
        } }
        (outcomes)
    }))
}

fn link(name: &str) -> Link {
    Link::to("/rules").join(name)
}

fn state(rule: &Rule) -> Markup {
    if rule.rule.enabled { badge(Tone::Good, "On") } else { badge(Tone::Plain, "Off") }
}

fn toggle(visit: &Visit, rule: &Rule, class: &'static str) -> Markup {
    let word = if rule.rule.enabled { "off" } else { "on" };
    let form =
        visit.form::<SwitchRule>(None).with("name", &rule.name).with("enabled", !rule.rule.enabled);
    form.done(&format!("The rule is {word}.")).class(class).button(&format!("Switch {word}"))
}

fn trigger(rule: &Rule) -> Markup {
    html! {
        @if let Some(kind) = rule.rule.event { a href=(Link::to("/events").with("type", kind)) { (title(kind)) } }
        @if let Some(schedule) = &rule.rule.schedule { code { (schedule) } }
        @if rule.next_tick.is_some() { small.below { " next " (relative(rule.next_tick)) } }
    }
}

fn conditions(rule: &RuleDefinition) -> Markup {
    html! { @for (name, value) in &rule.conditions { (argument(name, value)) } (settings(&json!(rule.filter))) }
}

/// The members of an action or a filter that are given.
fn settings(object: &Value) -> Markup {
    html! { @for (name, value) in object.as_object().into_iter().flatten() {
        @if name != "action" && !value.is_null() && !value.as_array().is_some_and(Vec::is_empty) { (argument(name, value)) }
    } }
}
