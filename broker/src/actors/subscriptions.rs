//! Which of the optional events each queue writes.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock};

use botq_engine::EventTypes;
use botq_protocol::admin::EventType;
use hashbrown::HashMap;

/// A queue's actor compares one number before each command, and looks further only if it moved.
#[derive(Default)]
pub struct Subscriptions {
    version: AtomicU64,
    wanted: RwLock<Wanted>,
}

#[derive(Default)]
struct Wanted {
    everywhere: EventTypes,
    by_queue: HashMap<String, EventTypes>,
}

impl Subscriptions {
    /// Replaces all subscriptions, for every command that a queue begins after this call. Each is
    /// a type, with a queue's name or else for all queues. Types that are always written may be
    /// among them.
    pub fn replace<'a>(&self, all: impl IntoIterator<Item = (EventType, Option<&'a str>)>) {
        let mut wanted = Wanted::default();
        for (kind, queue) in all.into_iter().filter(|&(kind, _)| EventTypes::OPTIONAL.has(kind)) {
            let types = match queue {
                Some(name) => wanted.by_queue.entry(name.into()).or_default(),
                None => &mut wanted.everywhere,
            };
            *types = types.with(kind);
        }
        *self.wanted.write().unwrap_or_else(PoisonError::into_inner) = wanted;
        self.version.fetch_add(1, Ordering::Release);
    }

    /// The types wanted of `queue`, unless nothing was replaced since the version `seen`.
    pub(super) fn since(&self, seen: &mut u64, queue: &str) -> Option<EventTypes> {
        let version = self.version.load(Ordering::Acquire);
        (std::mem::replace(seen, version) != version).then(|| {
            let wanted = self.wanted.read().unwrap_or_else(PoisonError::into_inner);
            wanted.everywhere.union(wanted.by_queue.get(queue).copied().unwrap_or_default())
        })
    }
}
