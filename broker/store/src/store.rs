//! Opening and closing the store in a data folder.

pub mod replica;

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use botq_engine::Fault;
use fjall::config::BlockSizePolicy;
use fjall::{Database, KeyspaceCreateOptions, KvSeparationOptions};

use crate::committer::{Ending, Medium};
use crate::disk::Fjall;
use crate::files::{self, Blame};
use crate::folder::{Folder, MARK, STORE};
use crate::key::Table;
use crate::mark::{Mark, Position};
use crate::reclaim::Reclaimer;
use crate::runway::Runway;
use crate::space::Gauge;
use crate::sync::thread::JoinHandle;
use crate::writer::{Listener, Writer};
use crate::{Committer, Disk, OpenError, Space, row};

const MIB: u64 = 1024 * 1024;

#[derive(Debug, Clone)]
pub struct StoreOptions {
    /// The bytes of [`Space::reserve`]; if absent, they follow the size of the disk and the store.
    pub disk_reserve: Option<u64>,
    /// A commit that takes longer is a fault.
    pub commit_timeout: Duration,
    /// How many tables and blob files are kept open for reading; at least 10.
    pub cached_files: usize,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { disk_reserve: None, commit_timeout: Duration::from_secs(60), cached_files: 32 }
    }
}

/// Dropping it finishes the commits that were handed over.
pub struct Store {
    committer: Committer,
    watchdog: Option<JoinHandle<Ending>>,
    reclaimer: Option<(mpsc::Sender<()>, std::thread::JoinHandle<()>)>,
    disk: Arc<Fjall>,
    gauge: Arc<Gauge>,
    database: Database,
    folder: Arc<Folder>,
    on_event: Arc<Listener>,
    /// The least room above its reserve that another replica has.
    spare_elsewhere: Arc<AtomicU64>,
}

impl Store {
    /// Makes the folder and the store if there are none. Refuses a damaged one, and leaves it as it is.
    pub fn open(folder: &Path, options: &StoreOptions) -> Result<Self, OpenError> {
        Self::open_and_reclaim(Arc::new(Folder::lock(folder)?), options)
    }

    fn open_and_reclaim(folder: Arc<Folder>, options: &StoreOptions) -> Result<Self, OpenError> {
        let mut store = Self::open_locked(folder, options)?;
        let reclaimer = Reclaimer {
            database: store.database.clone(),
            latest: Fjall::clone(&store.disk),
            committer: store.committer.clone(),
            gauge: store.gauge.clone(),
        };
        store.reclaimer = Some(reclaimer.start()?);
        Ok(store)
    }

    /// Reclaims no room, as that would compete with a copy for it.
    pub(crate) fn open_locked(
        folder: Arc<Folder>,
        options: &StoreOptions,
    ) -> Result<Self, OpenError> {
        let open = || open_writer(&folder, options);
        let writer = if folder.is_new() {
            folder.create(open)?
        } else {
            files::inspect(&folder).prepare_to_open()?;
            open()?
        };
        let (database, gauge) = (writer.database.clone(), writer.gauge.clone());
        let (disk, on_event) = (Arc::new(writer.latest.clone()), writer.on_event.clone());
        let (committer, watchdog) =
            Committer::start(writer, gauge.clone(), options.commit_timeout)?;
        Ok(Self {
            committer,
            watchdog: Some(watchdog),
            reclaimer: None,
            disk,
            gauge,
            database,
            folder,
            on_event,
            spare_elsewhere: Arc::new(u64::MAX.into()),
        })
    }

    pub fn committer(&self) -> &Committer {
        &self.committer
    }

    /// The latest committed rows. A scan can see part of a commit, so this is for rows that the
    /// reader knows to be settled; others need a [snapshot](Committer::snapshot).
    pub fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    /// Has the committing thread call `listener` after each commit that appended to a chronicle.
    /// Only the first listener counts.
    pub fn on_event(&self, listener: impl Fn() + Send + Sync + 'static) {
        self.on_event.get_or_init(|| Box::new(listener));
    }

    pub fn disk_bytes(&self) -> Result<u64, Fault> {
        // fjall would ask the journal, and so wait for a commit that hangs.
        Ok(self.disk.keyspace.disk_space() + files::journal_bytes(&self.folder.join(STORE))?)
    }

    /// As last measured: it costs no system call.
    pub fn space(&self) -> Space {
        let Space { free, reserve } = self.gauge.read();
        Space {
            free: free.min(reserve.saturating_add(self.spare_elsewhere.load(Relaxed))),
            reserve,
        }
    }

    /// A write was refused for lack of room, so that of deleted rows is wanted back.
    pub fn ask_for_room(&self) {
        self.gauge.note_refusal();
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        let reclaimer = self.reclaimer.take().map(|(_running, thread)| thread);
        self.committer.stop();
        // A panic there has been reported already.
        if let Some(Ok(Ending::Hung)) = self.watchdog.take().map(JoinHandle::join) {
            // The commit may yet write, so the folder stays locked for as long as the process lives.
            std::mem::forget((self.database.clone(), self.folder.clone()));
        } else if let Some(reclaimer) = reclaimer {
            _ = reclaimer.join();
        }
    }
}

fn open_writer(folder: &Folder, options: &StoreOptions) -> Result<Writer, OpenError> {
    let store_folder = folder.join(STORE);
    let blame = Arc::new(Blame::new(&store_folder));
    let database = Database::builder(&store_folder)
        .cache_size(32 * MIB)
        .max_cached_files(Some(options.cached_files))
        // With one worker, a long compaction would hold up flushes and so commits.
        // With two, the first spins on requests for compaction while the second is busy.
        .worker_threads(3)
        .open()
        .map_err(|error| blame.fault(error))?;
    let keyspace =
        database.keyspace("rows", keyspace_options).map_err(|error| blame.fault(error))?;
    let latest = Fjall { keyspace, snapshot: None, blame };
    let last = latest.get(&Table::Commit.key(&[]))?;
    let last = last.map_or(Ok(Position::of_new_store()), |value| row::from_compact(&value))?;
    let mut writer = Writer {
        database,
        latest,
        store_folder,
        gauge: Arc::new(Gauge::new(folder.path().into(), options.disk_reserve)),
        mark: Mark { position: Position { epoch: last.epoch + 1, ..last }, journal: 0 },
        mark_file: File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(MARK))?,
        runway: Runway::new(last.number > 0),
        bytes_since_look: 0,
        commits_since_look: 0,
        on_event: Arc::default(),
    };
    // fjall has synced the journal, and what it recovered from there is about to be shown.
    writer.sync_mark()?;
    Ok(writer)
}

/// One keyspace for all rows: an idle one would pin old journals, and each costs a memtable.
fn keyspace_options() -> KeyspaceCreateOptions {
    KeyspaceCreateOptions::default()
        .max_memtable_size(8 * MIB)
        .data_block_size_policy(BlockSizePolicy::all(8 * 1024))
        // Packs go to blob files, which compaction does not copy.
        .with_kv_separation(Some(KvSeparationOptions::default()))
}
