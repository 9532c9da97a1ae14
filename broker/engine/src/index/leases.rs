//! When locks end, on the steady clock.

use hashbrown::HashMap;

use super::line::{BLOCK_IDS, Line, bit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Lease {
    /// Signed, since a lock can be older than the process.
    pub since: i64,
    pub ends: u64,
}

#[derive(Default)]
pub(crate) struct Leases {
    /// Neighbouring ids from one lock share an entry: one bit each.
    by_block: HashMap<u64, Vec<(u64, Lease)>>,
    by_end: Line,
}

impl Leases {
    #[inline]
    pub fn get(&self, id: u64) -> Option<Lease> {
        let mut entries = self.by_block.get(&(id / BLOCK_IDS))?.iter();
        entries.find(|(ids, _)| ids & bit(id) != 0).map(|(_, lease)| *lease)
    }

    pub fn set(&mut self, id: u64, lease: Lease) {
        let entries = self.by_block.entry(id / BLOCK_IDS).or_insert_with(|| Vec::with_capacity(1));
        if let Some(old) = take(entries, id) {
            self.by_end.remove(0, old.ends, id);
        }
        match entries.last_mut() {
            Some((ids, last)) if *last == lease => *ids |= bit(id),
            _ => entries.push((bit(id), lease)),
        }
        self.by_end.insert(0, lease.ends, id);
    }

    pub fn remove(&mut self, id: u64) {
        let Some(entries) = self.by_block.get_mut(&(id / BLOCK_IDS)) else { return };
        if let Some(old) = take(entries, id) {
            self.by_end.remove(0, old.ends, id);
        }
        if entries.is_empty() {
            self.by_block.remove(&(id / BLOCK_IDS));
            if self.by_block.is_empty() {
                self.by_block.shrink_to(256);
            }
        }
    }

    /// The end and id of the lease that ends first.
    pub fn first(&self) -> Option<(u64, u64)> {
        let group = self.by_end.groups().next()?;
        Some((group.time(), group.ids().next()?))
    }
}

#[inline]
fn take(entries: &mut Vec<(u64, Lease)>, id: u64) -> Option<Lease> {
    let index = entries.iter().position(|(ids, _)| ids & bit(id) != 0)?;
    let (ids, lease) = &mut entries[index];
    *ids &= !bit(id);
    Some(if *ids == 0 { entries.swap_remove(index).1 } else { *lease })
}

impl Lease {
    pub fn ending(now: crate::Now, after: botq_protocol::Span) -> Self {
        Self { since: now.steady as i64, ends: now.steady + after.0 }
    }

    pub fn held_for(self, steady: u64) -> botq_protocol::Span {
        botq_protocol::Span(steady.saturating_add_signed(self.since.saturating_neg()))
    }
}
