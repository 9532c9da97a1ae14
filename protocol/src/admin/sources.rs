//! Sources: Kafka topics that feed queues.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ReprocessCounts;
use crate::{Refusal, Time, limits};

crate::names! {
    /// What a record's value must be: JSON, UTF-8 text, or anything.
    #[derive(Default)]
    pub enum SourceFormat { #[default] Json, Text, Bytes }

    pub enum SourceStatus { Active, Inactive, Error }

    /// Why a source is in error.
    pub enum SourceFault {
        /// The broker's configuration file no longer has its connection.
        UnknownConnection,
        /// One side does not accept the other's certificate.
        TlsRefused,
        SignInRefused,
        /// The user may not read the topic.
        NotAuthorized,
        UnknownTopic,
        /// The topic is another than the one that its offsets are of.
        TopicReplaced,
        /// Kafka does not have the offset that comes next.
        OffsetLost,
        /// A batch of records is damaged, too large, or in a format from before Kafka 0.11.
        Unreadable,
        /// The server is too old, or is not Kafka.
        Unsupported,
    }

    /// Why an active source adds nothing for now.
    pub enum HeldBack { QueueFull, LowDisk }
}

/// Where to read from: `earliest`, `latest`, a time, or offsets such as `0:120, 1:88`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum SourceStart {
    #[default]
    Earliest,
    Latest,
    /// The first record with this timestamp or a later one.
    At(Time),
    /// By partition. Those that it does not name keep their place, or begin with the earliest.
    Offsets(BTreeMap<u32, u64>),
}

/// What to read, and what to make of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceDefinition {
    /// The name of a table `[kafka.NAME]` in the broker's configuration file.
    pub connection: String,
    pub topic: String,
    pub queue: String,
    /// Where it begins. It counts only until the source has first reached the topic.
    #[serde(default)]
    pub start: SourceStart,
    #[serde(default)]
    pub format: SourceFormat,
    /// Terms that a record must all fit, such as `header.type=order; data.city!=Graz|Linz`.
    pub filter: Option<String>,
    /// It waits while the queue has this many pending and deferred items.
    #[serde(default = "usual_max_waiting")]
    pub max_waiting: u64,
    /// The name of a header that it adds for bots, with the value `TOPIC/PARTITION/OFFSET`.
    pub record_header: Option<String>,
}

fn usual_max_waiting() -> u64 {
    100_000
}

