//! The changes of one page, encoded.
//!
//! An entry is a slot, a count of further slots, a length, and a change in postcard. A call that
//! does the same to neighbouring items thus costs one entry.

use std::ops::RangeInclusive;

use botq_engine::{Change, Fault};

use crate::row;

#[derive(Default)]
pub(crate) struct Log {
    bytes: Vec<u8>,
    /// How many of the bytes are in rows already.
    sealed: usize,
    /// Where the last entry and its change start, while it can still take further slots.
    open_entry: Option<(usize, usize)>,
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

    pub fn push(&mut self, slot: usize, encoded: &[u8]) {
        if let Some((entry, change)) = self.open_entry
            && usize::from(self.bytes[entry]) + usize::from(self.bytes[entry + 1]) + 1 == slot
            && self.bytes[change..] == *encoded
        {
            self.bytes[entry + 1] += 1;
            return;
        }
        let entry = self.bytes.len();
        row::append(&(slot as u8, 0_u8, encoded.len()), &mut self.bytes);
        self.open_entry = Some((entry, self.bytes.len()));
        self.bytes.extend_from_slice(encoded);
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
