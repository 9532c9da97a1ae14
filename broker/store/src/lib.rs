//! botq's stored format, and the one thread that makes writes durable.
//!
//! A queue's [`QueueStore`] gathers what its engine records, and seals it into a few packed rows.
//! The [`Committer`] merges the rows of all queues into one synced fjall batch. Everything but the
//! committer reads through [`Disk`], so it runs as well on a snapshot or in a simulation.

pub mod backup;
pub mod batches;
mod budget;
mod cache;
pub mod catalog;
mod chronicle;
mod committer;
pub mod copy;
mod disk;
mod documents;
mod files;
mod folder;
pub mod key;
mod linger;
mod log;
mod mark;
#[cfg(all(test, feature = "loom"))]
mod models;
mod pack;
mod page;
mod queue_store;
mod reader;
mod reclaim;
mod recover;
pub mod row;
mod runway;
pub mod salvage;
mod space;
mod store;
mod sync;
pub mod verify;
mod writer;

pub use budget::{Budget, Charge};
pub use chronicle::Chronicle;
pub use committer::{CommitStats, Committer};
pub use disk::{Disk, MemoryDisk, Slice, Write};
pub use documents::Documents;
pub use files::{Damage, numbered_files};
pub use folder::{OpenError, make_private, sync_folder};
pub use page::Page;
pub use queue_store::{Flush, QueueStore};
pub use reader::Reader;
pub use recover::recover_queues;
pub use space::Space;
pub use store::{Store, StoreOptions, replica};

/// A queue's engine over its stored rows.
pub type StoredQueue = botq_engine::Queue<QueueStore>;
