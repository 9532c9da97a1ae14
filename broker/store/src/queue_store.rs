//! The engine's [`Records`] for one queue: reads through a cache, and gathers writes for a commit.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use botq_engine::{
    BatchWrite, Blob, BlobId, Change, Fault, Item, KeptAnswer, KeyedAnswer, PageSummary, Parcel,
    Profile, Progress, Records, Sheet, ids_of, page_of, slot_of,
};
use botq_protocol::Headers;
use botq_protocol::admin::Event;
use hashbrown::HashMap;

use crate::cache::{Cached, PageCache};
use crate::key::{self, Table};
use crate::pack::Pack;
use crate::{Budget, Chronicle, Disk, Page, Reader, Slice, Write, row};

const DELETES_PER_STEP: usize = 2000;
/// A row of answers takes no more past this size, since one that is never confirmed keeps them all.
const ANSWER_ROW_BYTES: usize = 768;

/// Rows that must be committed together, after those of every earlier flush.
pub struct Flush {
    /// Counts from 1 in each process.
    pub number: u64,
    pub writes: Vec<Write>,
}

pub struct QueueStore {
    reader: Reader,
    pages: PageCache,
    /// As of the last flush.
    progress: Progress,
    flushed: u64,
    durable: u64,
    /// The pages with changes that are in no flush yet.
    changed: Vec<u64>,
    /// The packs that are still being filled, by page.
    filling: BTreeMap<u64, (BlobId, Pack<Vec<u8>>)>,
    writes: Vec<Write>,
    /// The row of answers that is still being filled, with its slot.
    answers: Option<(u32, Vec<u8>)>,
    /// Rows that may be read back before they are on disk, with their flush.
    uncommitted: HashMap<Slice, (u64, Slice)>,
    /// Pages whose last item has finished, to be evicted once that flush is on disk.
    finished: VecDeque<(u64, u64)>,
    last_forgotten: Option<Slice>,
}

impl QueueStore {
    /// `cache` is the memory for pages, shared by all queues.
    pub fn new(disk: Arc<dyn Disk>, queue: u32, progress: Progress, cache: Budget) -> Self {
        Self {
            reader: Reader::new(disk, queue),
            pages: PageCache::new(cache),
            progress,
            flushed: 0,
            durable: 0,
            changed: Vec::new(),
            filling: BTreeMap::new(),
            writes: Vec::new(),
            answers: None,
            uncommitted: HashMap::new(),
            finished: VecDeque::new(),
            last_forgotten: None,
        }
    }

    /// The flush that must be on disk before anything recorded so far is told to anyone.
    pub fn awaited_flush(&self) -> Option<u64> {
        let flush = self.flushed + u64::from(self.has_unflushed());
        (flush > self.durable).then_some(flush)
    }

    fn has_unflushed(&self) -> bool {
        !self.changed.is_empty() || !self.writes.is_empty() || self.answers.is_some()
    }

    /// How many flushes are not yet on disk.
    pub fn flushes_under_way(&self) -> u64 {
        self.flushed - self.durable
    }

    /// Seals all that was recorded since the last flush, if anything was.
    pub fn flush(&mut self, progress: &Progress) -> Result<Option<Flush>, Fault> {
        if !self.has_unflushed() {
            return Ok(None);
        }
        while let Some((page, (blob, pack))) = self.filling.pop_first() {
            self.put_pack(page, blob, pack);
        }
        self.seal_answers();
        let mut writes = std::mem::take(&mut self.writes);
        let number = self.flushed + 1;
        for page in std::mem::take(&mut self.changed) {
            let cached = self.cached(page)?;
            let trims = cached.page.seal(&mut writes)?;
            cached.recharge();
            if cached.page.is_finished() || cached.page.items().is_empty() {
                self.finished.push_back((number, page));
            }
            if let Some(trims) = trims {
                for (blob, slots) in trims {
                    self.trim_pack(key::pack(self.reader.queue, page, blob), &slots)?;
                }
                writes.append(&mut self.writes);
                // The numbers of deleted packs can be given out again.
                self.reader.forget_packs();
            }
        }
        if *progress != self.progress {
            self.progress = progress.clone();
            writes.push(Write::put(
                Table::Progress.key(&[self.reader.queue]),
                row::compact(progress),
            ));
        }
        self.flushed = number;
        Ok(Some(Flush { number, writes }))
    }

    /// Notes that `flush`, and so every earlier one, is on disk.
    pub fn mark_durable(&mut self, flush: u64) {
        self.durable = flush;
        self.uncommitted.retain(|_, (written_in, _)| *written_in > flush);
        self.uncommitted.shrink_to(64);
        while let Some((_, page)) =
            self.finished.pop_front_if(|(finished_in, _)| *finished_in <= flush)
        {
            self.pages.evict(page, flush);
        }
    }

