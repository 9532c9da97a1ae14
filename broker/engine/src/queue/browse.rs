//! What readers of snapshots ask of the indexes: which pages are worth reading, and who is next.

use std::ops::RangeInclusive;

use botq_protocol::{State, Time};

use super::Queue;
use crate::index::Ranking;
use crate::{Criteria, KeyHash, Records, page_of};

/// Up to this many waiting items, their line tells their pages sooner than reading would.
const SHORT_LINE: u64 = 4096;

/// Which part of a queue is to be searched next.
pub struct Stretch {
    pub ids: std::ops::Range<u64>,
    pub newest_first: bool,
    pub most_pages: usize,
}

impl<R: Records> Queue<R> {
    /// The highest id given out so far.
    pub fn last_id(&self) -> u64 {
        self.progress.last_id
    }

    /// The first pages of `stretch` that may hold a match. Its ids must not pass the last one.
    pub fn pages_to_search(&self, criteria: &Criteria, stretch: &Stretch, now: Time) -> Vec<u64> {
        let Some(pages) = self.span(criteria, stretch) else { return Vec::new() };
        let mut found: Vec<u64> = match (criteria.key(), criteria.ids()) {
            (Some(key), _) => self.keys.pages(KeyHash::of(key)).collect(),
            (None, Some(ids)) => ids.iter().map(|&id| page_of(id)).collect(),
            (None, None) => {
                let states = State::ALL.iter().filter(|&&state| criteria.allows_state(state));
                states.flat_map(|&state| self.pages_with(state, &pages, stretch, now)).collect()
            }
        };
        found.retain(|page| pages.contains(page));
        found.sort_unstable();
        found.dedup();
        if stretch.newest_first {
            found.reverse();
        }
        found.truncate(stretch.most_pages);
        found
    }

    /// The first and last page, within those of the batches asked for.
    fn span(&self, criteria: &Criteria, stretch: &Stretch) -> Option<RangeInclusive<u64>> {
        let (mut first, mut last) = (stretch.ids.start, stretch.ids.end.checked_sub(1)?);
        if let Some(batches) = criteria.batches() {
            let spans = batches.iter().filter_map(|&number| match self.batches.all.get(&number) {
                Some(batch) => batch.ids,
                // A deleted batch's items may be anywhere.
                None => self.has_made_batch(number).then_some((first, last)),
            });
            let (lowest, highest) =
                spans.reduce(|one, two| (one.0.min(two.0), one.1.max(two.1)))?;
            (first, last) = (first.max(lowest), last.min(highest));
        }
        (first <= last).then(|| page_of(first)..=page_of(last))
    }

    fn pages_with(
        &self,
        state: State,
        pages: &RangeInclusive<u64>,
        stretch: &Stretch,
        now: Time,
    ) -> Vec<u64> {
        let stored = |state| {
            let pages = self.census.pages_with(state, pages.clone());
            match stretch.newest_first {
                true => pages.rev().take(stretch.most_pages).collect::<Vec<_>>(),
                false => pages.take(stretch.most_pages).collect(),
            }
        };
        // An item that has fallen due is pending, though it is still stored as deferred.
        let counts = self.counts();
        let are_lines_current = self.next_due().is_none_or(|due| due > now);
        let has_due = !are_lines_current || counts.pending > self.census.totals().pending;
        match state {
            State::Pending if has_due && are_lines_current && counts.pending <= SHORT_LINE => {
                self.waiting.all().ready_ids().map(page_of).collect()
            }
            State::Pending if has_due => [stored(state), stored(State::Deferred)].concat(),
            State::Deferred if has_due && counts.deferred <= SHORT_LINE => {
                self.waiting.all().later_ids().map(page_of).collect()
            }
            _ => stored(state),
        }
    }

    /// Counts on through a bounded stretch of the line.
    pub fn rank(&self, ranking: &mut Ranking) {
        self.waiting.rank(ranking);
    }
}
