//! Retention: passes over the census that delete what has been kept for long enough.

use botq_protocol::{Span, State, Time};

use super::Queue;
use crate::{Change, Fault, Item, Now, PageSummary, Records, ids_of, page_of};

/// One step's work, counted in pages looked up in the census.
const STEP: usize = 32_768;
const ROW_DELETED: usize = 8;
const PAGE_DROPPED: usize = 256;
const PAGE_READ: usize = 4096;

#[derive(Default)]
pub(super) struct Retention {
    /// The next page of the pass that is under way.
    cursor: Option<u64>,
    /// No later than the first item is due, of those that a pass under way has left behind.
    due: Option<Time>,
    /// On the steady clock. The gap between passes lets a page's items fall due together.
    next_pass: u64,
}

impl Retention {
    /// For settings that nothing is known about yet.
    pub fn afresh() -> Self {
        Self { cursor: Some(0), ..Self::default() }
    }

    #[inline]
    pub fn expect(&mut self, due: Time) {
        self.due = Some(self.due.map_or(due, |other| other.min(due)));
    }

    #[inline]
    pub fn next_wake(&self, now: Now) -> Option<Span> {
        let gap = Span(self.next_pass.saturating_sub(now.steady));
        self.cursor.map(|_| Span::ZERO).or(self.due.map(|due| due.since(now.wall).max(gap)))
    }
}

impl<R: Records> Queue<R> {
    pub(super) fn plan_retention(&mut self) {
        let is_on = self.profile.settings.shortest_keep().is_some();
        self.retention = if is_on { Retention::afresh() } else { Retention::default() };
    }

    /// For the items between these ids, which a batch holds no longer.
    pub(super) fn retain_again(&mut self, ids: Option<(u64, u64)>) {
        let Some((first, last)) = ids else { return };
        self.census.undate(page_of(first)..=page_of(last));
        if self.profile.settings.shortest_keep().is_some() {
            self.retention.expect(Time(0));
        }
    }

    pub(super) fn retain_step(&mut self, now: Now) -> Result<(), Fault> {
        let mut first = self.retention.cursor.take().unwrap_or_else(|| {
            self.retention.due = None;
            0
        });
        let mut work = 0;
        while work < STEP {
            let mut found = None;
            for (page, due) in self.census.dues_from(first, &self.profile.settings).take(STEP) {
                (first, work, found) = (page + 1, work + 1, Some((page, due)));
                match due {
                    Some(due) if due <= now.wall => break,
                    Some(due) => self.retention.expect(due),
                    None => {}
                }
            }
            match found {
                Some((page, Some(due))) if due <= now.wall => work += self.thin_page(page, now)?,
                Some(_) => {}
                None => {
                    let keep = self.profile.settings.shortest_keep().unwrap_or_default();
                    let gap = Span(keep.0 / 10).clamp(Span::millis(250), Span::minutes(10));
                    self.retention.next_pass = now.steady + gap.0;
                    return Ok(());
                }
            }
        }
        self.retention.cursor = Some(first);
        Ok(())
    }

    /// Deletes the page's items that are due. Gives the work that it took.
    fn thin_page(&mut self, page: u64, now: Now) -> Result<usize, Fault> {
        if self.census.is_all_due(page, &self.profile.settings, now.wall)
            && !self.is_retrying_in(page)
            && !self.post.awaits_in(page)
            // A batch must be told of each item.
            && let Some(summary) = self.records.summary(page)?.filter(|summary| !summary.has_batch)
        {
            return self.drop_page(page, &summary, now);
        }
        let (settings, batches) = (&self.profile.settings, &self.batches);
        let is_due = |item: &Item| {
            settings.keep(item.stored_state()).is_some_and(|keep| item.moved + keep <= now.wall)
                && !batches.holds(item)
        };
        let slots = ids_of(page).zip(self.records.page(page)?);
        let due = slots.filter(|(_, slot)| slot.as_ref().is_some_and(is_due));
        for id in due.map(|(id, _)| id).collect::<Vec<_>>() {
            if !self.is_retrying(id) && !self.post.awaits(id) {
                self.apply(id, Change::Deleted, now)?;
            }
        }
        self.tidy_keys()?;
        // Held items go undated, or every pass would read their page.
        let items = self.records.page(page)?.iter().flatten();
        self.census.date(page, items.filter(|item| !self.batches.holds(item)));
        let left = self.census.dues_from(page, &self.profile.settings).next();
        if let Some((_, Some(due))) = left.filter(|(other, _)| *other == page) {
            self.retention.expect(due);
        }
        Ok(PAGE_READ)
    }

    fn drop_page(&mut self, page: u64, summary: &PageSummary, now: Now) -> Result<usize, Fault> {
        self.make_room_for_measures(now.wall);
        let counts = self.census.remove(page);
        self.progress.recent.totals.deleted +=
            State::ALL.iter().map(|&state| counts.of(state)).sum::<u64>();
        self.system_failures -= u64::from(summary.system_failures);
        self.originals.remove(Some(summary.originals));
        if !summary.originals.is_empty() && !self.feeds.0.is_empty() {
            let items = self.records.page(page)?.iter().flatten();
            items.for_each(|item| self.feeds.count(item, crate::Originals::remove));
        }
        summary.keys.iter().for_each(|&hash| self.keys.remove(hash, page));
        Ok(PAGE_DROPPED + ROW_DELETED * self.records.drop_page(page)?)
    }
}
