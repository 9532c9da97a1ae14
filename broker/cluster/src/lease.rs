//! What lets a leader answer reads without asking the others.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use botq_engine::Fault;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const PAUSE: Duration = Duration::from_millis(25);

/// The time until which no other node can have become the leader.
pub struct Lease {
    began: Instant,
    until_micros: AtomicU64,
    lost: CancellationToken,
}

impl Lease {
    /// One that does not hold yet.
    pub(crate) fn new() -> Self {
        Self { began: Instant::now(), until_micros: 0.into(), lost: CancellationToken::new() }
    }

    /// It reads the clock, so it is right at once in a process that was suspended.
    pub fn holds(&self) -> bool {
        self.began.elapsed() < Duration::from_micros(self.until_micros.load(Ordering::Acquire))
    }

    /// Waits until the lease holds, or never will again.
    pub async fn confirm(&self) -> Result<(), Fault> {
        while !self.holds() {
            self.lost.run_until_cancelled(sleep(PAUSE)).await.ok_or_else(Fault::deposed)?;
        }
        Ok(())
    }

    pub(crate) fn extend(&self, until: Instant) {
        let micros = until.saturating_duration_since(self.began).as_micros() as u64;
        self.until_micros.fetch_max(micros, Ordering::Release);
    }

    pub(crate) fn end(&self) {
        self.until_micros.store(0, Ordering::Release);
        self.lost.cancel();
    }
}
