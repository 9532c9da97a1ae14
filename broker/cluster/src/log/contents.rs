//! Reading and checking the log's folder, without changing it.
//!
//! `state` has the node's identity, its vote and where the log starts. `N.log` has the entries from
//! index N. `mark` says how far they were synced, so that a lost end shows; like the store's, it is
//! written after the fsync and is not synced itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use botq_store::{Damage, numbered_files};
use openraft::LogIdOptionExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record;
use crate::types::{Entry, LogId, Vote};

pub const STATE: &str = "state";
pub const MARK: &str = "mark";
const SEGMENT_SUFFIX: &str = ".log";

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    /// Random, so that a node that has lost its vote is a stranger to its cluster.
    pub id: u64,
    /// For the checksums of entries.
    pub seed: u64,
    pub vote: Option<Vote>,
    pub purged: Option<LogId>,
}

/// An entry, after the first index that had not been synced when it was written.
pub type Stored<E> = (u64, E);

#[derive(Clone, Copy)]
pub struct Place {
    pub segment: u64,
    pub offset: u64,
    pub bytes: u64,
}

pub struct Contents {
    pub folder: PathBuf,
    pub state: State,
    pub segments: BTreeSet<u64>,
    pub places: BTreeMap<u64, Place>,
}

impl Contents {
    /// Also gives the bytes of the last segment that are whole entries. The rest is a write that a
    /// crash cut short.
    pub fn check(folder: &Path) -> Result<(Self, u64), Damage> {
        let (state, mark): (State, [u8; 8]) = (read_one(folder, STATE)?, read_one(folder, MARK)?);
        let segments = numbered_files(folder, SEGMENT_SUFFIX)?;
        let mut contents = Self {
            folder: folder.into(),
            state,
            segments: segments.iter().copied().collect(),
            places: BTreeMap::new(),
        };
        let (mut synced, mut whole) = (u64::from_le_bytes(mark), 0);
        for &segment in &segments {
            let path = contents.path(segment);
            let bytes = std::fs::read(&path).map_err(|error| Damage::unreadable(&path, &error))?;
            whole = contents.add_segment(segment, &bytes)?;
            let rest = &bytes[whole..];
            // A power loss can keep any part of the last write, but nothing that came after its fsync.
            let later = record::find::<Stored<()>>(rest, contents.state.seed);
            synced = later.map(|(synced, ())| synced).fold(synced, u64::max);
            let is_last = Some(&segment) == segments.last();
            if !rest.is_empty() && (!is_last || contents.end() < synced) {
                return Err(Damage::checksum(&path));
            }
        }
        if contents.end() < synced {
            return Err(contents.lacks(synced));
        }
        Ok((contents, whole as u64))
    }

    fn add_segment(&mut self, segment: u64, bytes: &[u8]) -> Result<usize, Damage> {
        let mut whole = 0;
        // An entry starts with its id, and the rest need not be decoded.
        while let Some(((_, id), length)) =
            record::read::<Stored<LogId>>(&bytes[whole..], self.state.seed)
        {
            if id.index >= self.state.purged.next_index() {
                if id.index != self.end() {
                    return Err(self.lacks(id.index));
                }
                let place = Place { segment, offset: whole as u64, bytes: length as u64 };
                self.places.insert(id.index, place);
            }
            whole += length;
        }
        Ok(whole)
    }

    fn lacks(&self, until: u64) -> Damage {
        let (first, last) = (self.end(), until.saturating_sub(1));
        Damage::new(&self.folder, format_args!("lacks the entries {first} to {last}"))
    }

    pub fn path(&self, segment: u64) -> PathBuf {
        self.folder.join(format!("{segment}{SEGMENT_SUFFIX}"))
    }

    /// The index of the next entry.
    pub fn end(&self) -> u64 {
        let last = self.places.last_key_value();
        last.map_or(self.state.purged.next_index(), |(index, _)| index + 1)
    }

    pub fn read(&self, indexes: Range<u64>) -> io::Result<Vec<Entry>> {
        let (mut open, mut entries) = (None::<(u64, File)>, Vec::new());
        for (_, place) in self.places.range(indexes) {
            let path = self.path(place.segment);
            let file = match &mut open {
                Some((segment, file)) if *segment == place.segment => file,
                _ => &mut open.insert((place.segment, File::open(&path)?)).1,
            };
            let mut bytes = vec![0; place.bytes as usize];
            file.seek(SeekFrom::Start(place.offset))?;
            file.read_exact(&mut bytes)?;
            let stored = record::read::<Stored<Entry>>(&bytes, self.state.seed);
            entries.push(stored.ok_or_else(|| io::Error::other(Damage::checksum(&path)))?.0.1);
        }
        Ok(entries)
    }
}

pub fn read_one<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T, Damage> {
    let path = folder.join(name);
    let bytes = std::fs::read(&path).map_err(|error| Damage::unreadable(&path, &error))?;
    Ok(record::read(&bytes, 0).ok_or_else(|| Damage::checksum(&path))?.0)
}
