//! Rules: saving them here, and acting on them in the modules below.

mod act;
mod book;
mod chain;
mod check;
mod condition;
mod marks;
mod plan;
mod read;
mod template;
mod ticks;
mod trial;

use std::sync::Arc;

pub use act::Deed;
use book::Book;
use botq_engine::Fault;
use botq_protocol::admin::*;
use botq_protocol::{Refusal, Time, limits};
use botq_store::{Chronicle, Store};
use rand::distr::{Alphanumeric, SampleString};
use read::Reader;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, MutexGuard, watch};

use super::shelf::{Shelf, Shelved};
use super::{Call, Perform, Service, check_name};
use crate::actors::Subscriptions;

const SHELF: &str = "rule";
/// Few enough for a reply, however large they are.
const RULES_PER_PAGE: usize = 50;

pub struct Rules {
    shelf: Shelf<StoredRule>,
    /// Held to read events, to change a rule and to carry out an action within the broker. So an
    /// event is never read before it is known which rule caused it.
    reader: Mutex<Reader>,
    pub(super) emitting: Arc<Mutex<()>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredRule {
    name: String,
    /// Without its secret.
    definition: RuleDefinition,
    secret: Option<String>,
    saved: Time,
    saved_by: String,
    /// The last event's id and the time when it was switched on, or given its event or schedule.
    since: (u64, Time),
}

/// For the queues' first steps, which come before there is a service.
pub fn subscribe_stored_rules(store: &Store, subscriptions: &Subscriptions) -> Result<(), Fault> {
    let book = Book::new(Shelf::open(SHELF, store)?.all(), &Book::default());
    subscriptions.replace(book.subscriptions());
    Ok(())
}

impl Rules {
    pub fn open(store: &Store) -> Result<Self, Fault> {
        let shelf = Shelf::open(SHELF, store)?;
        let reader = Mutex::new(Reader::open(&*store.disk(), shelf.watch())?);
        Ok(Self { shelf, reader, emitting: Arc::default() })
    }

    /// The secret of a rule that is on, which is empty if it has never had a webhook.
    pub(super) fn secret_if_on(&self, name: &str) -> Option<String> {
        let rule = self.shelf.get(name).filter(|rule| rule.definition.enabled)?;
        Some(rule.secret.clone().unwrap_or_default())
    }
}

impl StoredRule {
    fn shown(&self) -> Rule {
        let schedule = check::schedule(&self.definition).ok().flatten();
        let next_tick = schedule.and_then(|schedule| schedule.next_after(Time::now()));
        Rule {
            name: self.name.clone(),
            rule: self.definition.clone(),
            saved: self.saved,
            saved_by: self.saved_by.clone(),
            next_tick: next_tick.filter(|_| self.definition.enabled),
        }
    }
}

impl Service {
    pub fn rule_changes(&self) -> watch::Receiver<Shelved<StoredRule>> {
        self.rules.shelf.watch()
    }

    /// Brings the reader's rules, and the queues' subscriptions, up to date.
    async fn reader(&self) -> MutexGuard<'_, Reader> {
        let mut reader = self.rules.reader.lock().await;
        self.refresh(&mut reader);
        reader
    }

    fn refresh(&self, reader: &mut Reader) {
        if reader.changes.has_changed().unwrap_or(false) {
            let rules: Vec<_> = reader.changes.borrow_and_update().values().cloned().collect();
            reader.book = Arc::new(Book::new(rules, &reader.book));
            self.directory.subscriptions.replace(reader.book.subscriptions());
        }
    }

