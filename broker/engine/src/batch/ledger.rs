//! A queue's batches and imports in memory. An item without a batch costs it one test.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use botq_protocol::admin::{BatchState, Counts};
use botq_protocol::{Span, State, Time};

use super::{Batch, BatchWrite, Import};
use crate::index::{Lease, Leases};
use crate::{Item, Now, Records};

/// How long a sealed batch without items stays, so that its report can still be written.
const KEEP_EMPTY: Span = Span::days(1);

#[derive(Default)]
pub(crate) struct Batches {
    pub all: BTreeMap<u32, Batch>,
    pub imports: BTreeMap<u32, Import>,
    /// When a reservation ends, or an empty batch goes.
    pub deadlines: Leases,
    /// When an import that has no batch and nothing to do goes.
    pub expiries: Leases,
    /// How many of a batch's deferred items fall due at each time, since falling due is no change.
    dues: BTreeMap<(u32, Time), u32>,
    unsaved: BTreeSet<u32>,
}

fn widen(ids: &mut Option<(u64, u64)>, id: u64) {
    *ids = Some(ids.map_or((id, id), |(first, last)| (first.min(id), last.max(id))));
}

fn due_of(item: &Item) -> Option<(u32, Time)> {
    Some((item.batch?, item.place.due().filter(|_| item.hold.is_none())?))
}

impl Batches {
    /// The batch, which is stored with the next flush.
    pub fn change(&mut self, number: u32) -> Option<&mut Batch> {
        let batch = self.all.get_mut(&number)?;
        self.unsaved.insert(number);
        Some(batch)
    }

    #[inline]
    pub fn save(&mut self, records: &mut impl Records) {
        while let Some(number) = self.unsaved.pop_first() {
            records.write_batch(BatchWrite::Batch(number, self.all.get(&number)));
        }
    }

    /// Before an item changes or is deleted.
    #[inline]
    pub fn leave(&mut self, item: &Item) {
        let Some(number) = item.batch else { return };
        if let Some(Entry::Occupied(mut due)) = due_of(item).map(|due| self.dues.entry(due)) {
            *due.get_mut() -= 1;
            if *due.get() == 0 {
                due.remove();
            }
        }
        if let Some(batch) = self.change(number) {
            batch.counts[item.stored_state()] -= 1;
        }
    }

    /// After an item is added or has changed. Gives its batch, if that has finished with it.
    #[inline]
    pub fn enter(&mut self, id: u64, item: &Item, before: Option<State>, now: Now) -> Option<u32> {
        let number = item.batch?;
        self.note_due(item);
        let batch = self.change(number)?;
        let was_finished = batch.state == BatchState::Finished;
        let (state, was_reserved) = (item.stored_state(), batch.hold.is_some());
        batch.counts[state] += 1;
        match (before.map(State::is_open), state.is_open(), batch.state) {
            (None, ..) => widen(&mut batch.ids, id),
            (Some(true), false, _) => batch.finish_if_done(now.wall),
            (Some(false), true, BatchState::Finished | BatchState::Reserved) => {
                batch.move_to(BatchState::InProcess, None, now.wall);
            }
            (_, _, BatchState::Pending) if state == State::Locked => {
                batch.move_to(BatchState::InProcess, None, now.wall);
            }
            _ => {}
        }
        let has_finished = !was_finished && batch.state == BatchState::Finished;
        if was_reserved && batch.hold.is_none() {
            self.set_deadline(number, now);
        }
        has_finished.then_some(number)
    }

    /// Whether retention must leave the item, since its batch has yet to be reported on.
    pub fn holds(&self, item: &Item) -> bool {
        item.batch.and_then(|number| self.all.get(&number)).is_some_and(Batch::holds_items)
    }

    pub fn note_due(&mut self, item: &Item) {
        if let Some(due) = due_of(item) {
            *self.dues.entry(due).or_default() += 1;
        }
    }

    /// With the deferred items that have fallen due counted as pending.
    pub fn counts_at(&self, number: u32, mut counts: Counts, now: Time) -> Counts {
        let due = self.dues.range((number, Time(i64::MIN))..=(number, now));
        let due = due.map(|(_, &count)| u64::from(count)).sum::<u64>().min(counts.deferred);
        counts.deferred -= due;
        counts.pending = counts.pending.saturating_add(due);
        counts
    }

    /// For a batch that nobody holds.
    pub fn set_deadline(&mut self, number: u32, now: Now) {
        match self.all.get(&number) {
            Some(batch) if batch.sealed && batch.counts.total() == 0 => {
                self.deadlines.set(number.into(), Lease::ending(now, KEEP_EMPTY));
            }
            _ => self.deadlines.remove(number.into()),
        }
    }

    /// On the steady clock.
    #[inline]
    pub fn next_deadline(&self) -> Option<u64> {
        let firsts = [self.deadlines.first(), self.expiries.first()];
        firsts.into_iter().flatten().map(|(ends, _)| ends).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_counts_that_disagree_with_the_items_can_be_reported() {
        let batches = Batches { dues: [((1, Time(0)), 5)].into(), ..Batches::default() };
        let stored = Counts { pending: u64::MAX, deferred: 2, locked: 1, ..Counts::default() };
        let counts = batches.counts_at(1, stored, Time(1));
        assert_eq!((counts.deferred, counts.open(), counts.total()), (0, u64::MAX, u64::MAX));
    }
}
