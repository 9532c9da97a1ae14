//! Rebuilding the indexes at start-up.

use botq_protocol::Span;

use super::Queue;
use super::apply::{held_since, run_of};
use crate::index::Lease;
use crate::{Fault, Hold, Item, KeptAnswer, Now, PageSummary, Records, Sheet, ids_of};

/// For a lease that ran out while the broker was down: its holder had no way to renew it.
const GRACE: Span = Span::minutes(1);
/// For a lease about to run out: its holder has yet to notice that the broker is back.
const TIME_TO_RECONNECT: Span = Span::seconds(10);

impl<R: Records> Queue<R> {
    /// For a page whose items are all finished.
    pub fn restore_summary(&mut self, page: u64, summary: &PageSummary) {
        self.census.restore(page, summary);
        self.system_failures += u64::from(summary.system_failures);
        self.originals.add(Some(summary.originals));
        summary.keys.iter().for_each(|&hash| self.keys.insert(hash, page));
    }

    pub fn restore_page(&mut self, page: u64, items: &[Option<Item>], now: Now) {
        self.restore_summary(page, &PageSummary::of(items));
        for (id, item) in
            ids_of(page).zip(items).filter_map(|(id, slot)| Some((id, slot.as_ref()?)))
        {
            self.waiting.enter(id, item, now.wall, &mut self.progress.last_ready);
            self.flow.enter(id, item);
            self.batches.note_due(item);
            self.figures.held_since += held_since(item);
            self.held_by_runs.extend(run_of(item).map(|run| (run, id)));
            if let Some(hold) = item.hold {
                self.leases.set(id, lease_after_restart(hold, now));
            }
        }
    }

    /// Sheets must come in the order of their names.
    pub fn restore_sheet(&mut self, sheet: Sheet) -> Result<(), Fault> {
        match sheet {
            Sheet::Totals(totals) => self.figures.earlier.totals = totals,
            Sheet::Work(work) => self.figures.earlier.work = work,
            Sheet::Point(point) => self.figures.course.put(point),
            Sheet::Reason(place, reason) => self.figures.reasons.put(place, reason),
            Sheet::Retry(retry) => retry.map_or(Ok(()), |retry| self.restore_retry(retry))?,
            Sheet::RetryCursor(last) => self.restore_retry_cursor(last),
            Sheet::Inbox(source, inbox) => drop(self.post.inboxes.insert(source, inbox)),
            Sheet::Tallies(tallies) => self.figures.tallies = tallies,
            Sheet::Feed(slot, feed) => self.feeds.restore(slot, *feed),
            Sheet::PassedOver(slot, place, block) => self.feeds.restore_passed(slot, place, block),
        }
        Ok(())
    }

    /// Slots must come in ascending order.
    pub fn restore_answer(&mut self, slot: u32, answer: KeptAnswer) {
        self.answers.restore(slot, answer);
    }
}

pub(super) fn lease_after_restart(hold: Hold, now: Now) -> Lease {
    let left = match hold.ends.since(now.wall) {
        Span::ZERO => GRACE,
        left => left.max(TIME_TO_RECONNECT),
    };
    // Nobody held it between the lease's end and now, so that time does not count towards `max_hold`.
    let held = now.wall.min(hold.ends).since(hold.since);
    let since = (now.steady as i64).saturating_sub_unsigned(held.0);
    // Never longer than was asked for, whatever happened to the clock.
    Lease { since, ends: now.steady + left.min(hold.lease).0 }
}
