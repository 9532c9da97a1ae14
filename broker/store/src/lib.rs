//! botq's stored format, and the one thread that makes writes durable.
//!
//! A queue's [`QueueStore`] gathers what its engine records, and seals it into a few packed rows.
//! The [`Committer`] merges the rows of all queues into one synced fjall batch. Everything but the
//! committer reads through [`Disk`], so it runs as well on a snapshot or in a simulation.

pub mod batches;
mod budget;
mod cache;
pub mod catalog;
mod committer;
mod disk;
pub mod key;
mod linger;
mod log;
mod pack;
mod page;
mod queue_store;
mod reader;
mod recover;
pub mod row;
mod store;
pub mod views;

pub use budget::{Budget, Charge};
pub use committer::{CommitStats, Committer};
pub use disk::{Disk, MemoryDisk, Slice, Write};
pub use linger::Linger;
pub use page::Page;
pub use queue_store::{Flush, QueueStore};
pub use reader::Reader;
pub use recover::recover_queues;
pub use store::{OpenError, Store};

/// A queue's engine over its stored rows.
pub type StoredQueue = botq_engine::Queue<QueueStore>;
