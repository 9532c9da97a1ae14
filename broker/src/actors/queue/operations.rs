//! Commands that concern the actor as well as its engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use botq_engine::{Fault, Now, Receptions, Shipment};
use botq_protocol::admin::{BotSeen, DeleteQueue, EventType, QueueInfo};
use botq_protocol::{Code, Refusal, SettingsPatch, Span, Time};
use botq_store::{Chronicle, catalog};

use super::QueueActor;

/// A bot counts as on the queue for this long after its last call.
const BOT_MEMORY: Span = Span::minutes(10);
const BOTS_KEPT: usize = 20_000;
const BOTS_SHOWN: usize = 100;
const ERRORS_PER_ROW: usize = 256;

impl QueueActor {
    pub(super) fn check_open(&self) -> Result<(), Refusal> {
        if let Some(fault) = self.committer.fault() {
            return Err(fault.clone().into());
        }
        if self.is_deleted {
            let message = format!("the queue {:?} has been deleted", self.queue.profile().name);
            return Err(Refusal::new(Code::UnknownQueue, message));
        }
        Ok(())
    }

    /// Right before a flush, so that errors share the commit of their changes.
    #[inline]
    pub(super) fn pass_on_to_logs(&mut self) {
        self.signals.publish_totals(self.queue.totals());
        for errors in self.queue.take_errors().chunks(ERRORS_PER_ROW) {
            let entry = (&self.queue.profile().name, errors);
            let write = Chronicle::ItemErrors.append_compact(&entry);
            self.records().write(write);
        }
    }

    pub fn note_bot(&mut self, bot: &Arc<str>, now: Now) {
        if let Some(last_seen) = self.bots.get_mut(bot) {
            *last_seen = now.wall;
            return;
        }
        if self.bots.len() >= BOTS_KEPT {
            // Those that are still there are back with their next call.
            self.bots.clear();
        }
        self.bots.insert(bot.clone(), now.wall);
    }

    /// When a bot last locked, waited or settled here, if that is remembered.
    pub fn last_bot(&self, now: Now) -> Option<Time> {
        if self.waiting_locks() > 0 { Some(now.wall) } else { self.bots.values().copied().max() }
    }

    pub fn waiting_locks(&self) -> u64 {
        self.waiters.len() as u64
    }

    pub fn info(&mut self, now: Now) -> QueueInfo {
        self.bots.retain(|_, last_seen| now.wall.since(*last_seen) <= BOT_MEMORY);
        let mut bots: BTreeMap<&str, _> =
            self.bots.iter().map(|(bot, seen)| (&**bot, *seen)).collect();
        bots.extend(self.waiters.bots().map(|bot| (&**bot, now.wall)));
        let bots =
            bots.into_iter().map(|(name, last_seen)| BotSeen { name: name.into(), last_seen });
        let profile = self.queue.profile().clone();
        QueueInfo {
            name: profile.name,
            settings: profile.settings,
            created: profile.created,
            created_by: profile.created_by,
            changed: profile.changed,
            paused: profile.paused,
            paused_until: profile.paused_until,
            stopped: self.queue.stopped(),
            stop_counts: self.queue.stop_counts(),
            counts: self.queue.counts(),
            reprocessing: self.queue.reprocess_counts(),
            follow_ups_waiting: self.queue.follow_ups_waiting(),
            oldest_pending_seconds: self
                .queue
                .oldest_pending()
                .map_or(0.0, |ready| now.wall.since(ready).as_seconds()),
            next_due: self.queue.next_due(),
            waiting_locks: self.waiting_locks(),
            bots: bots.take(BOTS_SHOWN).collect(),
        }
    }

    pub fn configure(&mut self, patch: &SettingsPatch, by: &str, now: Now) -> Result<(), Refusal> {
        self.queue.configure(patch, by, now)?;
        self.signals.publish(&self.queue.profile().settings);
        Ok(())
    }

    /// Takes the answers to the last shipment, and gives the next. Without one the courier leaves.
    pub(in crate::actors) fn meet_courier(
        &mut self,
        receptions: Receptions,
        now: Now,
    ) -> Result<Option<Shipment>, Fault> {
        self.queue.note_receptions(receptions, now)?;
        let shipment = self.queue.next_shipment()?;
        self.has_courier = shipment.is_some();
        Ok(shipment)
    }

    pub(in crate::actors) fn delete(
        &mut self,
        delete: &DeleteQueue,
        by: String,
        now: Now,
    ) -> Result<QueueInfo, Refusal> {
        let info = self.info(now);
        let unfinished = info.counts.open() + info.follow_ups_waiting;
        if unfinished > 0 && !delete.force {
            let message = format!(
                "the queue {:?} has unfinished items ({unfinished}); to delete them with it, use --force",
                info.name
            );
            return Err(Refusal::new(Code::WrongState, message));
        }
        if !delete.dry_run {
            for write in catalog::delete_queue(self.queue.number()) {
                self.records().write(write);
            }
            let event = self.queue.own_event(EventType::QueueDeleted, now.wall);
            self.queue.announce(event.by(by).with("unfinished", unfinished));
            self.is_deleted = true;
        }
        Ok(info)
    }
}
