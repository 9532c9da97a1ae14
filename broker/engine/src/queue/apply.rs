//! The one way in which an item changes or is deleted: the record and the indexes move together.

use botq_protocol::admin::EventType;
use botq_protocol::{Standing, State, Time};

use super::Queue;
use super::gate::Signal;
use crate::{Arrival, Change, Fault, Item, KeyHash, Now, Originals, Records, page_of};

impl<R: Records> Queue<R> {
    pub(super) fn apply(&mut self, id: u64, change: Change, now: Now) -> Result<(), Fault> {
        self.make_room_for_measures(now.wall);
        if let Some(failure) = change.failure() {
            self.group_failure(&failure, now.wall);
            self.note_error(id, &change, failure.kind, now)?;
        }
        if let (Some(_), Change::Added(Arrival { key: Some(key), origin, .. })) =
            (&self.retry, &change)
            && origin.as_ref().is_none_or(|origin| origin.record.is_none())
        {
            self.note_key_taken(id, key)?;
        }
        if !self.subscribed.is_empty() {
            self.announce_change(id, &change)?;
        }
        let (page, signal) = (page_of(id), Signal::of(&change));
        let old = match change {
            Change::Added(_) => None,
            _ => Some(self.records.indexed_item(id)?),
        };
        self.progress.recent.observe(old, &change);
        self.probe.observe(old, &change);
        self.figures.has_new_tallies |= self.figures.tallies.observe(old, &change);
        let stood = old.filter(|_| cfg!(debug_assertions)).map(standing);
        let (before, batch) = (old.map(Item::stored_state), old.and_then(|old| old.batch));
        if let Some(old) = old {
            self.waiting.leave(id, old);
            self.batches.leave(old);
            self.flow.leave(id, old);
            self.originals.remove(Originals::of(old));
            self.feeds.count(old, Originals::remove);
            self.figures.held_since -= held_since(old);
            self.system_failures -= u64::from(old.is_system_failure());
            if let Some(run) = run_of(old) {
                self.held_by_runs.remove(&(run, id));
                self.progress.count_for_run(run, &change);
            }
            if change.ends_key() {
                self.lost_keys.extend(old.key.as_deref().map(|key| (page, KeyHash::of(key))));
            }
        }
        let item = self.records.record(id, change)?;
        self.census.shift(page, before, item);
        let Some(item) = item else {
            self.note_deleted_from(batch, now);
            return Ok(());
        };
        debug_assert!(
            stood.is_none_or(|from| is_in_table(from, standing(item))),
            "{stood:?} to {item:?}"
        );
        self.flow.enter(id, item);
        self.originals.add(Originals::of(item));
        self.feeds.count(item, Originals::add);
        let finished_batch = self.batches.enter(id, item, before, now);
        self.readied |= self.waiting.enter(id, item, now.wall, &mut self.progress.last_ready);
        self.figures.held_since += held_since(item);
        self.held_by_runs.extend(run_of(item).map(|run| (run, id)));
        let (after, is_system_failure) = (item.stored_state(), item.is_system_failure());
        self.system_failures += u64::from(is_system_failure);
        if before == Some(State::Locked) && item.hold.is_none() {
            self.leases.remove(id);
            self.readied |= self.profile.settings.max_locked.is_some();
        }
        let resolved =
            item.original().filter(|_| after == State::Completed && before != Some(after));
        if let Some(keep) = self.profile.settings.keep(after) {
            self.retention.expect(item.moved + keep);
        }
        if let Some(signal) = signal {
            self.heed(signal, id, is_system_failure, now);
        }
        if let Some(number) = finished_batch {
            self.announce_batch(EventType::BatchFinished, number, None, now);
        }
        if before.is_some_and(is_work) && !is_work(after) && !self.is_concluding {
            self.announce_if_drained(now);
        }
        resolved.map_or(Ok(()), |original| self.resolve_original(original, id, now))
    }
}

/// Whether an item in this state is for bots to finish.
#[inline]
fn is_work(state: State) -> bool {
    matches!(state, State::Pending | State::Deferred | State::Locked)
}

#[inline]
pub(super) fn run_of(item: &Item) -> Option<u64> {
    item.hold?.run
}

#[inline]
pub(super) fn held_since(item: &Item) -> i128 {
    item.working_since().map_or(0, |since| since.0.into())
}

/// With a deferred item as such, even if its time has come.
fn standing(item: &Item) -> Standing {
    item.standing_at(Time(i64::MIN))
}

fn is_in_table(from: Standing, to: Standing) -> bool {
    let leads = |from: Standing| from.transitions().any(|transition| transition.to.contains(&to));
    // Falling due is not a change.
    from == to || leads(from) || from == Standing::Deferred && leads(Standing::Pending)
}
