//! Reads the committed records of a Kafka topic. It retries nothing and remembers no offset.
//!
//! rskafka does the framing, the choice of versions and SASL. Its own consumer is not used, because
//! it hands out aborted records, cannot get past a batch without records, refuses null header
//! values, drops repeated headers, unpacks without a limit, and fetches in a version for which
//! brokers refuse zstd.

mod batch;
mod codec;
mod error;
mod fetch;
mod link;
mod metadata;
#[cfg(test)]
mod tests;

pub use batch::{Record, Records};
pub use error::{Error, Result};
pub use fetch::Fetched;
pub use link::{Address, Cluster, Link, OffsetAt};
pub use metadata::Topic;
pub use rskafka::client::{Credentials, SaslConfig};

/// One reply, and so one batch as it is sent.
pub const REPLY_BYTES: usize = 64 * 1024 * 1024;
/// One batch once it is unpacked.
pub const UNPACKED_BYTES: usize = 256 * 1024 * 1024;
