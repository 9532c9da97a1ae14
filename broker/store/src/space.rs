//! The free disk space, measured now and then so that a request need only read a number.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// For what fjall has taken in and has yet to flush, and for one compaction of tables.
const USUAL_RESERVE: u64 = 512 * 1024 * 1024;
/// A compaction copies what is live, at most three quarters, of a quarter of the blob files.
pub(crate) const SHARE_COMPACTED: u64 = 5;

#[derive(Debug, Clone, Copy)]
pub struct Space {
    pub free: u64,
    /// What adds must leave free, so that all else can go on.
    pub reserve: u64,
}

pub(crate) struct Gauge {
    folder: PathBuf,
    chosen_reserve: Option<u64>,
    free: AtomicU64,
    capacity: AtomicU64,
    stored: AtomicU64,
    has_deleted: AtomicBool,
    has_refused: AtomicBool,
}

impl Gauge {
    pub fn new(folder: PathBuf, chosen_reserve: Option<u64>) -> Self {
        let [free, capacity, stored] = [u64::MAX, 0, 0].map(AtomicU64::new);
        // What was deleted before this start is not known.
        let [has_deleted, has_refused] = [true, false].map(AtomicBool::new);
        Self { folder, chosen_reserve, free, capacity, stored, has_deleted, has_refused }
    }

    /// A file system that cannot tell its size is taken to have room.
    pub fn measure(&self) {
        if let Some(disk) = fs4::statvfs(&self.folder).ok().filter(|disk| disk.total_space() > 0) {
            self.free.store(disk.available_space(), Relaxed);
            self.capacity.store(disk.total_space(), Relaxed);
        }
    }

    /// The bytes in tables and blob files.
    pub fn set_stored(&self, bytes: u64) {
        self.stored.store(bytes, Relaxed);
    }

    pub fn note_deletion(&self) {
        self.has_deleted.store(true, Relaxed);
    }

    pub fn note_refusal(&self) {
        self.has_refused.store(true, Relaxed);
    }

    /// True if room is short, and rows have been deleted since this was last true.
    pub fn take_need_to_reclaim(&self) -> bool {
        let Space { free, reserve } = self.read();
        let is_short = self.has_refused.swap(false, Relaxed) || free <= reserve;
        is_short && self.has_deleted.swap(false, Relaxed)
    }

    pub fn read(&self) -> Space {
        let usual = || {
            USUAL_RESERVE.min(self.capacity.load(Relaxed) / 2)
                + self.stored.load(Relaxed) / SHARE_COMPACTED
        };
        Space { free: self.free.load(Relaxed), reserve: self.chosen_reserve.unwrap_or_else(usual) }
    }
}
