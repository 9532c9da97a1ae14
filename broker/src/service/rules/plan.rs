//! From a rule and its event to jobs in the outbox.

use std::collections::BTreeMap;

use botq_protocol::admin::{Event, EventType, RuleAction};
use botq_protocol::{Refusal, Time, limits};
use botq_store::Chronicle;
use jiff::tz::TimeZone;
use serde_json::json;

use super::act::{Deed, target};
use super::book::Parsed;
use super::template::{field, filled};
use crate::mail::Mail;
use crate::service::Service;
use crate::service::alerts::{describe, link_to, local};
use crate::service::events::plain;
use crate::service::outbox::{Job, OWN_ACTIONS, Parcel, Task};

/// In place of an address.
pub const ADMINS: &str = "admins";

impl Service {
    pub(super) fn plan(
        &self,
        rule: &Parsed,
        event: &Event,
        parcel: &mut Parcel,
    ) -> Result<(), Refusal> {
        let name = &rule.stored.name;
        // Rules may report a cut, but what they cause is cut without a further event.
        let is_report = event.kind == EventType::ChainCut;
        let depth = if is_report { limits::CHAIN_DEPTH } else { self.depth_of(event)? };
        if depth >= limits::CHAIN_DEPTH && !is_report {
            if depth == limits::CHAIN_DEPTH {
                tracing::warn!(
                    "the rule {name:?} is cut off: {depth} rules in a row led to its event"
                );
                let cut = Event::new(EventType::ChainCut, name, Time::now());
                let cut = cut.with("event", event.id).with("depth", depth);
                parcel.writes.push(Chronicle::Events.append(&cut));
            }
            return Ok(());
        }
        for (number, template) in rule.stored.definition.actions.iter().enumerate() {
            let action = self.fill(rule, template, event, &rule.zone);
            let (own_lane, kind) = (format!("{name}/{number}"), action.name());
            let jobs = match &action {
                RuleAction::Email { to, .. } => self
                    .mails(rule, template, to, event)
                    .map(|(to, task)| Job::new(own_lane.clone(), kind, to, task))
                    .collect(),
                RuleAction::Webhook { url, body } => {
                    let task = Task::Webhook { url: url.clone(), body: json!(body).to_string() };
                    vec![Job::new(own_lane, kind, target(&action), task)]
                }
                _ => {
                    let target = target(&action);
                    let deed = Deed { action, depth: depth + 1, planned: Time::now() };
                    vec![Job::new(OWN_ACTIONS.into(), kind, target, Task::Deed(deed))]
                }
            };
            for mut job in jobs {
                (job.outcome.rule, job.outcome.event) = (Some(name.clone()), Some(event.id));
                self.outbox.add(parcel, job);
            }
        }
        Ok(())
    }

    /// One for each reader, so that each has their own time zone and their own outcome.
    fn mails(
        &self,
        rule: &Parsed,
        template: &RuleAction,
        to: &[String],
        event: &Event,
    ) -> impl Iterator<Item = (String, Task)> {
        let mut readers = BTreeMap::new();
        readers
            .extend(to.iter().filter(|to| *to != ADMINS).map(|to| (to.clone(), rule.zone.clone())));
        let mut nobody = None;
        if to.iter().any(|to| to == ADMINS) {
            let admins = self.alert_readers(event.queue.as_deref());
            let why = "no admin has a mail address; give one with `botq admin user update`";
            nobody = admins.is_empty().then(|| (ADMINS.into(), Task::Impossible(why.into())));
            readers.extend(admins);
        }
        let mails = readers.into_iter().filter_map(move |(to, zone)| {
            match self.fill(rule, template, event, &zone) {
                RuleAction::Email { subject: Some(subject), body: Some(body), .. } => {
                    Some((to.clone(), Task::Mail(Mail { to, subject, body })))
                }
                _ => None,
            }
        });
        mails.chain(nobody)
    }

    /// The action as it is carried out. `zone` is that of a mail's reader.
    pub(super) fn fill(
        &self,
        rule: &Parsed,
        template: &RuleAction,
        event: &Event,
        zone: &TimeZone,
    ) -> RuleAction {
        let (name, is_mail) = (&rule.stored.name, matches!(template, RuleAction::Email { .. }));
        let link = || format!("{}{}", self.console_url(), link_to(event));
        let mut action = filled(template, |wanted| match wanted {
            "rule" => name.clone(),
            "link" => link(),
            "time" if is_mail => local(event.time, zone),
            _ => plain(&field(event, wanted)),
        });
        match &mut action {
            RuleAction::Email { body: body @ None, .. } => {
                *body = Some(format!(
                    "The rule {name} has acted.\n\n{}\n{}\n",
                    describe(event, zone),
                    link()
                ));
            }
            RuleAction::Webhook { body: body @ None, .. } => {
                *body = Some(json!({"rule": name, "event": event, "link": link()}));
            }
            RuleAction::AddItem { data: data @ None, .. } => *data = Some(json!(event)),
            _ => {}
        }
        action
    }
}
