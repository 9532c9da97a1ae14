//! How far the store had got, kept outside fjall so that a lost end of the journal shows.
//!
//! The mark is written after a commit's fsync and before its replies, and is not synced itself. So it
//! is never ahead of the disk, and falls behind the replies only in a power loss.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::Damage;

/// Well within a sector, which a disk writes whole or not at all.
const CONTENT_BYTES: usize = 64;

/// Stored with every commit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// Random, and the same for a store's whole life. It tells a commit from an item's data that
    /// looks like one.
    pub store: u64,
    /// Rises with each start, so that a writer that has been replaced can be told from its successor.
    pub epoch: u64,
    /// Counts commits without gaps, across epochs.
    pub number: u64,
    /// fjall's next sequence number just before. It vouches for the commit's own, which is outside
    /// the journal's checksum.
    pub sequence: u64,
    /// The highest id in any queue so far, above which a salvaged store goes on.
    pub highest_id: u64,
}

impl Position {
    pub fn of_new_store() -> Self {
        // The system's random source keys the hasher.
        Self { store: RandomState::new().hash_one(()), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub position: Position,
    /// The newest journal when last looked for, so that a missing one can be named.
    pub journal: u64,
}

impl Mark {
    pub fn read(file: &Path) -> Result<Self, Damage> {
        let bytes = std::fs::read(file).map_err(|error| Damage::unreadable(file, &error))?;
        bytes
            .split_at_checked(CONTENT_BYTES)
            .filter(|(content, checksum)| xxh3_64(content).to_le_bytes() == **checksum)
            .and_then(|(content, _)| postcard::from_bytes(content).ok())
            .ok_or_else(|| Damage::checksum(file))
    }

    /// One system call, that only fills the page cache.
    pub fn write(&self, file: &File) -> io::Result<()> {
        let mut bytes = [0; CONTENT_BYTES + 8];
        let (content, checksum) = bytes.split_at_mut(CONTENT_BYTES);
        postcard::to_slice(self, content).map_err(io::Error::other)?;
        checksum.copy_from_slice(&xxh3_64(content).to_le_bytes());
        #[cfg(unix)]
        return std::os::unix::fs::FileExt::write_all_at(file, &bytes, 0);
        #[cfg(windows)]
        return std::os::windows::fs::FileExt::seek_write(file, &bytes, 0).map(drop);
    }
}
