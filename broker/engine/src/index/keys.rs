//! Which pages may hold a key: eight bytes for each key, with hits confirmed against the page.

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

/// Tables grow one at a time, so that growing never stalls the queue or doubles its memory.
const SHARDS: usize = 64;

/// Stored in page summaries, so the hash function is part of the format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyHash([u8; 5]);

impl KeyHash {
    pub fn of(key: &str) -> Self {
        let [bytes @ .., _, _, _] = xxhash_rust::xxh3::xxh3_64(key.as_bytes()).to_le_bytes();
        Self(bytes)
    }

    fn shard_and_print(self) -> (usize, u32) {
        let [shard, print @ ..] = self.0;
        (usize::from(shard) % SHARDS, u32::from_le_bytes(print))
    }
}

/// The table takes its position from the low bits and its tag from the high ones.
fn spread(print: u32) -> u64 {
    u64::from(print) << 32 | u64::from(print)
}

#[derive(Default)]
pub(crate) struct Keys {
    /// (print, page). Empty until the first key.
    shards: Vec<HashTable<(u32, u32)>>,
}

impl Keys {
    pub fn insert(&mut self, hash: KeyHash, page: u64) {
        self.shards.resize_with(SHARDS, HashTable::new);
        let (shard, print) = hash.shard_and_print();
        let entry = (print, page as u32);
        self.shards[shard]
            .entry(spread(print), |other| *other == entry, |(print, _)| spread(*print))
            .or_insert(entry);
    }

    pub fn remove(&mut self, hash: KeyHash, page: u64) {
        let (shard, print) = hash.shard_and_print();
        let Some(table) = self.shards.get_mut(shard) else { return };
        if let Ok(entry) = table.find_entry(spread(print), |other| *other == (print, page as u32)) {
            entry.remove();
        }
        if table.len() < table.capacity() / 8 {
            table.shrink_to(2 * table.len(), |(print, _)| spread(*print));
        }
    }

    pub fn pages(&self, hash: KeyHash) -> impl Iterator<Item = u64> {
        let (shard, print) = hash.shard_and_print();
        let entries = self
            .shards
            .get(shard)
            .into_iter()
            .flat_map(move |table| table.iter_hash(spread(print)));
        entries.filter(move |(other, _)| *other == print).map(|(_, page)| u64::from(*page))
    }
}
