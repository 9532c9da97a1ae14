//! The rows of a stopped store, read straight from its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use botq_engine::Fault;
use bytes::Buf;
use lsm_tree::{Cache, Checksum, DescriptorTable, InternalValue, Table, ValueType};
use xxhash_rust::xxh3::xxh3_128;

use super::Damage;
use super::manifest::{BLOBS, Listed};
use crate::disk::Scan;
use crate::{Disk, Slice, key};

const CACHE_BYTES: u64 = 8 * 1024 * 1024;
const CACHED_FILES: usize = 16;
/// A magic word, a checksum, a sequence number, the key's length and twice the value's.
const BLOB_HEAD_BYTES: usize = 38;

/// A scan gives an error for each stretch that it cannot read, and then goes on.
pub(crate) struct FileRows {
    blobs: PathBuf,
    tables: Vec<(Table, Arc<Path>)>,
    /// The journals' rows.
    recent: BTreeMap<Slice, InternalValue>,
    cache: Arc<Cache>,
    descriptors: Arc<DescriptorTable>,
}

impl FileRows {
    pub(super) fn new(tree: &Path) -> Self {
        Self {
            blobs: tree.join(BLOBS),
            tables: Vec::new(),
            recent: BTreeMap::new(),
            cache: Arc::new(Cache::with_capacity_bytes(CACHE_BYTES)),
            descriptors: Arc::new(DescriptorTable::new(CACHED_FILES)),
        }
    }

    pub(super) fn add_table(&mut self, file: &Listed) -> Result<(), Damage> {
        file.check_end()?;
        let (path, cache) = (file.path.clone(), self.cache.clone());
        let descriptors = Some(self.descriptors.clone());
        let table =
            Table::recover(path, Checksum::from_raw(0), 0, 0, cache, descriptors, false, false);
        let table = table.map_err(|_| Damage::checksum(&file.path))?;
        self.tables.push((table, file.path.as_path().into()));
        Ok(())
    }

    /// In the order of the commits.
    pub(super) fn add_row(&mut self, key: Slice, sequence: u64, value: Option<Slice>) {
        let kind = if value.is_some() { ValueType::Value } else { ValueType::Tombstone };
        let row =
            InternalValue::from_components(key.clone(), value.unwrap_or_default(), sequence, kind);
        self.recent.insert(key, row);
    }

    /// Each key's newest version, unless that is its deletion.
    fn newest(
        &self,
        range: Range<Slice>,
    ) -> impl Iterator<Item = Result<InternalValue, Fault>> + use<> {
        let recent: Vec<_> =
            self.recent.range(range.clone()).map(|(_, row)| Ok(row.clone())).collect();
        let mut sources: Vec<Scan<InternalValue>> = vec![Box::new(recent.into_iter())];
        for (table, path) in &self.tables {
            let keys = &table.metadata.key_range;
            if *keys.min() < range.end && range.start <= *keys.max() {
                let path = path.clone();
                let named =
                    move |row: Result<_, _>| row.map_err(|_| Damage::checksum(&path).into());
                sources.push(Box::new(table.range(range.clone()).map(named)));
            }
        }
        let mut sources: Vec<_> = sources.into_iter().map(Iterator::peekable).collect();
        let mut last_key = None;
        std::iter::from_fn(move || {
            loop {
                // Keys sort newest first. Errors come before them, and the journals win a tie.
                let heads = sources.iter_mut().enumerate().filter_map(|(index, source)| {
                    Some((source.peek()?.as_ref().ok().map(|row| &row.key), index))
                });
                let (_, first) = heads.min()?;
                let row = match sources[first].next()? {
                    Ok(row) => row,
                    Err(fault) => return Some(Err(fault)),
                };
                let key = Some(row.key.user_key.clone());
                if std::mem::replace(&mut last_key, key) != last_key && !row.is_tombstone() {
                    return Some(Ok(row));
                }
            }
        })
    }
}

impl Disk for FileRows {
    fn get(&self, key: &[u8]) -> Result<Option<Slice>, Fault> {
        let row = self.rows(key.into()..key::after(key)).next().transpose()?;
        Ok(row.map(|(_, value)| value))
    }

    fn rows(&self, range: Range<Slice>) -> Scan<(Slice, Slice)> {
        let blobs = self.blobs.clone();
        Box::new(self.newest(range).map(move |row| {
            let InternalValue { key, value } = row?;
            let value = match key.value_type {
                ValueType::Indirection => read_blob(&blobs, &key.user_key, &value)?,
                _ => value,
            };
            Ok((key.user_key, value))
        }))
    }

    fn keys(&self, range: Range<Slice>) -> Scan<Slice> {
        Box::new(self.newest(range).map(|row| Ok(row?.key.user_key)))
    }
}

fn read_blob(folder: &Path, key: &[u8], pointer: &[u8]) -> Result<Slice, Fault> {
    // fjall's variable-length integers are postcard's.
    let (offset, number, length): (u64, u64, u32) =
        postcard::from_bytes(pointer).map_err(|why| crate::row::damaged("a blob's place", why))?;
    let path = folder.join(number.to_string());
    let mut blob = vec![0; BLOB_HEAD_BYTES + key.len() + length as usize];
    let mut read = || -> io::Result<()> {
        let mut file = File::open(&path)?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut blob)
    };
    read().map_err(|error| Damage::unreadable(&path, &error))?;
    let (head, content) = blob.split_at(BLOB_HEAD_BYTES);
    let value =
        content.strip_prefix(key).filter(|_| (&head[4..]).get_u128_le() == xxh3_128(content));
    Ok(value.ok_or_else(|| Damage::checksum(&path))?.into())
}
