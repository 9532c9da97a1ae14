//! Which pages may hold a key: eight bytes for each key, with hits confirmed against the page.

use hashbrown::{HashMap, HashTable};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};

/// Tables grow one at a time, so that growing never stalls the queue or doubles its memory.
const SHARDS: usize = 64;
/// Entries with one print share a probe sequence, so a key that keeps coming back must not fill it.
const PAGES_IN_TABLE: usize = 8;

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
    /// The further pages of keys that are on many.
    crowded: HashMap<(usize, u32), RoaringBitmap>,
}

impl Keys {
    pub fn insert(&mut self, hash: KeyHash, page: u64) {
        self.shards.resize_with(SHARDS, HashTable::new);
        let (shard, print) = hash.shard_and_print();
        let entry = (print, page as u32);
        let table = &mut self.shards[shard];
        let mut listed = 0;
        for other in table.iter_hash(spread(print)) {
            if *other == entry {
                return;
            }
            listed += usize::from(other.0 == print);
        }
        if listed < PAGES_IN_TABLE && !self.crowded.contains_key(&(shard, print)) {
            table.insert_unique(spread(print), entry, |(print, _)| spread(*print));
        } else {
            self.crowded.entry((shard, print)).or_default().insert(page as u32);
        }
    }

    pub fn remove(&mut self, hash: KeyHash, page: u64) {
        let (shard, print) = hash.shard_and_print();
        let Some(table) = self.shards.get_mut(shard) else { return };
        if let Ok(entry) = table.find_entry(spread(print), |other| *other == (print, page as u32)) {
            entry.remove();
        } else if let Some(pages) = self.crowded.get_mut(&(shard, print))
            && pages.remove(page as u32)
            && pages.is_empty()
        {
            self.crowded.remove(&(shard, print));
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
        let listed = entries.filter(move |(other, _)| *other == print).map(|(_, page)| *page);
        // Boxed, since a bitmap's iterator is large and nearly every key does without one.
        let further = self.crowded.get(&(shard, print)).map(|pages| Box::new(pages.iter()));
        listed.chain(further.into_iter().flatten()).map(u64::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_on_very_many_pages_lists_each_once_and_takes_few_entries() {
        let (mut keys, hash) = (Keys::default(), KeyHash::of("again"));
        (0..10_000).for_each(|page| keys.insert(hash, page));
        (0..10_000).step_by(2).for_each(|page| keys.remove(hash, page));
        (0..5000).for_each(|page| keys.insert(hash, page));
        let mut pages = Vec::from_iter(keys.pages(hash));
        pages.sort_unstable();
        assert!(pages.into_iter().eq((0..10_000).filter(|page| *page < 5000 || page % 2 == 1)));
        assert!(keys.shards.iter().map(HashTable::len).sum::<usize>() <= PAGES_IN_TABLE);
    }
}
