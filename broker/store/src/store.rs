//! Opening and closing the store in a data folder.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use botq_engine::Fault;
use fjall::config::BlockSizePolicy;
use fjall::{Database, KeyspaceCreateOptions, KvSeparationOptions};

use crate::committer::Position;
use crate::disk::{Fjall, fault};
use crate::key::Table;
use crate::{Committer, Disk, row};

const MIB: u64 = 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the data folder {} is in use by another broker; stop that one, or choose another folder", .0.display())]
    InUse(PathBuf),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// Dropping it finishes the commits that were handed over.
pub struct Store {
    committer: Committer,
    thread: Option<JoinHandle<()>>,
    disk: Arc<Fjall>,
    database: Database,
    _lock: File,
}

impl Store {
    /// Where in the data folder the rows are.
    pub const FOLDER: &str = "store";

    /// `folder` must exist.
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        let lock = File::create(folder.join("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse(folder.into()),
            TryLockError::Error(error) => error.into(),
        })?;
        let database = Database::builder(folder.join(Self::FOLDER))
            .cache_size(32 * MIB)
            // With one worker, a long compaction would hold up flushes and so commits.
            // With two, the first spins on requests for compaction while the second is busy.
            .worker_threads(3)
            .open()
            .map_err(fault)?;
        let keyspace = database.keyspace("rows", keyspace_options).map_err(fault)?;
        let disk = Arc::new(Fjall { keyspace: keyspace.clone(), snapshot: None });
        let last = disk.get(&Table::Commit.key(&[]))?;
        let last = last.map_or(Ok(Position::default()), |value| row::from_compact(&value))?;
        let (committer, thread) = Committer::start(database.clone(), keyspace, last)?;
        Ok(Self { committer, thread: Some(thread), disk, database, _lock: lock })
    }

    pub fn committer(&self) -> &Committer {
        &self.committer
    }

    /// The latest committed rows. A scan can see part of a commit, so this is for rows that the
    /// reader knows to be settled; others need a [snapshot](Committer::snapshot).
    pub fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    pub fn disk_bytes(&self) -> Result<u64, Fault> {
        self.database.disk_space().map_err(fault)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.committer.stop();
        if let Some(thread) = self.thread.take() {
            // A panic there has been reported already.
            let _ = thread.join();
        }
    }
}

/// One keyspace for all rows: an idle one would pin old journals, and each costs a memtable.
fn keyspace_options() -> KeyspaceCreateOptions {
    KeyspaceCreateOptions::default()
        .max_memtable_size(16 * MIB)
        .data_block_size_policy(BlockSizePolicy::all(8 * 1024))
        // Packs go to blob files, which compaction does not copy.
        .with_kv_separation(Some(KvSeparationOptions::default()))
}
