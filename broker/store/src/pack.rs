//! Blobs of one page that share a row.
//!
//! Each is a slot, its headers and its data's length in postcard, and then the data.

use botq_engine::{Blob, Fault, PAGE_ITEMS};
use botq_protocol::Headers;
use bytes::Bytes;

use crate::{Slice, row};

/// Reading one blob reads its whole pack, so packs stay small. One blob alone can be larger.
pub(crate) const PACK_BYTES: usize = 72 * 1024;

pub(crate) struct Pack<B> {
    row: B,
    /// For each slot, where its headers start, or 0 if it has no blob here.
    starts: Box<[u32; PAGE_ITEMS]>,
}

#[inline]
fn split_blob(bytes: &[u8]) -> Result<(Headers, &[u8], &[u8]), Fault> {
    let split = match bytes {
        // No headers, as with most items.
        [0, data @ ..] => {
            postcard::take_from_bytes(data).map(|(data, rest)| ((Headers::new(), data), rest))
        }
        _ => postcard::take_from_bytes(bytes),
    };
    let ((headers, data), rest) = split.map_err(|why| row::damaged("a pack", why))?;
    Ok((headers, data, rest))
}

/// Whether the data of any blob in a pack's row passes `test`.
pub(crate) fn any_data(row: &[u8], mut test: impl FnMut(&[u8]) -> bool) -> Result<bool, Fault> {
    let mut rest = row::content(row)?;
    while let [_slot, blob @ ..] = rest {
        let data;
        (_, data, rest) = split_blob(blob)?;
        if test(data) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl<B: AsRef<[u8]>> Pack<B> {
    pub fn size(&self) -> usize {
        self.row.as_ref().len()
    }

    fn start(&self, slot: usize) -> Option<usize> {
        Some(self.starts[slot] as usize).filter(|&start| start != 0)
    }

    pub fn parts(&self, slot: usize) -> Result<(Headers, &[u8]), Fault> {
        let start = self.start(slot).ok_or_else(|| row::damaged("a pack", "a blob is missing"))?;
        split_blob(&self.row.as_ref()[start..]).map(|(headers, data, _)| (headers, data))
    }

    pub fn blob(&self, slot: usize) -> Result<Blob, Fault> {
        let (headers, data) = self.parts(slot)?;
        // A copy, so that a small blob in a reply does not keep its whole pack in memory.
        Ok(Blob { data: Bytes::copy_from_slice(data), headers })
    }
}

impl Pack<Slice> {
    pub fn read(row: Slice) -> Result<Self, Fault> {
        let mut starts = Box::new([0; PAGE_ITEMS]);
        let mut rest = row::content(&row)?;
        while let [slot, blob @ ..] = rest {
            starts[usize::from(*slot)] = (row.len() - blob.len()) as u32;
            (_, _, rest) = split_blob(blob)?;
        }
        Ok(Self { row, starts })
    }

    /// The row with the blobs of `slots` alone.
    pub fn trimmed(&self, slots: &[usize]) -> Result<Slice, Fault> {
        let mut pack = Pack::new();
        for &slot in slots {
            let Blob { data, headers } = self.blob(slot)?;
            pack.push(slot, &data, &headers);
        }
        Ok(pack.into_row())
    }
}

impl Pack<Vec<u8>> {
    pub fn new() -> Self {
        Self { row: vec![row::VERSION], starts: Box::new([0; PAGE_ITEMS]) }
    }

    /// A pack holds one blob at most for each slot.
    pub fn has_room(&self, slot: usize, data: &[u8]) -> bool {
        self.size() + data.len() <= PACK_BYTES && self.start(slot).is_none()
    }

    pub fn push(&mut self, slot: usize, data: &[u8], headers: &Headers) {
        // A pack that has got this far will likely fill, and each doubling would copy it.
        if self.size() > PACK_BYTES / 16 {
            self.row.reserve(PACK_BYTES.saturating_sub(self.size()));
        }
        self.row.push(slot as u8);
        self.starts[slot] = self.row.len() as u32;
        row::append(&(headers, data.len()), &mut self.row);
        self.row.extend_from_slice(data);
    }

    pub fn into_row(self) -> Slice {
        self.row.into()
    }
}
