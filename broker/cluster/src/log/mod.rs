//! The Raft log: plain files that only grow at their end, and its newest entries in memory.
//!
//! In an LSM tree each entry would be written twice, and its room would come back only with later
//! compactions. Here a purge deletes files.

mod contents;
mod files;
mod record;
mod writer;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io;
use std::ops::{Bound, Range, RangeBounds};
use std::path::Path;
use std::sync::{Arc, Mutex};

use botq_store::OpenError;
pub use contents::Contents;
use contents::State;
use files::Files;
use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogIdOptionExt, LogState, RaftLogReader};
use writer::Writer;

use crate::types::{Entry, LogId, Types, Vote, lock, size_of_entry};

const KIB: u64 = 1024;
const MIB: u64 = KIB * KIB;
const CACHE_BYTES: u64 = 32 * MIB;
const CACHE_ENTRIES: usize = 8192;
/// A request to a follower ends with the entry that takes it past this size.
const REQUEST_BYTES: u64 = MIB;

#[derive(Clone)]
pub struct Log {
    writer: Writer,
    known: Arc<Mutex<Known>>,
}

/// The log as it is once the writer has done all that it was asked.
struct Known {
    state: State,
    last: Option<LogId>,
    /// Where each entry would lie, were the log one file.
    spans: BTreeMap<u64, Range<u64>>,
    /// Always up to the last entry.
    recent: BTreeMap<u64, Entry>,
}

impl Known {
    fn push(&mut self, index: u64, bytes: u64) {
        let start = self.spans.last_key_value().map_or(0, |(_, span)| span.end);
        self.spans.insert(index, start..start + bytes);
    }

    fn bytes(&self, indexes: Range<u64>) -> u64 {
        let spans = || self.spans.range(indexes.start.min(indexes.end)..indexes.end);
        let ends = spans().next().zip(spans().next_back());
        ends.map_or(0, |((_, first), (_, last))| last.end - first.start)
    }
}

impl Log {
    /// Makes the folder, with a new identity, if there is none. Segments suit a log of `kept_bytes`.
    pub fn open(folder: &Path, kept_bytes: u64) -> Result<Self, OpenError> {
        if !folder.try_exists()? {
            Files::create(folder)?;
        }
        let (contents, whole) = Contents::check(folder)?;
        let end = contents.end();
        let last = contents.read(end.saturating_sub(1)..end)?.pop().map(|entry| entry.log_id);
        let mut known = Known {
            state: contents.state.clone(),
            last: last.or(contents.state.purged),
            spans: BTreeMap::new(),
            recent: BTreeMap::new(),
        };
        contents.places.iter().for_each(|(&index, place)| known.push(index, place.bytes));
        let files = Files::open(contents, whole, (kept_bytes / 8).clamp(64 * KIB, 64 * MIB))?;
        Ok(Self { writer: Writer::start(files)?, known: Arc::new(Mutex::new(known)) })
    }

    pub(crate) fn close(&self) {
        self.writer.close();
    }

    pub(crate) fn id(&self) -> u64 {
        lock(&self.known).state.id
    }

    /// True until the node has taken part in any cluster.
    pub(crate) fn is_blank(&self) -> bool {
        let known = lock(&self.known);
        known.state.vote.is_none() && known.last.is_none()
    }

    pub(crate) fn entries(&self) -> u64 {
        lock(&self.known).spans.len() as u64
    }

    pub(crate) fn bytes(&self, indexes: Range<u64>) -> u64 {
        lock(&self.known).bytes(indexes)
    }

    /// The first index to keep for a log of no more than this size.
    pub(crate) fn start_within(&self, bytes: u64, entries: u64) -> u64 {
        let known = lock(&self.known);
        let end = known.spans.last_key_value().map_or(0, |(_, span)| span.end);
        let fits = known.spans.iter().find(|(_, span)| end - span.start <= bytes);
        let next = known.last.next_index();
        fits.map_or(next, |(&index, _)| index).max(next.saturating_sub(entries))
    }
}

impl RaftLogReader<Types> for Log {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => u64::MAX,
        };
        let indexes = start..end.max(start);
        let reading = {
            let known = lock(&self.known);
            if known.recent.first_key_value().is_some_and(|(&first, _)| first <= start) {
                return Ok(known.recent.range(indexes).map(|(_, entry)| entry.clone()).collect());
            }
            self.writer.run(move |files| files.contents.read(indexes))
        };
        reading.await
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let last = {
            let known = lock(&self.known);
            let first = known.spans.get(&start).map_or(0, |span| span.start);
            let mut spans = known.spans.range(start..end.max(start));
            spans.find(|(_, span)| span.end - first >= REQUEST_BYTES).map(|(&index, _)| index)
        };
        self.try_get_log_entries(start..last.map_or(end, |last| last + 1)).await
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(lock(&self.known).state.vote)
    }
}

impl RaftLogStorage<Types> for Log {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let known = lock(&self.known);
        Ok(LogState { last_purged_log_id: known.state.purged, last_log_id: known.last })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, &vote: &Vote) -> io::Result<()> {
        self.writer.run(move |files| files.save_vote(vote)).await?;
        lock(&self.known).state.vote = Some(vote);
        Ok(())
    }

    async fn append<I>(&mut self, entries: I, flushed: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
        I::IntoIter: Send,
    {
        let (entries, mut known) = (Vec::from_iter(entries), lock(&self.known));
        for entry in &entries {
            known.push(entry.log_id.index, size_of_entry(entry) as u64);
            known.recent.insert(entry.log_id.index, entry.clone());
            known.last = Some(entry.log_id);
        }
        while let Some((&oldest, _)) = known.recent.first_key_value()
            && (known.recent.len() > CACHE_ENTRIES || known.bytes(oldest..u64::MAX) > CACHE_BYTES)
        {
            known.recent.pop_first();
        }
        self.writer.append(entries, flushed)
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        let end = last.next_index();
        let truncating = {
            let mut known = lock(&self.known);
            if end < known.last.next_index() {
                known.last = last.max(known.state.purged);
            }
            known.spans.split_off(&end);
            known.recent.split_off(&end);
            self.writer.run(move |files| files.truncate(end))
        };
        truncating.await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let (mut known, start) = (lock(&self.known), last.index + 1);
        known.state.purged = Some(last);
        if known.last.next_index() <= start {
            known.last = Some(last);
        }
        known.spans = known.spans.split_off(&start);
        known.recent = known.recent.split_off(&start);
        // Heartbeats need not wait for this. If it fails, so does the next append.
        drop(self.writer.run(move |files| files.purge(last)));
        Ok(())
    }
}
