//! How many items each page has in each stored state, so that readers can skip pages, and when they
//! finished, so that retention can.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use botq_protocol::admin::Counts;
use botq_protocol::{Settings, State, Time};
use hashbrown::HashMap;
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

use super::{KeyHash, Originals};
use crate::Item;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageCounts([u16; State::ALL.len()]);

impl PageCounts {
    pub fn has(self, wanted: impl Fn(State) -> bool) -> bool {
        self.states().any(wanted)
    }

    pub fn of(self, state: State) -> u64 {
        self.0[state as usize].into()
    }

    fn states(self) -> impl Iterator<Item = State> {
        State::ALL.iter().copied().filter(move |&state| self.of(state) > 0)
    }
}

/// Bounds on when a page's items finished. An item that leaves does not narrow them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finishes {
    /// For each of the three spans for which items are kept.
    earliest: [Time; 3],
    latest: Time,
}

impl Default for Finishes {
    fn default() -> Self {
        Self { earliest: [Time::MAX; 3], latest: Time(0) }
    }
}

impl Finishes {
    fn class(state: State) -> Option<usize> {
        match state {
            State::Completed => Some(0),
            State::Failed => Some(1),
            State::Dropped | State::Cancelled => Some(2),
            State::Pending | State::Deferred | State::Locked | State::Review => None,
        }
    }

    #[inline]
    fn note(&mut self, item: &Item) {
        if let Some(class) = Self::class(item.stored_state()) {
            self.earliest[class] = self.earliest[class].min(item.moved);
            self.latest = self.latest.max(item.moved);
        }
    }
}

/// All that start-up and retention need of a page whose items are all finished.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageSummary {
    pub counts: PageCounts,
    pub finishes: Finishes,
    pub has_batch: bool,
    pub system_failures: u16,
    pub originals: Originals,
    pub keys: Vec<KeyHash>,
}

impl PageSummary {
    pub fn of(items: &[Option<Item>]) -> Self {
        let mut summary = Self::default();
        for item in items.iter().flatten() {
            summary.counts.0[item.stored_state() as usize] += 1;
            summary.finishes.note(item);
            summary.has_batch |= item.batch.is_some();
            summary.system_failures += u16::from(item.is_system_failure());
            summary.originals.add(Originals::of(item));
            summary.keys.extend(item.key.as_deref().map(KeyHash::of));
        }
        summary
    }
}

/// Has only the pages that hold items.
#[derive(Default)]
pub(crate) struct Census {
    /// Every change of state comes here, so it is hashed, and the order is kept apart.
    pages: HashMap<u64, (PageCounts, Finishes)>,
    order: BTreeSet<u64>,
    /// For each state, the pages that have an item in it.
    by_state: [RoaringBitmap; State::ALL.len()],
    totals: Counts,
}

impl Census {
    /// `to` is the item as it is now, unless it is deleted.
    pub fn shift(&mut self, page: u64, from: Option<State>, to: Option<&Item>) {
        let (counts, finishes) = self.pages.entry(page).or_insert_with(|| {
            self.order.insert(page);
            Default::default()
        });
        if let Some(from) = from {
            counts.0[from as usize] -= 1;
            self.totals[from] -= 1;
            if counts.0[from as usize] == 0 {
                self.by_state[from as usize].remove(page as u32);
            }
        }
        if let Some(item) = to {
            counts.0[item.stored_state() as usize] += 1;
            self.totals[item.stored_state()] += 1;
            if counts.of(item.stored_state()) == 1 {
                self.by_state[item.stored_state() as usize].insert(page as u32);
            }
            finishes.note(item);
        } else if *counts == PageCounts::default() {
            self.remove(page);
        }
    }

    pub fn restore(&mut self, page: u64, summary: &PageSummary) {
        self.pages.insert(page, (summary.counts, summary.finishes));
        self.order.insert(page);
        for state in summary.counts.states() {
            self.totals[state] += summary.counts.of(state);
            self.by_state[state as usize].insert(page as u32);
        }
    }

    pub fn remove(&mut self, page: u64) -> PageCounts {
        self.order.remove(&page);
        let (counts, _) = self.pages.remove(&page).unwrap_or_default();
        for state in counts.states() {
            self.totals[state] -= counts.of(state);
            self.by_state[state as usize].remove(page as u32);
        }
        counts
    }

    /// Narrows the page's finishes to those of `items`. Retention passes over the others.
    pub fn date<'a>(&mut self, page: u64, items: impl Iterator<Item = &'a Item>) {
        if let Some((_, finishes)) = self.pages.get_mut(&page) {
            *finishes = Finishes::default();
            items.for_each(|item| finishes.note(item));
        }
    }

    /// Forgets when these pages' items finished, so that retention reads them again.
    pub fn undate(&mut self, pages: RangeInclusive<u64>) {
        for page in self.order.range(pages) {
            if let Some((_, finishes)) = self.pages.get_mut(page) {
                finishes.earliest.fill(Time(0));
            }
        }
    }

    #[inline]
    pub fn totals(&self) -> Counts {
        self.totals
    }

    pub fn of_page(&self, page: u64) -> PageCounts {
        self.pages.get(&page).map(|(counts, _)| *counts).unwrap_or_default()
    }

    pub fn pages_with(
        &self,
        state: State,
        pages: RangeInclusive<u64>,
    ) -> impl DoubleEndedIterator<Item = u64> {
        let pages = *pages.start() as u32..=*pages.end() as u32;
        self.by_state[state as usize].range(pages).map(u64::from)
    }

    pub fn pages_from(&self, first: u64) -> impl Iterator<Item = (u64, PageCounts)> {
        self.order.range(first..).map(|&page| (page, self.of_page(page)))
    }

    /// Each page, with a time before which retention deletes none of its items, if it ever does.
    pub fn dues_from(
        &self,
        first: u64,
        settings: &Settings,
    ) -> impl Iterator<Item = (u64, Option<Time>)> {
        self.order.range(first..).map(|&page| {
            let (counts, finishes) = &self.pages[&page];
            let due = |state| {
                let (earliest, keep) =
                    (finishes.earliest[Finishes::class(state)?], settings.keep(state)?);
                (earliest != Time::MAX).then(|| earliest + keep)
            };
            (page, counts.states().filter_map(due).min())
        })
    }

    /// Whether retention is sure to delete all of the page's items by `now`.
    pub fn is_all_due(&self, page: u64, settings: &Settings, now: Time) -> bool {
        self.pages.get(&page).is_some_and(|(counts, finishes)| {
            !counts
                .has(|state| settings.keep(state).is_none_or(|keep| finishes.latest + keep > now))
        })
    }
}
