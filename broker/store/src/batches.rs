//! The rows of batches and imports, and an imported file read straight from its stored parts.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::sync::Arc;

use botq_engine::{BatchWrite, Fault, Import, Now, Verdict};
use botq_protocol::admin::ImportState;
use botq_protocol::limits::PART_BYTES;

use crate::key::{self, Table};
use crate::{Disk, Slice, StoredQueue, Write, row};

pub(crate) fn write_of(queue: u32, write: BatchWrite<'_>) -> Write {
    let (key, value) = match write {
        BatchWrite::Batch(number, batch) => {
            (Table::Batch.key(&[queue, number]), batch.map(row::compact))
        }
        BatchWrite::Import(number, import) => {
            (Table::Import.key(&[queue, number]), import.map(row::json))
        }
        BatchWrite::Part(import, part, bytes) => (
            Table::FilePart.key(&[queue, import, part]),
            bytes.map(|bytes| [&[row::VERSION], bytes].concat().into()),
        ),
        BatchWrite::Verdicts(import, block, verdicts) => {
            (Table::Verdicts.key(&[queue, import, block]), verdicts.as_ref().map(row::compact))
        }
    };
    Write { key, value }
}

pub(crate) fn restore(disk: &dyn Disk, queue: &mut StoredQueue, now: Now) -> Result<(), Fault> {
    for row in disk.rows(Table::Batch.range(&[queue.number()])) {
        let (key, value) = row?;
        queue.restore_batch(key::number(&key, 1)?, row::from_compact(&value)?, now);
    }
    for row in disk.rows(Table::Import.range(&[queue.number()])) {
        queue.restore_import(row::from_json(&row?.1)?, now);
    }
    Ok(())
}

/// The (queue, import) of each import that a stop cut short, those that are certain first.
pub fn unfinished_imports(disk: &dyn Disk) -> Result<Vec<(u32, u32)>, Fault> {
    let (mut loading, mut checking) = (Vec::new(), Vec::new());
    for row in disk.rows(Table::Import.range(&[])) {
        let (key, value) = row?;
        let (queue, import) = (key::number(&key, 0)?, row::from_json::<Import>(&value)?.info);
        match import.state {
            ImportState::Loading => loading.push((queue, import.import)),
            ImportState::Checking => checking.push((queue, import.import)),
            _ => {}
        }
    }
    Ok([loading, checking].concat())
}

/// An import's file and the verdicts on its rows. Clones read independently.
#[derive(Clone)]
pub struct StoredFile {
    disk: Arc<dyn Disk>,
    queue: u32,
    import: u32,
    bytes: u64,
    position: u64,
    part: Option<(u32, Slice)>,
}

impl StoredFile {
    pub fn new(disk: Arc<dyn Disk>, queue: u32, import: &Import) -> Self {
        let (import, bytes) = (import.info.import, import.info.bytes);
        Self { disk, queue, import, bytes, position: 0, part: None }
    }

    fn row(&self, table: Table, number: u32) -> io::Result<Slice> {
        let row = self.disk.get(&table.key(&[self.queue, self.import, number]));
        let gone = || io::Error::new(io::ErrorKind::NotFound, "it has been deleted");
        row.map_err(io::Error::other)?.ok_or_else(gone)
    }

    pub fn verdicts(&self, block: u32) -> io::Result<Vec<Verdict>> {
        row::from_compact(&self.row(Table::Verdicts, block)?).map_err(io::Error::other)
    }
}

impl BufRead for StoredFile {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.bytes {
            return Ok(&[]);
        }
        let (wanted, offset) =
            (self.position as usize / PART_BYTES, self.position as usize % PART_BYTES);
        let part = match self.part.take().filter(|(number, _)| *number as usize == wanted) {
            Some(part) => part,
            None => (wanted as u32, self.row(Table::FilePart, wanted as u32)?),
        };
        let content = row::content(&self.part.insert(part).1).map_err(io::Error::other)?;
        let rest = content.get(offset..).filter(|rest| !rest.is_empty());
        rest.ok_or_else(|| io::Error::other(row::damaged("a part of a file", "it is too short")))
    }

    fn consume(&mut self, bytes: usize) {
        self.position += bytes as u64;
    }
}

impl Read for StoredFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}

impl Seek for StoredFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.bytes.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
