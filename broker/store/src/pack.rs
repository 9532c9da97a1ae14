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
    /// By slot. With it a blob is handed out without reading the row, which is seldom in the
    /// processor's cache.
    places: Box<[Place; PAGE_ITEMS]>,
}

/// Offsets in the row, which are 0 for what is not there.
#[derive(Clone, Copy, Default)]
struct Place {
    headers: u32,
    data: u32,
    end: u32,
}

impl Place {
    fn new(start: usize, headers: &Headers, data: &[u8], end: usize) -> Self {
        let headers = if headers.is_empty() { 0 } else { start as u32 };
        Self { headers, data: (end - data.len()) as u32, end: end as u32 }
    }
}

/// A blob keeps a pack that it shares in memory, so only this many reads earn that.
const COPIES_BEFORE_SHARING: u32 = 16;

/// A pack's row as it is stored.
pub(crate) struct Sealed {
    row: Slice,
    copies: u32,
    shared: Option<Bytes>,
}

impl AsRef<[u8]> for Sealed {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        &self.row
    }
}

impl From<Slice> for Sealed {
    fn from(row: Slice) -> Self {
        Self { row, copies: 0, shared: None }
    }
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

    #[inline]
    pub fn parts(&self, slot: usize) -> Result<(Headers, &[u8]), Fault> {
        let (row, Place { headers, data, end }) = (self.row.as_ref(), self.places[slot]);
        if end == 0 {
            return Err(row::damaged("a pack", "a blob is missing"));
        }
        let headers = match headers {
            0 => Headers::new(),
            start => split_blob(&row[start as usize..])?.0,
        };
        Ok((headers, &row[data as usize..end as usize]))
    }

    pub fn copy_blob(&self, slot: usize) -> Result<Blob, Fault> {
        let (headers, data) = self.parts(slot)?;
        Ok(Blob { data: Bytes::copy_from_slice(data), headers })
    }
}

impl Pack<Sealed> {
    pub fn read(row: Slice) -> Result<Self, Fault> {
        let mut places = Box::new([Place::default(); PAGE_ITEMS]);
        let mut rest = row::content(&row)?;
        while let [slot, blob @ ..] = rest {
            let (headers, data, after) = split_blob(blob)?;
            let (start, end) = (row.len() - blob.len(), row.len() - after.len());
            places[usize::from(*slot)] = Place::new(start, &headers, data, end);
            rest = after;
        }
        Ok(Self { row: row.into(), places })
    }

    pub fn row(&self) -> Slice {
        self.row.row.clone()
    }

    #[inline]
    pub fn blob(&mut self, slot: usize) -> Result<Blob, Fault> {
        if let Some(shared) = &self.row.shared {
            let (headers, data) = self.parts(slot)?;
            return Ok(Blob { data: shared.slice_ref(data), headers });
        }
        self.row.copies += 1;
        if self.row.copies == COPIES_BEFORE_SHARING {
            self.row.shared = Some(Bytes::from_owner(self.row()));
        }
        self.copy_blob(slot)
    }

    /// The row with the blobs of `slots` alone.
    pub fn trimmed(&self, slots: &[usize]) -> Result<Slice, Fault> {
        let mut pack = Pack::new();
        for &slot in slots {
            let (headers, data) = self.parts(slot)?;
            pack.push(slot, data, &headers);
        }
        Ok(pack.row.into())
    }
}

impl Pack<Vec<u8>> {
    pub fn new() -> Self {
        Self { row: vec![row::VERSION], places: Box::new([Place::default(); PAGE_ITEMS]) }
    }

    /// A pack holds one blob at most for each slot.
    pub fn has_room(&self, slot: usize, data: &[u8]) -> bool {
        self.size() + data.len() <= PACK_BYTES && self.places[slot].end == 0
    }

    pub fn push(&mut self, slot: usize, data: &[u8], headers: &Headers) {
        // A pack that has got this far will likely fill, and each doubling would copy it.
        if self.size() > PACK_BYTES / 16 {
            self.row.reserve(PACK_BYTES.saturating_sub(self.size()));
        }
        self.row.push(slot as u8);
        let start = self.row.len();
        row::append(&(headers, data.len()), &mut self.row);
        self.row.extend_from_slice(data);
        self.places[slot] = Place::new(start, headers, data, self.row.len());
    }

    pub fn seal(self) -> Pack<Sealed> {
        Pack { row: Slice::from(self.row).into(), places: self.places }
    }
}
