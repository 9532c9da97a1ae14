//! What the engine needs of a store.

use std::ops::Range;

use botq_protocol::admin::Event;
use botq_protocol::{Code, Headers, Refusal};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    BatchWrite, Change, Item, KeptAnswer, KeyedAnswer, PageSummary, Parcel, Profile, Sheet,
};

/// Items are stored, cached and summarised in pages of this many consecutive ids.
pub const PAGE_ITEMS: usize = 256;

/// Ids start at 1. The id 0, which only a client can name, falls on a page that never exists.
#[inline]
pub fn page_of(id: u64) -> u64 {
    id.wrapping_sub(1) / PAGE_ITEMS as u64
}

#[inline]
pub fn slot_of(id: u64) -> usize {
    (id.wrapping_sub(1) % PAGE_ITEMS as u64) as usize
}

pub fn ids_of(page: u64) -> Range<u64> {
    let first = page * PAGE_ITEMS as u64 + 1;
    first..first + PAGE_ITEMS as u64
}

/// With an item's id, names its data or its result.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct BlobId(pub u64);

/// The bulky part of an item, written once and kept apart from its changes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Blob {
    pub data: Bytes,
    pub headers: Headers,
}

/// The store could not be read or written.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Fault(pub String);

impl Fault {
    const DEPOSED: &str = "this node has stopped leading its cluster; send the call again";

    /// Ends a leader's writes as any fault does, but nothing is wrong with its store.
    pub fn deposed() -> Self {
        Self(Self::DEPOSED.into())
    }

    pub fn is_deposed(&self) -> bool {
        self.0 == Self::DEPOSED
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        if fault.is_deposed() {
            return Self::new(Code::Unavailable, fault.0);
        }
        let message = format!("the store failed ({fault}); fix the cause and restart the broker");
        Self::new(Code::StorageFault, message)
    }
}

/// One queue's stored state. Reads see earlier writes at once, whether or not they are on disk yet.
pub trait Records {
    /// The page's items by slot. It is shorter than a page where the last ids are unused.
    fn page(&mut self, page: u64) -> Result<&[Option<Item>], Fault>;

    /// Stores `change` and applies it to the item, which is gone after a deletion.
    fn record(&mut self, id: u64, change: Change) -> Result<Option<&Item>, Fault>;

    /// The item's changes, oldest first.
    fn history(&mut self, id: u64) -> Result<Vec<Change>, Fault>;

    /// Present if the page is full and its items are all finished. Spares reading the page.
    fn summary(&mut self, page: u64) -> Result<Option<PageSummary>, Fault>;

    /// Deletes a page that has a summary. Gives the number of rows that it had to look up.
    fn drop_page(&mut self, page: u64) -> Result<usize, Fault>;

    fn blob(&mut self, id: u64, blob: BlobId) -> Result<Blob, Fault>;

    fn put_blob(&mut self, id: u64, data: &[u8], headers: &Headers) -> Result<BlobId, Fault>;

    fn put_profile(&mut self, profile: &Profile);

    fn write_batch(&mut self, write: BatchWrite<'_>);

    fn put_sheet(&mut self, sheet: &Sheet);

    /// Stores a follow-up for another queue, or deletes it.
    fn put_parcel(&mut self, number: u64, parcel: Option<&Parcel>);

    fn parcel(&mut self, number: u64) -> Result<Parcel, Fault>;

    fn put_event(&mut self, event: &Event);

    /// Fills one of the queue's numbered places for answers, or empties it.
    fn put_answer(&mut self, slot: u32, answer: Option<&KeptAnswer>);

    /// Adds to the place that was last filled, if that has room and is not yet on its way to disk.
    fn join_answer(&mut self, answer: &KeptAnswer) -> bool;

    fn keyed_answer(&mut self, day: u32, key: [u8; 16]) -> Result<Option<KeyedAnswer>, Fault>;

    fn put_keyed_answer(&mut self, day: u32, key: [u8; 16], answer: &KeyedAnswer);

    /// Deletes a bounded number of the keyed answers from before `day`. True once none are left.
    fn forget_keyed_answers(&mut self, day: u32) -> Result<bool, Fault>;

    #[inline]
    fn item(&mut self, id: u64) -> Result<Option<&Item>, Fault> {
        Ok(self.page(page_of(id))?.get(slot_of(id)).and_then(Option::as_ref))
    }

    /// An item that an index lists, so its absence is damage.
    #[inline]
    fn indexed_item(&mut self, id: u64) -> Result<&Item, Fault> {
        self.item(id)?.ok_or_else(|| missing(id))
    }
}

#[cold]
fn missing(id: u64) -> Fault {
    Fault(format!("item {id} is missing from its page"))
}
