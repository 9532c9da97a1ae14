//! The unit of all the log's files: a magic word, a length, a checksum, and postcard.

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::types::encode;

/// Its last byte is the format's version.
const MAGIC: [u8; 4] = *b"bqr1";
const HEAD_BYTES: usize = 16;

/// A secret `seed` keeps an item's data from being taken for a record.
pub fn write(value: &impl Serialize, seed: u64, out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + HEAD_BYTES, 0);
    encode(value, out);
    let (head, content) = out[start..].split_at_mut(HEAD_BYTES);
    head[..4].copy_from_slice(&MAGIC);
    head[4..8].copy_from_slice(&(content.len() as u32).to_le_bytes());
    head[8..].copy_from_slice(&xxh3_64_with_seed(content, seed).to_le_bytes());
}

/// The record that `bytes` start with, if it is whole, and its length.
pub fn read<T: DeserializeOwned>(bytes: &[u8], seed: u64) -> Option<(T, usize)> {
    let (length, rest) = bytes.strip_prefix(&MAGIC)?.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let content = rest.get(..u32::from_le_bytes(*length) as usize)?;
    if xxh3_64_with_seed(content, seed) != u64::from_le_bytes(*checksum) {
        return None;
    }
    Some((postcard::from_bytes(content).ok()?, HEAD_BYTES + content.len()))
}

/// The whole records anywhere in `bytes`.
pub fn find<T: DeserializeOwned>(bytes: &[u8], seed: u64) -> impl Iterator<Item = T> {
    memchr::memmem::find_iter(bytes, &MAGIC).filter_map(move |at| Some(read(&bytes[at..], seed)?.0))
}
