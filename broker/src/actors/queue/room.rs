use std::sync::Arc;

use botq_store::{Budget, Charge};
use tokio::sync::Notify;

const CONNECTION_BYTES: usize = 64 * 1024 * 1024;
/// What a connection can have under way however much the others have, so that none is starved.
const RESERVED_BYTES: usize = 256 * 1024;

/// Memory for replies that one connection has not taken yet. One that stops reading runs out of
/// room, and is handed no further items.
#[derive(Clone)]
pub struct Room {
    budget: Budget,
    freed: Arc<Notify>,
}

impl Room {
    pub fn within(all_replies: &Budget) -> Self {
        Self { budget: all_replies.share(CONNECTION_BYTES), freed: Arc::default() }
    }

    pub fn left(&self) -> usize {
        self.budget.left().max(RESERVED_BYTES.saturating_sub(self.budget.used()))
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
