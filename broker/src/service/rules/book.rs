//! The rules that are on, parsed and indexed by the type of their events.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use botq_protocol::Refusal;
use botq_protocol::admin::{Event, EventType, Filter};
use jiff::tz::TimeZone;

use super::condition::Condition;
use super::{StoredRule, check};
use crate::cron::Schedule;
use crate::service::Service;
use crate::service::walk::Walk;

#[derive(Default)]
pub struct Book {
    pub by_name: BTreeMap<String, Arc<Parsed>>,
    /// Without the schedules, each of which wants its own ticks alone.
    by_type: HashMap<EventType, Vec<Arc<Parsed>>>,
}

pub struct Parsed {
    pub stored: Arc<StoredRule>,
    pub conditions: Vec<Condition>,
    pub schedule: Option<Schedule>,
    pub zone: TimeZone,
}

/// A rule, and an event that it acts on.
pub type Match<'a> = (&'a Parsed, &'a Event);

impl Parsed {
    pub fn new(stored: Arc<StoredRule>) -> Result<Self, Refusal> {
        let rule = &stored.definition;
        let (conditions, schedule) = (check::conditions(rule)?, check::schedule(rule)?);
        Ok(Self { conditions, schedule, zone: check::zone(rule)?, stored })
    }

    pub fn admits(&self, event: &Event) -> bool {
        self.conditions.iter().all(|condition| condition.holds(event))
    }
}

impl Book {
    /// Parses only what `earlier` does not have.
    pub fn new(rules: Vec<Arc<StoredRule>>, earlier: &Self) -> Self {
        let mut book = Self::default();
        for stored in rules.into_iter().filter(|rule| rule.definition.enabled) {
            let (name, kind) = (stored.name.clone(), stored.definition.event);
            let known =
                earlier.by_name.get(&name).filter(|rule| Arc::ptr_eq(&rule.stored, &stored));
            match known.cloned().map_or_else(|| Parsed::new(stored).map(Arc::new), Ok) {
                Ok(rule) => {
                    kind.inspect(|&kind| book.by_type.entry(kind).or_default().push(rule.clone()));
                    book.by_name.insert(name, rule);
                }
                // Its time zone can have gone from the system.
                Err(why) => tracing::error!("the rule {name:?} cannot act: {why}"),
            }
        }
        book
    }

    /// Each type of event that a rule wants, with a queue unless it wants those of all.
    pub fn subscriptions(&self) -> Vec<(EventType, Option<&str>)> {
        let mut all = Vec::new();
        for (&kind, rules) in &self.by_type {
            for rule in rules {
                match rule.conditions.iter().find_map(Condition::queues) {
                    Some(queues) => all.extend(queues.iter().map(|queue| (kind, Some(&**queue)))),
                    None => all.push((kind, None)),
                }
            }
        }
        all
    }

    /// The rules whose conditions hold for `event`. Their filters are not applied.
    pub fn rules_for(&self, event: &Event) -> impl Iterator<Item = &Parsed> {
        let ticked = (event.kind == EventType::Schedule).then(|| self.by_name.get(&event.subject));
        let ticked = ticked.flatten().filter(|rule| rule.schedule.is_some());
        let rules = self.by_type.get(&event.kind).into_iter().flatten().chain(ticked);
        rules.map(Arc::as_ref).filter(|rule| event.id > rule.stored.since.0 && rule.admits(event))
    }
}

impl Service {
    /// Keeps the matches whose items, as they are now, pass their rules' filters.
    pub(super) async fn apply_filters(&self, matches: &mut Vec<Match<'_>>) {
        let mut asked = HashMap::<_, (&Filter, Vec<&str>)>::new();
        for &(rule, event) in matches.iter() {
            let StoredRule { name, definition, .. } = &*rule.stored;
            if let Some(queue) = event.queue.as_ref().filter(|_| !definition.filter.is_empty()) {
                let group = asked.entry((name, queue)).or_insert((&definition.filter, Vec::new()));
                group.1.push(&event.subject);
            }
        }
        let mut passed = HashSet::new();
        for ((name, queue), (filter, ids)) in asked {
            match self.items_that_pass(queue, filter, &ids).await {
                Ok(ids) => passed.extend(ids.into_iter().map(|id| (name, queue, id.to_string()))),
                Err(why) => tracing::warn!("the filter of the rule {name:?} failed: {why}"),
            }
        }
        matches.retain(|&(rule, event)| {
            let has_passed =
                |queue| passed.contains(&(&rule.stored.name, queue, event.subject.clone()));
            rule.stored.definition.filter.is_empty() || event.queue.as_ref().is_some_and(has_passed)
        });
    }

    async fn items_that_pass(
        &self,
        queue: &str,
        filter: &Filter,
        ids: &[&str],
    ) -> Result<Vec<u64>, Refusal> {
        let Some(queue) = self.directory.find(queue) else { return Ok(Vec::new()) };
        let mut criteria = Arc::unwrap_or_clone(self.criteria(filter).await?);
        let only = Filter { id: Some(ids.join(",")), ..Filter::default() };
        criteria.add(&only, &self.calendar(&only, None)?)?;
        let (mut walk, mut found) = (Walk::new(queue, Arc::new(criteria)), Vec::new());
        while !walk.is_done() {
            let step = walk.step(self, found, |ids, found| {
                ids.push(found.id);
                Ok(std::ops::ControlFlow::Continue(()))
            });
            found = step.await?;
        }
        Ok(found)
    }
}
