//! Reading one queue's committed pages and blobs.

use std::collections::VecDeque;
use std::sync::Arc;

use botq_engine::{Blob, BlobId, Fault, page_of, slot_of};

use crate::key::Table;
use crate::pack::{self, PACK_BYTES, Pack, Sealed};
use crate::{Disk, Page, Slice, key, row};

/// One for each priority, and one to spare. Behind them is fjall's own cache.
const RECENT_PACKS: usize = 8;

pub struct Reader {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) queue: u32,
    recent: VecDeque<((u64, BlobId), Pack<Sealed>)>,
}

impl Reader {
    pub fn new(disk: Arc<dyn Disk>, queue: u32) -> Self {
        Self { disk, queue, recent: VecDeque::new() }
    }

    /// A page with no items if there is none of this number.
    pub fn page(&self, number: u64) -> Result<Page, Fault> {
        Page::load(&*self.disk, self.queue, number)
    }

    pub fn blob(&mut self, id: u64, blob: BlobId) -> Result<Blob, Fault> {
        self.blob_with(id, blob, |_| None)
    }

    /// Lends a blob's data to `look`, without copying it.
    pub fn with_data<T>(
        &mut self,
        id: u64,
        blob: BlobId,
        look: impl FnOnce(&[u8]) -> T,
    ) -> Result<T, Fault> {
        self.with_pack(id, blob, |_| None, |pack| Ok(look(pack.parts(slot_of(id))?.1)))
    }

    /// Whether any data or result that a page's items have, or once had, passes `test`.
    pub fn any_data(&self, page: u64, mut test: impl FnMut(&[u8]) -> bool) -> Result<bool, Fault> {
        for row in self.disk.rows(Table::Pack.range(&[self.queue, page as u32])) {
            if pack::any_data(&row?.1, &mut test)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `uncommitted` gives the row for a key that may not be on disk yet.
    #[inline]
    pub(crate) fn blob_with(
        &mut self,
        id: u64,
        blob: BlobId,
        uncommitted: impl FnOnce(&Slice) -> Option<Slice>,
    ) -> Result<Blob, Fault> {
        self.with_pack(id, blob, uncommitted, |pack| pack.blob(slot_of(id)))
    }

    #[inline]
    fn with_pack<T>(
        &mut self,
        id: u64,
        blob: BlobId,
        uncommitted: impl FnOnce(&Slice) -> Option<Slice>,
        look: impl FnOnce(&mut Pack<Sealed>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let name = (page_of(id), blob);
        if let Some((_, pack)) = self.recent.iter_mut().find(|(other, _)| *other == name) {
            return look(pack);
        }
        let key = key::pack(self.queue, page_of(id), blob);
        let row = uncommitted(&key).map_or_else(|| self.disk.get(&key), |row| Ok(Some(row)))?;
        let missing = || {
            row::damaged(format_args!("item {id} of queue {}", self.queue), "its data is missing")
        };
        let mut pack = Pack::read(row.ok_or_else(missing)?)?;
        let found = look(&mut pack);
        self.keep_pack(page_of(id), blob, pack);
        found
    }

    pub(crate) fn keep_pack(&mut self, page: u64, blob: BlobId, pack: Pack<Sealed>) {
        // A page that is read again gives out the number of a pack that no change of it names.
        self.recent.retain(|(name, _)| *name != (page, blob));
        if pack.size() <= 2 * PACK_BYTES {
            self.recent.truncate(RECENT_PACKS - 1);
            self.recent.push_front(((page, blob), pack));
        }
    }

    pub(crate) fn forget_packs(&mut self) {
        self.recent = VecDeque::new();
    }
}
