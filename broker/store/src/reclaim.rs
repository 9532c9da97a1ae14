//! Giving the room of deleted rows back to a disk that is nearly full.
//!
//! fjall compacts only as writes come in, and below the reserve the large ones are refused.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use botq_engine::Fault;
use lsm_tree::AbstractTree;

use crate::disk::Fjall;
use crate::key::Table;
use crate::space::{Gauge, SHARE_COMPACTED};
use crate::{Committer, Write};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// A pass rewrites every table, so passes get a tenth of the time at most.
const PAUSE_PER_PASS: u32 = 9;
/// Left free for the commits that go on meanwhile.
const SPARE_BYTES: u64 = 16 * 1024 * 1024;
const FLUSH_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Reclaimer {
    pub database: fjall::Database,
    pub latest: Fjall,
    pub committer: Committer,
    pub gauge: Arc<Gauge>,
}

/// Why a pass ended early.
enum Halt {
    NoRoom,
    Stopped,
    Failed(Fault),
}

impl Reclaimer {
    /// The thread ends once the sender is dropped.
    pub fn start(self) -> io::Result<(Sender<()>, JoinHandle<()>)> {
        let (running, stop) = mpsc::channel();
        let thread = thread::Builder::new().name("botq-reclaim".into());
        Ok((running, thread.spawn(move || self.run(&stop))?))
    }

    fn run(&self, stop: &Receiver<()>) {
        let mut pause = SHORTEST_PAUSE;
        while sleep(stop, pause).is_ok() {
            let started = Instant::now();
            if self.gauge.take_need_to_reclaim() {
                match self.pass(stop) {
                    Ok(()) => {}
                    Err(Halt::NoRoom) => self.gauge.note_deletion(),
                    Err(Halt::Stopped) => return,
                    Err(Halt::Failed(fault)) => return self.committer.fail(fault),
                }
            }
            pause = SHORTEST_PAUSE.max(started.elapsed() * PAUSE_PER_PASS);
        }
    }

    fn pass(&self, stop: &Receiver<()>) -> Result<(), Halt> {
        let (keyspace, first_sequence) = (&self.latest.keyspace, self.database.seqno());
        self.flush(stop)?;
        if self.database.supervisor.snapshot_tracker.get_seqno_safe_to_gc() < first_sequence {
            // A snapshot, such as a backup's, still needs the deleted rows.
            self.gauge.note_deletion();
        }
        // One compaction finds out which blob files are dead, and the next drops them.
        for _ in 0..2 {
            self.require_room_to_compact()?;
            keyspace.major_compact().map_err(|error| self.failed(error))?;
            self.flush(stop)?;
            if keyspace.fragmented_blob_bytes() == 0 {
                break;
            }
        }
        self.gauge.set_stored(keyspace.disk_space());
        self.gauge.measure();
        Ok(())
    }

    /// fjall lets go of old rows and files when it seals a memtable, which must not be empty. So a
    /// commit comes first, whose one row the writer replaces with its position.
    fn flush(&self, stop: &Receiver<()>) -> Result<(), Halt> {
        let keyspace = &self.latest.keyspace;
        self.require(keyspace.tree.active_memtable().size())?;
        let nothing = Write::put(Table::Commit.key(&[]), [].into());
        self.committer.commit_and_wait(vec![nothing]).map_err(|_| Halt::Stopped)?;
        keyspace.rotate_memtable().map_err(|error| self.failed(error))?;
        // fjall's own wait never ends if the flush fails.
        while keyspace.tree.sealed_memtable_count() > 0 {
            sleep(stop, FLUSH_POLL)?;
        }
        Ok(())
    }

    /// As if it found nothing to drop: running out of room would stop all writes.
    fn require_room_to_compact(&self) -> Result<(), Halt> {
        let keyspace = &self.latest.keyspace;
        let version = keyspace.tree.current_version();
        let tables: u64 = version.iter_tables().map(|table| table.metadata.file_size).sum();
        self.require(tables + keyspace.disk_space().saturating_sub(tables) / SHARE_COMPACTED)
    }

    fn require(&self, bytes: u64) -> Result<(), Halt> {
        self.gauge.measure();
        if self.gauge.read().free > bytes + SPARE_BYTES { Ok(()) } else { Err(Halt::NoRoom) }
    }

    fn failed(&self, error: fjall::Error) -> Halt {
        Halt::Failed(self.latest.blame.fault(error))
    }
}

fn sleep(stop: &Receiver<()>, time: Duration) -> Result<(), Halt> {
    match stop.recv_timeout(time) {
        Err(RecvTimeoutError::Timeout) => Ok(()),
        _ => Err(Halt::Stopped),
    }
}
