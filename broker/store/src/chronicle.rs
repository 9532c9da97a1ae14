//! The lists that only grow at their end.
//!
//! An event is handed over without an id, among the writes of its cause. The committer numbers it,
//! so ids have no gaps and follow the order of commits, whichever thread the causes ran on.

use std::ops::Range;

use botq_engine::Fault;
use botq_protocol::admin::Event;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key::Table;
use crate::{Disk, Slice, Write, row};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chronicle {
    Events,
    Audit,
    /// Its entries are not events, but [compact](Self::append_compact).
    ItemErrors,
}

impl Chronicle {
    fn table(self) -> Table {
        match self {
            Self::Events => Table::Event,
            Self::Audit => Table::Audit,
            Self::ItemErrors => Table::ItemErrors,
        }
    }

    fn key(self, id: u64) -> Slice {
        self.table().key_with(&[], &id.to_be_bytes())
    }

    fn counter(self) -> Slice {
        Table::LastEvent.key(&[self.table() as u32])
    }

    pub(crate) fn is_appended_by(self, write: &Write) -> bool {
        *write.key == [self.table() as u8]
    }

    pub fn append(self, event: &Event) -> Write {
        Write::put(self.table().key(&[]), row::json(event))
    }

    pub fn append_compact(self, entry: &impl Serialize) -> Write {
        Write::put(self.table().key(&[]), row::compact(entry))
    }

    /// Writes over the stored event with this one's id.
    pub fn replace(self, event: &Event) -> Write {
        Write::put(self.key(event.id), row::json(event))
    }

    pub fn delete(self, id: u64) -> Write {
        Write::delete(self.key(id))
    }

    /// 0 while there has been no event.
    pub fn last_id(self, disk: &dyn Disk) -> Result<u64, Fault> {
        disk.get(&self.counter())?.map_or(Ok(0), |value| row::from_compact(&value))
    }

    fn floor(self) -> Slice {
        Table::LastEvent.key(&[self.table() as u32, 0])
    }

    /// Deletes the oldest events, whose `ids` these are.
    pub fn trim(self, ids: Range<u64>) -> impl Iterator<Item = Write> {
        let floor = Write::put(self.floor(), row::compact(&ids.end));
        ids.map(move |id| self.delete(id)).chain([floor])
    }

    /// The ids that have been given out and not trimmed. A scan would walk all tombstones to tell.
    pub fn kept(self, disk: &dyn Disk) -> Result<Range<u64>, Fault> {
        let first = disk.get(&self.floor())?.map_or(Ok(1), |value| row::from_compact(&value))?;
        Ok(first..self.last_id(disk)? + 1)
    }

    /// Oldest first.
    pub fn read(
        self,
        disk: &dyn Disk,
        ids: Range<u64>,
    ) -> impl Iterator<Item = Result<Event, Fault>> + use<> {
        self.rows(disk, ids)
            .map(|row| row.and_then(|(id, value)| Ok(Event { id, ..row::from_json(&value)? })))
    }

    /// Oldest first, with their ids.
    pub fn read_compact<T: DeserializeOwned>(
        self,
        disk: &dyn Disk,
        ids: Range<u64>,
    ) -> impl Iterator<Item = Result<(u64, T), Fault>> + use<T> {
        self.rows(disk, ids)
            .map(|row| row.and_then(|(id, value)| Ok((id, row::from_compact(&value)?))))
    }

    fn rows(
        self,
        disk: &dyn Disk,
        ids: Range<u64>,
    ) -> impl Iterator<Item = Result<(u64, Slice), Fault>> + use<> {
        disk.rows(self.key(ids.start.min(ids.end))..self.key(ids.end)).map(|row| {
            let (key, value) = row?;
            let id = key[1..].try_into().map_err(|why| row::damaged("an event's key", why))?;
            Ok((u64::from_be_bytes(id), value))
        })
    }
}

/// Gives the appended events among `writes` the ids after those on `disk`. True if there were any.
pub(crate) fn number_appended(writes: &mut Vec<Write>, disk: &dyn Disk) -> Result<bool, Fault> {
    let before = writes.len();
    for chronicle in [Chronicle::Events, Chronicle::Audit, Chronicle::ItemErrors] {
        let mut appended =
            writes.iter_mut().filter(|write| chronicle.is_appended_by(write)).peekable();
        if appended.peek().is_none() {
            continue;
        }
        let mut id = chronicle.last_id(disk)?;
        for write in appended {
            id += 1;
            write.key = chronicle.key(id);
        }
        writes.push(Write::put(chronicle.counter(), row::compact(&id)));
    }
    Ok(writes.len() > before)
}
