//! What readers of snapshots ask of the indexes: which pages are worth reading.

use std::ops::Range;

use botq_protocol::State;

use super::Queue;
use crate::{Criteria, KeyHash, PAGE_ITEMS, Records, page_of};

impl<R: Records> Queue<R> {
    /// The highest id given out so far.
    pub fn last_id(&self) -> u64 {
        self.progress.last_id
    }

    /// The first `most` pages that may hold a match among `ids`, from the low end or the high.
    pub fn pages_to_search(
        &self,
        criteria: &Criteria,
        ids: Range<u64>,
        newest_first: bool,
        most: usize,
    ) -> Vec<u64> {
        if ids.is_empty() {
            return Vec::new();
        }
        let pages = page_of(ids.start)..(ids.end - 1).div_ceil(PAGE_ITEMS as u64);
        // A deferred item that has fallen due is pending, though it is still stored as deferred.
        let is_wanted = |stored| {
            criteria.allows_state(stored)
                || stored == State::Deferred && criteria.allows_state(State::Pending)
        };
        let named: Option<Vec<u64>> = match (criteria.key(), criteria.ids()) {
            (Some(key), _) => Some(self.keys.pages(KeyHash::of(key)).collect()),
            (None, ids) => ids.map(|ids| ids.iter().map(|&id| page_of(id)).collect()),
        };
        let mut found =
            named.unwrap_or_else(|| self.census.pages_from(0).map(|(page, _)| page).collect());
        found.retain(|&page| pages.contains(&page) && self.census.of_page(page).has(is_wanted));
        found.sort_unstable();
        found.dedup();
        if newest_first {
            found.reverse();
        }
        found.truncate(most);
        found
    }
}
