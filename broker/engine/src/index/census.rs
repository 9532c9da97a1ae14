//! How many items each page has in each stored state, so that readers can skip pages.

use std::collections::BTreeMap;

use botq_protocol::State;
use botq_protocol::admin::Counts;
use serde::{Deserialize, Serialize};

use super::KeyHash;
use crate::Item;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageCounts([u16; State::ALL.len()]);

impl PageCounts {
    pub fn has(self, wanted: impl Fn(State) -> bool) -> bool {
        State::ALL.iter().any(|&state| self.0[state as usize] > 0 && wanted(state))
    }
}

/// All that start-up needs of a page whose items are all finished.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageSummary {
    pub counts: PageCounts,
    pub keys: Vec<KeyHash>,
}

impl PageSummary {
    pub fn of(items: &[Option<Item>]) -> Self {
        let mut summary = Self::default();
        for item in items.iter().flatten() {
            summary.counts.0[item.stored_state() as usize] += 1;
            summary.keys.extend(item.key.as_deref().map(KeyHash::of));
        }
        summary
    }
}

#[derive(Default)]
pub(crate) struct Census {
    pages: BTreeMap<u64, PageCounts>,
    totals: Counts,
}

impl Census {
    pub fn shift(&mut self, page: u64, from: Option<State>, to: Option<State>) {
        let counts = self.pages.entry(page).or_default();
        if let Some(from) = from {
            counts.0[from as usize] -= 1;
            self.totals[from] -= 1;
        }
        if let Some(to) = to {
            counts.0[to as usize] += 1;
            self.totals[to] += 1;
        } else if *counts == PageCounts::default() {
            self.pages.remove(&page);
        }
    }

    pub fn restore(&mut self, page: u64, counts: PageCounts) {
        self.pages.insert(page, counts);
        for &state in State::ALL {
            self.totals[state] += u64::from(counts.0[state as usize]);
        }
    }

    pub fn totals(&self) -> Counts {
        self.totals
    }

    pub fn of_page(&self, page: u64) -> PageCounts {
        self.pages.get(&page).copied().unwrap_or_default()
    }

    pub fn pages_from(&self, first: u64) -> impl Iterator<Item = (u64, PageCounts)> {
        self.pages.range(first..).map(|(&page, &counts)| (page, counts))
    }
}
