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

// loom's types work only inside a model.
#[cfg(all(test, not(feature = "loom")))]
mod tests {
    use botq_engine::{Findings, Profile, Progress, Queue, RequestId};
    use botq_protocol::admin::{FileFormat, StartImport};
    use botq_protocol::{NewItem, Settings, Span, Time};

    use super::*;
    use crate::{Budget, MemoryDisk, QueueStore};

    type Outcome<T = ()> = Result<T, botq_engine::Error>;

    fn after(minutes: u64) -> Now {
        let span = Span::minutes(minutes);
        Now { wall: Time(0) + span, steady: span.0 }
    }

    /// A queue with import 1, of which `part` has arrived.
    fn uploading(part: &[u8]) -> Outcome<(Arc<MemoryDisk>, StoredQueue)> {
        let disk = Arc::new(MemoryDisk::default());
        let records = QueueStore::new(disk.clone(), 1, Progress::default(), Budget::new(1 << 20));
        let profile = Profile::new("q".into(), Settings::default(), "a".into(), Time(0));
        let mut queue = Queue::create(1, profile, records, [0; 32]);
        queue.start_import(RequestId::Anonymous, StartImport::default(), "a", after(0))?;
        queue.upload_part(1, 0, part, after(30))?;
        Ok((disk, queue))
    }

    fn stored_rows(disk: &MemoryDisk, queue: &mut StoredQueue) -> Outcome<[usize; 3]> {
        let (records, progress) = queue.storage();
        disk.commit(records.flush(progress)?.into_iter().flat_map(|flush| flush.writes));
        let tables = [Table::Import, Table::FilePart, Table::Verdicts];
        Ok(tables.map(|table| disk.keys(table.range(&[])).count()))
    }

    #[test]
    fn an_abandoned_upload_goes_an_hour_after_its_last_part() -> Outcome {
        let (disk, mut queue) = uploading(&vec![0; PART_BYTES])?;
        queue.advance(after(89))?;
        assert_eq!(stored_rows(&disk, &mut queue)?, [1, 1, 0]);
        assert_eq!(queue.next_wake(after(89)), Some(Span::minutes(1)));
        queue.advance(after(90))?;
        assert_eq!(stored_rows(&disk, &mut queue)?, [0, 0, 0]);
        Ok(())
    }

    #[test]
    fn an_erasure_during_a_check_takes_the_file_when_the_import_ends() -> Outcome {
        let now = after(30);
        let rows = || vec![(1, Ok(NewItem::new("1")))];
        for adds_nothing in [false, true] {
            let (disk, mut queue) = uploading(b"file")?;
            queue.begin_check(1, [0; 16], now)?;
            queue.check_rows(1, 0, if adds_nothing { vec![] } else { rows() }, None, now)?;
            queue.erase_files_of(1, false, now)?;
            assert_eq!(stored_rows(&disk, &mut queue)?, [1, 1, 1]);
            let findings =
                Findings { format: FileFormat::Csv, notes: vec![], first_rejected: None };
            assert_eq!(queue.end_check(1, Ok(findings), now)?.refusal.is_some(), adds_nothing);
            if !adds_nothing {
                queue.load_rows(1, 0, rows(), now)?;
            }
            assert_eq!(stored_rows(&disk, &mut queue)?, [1, 0, 0]);
        }
        Ok(())
    }

    #[test]
    fn a_file_erased_during_its_load_goes_when_the_load_ends() -> Outcome {
        let ((disk, mut queue), now) = (uploading(b"file")?, after(30));
        let rows = |block: u32| vec![(block.into(), Ok(NewItem::new("1")))];
        queue.begin_check(1, [0; 16], now)?;
        (0..2)
            .try_for_each(|block| queue.check_rows(1, block, rows(block), None, now).map(drop))?;
        let findings = Findings { format: FileFormat::Csv, notes: vec![], first_rejected: None };
        queue.end_check(1, Ok(findings), now)?;
        queue.load_rows(1, 0, rows(0), now)?;
        queue.erase_files_of(1, false, now)?;
        queue.advance(after(600))?;
        assert_eq!(stored_rows(&disk, &mut queue)?, [1, 1, 2]);
        queue.load_rows(1, 1, rows(1), now)?;
        assert_eq!((stored_rows(&disk, &mut queue)?, queue.counts().pending), ([1, 0, 0], 2));
        Ok(())
    }
}
