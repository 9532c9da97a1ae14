//! One page: its log of changes, and the items that they fold to.

use std::collections::{BTreeMap, BTreeSet};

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
    /// Whether its rows hold something of an item that has been deleted since.
    has_remains: bool,
}

/// The packs that a rewrite took blobs from, with the slots that are left in each.
pub(crate) type Trims = Vec<(BlobId, Vec<usize>)>;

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
            has_remains: false,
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
            self.text_bytes += count * (entry.encoded.len() + change.weight());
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
        let mut history = Vec::new();
        for entry in self.log.entries().filter(concerns_it) {
            extend_history(&mut history, entry?.change()?);
        }
        Ok(history)
    }

    /// Every slot's history, in one pass.
    pub fn histories(&self) -> Result<Vec<Vec<Change>>, Fault> {
        let mut histories = vec![Vec::new(); self.items.len()];
        for entry in self.log.entries() {
            let entry = entry?;
            let change = entry.change()?;
            histories[entry.slots]
                .iter_mut()
                .for_each(|history| extend_history(history, change.clone()));
        }
        Ok(histories)
    }

    #[inline]
    pub(crate) fn record(&mut self, slot: usize, change: Change) -> Result<Option<&Item>, Fault> {
        self.text_bytes += self.log.push(slot, &change) + change.weight();
        self.has_remains |= matches!(change, Change::Deleted);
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

    /// Turns what was recorded since the last call into writes. If the page was rewritten, gives
    /// what must become of its packs.
    pub(crate) fn seal(&mut self, writes: &mut Vec<Write>) -> Result<Option<Trims>, Fault> {
        let is_overgrown = self.rows >= MOST_ROWS
            || self.rows > 0 && self.log.len() > 2 * self.first_row_bytes + SLACK_BYTES;
        let trims = (is_overgrown || self.has_remains).then(|| self.rewrite(writes)).transpose()?;
        if !self.items.is_empty() {
            writes.push(Write::put(self.row_key(self.rows), self.log.seal()));
            self.count_row();
        }

        let is_finished = self.is_finished();
        if is_finished || self.has_summary {
            let value = is_finished.then(|| row::compact(&PageSummary::of(&self.items)));
            writes
                .push(Write { key: Table::Summary.key(&[self.queue, self.number as u32]), value });
            self.has_summary = is_finished;
        }
        Ok(trims)
    }

    /// Starts the log afresh with shortened histories, and deletes the rows that it outdates.
    fn rewrite(&mut self, writes: &mut Vec<Write>) -> Result<Trims, Fault> {
        let histories: Vec<_> = self.histories()?.into_iter().map(history::shorten).collect();
        let trims = self.trims(&histories)?;
        let has_items = self.items.iter().any(Option::is_some);
        let outdated = u32::from(has_items)..self.rows;
        writes.extend(outdated.map(|row| Write::delete(self.row_key(row))));

        let is_last_deleted = matches!(self.items.get(PAGE_ITEMS - 1), Some(None));
        *self = Self {
            has_summary: self.has_summary,
            next_blob: self.next_blob,
            ..Self::empty(self.queue, self.number)
        };
        let mut histories: Vec<_> = histories.into_iter().map(Vec::into_iter).enumerate().collect();
        // Every item's first change, then every item's second, so that neighbours can share entries.
        while !histories.is_empty() {
            for (slot, history) in &mut histories {
                if let Some(change) = history.next() {
                    self.record(*slot, change)?;
                }
            }
            histories.retain(|(_, history)| history.len() > 0);
        }
        // This marks the page as full, which it must be to have a summary.
        if has_items && is_last_deleted {
            self.record(PAGE_ITEMS - 1, Change::Deleted)?;
        }
        self.has_remains = false;
        Ok(trims)
    }

    /// For the packs with blobs that the log names and `histories` do not. A pack must hold no
    /// others, since an erasure finds an item's blobs by its history.
    fn trims(&self, histories: &[Vec<Change>]) -> Result<Trims, Fault> {
        let mut kept = BTreeSet::new();
        for (slot, history) in histories.iter().enumerate() {
            kept.extend(history.iter().flat_map(Change::blobs).map(|blob| (blob, slot)));
        }
        let mut trims = BTreeMap::new();
        for entry in self.log.entries() {
            let entry = entry?;
            for blob in entry.change()?.blobs() {
                if entry.slots.clone().any(|slot| !kept.contains(&(blob, slot))) {
                    let left = kept.range((blob, 0)..(blob, PAGE_ITEMS)).map(|(_, slot)| *slot);
                    trims.entry(blob).or_insert_with(|| left.collect());
                }
            }
        }
        Ok(trims.into_iter().collect())
    }

    fn row_key(&self, row: u32) -> Slice {
        Table::Changes.key(&[self.queue, self.number as u32, row])
    }
}

fn extend_history(history: &mut Vec<Change>, change: Change) {
    match change {
        Change::Deleted => history.clear(),
        change => history.push(change),
    }
}

#[inline]
fn fold(
    items: &mut Vec<Option<Item>>,
    slot: usize,
    change: Change,
) -> Result<Option<&Item>, Fault> {
    if items.len() <= slot {
        // A page that has got this far will likely fill, and each doubling would copy it.
        items.reserve_exact(if slot >= 16 { PAGE_ITEMS - items.len() } else { 0 });
        items.resize_with(slot + 1, || None);
    }
    Item::fold(&mut items[slot], change)
        .map(Option::as_ref)
        .ok_or_else(|| Fault(format!("a change does not fit slot {slot}")))
}
