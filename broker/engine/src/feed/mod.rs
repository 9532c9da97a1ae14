//! What a queue keeps for each source that feeds it, and for each item that came from one.

mod passed;
mod sieve;

use std::sync::Arc;

use botq_protocol::Time;
use botq_protocol::admin::{
    RecordCounts, RecordInfo, SourceDefinition, SourceError, SourceStart, SourceStatus,
};
pub(crate) use passed::Passed;
use serde::{Deserialize, Serialize};
pub(crate) use sieve::Objection;
pub use sieve::{Decoded, RawRecord, Sieve};

use crate::Originals;

/// A source. It is stored in its queue, so that its offsets share the commit of their items.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feed {
    pub name: Arc<str>,
    pub definition: SourceDefinition,
    pub run: Run,
    /// Grows with each change of `definition` or `run`, and so fences off earlier readers.
    pub epoch: u64,
    pub changed: Time,
    pub changed_by: String,
    /// By partition, the offset that comes next.
    pub cursors: Vec<u64>,
    pub topic: TopicIdentity,
    /// A move that was asked for. Only Kafka can turn it into offsets.
    pub seek: Option<Seek>,
    pub records: RecordCounts,
    pub originals: Originals,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Run {
    Active,
    Inactive,
    Failed(SourceError),
    /// It is kept for the counts of its failed items, which a source of the same name takes over.
    Deleted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Seek {
    To(SourceStart),
    PastLost,
}

/// Whose offsets the cursors are, as far as Kafka tells.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TopicIdentity {
    pub cluster: Option<String>,
    pub id: Option<[u8; 16]>,
}

/// The record that an item was made from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Provenance {
    pub source: Arc<str>,
    pub topic: Arc<str>,
    pub partition: u32,
    pub offset: u64,
    /// Present if the source failed the item.
    pub rejection: Option<Lacks>,
}

/// The parts of a rejected record that were past their limits, and are not kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lacks {
    pub key: bool,
    pub data: bool,
    pub headers: bool,
}

/// All that a partition has from the offset `from` to before `next`.
#[derive(Debug)]
pub struct Consignment {
    pub partition: u32,
    pub from: u64,
    pub next: u64,
    /// With their offsets, ascending.
    pub records: Vec<(u64, Decoded)>,
}

impl Feed {
    pub fn status(&self) -> SourceStatus {
        match self.run {
            Run::Active => SourceStatus::Active,
            Run::Inactive | Run::Deleted => SourceStatus::Inactive,
            Run::Failed(_) => SourceStatus::Error,
        }
    }
}

impl TopicIdentity {
    /// A server that tells less than before contradicts nothing.
    pub fn contradicts(&self, other: &Self) -> bool {
        match (self.id.zip(other.id), self.cluster.as_ref().zip(other.cluster.as_ref())) {
            (Some((one, other)), _) => one != other,
            (None, clusters) => clusters.is_some_and(|(one, other)| one != other),
        }
    }
}

impl From<&Provenance> for RecordInfo {
    fn from(record: &Provenance) -> Self {
        let (source, topic) = (record.source.to_string(), record.topic.to_string());
        Self { source, topic, partition: record.partition, offset: record.offset }
    }
}
