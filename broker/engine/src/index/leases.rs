//! When locks end, on the steady clock.

use hashbrown::HashMap;

use super::line::Line;

#[derive(Clone, Copy)]
pub(crate) struct Lease {
    /// Signed, since a lock can be older than the process.
    pub since: i64,
    pub ends: u64,
}

#[derive(Default)]
pub(crate) struct Leases {
    by_id: HashMap<u64, Lease>,
    by_end: Line,
}

impl Leases {
    pub fn get(&self, id: u64) -> Option<Lease> {
        self.by_id.get(&id).copied()
    }

    pub fn set(&mut self, id: u64, lease: Lease) {
        if let Some(old) = self.by_id.insert(id, lease) {
            self.by_end.remove(0, old.ends, id);
        }
        self.by_end.insert(0, lease.ends, id);
    }

    pub fn remove(&mut self, id: u64) {
        if let Some(old) = self.by_id.remove(&id) {
            self.by_end.remove(0, old.ends, id);
        }
        if self.by_id.is_empty() {
            self.by_id.shrink_to(4096);
        }
    }

    /// The end and id of the lease that ends first.
    pub fn first(&self) -> Option<(u64, u64)> {
        let group = self.by_end.groups().next()?;
        Some((group.time(), group.ids().next()?))
    }
}

impl Lease {
    pub fn ending(now: crate::Now, after: botq_protocol::Span) -> Self {
        Self { since: now.steady as i64, ends: now.steady + after.0 }
    }

    pub fn held_for(self, steady: u64) -> botq_protocol::Span {
        botq_protocol::Span(steady.saturating_add_signed(self.since.saturating_neg()))
    }
}
