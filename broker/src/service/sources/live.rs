//! What the readers have seen of Kafka. None of it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use botq_engine::Feed;
use botq_kafka::Address;
use botq_protocol::Time;
use botq_protocol::admin::HeldBack;

#[derive(Clone, Default)]
pub struct Seen {
    /// By partition: where it ended, and when that was so.
    pub ends: BTreeMap<u32, (u64, Time)>,
    pub retrying: Option<String>,
    /// The brokers whose lanes have yet to get the reply to a fetch.
    pub unanswered: BTreeSet<Address>,
    /// By the broker whose records wait.
    pub held_back: BTreeMap<Address, HeldBack>,
}

#[derive(Clone, Default)]
pub struct Live(Arc<Mutex<Seen>>);

/// By source. The entry of one that has stopped stays, for its last lag.
#[derive(Default)]
pub struct Board(Mutex<BTreeMap<Arc<str>, Live>>);

impl Live {
    pub fn lock(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_ends(&self, ends: impl IntoIterator<Item = (u32, u64)>) {
        let now = Time::now();
        self.lock().ends.extend(ends.into_iter().map(|(partition, end)| (partition, (end, now))));
    }
}

impl Board {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Arc<str>, Live>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn seen(&self, feed: &Feed) -> Seen {
        self.lock().get(&feed.name).map(|live| live.lock().clone()).unwrap_or_default()
    }

    /// For a new reader.
    pub fn renew(&self, name: &Arc<str>) -> Live {
        let live = Live::default();
        self.lock().insert(name.clone(), live.clone());
        live
    }

    pub fn retain(&self, keep: impl Fn(&str) -> bool) {
        self.lock().retain(|name, _| keep(name));
    }
}
