//! One page: its log of changes, and the items that they fold to.

use std::collections::BTreeSet;

use botq_engine::{BlobId, Change, Fault, Item, PAGE_ITEMS, PageSummary, history};

use crate::key::{self, Table};
use crate::log::Log;
use crate::{Disk, Slice, Write, row};

/// Above the rows of a page whose items are added, locked and completed one by one, so that the
/// plain life of an item never pays for a rewrite.
const MOST_ROWS: u32 = 1024;
/// How far the log may outgrow twice its size after the last rewrite.
const SLACK_BYTES: usize = 128 * 1024;

pub struct Page {
    queue: u32,
    number: u64,
    items: Vec<Option<Item>>,
    log: Log,
    rows: u32,
    first_row_bytes: usize,
    /// The encoded size of the changes, counted for each item: a measure of the text that items hold.
    text_bytes: usize,
    next_blob: u64,
    has_summary: bool,
}

impl Page {
    pub(crate) fn empty(queue: u32, number: u64) -> Self {
        Self {
            queue,
            number,
            items: Vec::new(),
            log: Log::default(),
            rows: 0,
            first_row_bytes: 0,
            text_bytes: 0,
            next_blob: 0,
            has_summary: false,
        }
    }

    pub(crate) fn load(disk: &dyn Disk, queue: u32, number: u64) -> Result<Self, Fault> {
        match u32::try_from(number) {
            Ok(page) => {
                Self::from_rows(queue, number, disk.rows(Table::Changes.range(&[queue, page])))
            }
            Err(_) => Ok(Self::empty(queue, number)),
        }
    }

    pub(crate) fn from_rows(
        queue: u32,
        number: u64,
        rows: impl Iterator<Item = Result<(Slice, Slice), Fault>>,
    ) -> Result<Self, Fault> {
        let mut page = Self::empty(queue, number);
        let located = |fault: Fault| Fault(format!("page {number} of queue {queue}: {fault}"));
        page.read_rows(rows).and_then(|()| page.replay()).map_err(located)?;
        page.has_summary = page.is_finished();
        Ok(page)
    }

    fn read_rows(
        &mut self,
        rows: impl Iterator<Item = Result<(Slice, Slice), Fault>>,
    ) -> Result<(), Fault> {
        for row in rows {
            let (key, value) = row?;
            if key::number(&key, 2)? != self.rows {
                return Err(Fault(format!("row {} is missing", self.rows)));
            }
            self.log.push_row(&value)?;
            self.count_row();
        }
        Ok(())
    }

    fn count_row(&mut self) {
        if self.rows == 0 {
            self.first_row_bytes = self.log.len();
        }
        self.rows += 1;
    }

    fn replay(&mut self) -> Result<(), Fault> {
        for entry in self.log.entries() {
            let entry = entry?;
            let change = entry.change()?;
            let after_blobs = change.blobs().map(|blob| blob.0.saturating_add(1));
            self.next_blob = after_blobs.fold(self.next_blob, u64::max);
            let count = entry.slots.clone().count();
            self.text_bytes += count * entry.encoded.len();
            for (slot, change) in entry.slots.zip(std::iter::repeat_n(change, count)) {
                fold(&mut self.items, slot, change)?;
            }
        }
        Ok(())
    }

    /// By slot.
    pub fn items(&self) -> &[Option<Item>] {
        &self.items
    }

    pub fn history(&self, slot: usize) -> Result<Vec<Change>, Fault> {
        let concerns_it = |entry: &Result<crate::log::Entry, Fault>| {
            entry.as_ref().map_or(true, |entry| entry.slots.contains(&slot))
        };
        self.log.entries().filter(concerns_it).map(|entry| entry?.change()).collect()
    }

    /// Every slot's history, in one pass.
    pub fn histories(&self) -> Result<Vec<Vec<Change>>, Fault> {
        let mut histories = vec![Vec::new(); self.items.len()];
        for entry in self.log.entries() {
            let entry = entry?;
            let change = entry.change()?;
            histories[entry.slots].iter_mut().for_each(|history| history.push(change.clone()));
        }
        Ok(histories)
    }

