//! What replication needs of a store: a leader's view of it, and its replacement by a snapshot.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use botq_engine::Fault;
use xxhash_rust::xxh3::Xxh3;

use super::{Store, StoreOptions};
use crate::committer::Medium;
use crate::disk::{Fjall, everything};
use crate::folder::Folder;
use crate::key::Table;
use crate::writer::Listener;
use crate::{Chronicle, Committer, Disk, OpenError, Slice, Space, Write};

const TIME_FOR_READERS: Duration = Duration::from_secs(60);

/// The row that makes a store a cluster's member. Its content is the cluster's affair.
pub fn standing(disk: &dyn Disk) -> Result<Option<Slice>, Fault> {
    disk.get(&Table::Replica.key(&[]))
}

pub fn put_standing(value: Slice) -> Write {
    Write::put(Table::Replica.key(&[]), value)
}

/// Makes the store a single node's.
pub fn leave() -> Write {
    Write::delete(Table::Replica.key(&[]))
}

/// The rows that all replicas share.
pub fn rows(disk: &dyn Disk) -> impl Iterator<Item = Result<(Slice, Slice), Fault>> + use<> {
    let is_own = |key: &Slice| [Table::Commit as u8, Table::Replica as u8].contains(&key[0]);
    disk.rows(everything()).filter(move |row| !row.as_ref().is_ok_and(|(key, _)| is_own(key)))
}

pub fn digest(disk: &dyn Disk) -> Result<String, Fault> {
    let mut hasher = Xxh3::new();
    for row in rows(disk) {
        for field in <[Slice; 2]>::from(row?) {
            hasher.update(&(field.len() as u64).to_le_bytes());
            hasher.update(&field);
        }
    }
    Ok(format!("{:032x}", hasher.digest128()))
}

impl Store {
    /// Refuses a folder without a store, or with another user's.
    pub fn open_existing(folder: &std::path::Path) -> Result<Self, OpenError> {
        Self::open_locked(Arc::new(Folder::lock_existing(folder)?), &StoreOptions::default())
    }

    /// The same rows under a committer of their own, which hands each commit to `replicate`. That
    /// returns once the commit has come back through the cluster, and is in this store.
    pub fn for_leader(
        &self,
        replicate: impl FnMut(Vec<Write>) -> Result<(), Fault> + Send + 'static,
    ) -> io::Result<Self> {
        let on_event = Arc::<Listener>::default();
        let medium = Replicated {
            replicate,
            database: self.database.clone(),
            latest: Fjall::clone(&self.disk),
            commits: self.committer.stats().commits,
            on_event: on_event.clone(),
        };
        // Waiting for other nodes is no fault of this one's disk, which has its own watchdog.
        let (committer, watchdog) = Committer::start(medium, self.gauge.clone(), Duration::MAX)?;
        Ok(Self {
            committer,
            watchdog: Some(watchdog),
            reclaimer: None,
            disk: self.disk.clone(),
            gauge: self.gauge.clone(),
            database: self.database.clone(),
            folder: self.folder.clone(),
            on_event,
            spare_elsewhere: Arc::new(u64::MAX.into()),
        })
    }

    /// For the room that the fullest other replica has above its reserve. [`space`](Self::space) shows
    /// no more than that.
    pub fn spare_elsewhere(&self) -> Arc<AtomicU64> {
        self.spare_elsewhere.clone()
    }

    /// An empty store beside this one. There can be only one at a time.
    pub fn begin_successor(&self, options: &StoreOptions) -> Result<Successor, OpenError> {
        self.folder.discard_copy()?;
        let store = Self::open_locked(Arc::new(Folder::lock(&self.folder.copy_path())?), options)?;
        Ok(Successor { store: Some(store), folder: self.folder.clone() })
    }

    /// After a crash in this, the next start has the old store or finishes the swap.
    pub fn give_way(
        self,
        mut successor: Successor,
        options: &StoreOptions,
    ) -> Result<Self, OpenError> {
        // Every reader holds this. A late one would delete files whose names are the successor's by then.
        let (readers, began) = (Arc::downgrade(&self.disk.blame), Instant::now());
        drop((self, successor.store.take()));
        while readers.strong_count() > 0 {
            if began.elapsed() > TIME_FOR_READERS {
                return Err(
                    Fault("the store is still in use, and cannot be replaced".into()).into()
                );
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        successor.folder.adopt_copy()?;
        Self::open_and_reclaim(successor.folder.clone(), options)
    }
}

/// A store that is being filled to take another's place. Dropping it deletes it.
pub struct Successor {
    store: Option<Store>,
    folder: Arc<Folder>,
}

impl Successor {
    /// Stops at the reserve, which the store in use needs.
    pub fn commit(&self, writes: Vec<Write>) -> Result<(), Fault> {
        let store = self.store.as_ref().expect("it is open until it is given away or dropped");
        let Space { free, reserve } = store.space();
        if free <= reserve {
            return Err(Fault("the disk has no room for a snapshot above its reserve".into()));
        }
        store.committer.commit_and_wait(writes)
    }
}

impl Drop for Successor {
    fn drop(&mut self) {
        self.store = None;
        // What is left goes at the next start.
        _ = self.folder.discard_copy();
    }
}

struct Replicated<F> {
    replicate: F,
    database: fjall::Database,
    latest: Fjall,
    commits: u64,
    on_event: Arc<Listener>,
}

impl<F: FnMut(Vec<Write>) -> Result<(), Fault> + Send + 'static> Medium for Replicated<F> {
    fn commits(&self) -> u64 {
        self.commits
    }

    /// Events travel without their ids, which each replica's own committer gives alike.
    fn write_synced(&mut self, writes: &mut Vec<Write>) -> Result<(), Fault> {
        let has_events = writes.iter().any(|write| {
            Chronicle::Events.is_appended_by(write) || Chronicle::Audit.is_appended_by(write)
        });
        (self.replicate)(std::mem::take(writes))?;
        self.commits += 1;
        if has_events && let Some(listener) = self.on_event.get() {
            listener();
        }
        Ok(())
    }

    fn write_mark(&mut self) -> Result<(), Fault> {
        Ok(())
    }

    fn sync_mark(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn snapshot(&self) -> Arc<dyn Disk> {
        Arc::new(Fjall { snapshot: Some(self.database.snapshot()), ..self.latest.clone() })
    }
}
