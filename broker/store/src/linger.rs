//! Staying awake between the commits of a lone caller.

use std::time::{Duration, Instant};

/// About what a client on the same machine takes to get one reply and make its next call.
const SHORT_GAP: Duration = Duration::from_micros(400);
/// The rows of one call on one item.
const SMALL_BYTES: usize = 1024;
/// So that calls which come seldom, or a lull in a heavy load, never keep the thread awake.
const IN_A_ROW: u32 = 8;

/// Waking a sleeping core can cost as much as the fsync that a lone caller waits for. So while small
/// commits follow each other closely, the committer polls for the next. Under heavier load, polling
/// would only take processor time from those who make the work.
pub(crate) struct Linger {
    idle_since: Instant,
    in_a_row: u32,
}

impl Default for Linger {
    fn default() -> Self {
        Self { idle_since: Instant::now(), in_a_row: 0 }
    }
}

impl Linger {
    /// Notes that work of this size has arrived.
    pub fn busy(&mut self, bytes: usize) {
        let is_lone = bytes <= SMALL_BYTES && self.idle_since.elapsed() < SHORT_GAP;
        self.in_a_row = if is_lone { self.in_a_row.saturating_add(1) } else { 0 };
    }

    /// Notes that it is done.
    pub fn idle(&mut self) {
        self.idle_since = Instant::now();
    }

    /// Whether to poll once more rather than sleep.
    pub fn is_worthwhile(&self) -> bool {
        self.in_a_row >= IN_A_ROW && self.idle_since.elapsed() < SHORT_GAP
    }
}