    /// `definition` as it is to be stored. It acts from now on, unless it has been acting already.
    fn revise(
        &self,
        call: Call<'_>,
        name: &str,
        mut definition: RuleDefinition,
    ) -> Result<StoredRule, Refusal> {
        let (old, now) = (self.rules.shelf.get(name), Time::now());
        let trigger = |rule: &RuleDefinition| {
            (rule.enabled, rule.event, rule.schedule.clone(), rule.time_zone.clone())
        };
        let goes_on = old.as_ref().filter(|old| trigger(&old.definition) == trigger(&definition));
        let last_event = Chronicle::Events.last_id(&*self.store.disk())?;
        Ok(StoredRule {
            name: name.into(),
            since: goes_on.map_or((last_event, now), |old| old.since),
            secret: definition.secret.take().or_else(|| old?.secret.clone()),
            definition,
            saved: now,
            saved_by: call.caller.name().into(),
        })
    }

    /// Saves the rule, or deletes it if there is none.
    async fn shelve(
        &self,
        reader: &mut Reader,
        name: &str,
        rule: Option<StoredRule>,
    ) -> Result<(), Refusal> {
        let mut turn = self.rules.shelf.turn().await;
        // Otherwise a restart would hold the changed rule against events that have been read.
        turn.writes.push(reader.cursor());
        match rule {
            Some(rule) => turn.put(name, rule),
            None => {
                turn.delete(name);
                turn.writes.push(ticks::LAST_TICKS.delete(name));
            }
        }
        turn.commit().await.map(|()| self.refresh(reader))
    }
}

impl Perform<SaveRule> for Service {
    async fn perform(&self, call: Call<'_>, save: SaveRule) -> Result<SavedRule, Refusal> {
        let SaveRule { name, rule, dry_run } = save;
        check_name("rule", &name)?;
        self.check_rule(&rule).await?;
        let mut reader = self.reader().await;
        let old = self.rules.shelf.get(&name);
        let count = self.rule_changes().borrow().len() + usize::from(old.is_none());
        Refusal::check_limit("the number of rules", count, limits::RULES)?;
        let mut rule = self.revise(call, &name, rule)?;
        let secret_changed = old.is_some_and(|old| old.secret != rule.secret);
        let is_webhook = |action: &RuleAction| matches!(action, RuleAction::Webhook { .. });
        let needs_secret = rule.secret.is_none() && rule.definition.actions.iter().any(is_webhook);
        let new_secret =
            (needs_secret && !dry_run).then(|| Alphanumeric.sample_string(&mut rand::rng(), 40));
        rule.secret = rule.secret.or(new_secret.clone());
        let saved = rule.shown();
        if !dry_run {
            self.shelve(&mut reader, &name, Some(rule)).await?;
        }
        Ok(SavedRule { saved, new_secret, secret_changed })
    }
}

impl Perform<SwitchRule> for Service {
    async fn perform(&self, call: Call<'_>, switch: SwitchRule) -> Result<Rule, Refusal> {
        let (SwitchRule { name, enabled }, mut reader) = (switch, self.reader().await);
        let definition = self.rules.shelf.require(&name)?.definition.clone();
        let rule = self.revise(call, &name, RuleDefinition { enabled, ..definition })?;
        let shown = rule.shown();
        self.shelve(&mut reader, &name, Some(rule)).await.map(|()| shown)
    }
}

impl Perform<DeleteRule> for Service {
    async fn perform(&self, _: Call<'_>, delete: DeleteRule) -> Result<Rule, Refusal> {
        let mut reader = self.reader().await;
        let rule = self.rules.shelf.require(&delete.name)?;
        if !delete.dry_run {
            self.shelve(&mut reader, &rule.name, None).await?;
        }
        Ok(rule.shown())
    }
}

impl Perform<GetRule> for Service {
    async fn perform(&self, _: Call<'_>, get: GetRule) -> Result<Rule, Refusal> {
        Ok(self.rules.shelf.require(&get.name)?.shown())
    }
}

impl Perform<ListRules> for Service {
    async fn perform(&self, _: Call<'_>, list: ListRules) -> Result<RuleList, Refusal> {
        let (rules, next) = self.rules.shelf.page(list.cursor.as_deref(), RULES_PER_PAGE);
        Ok(RuleList { rules: rules.iter().map(|rule| rule.shown()).collect(), next })
    }
}