super::arguments! {
    /// Lists the sources of the queues that the caller sees, by name.
    pub struct ListSources {
        pub queue: Option<String>,
        pub connection: Option<String>,
        pub status: Option<SourceStatus>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// Shows a source, with its place in each partition.
    pub struct GetSource {
        pub name: String,
    }

    /// Makes a source and starts it, or changes the one of this name, which keeps its status and
    /// offsets. Its topic and queue cannot change.
    pub struct SaveSource {
        pub name: String,
        pub source: SourceDefinition,
        /// Check it, and save nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Starts a source that is inactive or in error, where it left off. Needs the role editor on
    /// its queue, and for `from` or `skip_lost` the role admin.
    pub struct StartSource {
        pub name: String,
        /// Go on from here instead. Records that are read again are added again.
        pub from: Option<SourceStart>,
        /// Where Kafka has deleted unread records, go on with the oldest that it has.
        #[serde(default)]
        pub skip_lost: bool,
    }

    /// Stops a source. It adds nothing after the reply.
    pub struct StopSource {
        pub name: String,
    }

    /// Forgets a source and its offsets. Its items stay. Replies with the source as it was.
    pub struct DeleteSource {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Lists the latest records that a source's filter has passed over, newest first.
    pub struct ListPassedOver {
        pub name: String,
        pub partition: Option<u32>,
        /// Such as `120` or `>=100, <200`.
        pub offset: Option<String>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }
}

super::replies! {
    pub struct SourceList {
        pub sources: Vec<Source>,
        pub next: Option<String>,
        /// The names in the configuration file, for an admin of the whole broker.
        pub connections: Vec<String>,
    }

    pub struct Source {
        pub name: String,
        pub source: SourceDefinition,
        pub status: SourceStatus,
        /// When its status or definition last changed.
        pub changed: Time,
        pub changed_by: String,
        pub error: Option<SourceError>,
        /// What it is trying to get past, such as a broker that does not answer.
        pub retrying: Option<String>,
        pub held_back: Option<HeldBack>,
        /// Offsets still to be read, as of `lag_seen`. Absent until Kafka has told of every partition.
        pub lag: Option<u64>,
        pub lag_seen: Option<Time>,
        pub records: RecordCounts,
        /// Of its items that are kept, whether it or a bot failed them.
        pub items: ReprocessCounts,
        /// Not in lists.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub partitions: Vec<SourcePartition>,
    }

    #[derive(PartialEq, Eq)]
    pub struct SourceError {
        pub code: SourceFault,
        /// The cause, and how to go on.
        pub message: String,
    }

    /// Since the source was made.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct RecordCounts {
        /// Became items, the rejected ones included.
        pub added: u64,
        /// Became failed items at once.
        pub rejected: u64,
        pub passed_over: u64,
        /// Offsets that Kafka had deleted, and `skip_lost` went past.
        pub lost: u64,
    }

    pub struct SourcePartition {
        pub partition: u32,
        /// The offset that it reads next.
        pub next: u64,
        pub lag: Option<u64>,
    }

    pub struct PassedOverList {
        pub records: Vec<PassedOver>,
        pub next: Option<String>,
    }

    #[derive(Copy, PartialEq, Eq)]
    pub struct PassedOver {
        pub partition: u32,
        pub offset: u64,
        /// When it was read.
        pub at: Time,
        /// The term that it did not fit, counted from 1 in the filter as it was then.
        pub term: u8,
    }

    /// The Kafka record that an item was made from.
    #[derive(PartialEq, Eq)]
    pub struct RecordInfo {
        pub source: String,
        pub topic: String,
        pub partition: u32,
        pub offset: u64,
    }
}

impl Default for SourceDefinition {
    fn default() -> Self {
        let (connection, topic, queue, start, format, filter, record_header) = Default::default();
        let max_waiting = usual_max_waiting();
        Self { connection, topic, queue, start, format, filter, max_waiting, record_header }
    }
}

impl FromStr for SourceStart {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Refusal::check_limit("the start's size in bytes", text.len(), limits::TEXT_BYTES)?;
        let offsets = || {
            let mut offsets = BTreeMap::new();
            for pair in text.split(',') {
                let (partition, offset) = pair.split_once(':')?;
                let offset = u64::try_from(offset.trim().parse::<i64>().ok()?).ok()?;
                offsets.insert(partition.trim().parse().ok()?, offset).is_none().then_some(())?;
            }
            Some(Self::Offsets(offsets))
        };
        let start = match &*text.trim().to_ascii_lowercase() {
            "earliest" => Some(Self::Earliest),
            "latest" => Some(Self::Latest),
            _ => offsets().or_else(|| text.parse().ok().map(Self::At)),
        };
        start.ok_or_else(|| {
            Refusal::invalid(format!(
                "\"{text:.80}\" is no place to start; give earliest, latest, a time such as \
                 2027-03-09T14:30:00Z, or PARTITION:OFFSET once for each partition, such as 0:120,1:88"
            ))
        })
    }
}

impl fmt::Display for SourceStart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Earliest => f.write_str("earliest"),
            Self::Latest => f.write_str("latest"),
            Self::At(time) => time.fmt(f),
            Self::Offsets(offsets) => {
                let pairs = offsets.iter().map(|(partition, at)| format!("{partition}:{at}"));
                f.write_str(&pairs.collect::<Vec<_>>().join(","))
            }
        }
    }
}

impl TryFrom<String> for SourceStart {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}

impl From<SourceStart> for String {
    fn from(start: SourceStart) -> Self {
        start.to_string()
    }
}

impl fmt::Display for RecordInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, partition {}, offset {}", self.topic, self.partition, self.offset)
    }
}
