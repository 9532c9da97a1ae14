//! Events, recorded with their cause so that they share its commit.
//!
//! Those of items hold none of the users' text, so an erasure has nothing to do here.

use botq_protocol::admin::{Event, EventType, ImportInfo, Verb};
use botq_protocol::{Span, Time};

use super::Queue;
use crate::{Act, Change, Fault, Now, Outcome, Place, Records};

/// A queue that keeps up drains with every item, which would double its writes for nobody.
const DRAINED_GAP: Span = Span::minutes(1);

/// A set of event types.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct EventTypes(u128);

const _: () = assert!(EventType::ALL.len() <= u128::BITS as usize);

impl EventTypes {
    /// Those that a queue writes in full only where something subscribes.
    pub const OPTIONAL: Self = Self(0)
        .with(EventType::ItemAdded)
        .with(EventType::ItemCompleted)
        .with(EventType::ItemFailed)
        .with(EventType::ItemReview)
        .with(EventType::ItemLockLost)
        .with(EventType::QueueDrained);

    #[must_use]
    pub const fn with(self, kind: EventType) -> Self {
        Self(self.0 | 1 << kind as u32)
    }

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn has(self, kind: EventType) -> bool {
        self.with(kind) == self
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

/// Without a name, the broker itself is the actor.
pub(super) fn by(event: Event, name: Option<&str>) -> Event {
    match name {
        Some(name) => event.by(name),
        None => event,
    }
}

fn type_of(place: Place) -> Option<EventType> {
    match place {
        Place::Completed => Some(EventType::ItemCompleted),
        Place::Failed => Some(EventType::ItemFailed),
        Place::Review(_) => Some(EventType::ItemReview),
        _ => None,
    }
}

impl<R: Records> Queue<R> {
    /// Replaces the [optional](EventTypes::OPTIONAL) types that are wanted of this queue.
    pub fn subscribe(&mut self, types: EventTypes) {
        self.subscribed = types;
    }

    pub fn announce(&mut self, event: Event) {
        self.records.put_event(&event);
    }

    /// An event about the queue itself.
    pub fn own_event(&self, kind: EventType, at: Time) -> Event {
        self.event(kind, &self.profile.name, at)
    }

    pub(super) fn event(&self, kind: EventType, subject: impl ToString, at: Time) -> Event {
        Event::new(kind, subject, at).in_queue(&self.profile.name)
    }

    /// Before the change is applied. An arrival is left to the caller, who knows whose it is.
    pub(super) fn announce_change(&mut self, id: u64, change: &Change) -> Result<(), Fault> {
        match change {
            // The act that follows tells of an abort.
            Change::Ended { outcome: Outcome::Aborted, .. } => Ok(()),
            Change::Ended { at, outcome, to } => self.announce_end(id, outcome, *to, *at),
            Change::Acted(act) => self.announce_act(id, act),
            Change::TimedOut { at, timeout } => {
                let kind = timeout.place().and_then(type_of);
                if let Some(kind) = kind.filter(|&kind| self.subscribed.has(kind)) {
                    let how = if kind == EventType::ItemReview { "approval" } else { "business" };
                    let event = self.item_event(kind, id, how, *at)?;
                    self.announce(event);
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn announce_end(
        &mut self,
        id: u64,
        outcome: &Outcome,
        to: Place,
        at: Time,
    ) -> Result<(), Fault> {
        let subscribed = self.subscribed;
        let kinds = [outcome.is_loss().then_some(EventType::ItemLockLost), type_of(to)];
        for kind in kinds.into_iter().flatten().filter(|&kind| subscribed.has(kind)) {
            let how = match (kind, to, outcome.failure()) {
                (EventType::ItemReview, Place::Review(review), _) => review.into(),
                (EventType::ItemFailed, _, Some(failure)) => failure.kind.into(),
                _ => outcome.name(),
            };
            let mut event = self.item_event(kind, id, how, at)?;
            let history = self.records.history(id)?;
            let mut locks = history.iter().filter(|it| matches!(it, Change::Locked { .. }));
            if let Some(Change::Locked { bot, run, .. }) = locks.next_back() {
                event = by(event.with("bot", &**bot), (!outcome.is_loss()).then_some(bot));
                event.details.extend(run.map(|run| ("run".into(), run.into())));
            }
            self.announce(event);
        }
        Ok(())
    }

    fn announce_act(&mut self, id: u64, act: &Act) -> Result<(), Fault> {
        let to = act.to.or((act.verb == Verb::Abort).then_some(Place::Failed));
        if let Some(kind) = to.and_then(type_of).filter(|&kind| self.subscribed.has(kind)) {
            let how = match (to, &act.failure) {
                (Some(Place::Review(review)), _) => review.into(),
                (_, Some(failure)) => failure.kind.into(),
                _ => self.records.indexed_item(id)?.notes().completion.into(),
            };
            let event = self.item_event(kind, id, how, act.at)?;
            let by_source = act.verb == Verb::Fail && self.records.indexed_item(id)?.is_rejected();
            self.announce(event.by(&*act.by).with("by_hand", !by_source));
        }
        Ok(())
    }

    fn item_event(
        &mut self,
        kind: EventType,
        id: u64,
        how: &str,
        at: Time,
    ) -> Result<Event, Fault> {
        let attempt = self.records.indexed_item(id)?.attempt();
        Ok(self.event(kind, id, at).with("kind", how).with("attempt", attempt))
    }

    /// After bots have lost an item to work on.
    #[inline]
    pub(super) fn announce_if_drained(&mut self, now: Now) {
        let counts = self.census.totals();
        if counts.pending + counts.deferred + counts.locked > 0 {
            return;
        }
        let is_repeat = self.last_drained.is_some_and(|last| now.steady < last + DRAINED_GAP.0);
        if !is_repeat || self.subscribed.has(EventType::QueueDrained) {
            self.last_drained = Some(now.steady);
            self.announce(self.own_event(EventType::QueueDrained, now.wall));
        }
    }

    pub(super) fn announce_batch(
        &mut self,
        kind: EventType,
        number: u32,
        name: Option<&str>,
        now: Now,
    ) {
        let Ok(batch) = self.batch(number) else { return };
        let counts = batch.counts;
        let event = self.event(kind, number, now.wall).with("name", &*batch.name);
        let event = event.with("items", counts.total()).with("completed", counts.completed);
        self.announce(by(event.with("failed", counts.failed + counts.dropped), name));
    }

    /// A refusal's message can quote the file, so only its code is told.
    pub(super) fn announce_import(&mut self, info: &ImportInfo, now: Now) {
        let event = self.event(EventType::ImportFinished, info.import, now.wall);
        let event = event.by(&info.started_by).with("name", &*info.name);
        let event = event.with("state", info.state.to_string());
        let mut event = match &info.refusal {
            Some(refusal) => event.with("code", refusal.code.to_string()),
            None => event.with("added", info.rows.added).with("duplicates", info.rows.duplicates),
        };
        event.details.extend(info.batch.map(|batch| ("batch".into(), batch.into())));
        self.announce(event.with("rejected", info.rows.rejected));
    }
}
