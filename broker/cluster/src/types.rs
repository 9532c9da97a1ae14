//! What the log holds, and openraft's types for it.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use botq_store::Write;
use openraft::EntryPayload;
use openraft::type_config::alias;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

openraft::declare_raft_types!(pub Types: D = Command, R = (), Node = Peer);

pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type LeaderId = alias::LeaderIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
pub type Metrics = openraft::RaftMetrics<Types>;
pub type Raft = openraft::Raft<Types, crate::machine::Machine>;
/// The last entry that a store has applied, and the members as of then.
pub type Standing = alias::SnapshotMetaOf<Types>;

/// The names and texts of the small files beside the store that all nodes need alike.
pub type SharedFiles = Vec<(String, String)>;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Peer {
    pub address: String,
    /// The member that leaves when this one gets its vote.
    pub replaces: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    Commit(Arc<Rows>),
    /// Each replica keeps its rows as they are at this entry, to be asked for their digest.
    Compare,
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

#[derive(Default)]
pub struct Rows(pub Vec<Write>);

impl Rows {
    /// Roughly, in memory or encoded.
    pub fn size(&self) -> usize {
        self.0.iter().map(|write| write.size() + 8).sum()
    }
}

/// Users' data stays out of logs.
impl fmt::Debug for Rows {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} rows", self.0.len())
    }
}

impl Serialize for Rows {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        /// A plain slice would be written a byte at a time.
        struct Bytes<'a>(&'a [u8]);

        impl Serialize for Bytes<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(self.0)
            }
        }

        let rows = self.0.iter().map(|row| (Bytes(&row.key), row.value.as_deref().map(Bytes)));
        serializer.collect_seq(rows)
    }
}

impl<'de> Deserialize<'de> for Rows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rows = Vec::<(&[u8], Option<&[u8]>)>::deserialize(deserializer)?.into_iter();
        Ok(Self(
            rows.map(|(key, value)| Write { key: key.into(), value: value.map(Into::into) })
                .collect(),
        ))
    }
}

pub fn rows_of(entry: &Entry) -> Option<&Rows> {
    match &entry.payload {
        EntryPayload::Normal(Command::Commit(rows)) => Some(rows),
        _ => None,
    }
}

pub fn size_of_entry(entry: &Entry) -> usize {
    64 + rows_of(entry).map_or(0, Rows::size)
}

pub fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::to_io(value, out).expect("the types are plain data, and a Vec takes any write");
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
