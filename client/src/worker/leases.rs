//! Keeps the locks of running handlers alive.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use botq_protocol::{Action, Code, LockedItem, Settle, Span, State, Time, Token, limits};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Client;

/// Leaves time to notice a dead connection and replace it before a lease ends.
const RENEWALS_PER_LEASE: u32 = 4;
/// Keeps a tiny lease from making a busy loop.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);

/// Renews on a task of its own, which a busy handler does not hold up.
pub(super) struct Leases {
    held: Arc<Held>,
    _renewing: AbortOnDropHandle<()>,
}

struct Held {
    span: Duration,
    leases: Mutex<HashMap<Token, Lease>>,
    renew_now: Notify,
}

struct Lease {
    renewed: Instant,
    lost: CancellationToken,
}

impl Leases {
    pub fn new(client: Client, lease: Span) -> Self {
        let held = Arc::new(Held {
            span: lease.into(),
            leases: Mutex::default(),
            renew_now: Notify::new(),
        });
        let renewing = tokio::spawn(renew(client, held.clone()));
        Self { held, _renewing: AbortOnDropHandle::new(renewing) }
    }

    /// Starts renewing a lock. The returned signal is raised if it is lost.
    pub fn keep(&self, item: &LockedItem) -> CancellationToken {
        let lost = CancellationToken::new();
        self.held.lock().insert(item.token, Lease { renewed: Instant::now(), lost: lost.clone() });
        // An outage can hold up a lock's reply for most of its lease.
        if Duration::from(item.lease_ends.since(Time::now())) < self.held.span / 2 {
            self.held.renew_now.notify_one();
        }
        lost
    }

    pub fn forget(&self, token: Token) {
        self.held.lock().remove(&token);
    }
}

impl Drop for Leases {
    /// Work that outlives the worker, as on a blocking thread, has no lease to count on.
    fn drop(&mut self) {
        self.held.lock().values().for_each(|lease| lease.lost.cancel());
    }
}

impl Held {
    fn lock(&self) -> MutexGuard<'_, HashMap<Token, Lease>> {
        self.leases.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn renew(client: Client, held: Arc<Held>) {
    let (span, mut asked) = (held.span, Instant::now());
    let extend = |token: &Token| (*token, Action::Extend(Some(span.into())));
    loop {
        // Counted from the asking, since a late answer may tell of a renewal that is already old.
        let pause = (span / RENEWALS_PER_LEASE).saturating_sub(asked.elapsed());
        let _ = timeout(pause.max(SHORTEST_PAUSE), held.renew_now.notified()).await;
        asked = Instant::now();
        let tokens: Vec<Token> = held.lock().keys().copied().collect();
        for tokens in tokens.chunks(limits::ITEMS_PER_CALL) {
            let items = tokens.iter().map(extend).collect();
            let answers = client.settle(Settle { items, next: None }).await;
            let answers = answers.map(|settled| settled.items).unwrap_or_default();
            let mut held = held.lock();
            for (index, token) in tokens.iter().enumerate() {
                let Some(lease) = held.get_mut(token) else { continue };
                match answers.get(index) {
                    Some(Ok(receipt)) if receipt.state == State::Locked => {
                        lease.renewed = Instant::now();
                        continue;
                    }
                    Some(Ok(_)) => {}
                    Some(Err(refusal)) if is_lost(refusal.code) => {}
                    // With no word on the lock, it is good for as long as its last lease.
                    _ if lease.renewed.elapsed() < span => continue,
                    _ => {}
                }
                lease.lost.cancel();
                held.remove(token);
            }
        }
    }
}

/// Whether a refusal of a holder's call means that it holds nothing any more.
pub(super) fn is_lost(code: Code) -> bool {
    matches!(code, Code::LockLost | Code::UnknownQueue | Code::NotFound)
}
