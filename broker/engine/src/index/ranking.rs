//! Finding the positions of a few items by counting along the line, a stretch at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::groups::{GroupHash, Groups};
use super::track::position;
use super::{View, line};
use crate::Item;

/// Bounds how long one step holds up the queue.
const GROUPS_PER_STEP: usize = 20_000;

#[derive(Default)]
pub struct Ranking {
    /// (key, id), in the order of the line.
    sought: BTreeSet<(u128, u64)>,
    /// Only their groups know where these stand.
    grouped: Vec<(GroupHash, u64)>,
    positions: BTreeMap<u64, u64>,
    /// The key to go on from, and how many items stand before it.
    next: u128,
    passed: u64,
}

impl Ranking {
    pub fn add(&mut self, id: u64, item: &Item) {
        match GroupHash::of(item) {
            Some(group) => self.grouped.push((group, id)),
            None => self.seek(id, position(item)),
        }
    }

    fn seek(&mut self, id: u64, position: Option<(u16, u64)>) {
        self.sought.extend(position.map(|(lane, time)| (line::key(lane, time, id), id)));
    }

    pub fn is_done(&self) -> bool {
        self.sought.is_empty() && self.grouped.is_empty()
    }

    /// From 1. `None` for an item that is parked, or had left the line before it was reached.
    pub fn position(&self, id: u64) -> Option<u64> {
        self.positions.get(&id).copied()
    }

    pub(super) fn count_on(&mut self, line: &View<'_>, groups: &Groups) {
        for (group, id) in std::mem::take(&mut self.grouped) {
            self.seek(id, groups.position(group, id));
        }
        let mut groups = line.ready_from(self.next);
        for _ in 0..GROUPS_PER_STEP {
            let (Some(group), false) = (groups.next(), self.is_done()) else {
                return self.sought.clear();
            };
            while let Some(&(key, id)) = self.sought.first().filter(|(key, _)| *key <= group.key) {
                self.sought.pop_first();
                let within = group.ids().position(|other| (group.key, other) == (key, id));
                self.positions.extend(within.map(|before| (id, self.passed + before as u64 + 1)));
            }
            self.passed += group.len();
            self.next = group.key + 1;
        }
    }
}