    pub fn has_cache(&self) -> bool {
        !self.pages.is_empty()
    }

    /// Frees what can be read again, for a queue that has fallen idle.
    pub fn drop_cache(&mut self) {
        self.pages.evict_all(self.durable);
        self.reader.forget_packs();
    }

    /// Adds a write to the next flush.
    pub fn write(&mut self, write: Write) {
        self.writes.push(write);
    }

    fn seal_answers(&mut self) {
        if let Some((slot, row)) = self.answers.take() {
            self.write(Write::put(Table::Answer.key(&[self.reader.queue, slot]), row.into()));
        }
    }

    #[inline]
    fn cached(&mut self, page: u64) -> Result<&mut Cached, Fault> {
        self.pages.get(page, self.durable, || load(&self.reader, &self.progress, page))
    }

    /// The page, pinned for the next flush.
    #[inline]
    fn page_to_change(&mut self, page: u64) -> Result<&mut Page, Fault> {
        let cached =
            self.pages.get(page, self.durable, || load(&self.reader, &self.progress, page))?;
        if cached.flush <= self.flushed {
            cached.flush = self.flushed + 1;
            self.changed.push(page);
        }
        Ok(&mut cached.page)
    }

    fn put_pack(&mut self, page: u64, blob: BlobId, pack: Pack<Vec<u8>>) {
        let pack = pack.seal();
        self.put_readable(key::pack(self.reader.queue, page, blob), pack.row());
        // A queue that keeps up hands these items out next.
        self.reader.keep_pack(page, blob, pack);
    }

    fn trim_pack(&mut self, key: Slice, slots: &[usize]) -> Result<(), Fault> {
        if slots.is_empty() {
            self.write(Write::delete(key));
        } else {
            let row =
                self.readable(&key)?.ok_or_else(|| row::damaged("a pack", "it is missing"))?;
            self.put_readable(key, Pack::read(row)?.trimmed(slots)?);
        }
        Ok(())
    }

    fn readable(&self, key: &Slice) -> Result<Option<Slice>, Fault> {
        match self.uncommitted.get(key) {
            Some((_, row)) => Ok(Some(row.clone())),
            None => self.reader.disk.get(key),
        }
    }

    fn put_readable(&mut self, key: Slice, value: Slice) {
        self.uncommitted.insert(key.clone(), (self.flushed + 1, value.clone()));
        self.writes.push(Write::put(key, value));
    }

    fn keyed_answer_key(&self, day: u32, key: [u8; 16]) -> Slice {
        Table::KeyedAnswer.key_with(&[self.reader.queue, day], &key)
    }
}

fn load(reader: &Reader, flushed: &Progress, page: u64) -> Result<Page, Fault> {
    match u32::try_from(page) {
        Ok(_) if ids_of(page).start <= flushed.last_id => reader.page(page),
        _ => Ok(Page::empty(reader.queue, page)),
    }
}

impl Records for QueueStore {
    #[inline]
    fn page(&mut self, page: u64) -> Result<&[Option<Item>], Fault> {
        Ok(self.cached(page)?.page.items())
    }

    #[inline]
    fn record(&mut self, id: u64, change: Change) -> Result<Option<&Item>, Fault> {
        self.page_to_change(page_of(id))?.record(slot_of(id), change)
    }

    fn history(&mut self, id: u64) -> Result<Vec<Change>, Fault> {
        self.cached(page_of(id))?.page.history(slot_of(id))
    }

    fn summary(&mut self, page: u64) -> Result<Option<PageSummary>, Fault> {
        if let Some(page) = self.pages.peek(page) {
            return Ok(page.is_finished().then(|| PageSummary::of(page.items())));
        }
        let found = self.reader.disk.get(&Table::Summary.key(&[self.reader.queue, page as u32]))?;
        found.map(|found| row::from_compact(&found)).transpose()
    }

    fn drop_page(&mut self, page: u64) -> Result<usize, Fault> {
        // Only the cached page knows of the rows that are not on disk yet.
        if self.pages.peek(page).is_some() {
            ids_of(page).try_for_each(|id| self.record(id, Change::Deleted).map(drop))?;
            return Ok(0);
        }
        let (queue, before) = (self.reader.queue, self.writes.len());
        self.write(Write::delete(Table::Summary.key(&[queue, page as u32])));
        for table in [Table::Changes, Table::Pack] {
            for key in self.reader.disk.keys(table.range(&[queue, page as u32])) {
                self.write(Write::delete(key?));
            }
        }
        // An empty page hides the rows until they are gone.
        self.pages.get(page, self.durable, || Ok(Page::empty(queue, page)))?;
        self.page_to_change(page)?;
        Ok(self.writes.len() - before)
    }

