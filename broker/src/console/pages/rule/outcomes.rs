//! What came of each action, and of the broker's own mail.

use botq_protocol::Refusal;
use botq_protocol::admin::{ActionOutcome, ActionState, ListOutcomes};
use maud::{Markup, html};

use super::actions;
use crate::console::Visit;
use crate::console::kit::*;
use crate::console::pages::events;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = list(&visit, None).await?;
    Ok(super::head("Outcomes")
        .summary("What came of each action, and of each mail of an alert.")
        .body(list))
}

/// Of this rule, or of all.
pub async fn list(visit: &Visit, rule: Option<String>) -> Result<Markup, Refusal> {
    let list = ListOutcomes { rule, state: visit.query("state")?, cursor: visit.query("cursor")? };
    let (list, here) = (visit.call(list).await?, &visit.here);
    let rows = html! { @for outcome in &list.outcomes { (row(outcome)) } };
    let none =
        empty("No outcomes here", "A rule acts on what happens after it is saved or switched on.");
    Ok(card(
        "Latest actions",
        switch(here, "state", ActionState::ALL),
        html! {
            (table_or(&["When", "Rule", "Action", "Target", "Outcome", "Last try", "Cause"], rows, none))
            (page_footer(here, list.next.as_deref()))
        },
    ))
}

fn row(outcome: &ActionOutcome) -> Markup {
    let tone = match outcome.state {
        ActionState::Waiting => Tone::Waiting,
        ActionState::Done => Tone::Good,
        ActionState::Failed => Tone::Bad,
        ActionState::Cancelled => Tone::Plain,
    };
    html! { tr #{ "outcome-" (outcome.id) } {
        td.soft { (exact(outcome.time)) }
        td { (name_link("/rules", outcome.rule.as_deref())) @if outcome.rule.is_none() { span.soft { "botq itself" } } }
        td { (actions::label(&outcome.action)) }
        td { (clipped(&outcome.target)) }
        td { (badge(tone, title(outcome.state))) }
        td.prose {
            (outcome.message)
            @if outcome.tries > 1 { " " small { "Tried " (outcome.tries) " times." } }
            @if outcome.next_try.is_some() { " " small { "Next try " (relative(outcome.next_try)) "." } }
        }
        td { @if let Some(id) = outcome.event { a href=(events::link(id)) { "Event " (id) } } }
    } }
}
