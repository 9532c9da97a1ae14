use std::sync::Arc;
use std::time::Duration;

use botq_store::{Budget, Charge};
use tokio::sync::Notify;

const CONNECTION_BYTES: usize = 64 * 1024 * 1024;
/// What a connection can have under way however much the others have, so that none is starved.
const RESERVED_BYTES: usize = 256 * 1024;
/// A lock gets its first item even if that does not fit, until all connections hold this much.
const OVERDRAWN_BYTES: usize = 256 * 1024 * 1024;
/// Connections do not tell each other of freed memory, since it is so seldom waited for.
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Memory for replies that one connection has not taken yet. One that stops reading runs out of
/// room, and is handed no further items.
#[derive(Clone)]
pub struct Room {
    budget: Budget,
    all_replies: Budget,
    freed: Arc<Notify>,
}

impl Room {
    pub fn within(all_replies: &Budget) -> Self {
        let budget = all_replies.share(CONNECTION_BYTES);
        Self { budget, all_replies: all_replies.clone(), freed: Arc::default() }
    }

    pub fn left(&self) -> usize {
        self.budget.left().max(RESERVED_BYTES.saturating_sub(self.budget.used()))
    }

    pub fn is_overdrawn(&self) -> bool {
        self.all_replies.used() >= OVERDRAWN_BYTES
    }

    /// Ends when there is room for an item of any size.
    pub async fn available_for_any(&self) {
        self.available().await;
        while self.is_overdrawn() {
            tokio::time::sleep(CHECK_EVERY).await;
        }
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        self.budget.charge(bytes)
    }

    /// For the connection to call when it has sent replies.
    pub fn notify_freed(&self) {
        self.freed.notify_waiters();
    }

    pub async fn available(&self) {
        loop {
            let freed = self.freed.notified();
            if self.left() > 0 {
                return;
            }
            freed.await;
        }
    }
}
