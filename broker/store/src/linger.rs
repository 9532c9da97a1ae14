//! Staying awake between pieces of work that follow each other closely.

use std::time::{Duration, Instant};

/// About what a synced write, or a client's turn-around, takes on a fast machine.
const SHORT_GAP: Duration = Duration::from_micros(400);
/// More than the gaps within one call, so that calls which come seldom never keep a thread awake.
const SHORT_GAPS_IN_A_ROW: u32 = 8;

/// Waking a sleeping core can cost as much as the fsync that the caller waits for. So while work
/// keeps coming, a thread polls for the next piece, yielding to any other that wants the core.
#[derive(Debug)]
pub struct Linger {
    idle_since: Instant,
    short_gaps: u32,
}

impl Default for Linger {
    fn default() -> Self {
        Self { idle_since: Instant::now(), short_gaps: 0 }
    }
}

impl Linger {
    /// Notes that a piece of work has arrived.
    pub fn busy(&mut self) {
        let is_short = self.idle_since.elapsed() < SHORT_GAP;
        self.short_gaps = if is_short { self.short_gaps.saturating_add(1) } else { 0 };
    }

    /// Notes that it is done.
    pub fn idle(&mut self) {
        self.idle_since = Instant::now();
    }

    /// Whether to poll once more rather than sleep.
    pub fn is_worthwhile(&self) -> bool {
        self.short_gaps >= SHORT_GAPS_IN_A_ROW && self.idle_since.elapsed() < SHORT_GAP
    }
}
