//! Keeps the locks of running handlers alive.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use botq_protocol::{Action, Code, Settle, Span, State, Token, limits};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Client;

/// Leaves time to notice a dead connection and replace it before a lease ends.
const RENEWALS_PER_LEASE: u32 = 4;

/// Renews on a task of its own, which a busy handler does not hold up.
pub(super) struct Leases {
    held: Arc<Held>,
    _renewing: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Held(Mutex<HashMap<Token, Lease>>);

struct Lease {
    renewed: Instant,
    lost: CancellationToken,
}

impl Leases {
    pub fn new(client: Client, lease: Span) -> Self {
        let held = Arc::<Held>::default();
        let renewing = tokio::spawn(renew(client, lease.into(), held.clone()));
        Self { held, _renewing: AbortOnDropHandle::new(renewing) }
    }

    /// Starts renewing a lock. The returned signal is raised if it is lost.
    pub fn keep(&self, token: Token) -> CancellationToken {
        let lost = CancellationToken::new();
        self.held.lock().insert(token, Lease { renewed: Instant::now(), lost: lost.clone() });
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
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn renew(client: Client, span: Duration, held: Arc<Held>) {
    loop {
        sleep(span / RENEWALS_PER_LEASE).await;
        let tokens: Vec<Token> = held.lock().keys().copied().collect();
        for tokens in tokens.chunks(limits::ITEMS_PER_CALL) {
            let items = tokens.iter().map(|&token| (token, Action::Extend(None))).collect();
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
