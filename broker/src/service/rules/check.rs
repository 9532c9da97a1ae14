//! Refusing a rule that could not work.

use botq_protocol::admin::{EventType, Missed, RuleAction, RuleDefinition};
use botq_protocol::{Refusal, Time, limits};
use jiff::tz::TimeZone;
use serde_json::json;

use super::condition::Condition;
use super::plan::ADMINS;
use super::template::{FIELDS, filled};
use crate::cron::Schedule;
use crate::service::Service;
use crate::service::views::time_zone;
use crate::{mail, webhook};

const SHORTEST_SECRET: usize = 16;
/// With the limits on a rule and on an event's details, these bound a filled action.
const NAMES_PER_ACTION: usize = 100;
const ADDRESSES_PER_MAIL: usize = 50;

pub fn zone(rule: &RuleDefinition) -> Result<TimeZone, Refusal> {
    rule.time_zone.as_deref().map_or_else(|| Ok(TimeZone::system()), time_zone)
}

pub fn schedule(rule: &RuleDefinition) -> Result<Option<Schedule>, Refusal> {
    let Some(expression) = &rule.schedule else { return Ok(None) };
    Schedule::new(expression, zone(rule)?).map(Some).map_err(|why| why.at("schedule"))
}

pub fn conditions(rule: &RuleDefinition) -> Result<Vec<Condition>, Refusal> {
    let all = rule.conditions.iter().map(|(name, value)| Condition::new(name, value));
    all.collect::<Result<_, _>>().map_err(|why| why.at("conditions"))
}

/// The type of the events that the rule acts on.
pub fn kind(rule: &RuleDefinition) -> EventType {
    rule.event.unwrap_or(EventType::Schedule)
}

impl Service {
    pub(super) async fn check_rule(&self, rule: &RuleDefinition) -> Result<(), Refusal> {
        let (size, actions) = (json!(rule).to_string().len(), rule.actions.len());
        Refusal::check_limit("the rule's size in bytes", size, limits::RULE_BYTES)?;
        Refusal::check_limit("the number of actions", actions, limits::ACTIONS_PER_RULE)?;
        let is_on_items = kind(rule).is_about_item();
        let is_past = |schedule: Schedule| schedule.next_after(Time::now()).is_none();
        let faults = [
            (rule.event.is_some() == rule.schedule.is_some(), "give either an event or a schedule"),
            (schedule(rule)?.is_some_and(is_past), "schedule: its last tick has passed"),
            (rule.event.is_some() && rule.missed != Missed::default(), "missed is for schedules"),
            (actions == 0, "a rule needs at least one action"),
            (!is_on_items && !rule.filter.is_empty(), "a filter is for the events of items"),
            (
                rule.secret.as_ref().is_some_and(|secret| secret.len() < SHORTEST_SECRET),
                "secret: give 16 characters or more, or leave it out to have one made",
            ),
        ];
        if let Some((_, fault)) = faults.into_iter().find(|(is_so, _)| *is_so) {
            return Err(Refusal::invalid(fault));
        }
        zone(rule)?;
        for Condition { name, .. } in conditions(rule)? {
            check_field(kind(rule), &name).map_err(|why| why.at("conditions"))?;
        }
        (1..).zip(&rule.actions).try_for_each(|(number, action)| {
            let place = format_args!("action {number} ({})", action.name());
            check_action(kind(rule), action).map_err(|why| why.at(place))
        })?;
        self.criteria(&rule.filter).await.map(drop).map_err(|why| why.at("filter"))
    }
}

/// A misspelt name would make a rule that never acts, and nobody would know.
fn check_field(kind: EventType, name: &str) -> Result<(), Refusal> {
    let Some(details) = kind.details() else { return Ok(()) };
    let is_absent = |field: &&&str| **field == "queue" && kind == EventType::Schedule;
    let known: Vec<_> =
        FIELDS.iter().filter(|field| !is_absent(field)).chain(details).copied().collect();
    if known.contains(&name) {
        return Ok(());
    }
    let known = known.join(", ");
    Err(Refusal::invalid(format!("a {kind} event has no \"{name:.64}\"; it has {known}")))
}

fn check_action(kind: EventType, action: &RuleAction) -> Result<(), Refusal> {
    let mut names = Vec::new();
    let sample = filled(action, |name| {
        names.push(name.to_string());
        "x".into()
    });
    Refusal::check_limit("the number of {names}", names.len(), NAMES_PER_ACTION)?;
    let mut of_event = names.iter().filter(|name| !matches!(name.as_str(), "rule" | "link"));
    of_event.try_for_each(|name| check_field(kind, name))?;
    match &sample {
        RuleAction::Email { to, .. } if to.is_empty() => {
            Err(Refusal::invalid("to: give an address, or \"admins\""))
        }
        RuleAction::Email { to, .. } => {
            Refusal::check_limit("the number of addresses", to.len(), ADDRESSES_PER_MAIL)?;
            to.iter().filter(|to| *to != ADMINS).try_for_each(|to| mail::mailbox(to).map(drop))
        }
        RuleAction::Webhook { url, .. } => webhook::address(url).map(drop),
        RuleAction::RequestRun { count: Some(0), .. } => {
            Err(Refusal::invalid("count must be above zero"))
        }
        RuleAction::RestartBroker {} if kind == EventType::BrokerStarted => {
            Err(Refusal::invalid("a restart after each start would never end"))
        }
        other if super::act::target(other).trim().is_empty() => {
            Err(Refusal::invalid("a name in it is empty"))
        }
        _ => Ok(()),
    }
}