    #[inline]
    fn blob(&mut self, id: u64, blob: BlobId) -> Result<Blob, Fault> {
        if let Some((_, pack)) =
            self.filling.get(&page_of(id)).filter(|(filling, _)| *filling == blob)
        {
            return pack.copy_blob(slot_of(id));
        }
        self.reader.blob_with(id, blob, |key| self.uncommitted.get(key).map(|(_, row)| row.clone()))
    }

    #[inline]
    fn put_blob(&mut self, id: u64, data: &[u8], headers: &Headers) -> Result<BlobId, Fault> {
        let (page, slot) = (page_of(id), slot_of(id));
        if let Some((blob, pack)) =
            self.filling.get_mut(&page).filter(|(_, pack)| pack.has_room(slot, data))
        {
            pack.push(slot, data, headers);
            return Ok(*blob);
        }
        let blob = self.page_to_change(page)?.new_blob();
        let mut pack = Pack::new();
        pack.push(slot, data, headers);
        if let Some((full, pack)) = self.filling.insert(page, (blob, pack)) {
            self.put_pack(page, full, pack);
        }
        Ok(blob)
    }

    fn put_profile(&mut self, profile: &Profile) {
        self.write(Write::put(Table::Profile.key(&[self.reader.queue]), row::json(profile)));
    }

    fn write_batch(&mut self, write: BatchWrite<'_>) {
        self.write(crate::batches::write_of(self.reader.queue, write));
    }

    fn put_sheet(&mut self, sheet: &Sheet) {
        let [kind, number] = sheet.name();
        let key = Table::Sheet.key(&[self.reader.queue, kind, number]);
        self.write(Write::put(key, row::compact(sheet)));
    }

    fn put_parcel(&mut self, number: u64, parcel: Option<&Parcel>) {
        let key = key::parcel(self.reader.queue, number);
        match parcel {
            Some(parcel) => self.put_readable(key, row::compact(parcel)),
            None => self.write(Write::delete(key)),
        }
    }

    fn parcel(&mut self, number: u64) -> Result<Parcel, Fault> {
        let found = self.readable(&key::parcel(self.reader.queue, number))?;
        row::from_compact(&found.ok_or_else(|| row::damaged("a follow-up", "it is missing"))?)
    }

    fn put_event(&mut self, event: &Event) {
        self.writes.push(Chronicle::Events.append(event));
    }

    fn put_answer(&mut self, slot: u32, answer: Option<&KeptAnswer>) {
        self.seal_answers();
        match answer {
            Some(answer) => {
                self.answers = Some((slot, vec![row::VERSION]));
                self.join_answer(answer);
            }
            None => self.write(Write::delete(Table::Answer.key(&[self.reader.queue, slot]))),
        }
    }

    fn join_answer(&mut self, answer: &KeptAnswer) -> bool {
        let open = self.answers.as_mut().filter(|(_, row)| row.len() < ANSWER_ROW_BYTES);
        open.map(|(_, row)| row::append(answer, row)).is_some()
    }

    fn keyed_answer(&mut self, day: u32, key: [u8; 16]) -> Result<Option<KeyedAnswer>, Fault> {
        let found = self.readable(&self.keyed_answer_key(day, key))?;
        found.map(|found| row::from_compact(&found)).transpose()
    }

    fn put_keyed_answer(&mut self, day: u32, key: [u8; 16], answer: &KeyedAnswer) {
        self.put_readable(self.keyed_answer_key(day, key), row::compact(answer));
    }

    fn forget_keyed_answers(&mut self, day: u32) -> Result<bool, Fault> {
        let queue = self.reader.queue;
        let end = Table::KeyedAnswer.key(&[queue, day]);
        let start =
            self.last_forgotten.take().map(|last| key::after(&last)).filter(|start| *start < end);
        let start = start.unwrap_or_else(|| Table::KeyedAnswer.key(&[queue]));
        let keys = self
            .reader
            .disk
            .keys(start..end)
            .take(DELETES_PER_STEP)
            .collect::<Result<Vec<_>, _>>()?;
        self.last_forgotten = keys.get(DELETES_PER_STEP - 1).cloned();
        self.writes.extend(keys.into_iter().map(Write::delete));
        Ok(self.last_forgotten.is_none())
    }
}
