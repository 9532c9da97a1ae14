//! What a queue stores of its batches and imports, and how it follows their items.

mod import;
mod ledger;

use botq_protocol::Time;
use botq_protocol::admin::{BatchState, Counts};
pub use import::{Candidate, Fate, Findings, Import, Verdict};
pub(crate) use ledger::Batches;
use serde::{Deserialize, Serialize};

use crate::Hold;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub name: String,
    pub created: Time,
    pub created_by: String,
    pub import: Option<u32>,
    pub state: BatchState,
    pub changed: Time,
    pub changed_by: Option<String>,
    pub comment: Option<String>,
    pub sealed: bool,
    /// By stored state.
    pub counts: Counts,
    /// The first and last id among its items. Other items may lie between.
    pub ids: Option<(u64, u64)>,
    pub hold: Option<Hold>,
    /// The secret of the reservation whose holder made the last change, to answer a repeat.
    pub ended_by: Option<u64>,
}

/// A row to store, or with `None` to delete.
pub enum BatchWrite<'a> {
    Batch(u32, Option<&'a Batch>),
    Import(u32, Option<&'a Import>),
    /// (import, part)
    Part(u32, u32, Option<&'a [u8]>),
    /// (import, block)
    Verdicts(u32, u32, Option<&'a [Verdict]>),
}

impl Batch {
    pub(crate) fn holds_items(&self) -> bool {
        self.state != BatchState::Closed
    }

    /// Ends any reservation.
    pub(crate) fn move_to(&mut self, state: BatchState, by: Option<&str>, now: Time) {
        (self.state, self.changed, self.changed_by) = (state, now, by.map(Into::into));
        (self.comment, self.hold, self.ended_by) = (None, None, None);
    }

    pub(crate) fn finish_if_done(&mut self, now: Time) {
        if self.sealed && self.state < BatchState::Finished && self.counts.open() == 0 {
            self.move_to(BatchState::Finished, None, now);
        }
    }
}
