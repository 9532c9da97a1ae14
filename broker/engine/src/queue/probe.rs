//! What the logs are told. None of it is the users' text, so an erasure has nothing to do there.

use std::sync::Arc;

use botq_protocol::{FailureKind, Span, Time};
use serde::{Deserialize, Serialize};

use super::Queue;
use crate::statistics::Spread;
use crate::{Change, Fault, Item, Now, Place, Records};

/// The spread of sizes and times since it was last taken. It lives in memory alone.
#[derive(Debug, Default)]
pub struct Probe {
    /// Of the data of added items, in bytes.
    pub sizes: Spread,
    /// From being ready to being locked, in milliseconds.
    pub waits: Spread,
    /// From the start of work to the end of the lock, in milliseconds.
    pub work: Spread,
}

/// A failed attempt, or an item that was failed in another way. This type is stored.
#[derive(Debug, Serialize, Deserialize)]
pub struct ItemError {
    pub time: Time,
    pub item: u64,
    pub attempt: u32,
    pub step: Option<Arc<str>>,
    pub batch: Option<u32>,
    pub kind: FailureKind,
    pub cause: String,
    pub to: Place,
    /// The bot that held the item, or the person who acted.
    pub actor: Option<Arc<str>>,
    pub run: Option<u64>,
    pub worked: Option<Span>,
}

impl Probe {
    /// Counts a change that is about to be applied to `item`.
    #[inline]
    pub(super) fn observe(&mut self, item: Option<&Item>, change: &Change) {
        let (spread, at, since) = match (item, change) {
            (Some(item), Change::Locked { at, .. }) => (&mut self.waits, at, item.place.ready()),
            (Some(item), Change::Ended { at, .. }) => (&mut self.work, at, item.working_since()),
            _ => return,
        };
        if let Some(since) = since {
            spread.note(at.since(since).0);
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.sizes.absorb(&other.sizes);
        self.waits.absorb(&other.waits);
        self.work.absorb(&other.work);
    }
}

impl<R: Records> Queue<R> {
    pub fn take_probe(&mut self) -> Probe {
        std::mem::take(&mut self.probe)
    }

    /// Those since the last call. They belong in the commit of their changes.
    #[inline]
    pub fn take_errors(&mut self) -> Vec<ItemError> {
        std::mem::take(&mut self.errors)
    }

    /// Before the change is applied.
    #[cold]
    pub(super) fn note_error(
        &mut self,
        id: u64,
        change: &Change,
        kind: FailureKind,
        now: Now,
    ) -> Result<(), Fault> {
        let (cause, to, actor) = match change {
            Change::Ended { outcome, to, .. } => {
                let cause = if outcome.is_loss() { outcome.name() } else { "reported" };
                (cause, Some(*to), Some(self.holder(id)?))
            }
            Change::Acted(act) => (act.verb.into(), act.to, Some(act.by.clone())),
            Change::TimedOut { timeout, .. } => ("unanswered", timeout.place(), None),
            _ => ("arrival", None, None),
        };
        let item = self.records.item(id)?;
        self.errors.push(ItemError {
            time: now.wall,
            item: id,
            attempt: item.map_or(0, Item::attempt),
            step: item.and_then(Item::step).cloned(),
            batch: item.and_then(|item| item.batch),
            kind,
            cause: cause.into(),
            to: to.unwrap_or(Place::Failed),
            actor,
            run: item.and_then(super::apply::run_of),
            worked: item.and_then(Item::working_since).map(|since| now.wall.since(since)),
        });
        Ok(())
    }
}