    /// `scratch` spares an allocation for each change.
    pub(crate) fn record(
        &mut self,
        slot: usize,
        change: Change,
        scratch: &mut Vec<u8>,
    ) -> Result<Option<&Item>, Fault> {
        scratch.clear();
        row::append(&change, scratch);
        self.log.push(slot, scratch);
        self.text_bytes += scratch.len();
        fold(&mut self.items, slot, change)
    }

    pub(crate) fn new_blob(&mut self) -> BlobId {
        self.next_blob += 1;
        BlobId(self.next_blob - 1)
    }

    /// Roughly, in memory.
    pub(crate) fn size(&self) -> usize {
        self.items.capacity() * size_of::<Option<Item>>() + self.log.len() + self.text_bytes
    }

    pub(crate) fn is_finished(&self) -> bool {
        let mut items = self.items.iter().rev().flatten();
        self.items.len() == PAGE_ITEMS && !items.any(|item| item.stored_state().is_open())
    }

    /// Turns what was recorded since the last call into writes. True if the page was rewritten.
    pub(crate) fn seal(&mut self, writes: &mut Vec<Write>) -> Result<bool, Fault> {
        let is_overgrown = self.rows >= MOST_ROWS
            || self.rows > 0 && self.log.len() > 2 * self.first_row_bytes + SLACK_BYTES;
        if is_overgrown {
            self.rewrite(writes)?;
        }
        writes.push(Write::put(self.row_key(self.rows), self.log.seal()));
        self.count_row();

        let is_finished = self.is_finished();
        if is_finished || self.has_summary {
            let value = is_finished.then(|| row::compact(&PageSummary::of(&self.items)));
            writes
                .push(Write { key: Table::Summary.key(&[self.queue, self.number as u32]), value });
            self.has_summary = is_finished;
        }
        Ok(is_overgrown)
    }

    /// Starts the log afresh with shortened histories, and deletes the rows and packs that it outdates.
    fn rewrite(&mut self, writes: &mut Vec<Write>) -> Result<(), Fault> {
        let histories = self.histories()?;
        let mut unused: BTreeSet<BlobId> =
            histories.iter().flatten().flat_map(Change::blobs).collect();
        let histories: Vec<_> = histories.into_iter().map(history::shorten).collect();
        for blob in histories.iter().flatten().flat_map(Change::blobs) {
            unused.remove(&blob);
        }
        writes.extend(
            unused.into_iter().map(|blob| Write::delete(key::pack(self.queue, self.number, blob))),
        );
        writes.extend((1..self.rows).map(|row| Write::delete(self.row_key(row))));

        *self = Self {
            has_summary: self.has_summary,
            next_blob: self.next_blob,
            ..Self::empty(self.queue, self.number)
        };
        let mut histories: Vec<_> = histories.into_iter().map(Vec::into_iter).enumerate().collect();
        let mut scratch = Vec::new();
        // Every item's first change, then every item's second, so that neighbours can share entries.
        while !histories.is_empty() {
            for (slot, history) in &mut histories {
                if let Some(change) = history.next() {
                    self.record(*slot, change, &mut scratch)?;
                }
            }
            histories.retain(|(_, history)| history.len() > 0);
        }
        Ok(())
    }

    fn row_key(&self, row: u32) -> Slice {
        Table::Changes.key(&[self.queue, self.number as u32, row])
    }
}

fn fold(
    items: &mut Vec<Option<Item>>,
    slot: usize,
    change: Change,
) -> Result<Option<&Item>, Fault> {
    if items.len() <= slot {
        items.resize(slot + 1, None);
    }
    Item::fold(&mut items[slot], change)
        .map(Option::as_ref)
        .ok_or_else(|| Fault(format!("a change does not fit slot {slot}")))
}
