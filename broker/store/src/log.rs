//! The changes of one page, encoded.
//!
//! An entry is a slot, a count of further slots, a length, and a change in postcard. A call that
//! does the same to neighbouring items thus costs one entry.

use std::ops::RangeInclusive;

use botq_engine::{Arrival, Change, Fault};

use crate::row;

#[derive(Default)]
pub(crate) struct Log {
    bytes: Vec<u8>,
    /// How many of the bytes are in rows already.
    sealed: usize,
    open_entry: Option<OpenEntry>,
}

/// The last entry, while it can still take further slots.
struct OpenEntry {
    start: usize,
    next_slot: usize,
    /// Comparing with it is several times quicker than encoding each neighbour's change.
    change: Change,
    change_bytes: usize,
}

pub(crate) struct Entry<'a> {
    pub slots: RangeInclusive<usize>,
    pub encoded: &'a [u8],
}

impl Entry<'_> {
    pub fn change(&self) -> Result<Change, Fault> {
        postcard::from_bytes(self.encoded).map_err(|why| row::damaged("a change", why))
    }
}

impl Log {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn push_row(&mut self, row: &[u8]) -> Result<(), Fault> {
        self.bytes.extend_from_slice(row::content(row)?);
        self.sealed = self.bytes.len();
        Ok(())
    }

    /// Gives the change's encoded size.
    #[inline]
    pub fn push(&mut self, slot: usize, change: &Change) -> usize {
        match &mut self.open_entry {
            Some(open) if open.next_slot == slot && open.change == *change => {
                open.next_slot += 1;
                self.bytes[open.start + 1] += 1;
                open.change_bytes
            }
            _ => self.push_entry(slot, change),
        }
    }

    fn push_entry(&mut self, slot: usize, change: &Change) -> usize {
        let start = self.bytes.len();
        // Most lengths take one byte, so the change seldom has to move.
        self.bytes.extend([slot as u8, 0, 0]);
        row::append(change, &mut self.bytes);
        let change_bytes = self.bytes.len() - start - 3;
        match change_bytes {
            ..0x80 => self.bytes[start + 2] = change_bytes as u8,
            _ => {
                let mut length = Vec::new();
                row::append(&change_bytes, &mut length);
                self.bytes.splice(start + 2..start + 3, length);
            }
        }
        let is_unique = matches!(change, Change::Added(Arrival { key: Some(_), .. }));
        self.open_entry = (!is_unique).then(|| OpenEntry {
            start,
            next_slot: slot + 1,
            change: change.clone(),
            change_bytes,
        });
        change_bytes
    }

    /// The entries since the last call, as a row.
    pub fn seal(&mut self) -> fjall::Slice {
        let row = fjall::Slice::from([&[row::VERSION], &self.bytes[self.sealed..]].concat());
        (self.sealed, self.open_entry) = (self.bytes.len(), None);
        row
    }

    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'_>, Fault>> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
            Some(match postcard::take_from_bytes::<(u8, u8, &[u8])>(bytes) {
                Ok(((slot, further, encoded), after)) if slot.checked_add(further).is_some() => {
                    rest = after;
                    Ok(Entry { slots: slot.into()..=(slot + further).into(), encoded })
                }
                _ => Err(row::damaged("an entry", "it does not fit its row or its page")),
            })
        })
    }
}
