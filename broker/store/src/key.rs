//! Every row's key: a table byte, then big-endian numbers, so that keys sort as their numbers do.

use std::ops::Range;

use botq_engine::{BlobId, Fault};

use crate::Slice;

/// The numbers are part of the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Table {
    /// One row: the epoch and number of the last commit.
    Commit = 0,
    /// One row: the last number given to a queue.
    LastQueue = 1,
    /// One row, in the store of a cluster's member: how far it has applied the log, and who the
    /// members are.
    Replica = 2,
    /// (queue): it is deleted, and its rows are still to be removed.
    Purge = 3,
    /// (the table of a chronicle): the last id given out in it. With a 0 after it: the first kept.
    LastEvent = 4,
    /// (id)
    Event = 5,
    /// (id)
    Audit = 6,
    /// (id): some item errors of one queue and one commit, until they are in their log.
    ItemErrors = 7,
    /// (kind, a zero byte, name)
    Document = 8,
    /// (queue)
    Profile = 16,
    /// (queue)
    Progress = 17,
    /// (queue, slot): one answer or several.
    Answer = 18,
    /// (queue, day, key)
    KeyedAnswer = 19,
    /// (queue, page): present while all of a full page's items are finished.
    Summary = 20,
    /// (queue, page, row): the changes of one commit, in rows numbered from 0 without gaps.
    Changes = 21,
    /// (queue, page, blob)
    Pack = 22,
    /// (queue, the two numbers of its name)
    Sheet = 40,
    /// (queue, batch)
    Batch = 32,
    /// (queue, import)
    Import = 33,
    /// (queue, import, part)
    FilePart = 34,
    /// (queue, import, block): what became of each row of a stretch of the file.
    Verdicts = 35,
    /// (queue, the two halves of its number): a follow-up that is on its way to another queue.
    Parcel = 41,
}

impl Table {
    /// The tables whose rows belong to a queue, in key order.
    pub const OF_QUEUE: &[Self] = &[
        Self::Profile,
        Self::Progress,
        Self::Answer,
        Self::KeyedAnswer,
        Self::Summary,
        Self::Changes,
        Self::Pack,
        Self::Sheet,
        Self::Batch,
        Self::Import,
        Self::FilePart,
        Self::Verdicts,
        Self::Parcel,
    ];

    /// The key, or the start of the keys, with these numbers.
    pub fn key(self, numbers: &[u32]) -> Slice {
        self.key_with(numbers, &[])
    }

    pub fn key_with(self, numbers: &[u32], tail: &[u8]) -> Slice {
        let mut key = Vec::with_capacity(1 + 4 * numbers.len() + tail.len());
        key.push(self as u8);
        key.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
        key.extend_from_slice(tail);
        key.into()
    }

    /// All keys that start with these numbers.
    pub fn range(self, numbers: &[u32]) -> Range<Slice> {
        // No key has this many 0xff bytes in a row.
        self.key(numbers)..self.key_with(numbers, &[0xff; 32])
    }
}

pub(crate) fn pack(queue: u32, page: u64, blob: BlobId) -> Slice {
    Table::Pack.key_with(&[queue, page as u32], &blob.0.to_be_bytes())
}

pub(crate) fn parcel(queue: u32, number: u64) -> Slice {
    Table::Parcel.key_with(&[queue], &number.to_be_bytes())
}

/// The key's number at `index`, counting from 0.
pub fn number(key: &[u8], index: usize) -> Result<u32, Fault> {
    let bytes = key.get(1 + 4 * index..).and_then(<[u8]>::first_chunk);
    bytes
        .map(|bytes| u32::from_be_bytes(*bytes))
        .ok_or_else(|| Fault(format!("the key {key:02x?} is too short")))
}

/// The first key after `key`.
pub(crate) fn after(key: &[u8]) -> Slice {
    [key, &[0]].concat().into()
}
