//! What the queue must know of the items that are more than plain. Any other costs it two tests.

use botq_protocol::Time;
use botq_protocol::admin::ReprocessCounts;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

use super::line::Line;
use super::track::millis;
use crate::{Item, Place};

#[derive(Default)]
pub(crate) struct FlowIndex {
    /// Each item's next timeout.
    timeouts: Line,
    /// For each original, its reprocessing that is under way.
    reprocessings: HashMap<u64, u64>,
    /// Locks that are not started.
    pub reserved: u64,
}

impl FlowIndex {
    #[inline]
    pub fn enter(&mut self, id: u64, item: &Item) {
        self.reserved += u64::from(item.is_reserved);
        if item.own_flow().is_some() {
            if let Some((at, _)) = item.next_timeout() {
                self.timeouts.insert(0, millis(at), id);
            }
            if let Some(original) = item.original().filter(|_| item.stored_state().is_open()) {
                self.reprocessings.insert(original, id);
            }
        }
    }

    #[inline]
    pub fn leave(&mut self, id: u64, item: &Item) {
        self.reserved -= u64::from(item.is_reserved);
        if item.own_flow().is_some() {
            if let Some((at, _)) = item.next_timeout() {
                self.timeouts.remove(0, millis(at), id);
            }
            if let Some(original) = item.original().filter(|_| item.stored_state().is_open()) {
                self.reprocessings.remove(&original);
            }
        }
    }

    /// Its time, and its item.
    #[inline]
    pub fn first_timeout(&self) -> Option<(Time, u64)> {
        let group = self.timeouts.groups().next()?;
        Some((Time(group.time() as i64), group.ids().next()?))
    }

    pub fn reprocessing_of(&self, original: u64) -> Option<u64> {
        self.reprocessings.get(&original).copied()
    }
}

/// The [`ReprocessCounts`] of some items.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Originals([u64; 3]);

impl Originals {
    #[inline]
    pub fn of(item: &Item) -> Option<Self> {
        (item.has_failed && item.original().is_none()).then(|| {
            Self([true, item.flow().is_reprocessed, item.place == Place::Failed].map(u64::from))
        })
    }

    #[inline]
    pub fn add(&mut self, other: Option<Self>) {
        if let Some(Self(other)) = other {
            self.0 = std::array::from_fn(|index| self.0[index].saturating_add(other[index]));
        }
    }

    #[inline]
    pub fn remove(&mut self, other: Option<Self>) {
        if let Some(Self(other)) = other {
            self.0 = std::array::from_fn(|index| self.0[index].saturating_sub(other[index]));
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn counts(self) -> ReprocessCounts {
        let [failed, reprocessed, unresolved] = self.0;
        ReprocessCounts { failed, reprocessed, unresolved }
    }
}
