//! Reading committed rows, from fjall or from memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use botq_engine::Fault;
use fjall::Readable;
pub use fjall::Slice;

use crate::chronicle::number_appended;
use crate::files::Blame;

/// Puts a row, or deletes it if there is no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    pub key: Slice,
    pub value: Option<Slice>,
}

impl Write {
    pub fn put(key: Slice, value: Slice) -> Self {
        Self { key, value: Some(value) }
    }

    pub fn delete(key: Slice) -> Self {
        Self { key, value: None }
    }

    pub fn size(&self) -> usize {
        self.key.len() + self.value.as_ref().map_or(0, |value| value.len())
    }
}

/// The keys of all tables.
pub(crate) fn everything() -> Range<Slice> {
    Slice::from([0])..Slice::from([0xff; 33])
}

pub(crate) type Scan<T> = Box<dyn Iterator<Item = Result<T, Fault>>>;

pub trait Disk: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>, Fault>;

    fn rows(&self, range: Range<Slice>) -> Scan<(Slice, Slice)>;

    /// Like [`rows`](Self::rows), without reading the values.
    fn keys(&self, range: Range<Slice>) -> Scan<Slice> {
        Box::new(self.rows(range).map(|row| row.map(|(key, _)| key)))
    }
}

/// The latest rows, or those of one moment.
#[derive(Clone)]
pub(crate) struct Fjall {
    pub keyspace: fjall::Keyspace,
    pub snapshot: Option<fjall::Snapshot>,
    pub blame: Arc<Blame>,
}

impl Fjall {
    fn scan<T: 'static>(
        &self,
        range: Range<Slice>,
        read: fn(fjall::Guard) -> fjall::Result<T>,
    ) -> Scan<T> {
        let rows = match &self.snapshot {
            Some(snapshot) => snapshot.range(&self.keyspace, range),
            None => self.keyspace.range(range),
        };
        let blame = self.blame.clone();
        Box::new(rows.map(move |row| read(row).map_err(|error| blame.fault(error))))
    }
}

impl Disk for Fjall {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>, Fault> {
        let found = match &self.snapshot {
            Some(snapshot) => snapshot.get(&self.keyspace, key),
            None => self.keyspace.get(key),
        };
        found.map_err(|error| self.blame.fault(error))
    }

    fn rows(&self, range: Range<Slice>) -> Scan<(Slice, Slice)> {
        self.scan(range, fjall::Guard::into_inner)
    }

    fn keys(&self, range: Range<Slice>) -> Scan<Slice> {
        self.scan(range, fjall::Guard::key)
    }
}

/// The real format without fjall, for tests that decide when a write is committed.
#[derive(Default)]
pub struct MemoryDisk(RwLock<BTreeMap<Slice, Slice>>);

impl MemoryDisk {
    pub fn commit(&self, writes: impl IntoIterator<Item = Write>) {
        let mut writes = Vec::from_iter(writes);
        number_appended(&mut writes, self).expect("the counters are as they were written");
        let mut rows = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for Write { key, value } in writes {
            match value {
                Some(value) => rows.insert(key, value),
                None => rows.remove(&key),
            };
        }
    }

    /// The bytes in all keys and values.
    pub fn size(&self) -> usize {
        let rows = self.0.read().unwrap_or_else(PoisonError::into_inner);
        rows.iter().map(|(key, value)| key.len() + value.len()).sum()
    }
}

impl Disk for MemoryDisk {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>, Fault> {
        Ok(self.0.read().unwrap_or_else(PoisonError::into_inner).get(&Slice::from(key)).cloned())
    }

    fn rows(&self, range: Range<Slice>) -> Scan<(Slice, Slice)> {
        let rows = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let rows: Vec<_> =
            rows.range(range).map(|(key, value)| Ok((key.clone(), value.clone()))).collect();
        Box::new(rows.into_iter())
    }
}
