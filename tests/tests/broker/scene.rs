//! A broker with one queue, a bot and an admin.

use std::fmt::Debug;

use botq_client::admin::{Counts, Event, GetItem, GetQueue, ItemInfo, ListEvents, QueueInfo};
use botq_client::*;
use botq_tests::{Broker, PATIENCE, eventually};
use serde_json::{Value, json};

pub const QUEUE: &str = "work";
/// Longer than any test's patience, so that what should end early cannot just run out.
pub const LONG: Span = Span::minutes(5);
pub const BRIEF: Span = Span::millis(50);
pub const MIB: usize = 1024 * 1024;

pub struct Scene {
    pub broker: Broker,
    pub bot: Client,
    pub admin: Client,
}

impl Scene {
    pub async fn new() -> Self {
        Self::with(json!({})).await
    }

    pub async fn with(settings: Value) -> Self {
        let broker = Broker::start().await;
        broker.create_queue(QUEUE, settings).await;
        Self { bot: broker.client().await, admin: broker.admin().await, broker }
    }

    pub async fn add(&self, item: NewItem) -> u64 {
        self.bot.add(QUEUE, item).await.unwrap().id().unwrap()
    }

    /// Adds `count` copies of `item`.
    pub async fn fill(&self, item: NewItem, count: usize) {
        let per_call = (16 * MIB / (item.data.len() + 1)).min(limits::ITEMS_PER_CALL);
        for first in (0..count).step_by(per_call) {
            let items = vec![item.clone(); per_call.min(count - first)];
            self.bot.add_many(QUEUE, items).await.unwrap();
        }
    }

    /// The next item, as soon as there is one.
    pub async fn take(&self) -> LockedItem {
        self.take_for(LONG).await
    }

    pub async fn take_for(&self, lease: Span) -> LockedItem {
        self.bot.lock(lock().wait(PATIENCE).lease(lease)).await.unwrap().items.remove(0)
    }

    pub async fn ids(&self, lock: Lock) -> Vec<u64> {
        self.bot.lock(lock).await.unwrap().items.iter().map(|item| item.id).collect()
    }

    pub async fn reason(&self, lock: Lock) -> Option<EmptyReason> {
        self.bot.lock(lock).await.unwrap().reason
    }

    pub async fn item(&self, id: u64) -> ItemInfo {
        self.admin.call(GetItem { queue: QUEUE.into(), id }).await.unwrap()
    }

    /// The item's history as `event` or `event:outcome`.
    pub async fn history(&self, id: u64) -> Vec<String> {
        let entries = self.item(id).await.history.into_iter();
        let brief = |event, outcome| format!("{event}:{outcome}");
        entries.map(|it| it.outcome.map_or(it.event.clone(), |end| brief(it.event, end))).collect()
    }

    pub async fn info(&self) -> QueueInfo {
        self.admin.call(GetQueue { queue: QUEUE.into() }).await.unwrap()
    }

    /// The queue's events of the types in a list such as `queue_paused,queue_resumed`.
    pub async fn events(&self, types: &str) -> Vec<Event> {
        let (kind, queue) = (Some(types.into()), Some(QUEUE.into()));
        self.admin.call(ListEvents { kind, queue, ..ListEvents::default() }).await.unwrap().events
    }

    pub async fn counts(&self) -> Counts {
        self.info().await.counts
    }

    pub async fn until_state(&self, id: u64, state: State) {
        let what = format!("item {id} is {state}");
        eventually(&what, async || self.item(id).await.state == state).await;
    }

    pub async fn until_waiting(&self, locks: u64) {
        eventually("so many locks wait", async || self.info().await.waiting_locks == locks).await;
    }

    /// Completes `count` items, waiting for them if need be, and gives their ids in order.
    pub async fn drain(&self, count: usize) -> Vec<u64> {
        let mut ids = Vec::new();
        while ids.len() < count {
            let max = (count - ids.len()).min(limits::ITEMS_PER_CALL) as u32;
            let items = self.bot.lock(lock().max(max).wait(PATIENCE)).await.unwrap().items;
            assert!(!items.is_empty(), "only {} of {count} items came", ids.len());
            ids.extend(items.iter().map(|item| item.id));
            let receipts = self.bot.complete_many(items.iter().map(|item| item.token)).await;
            assert!(receipts.unwrap().iter().all(Result::is_ok));
        }
        ids
    }

    /// A figure in kB from the broker's `/proc/PID/status`, in bytes.
    #[cfg(target_os = "linux")]
    pub fn memory(&self, field: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.broker.pid()));
        let status = status.unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() * 1024
    }
}

pub fn lock() -> Lock {
    Lock::new(QUEUE)
}

pub fn plain() -> NewItem {
    NewItem::new("{}")
}

pub fn failure(kind: FailureKind) -> Failure {
    Failure { kind, reason: format!("a {kind} failure") }
}

/// Asserts the refusal's code, and that its message holds `words`.
#[track_caller]
pub fn refused<T: Debug>(outcome: Result<T>, code: Code, words: &str) {
    let fits = |error: &Error| error.code() == Some(code) && error.to_string().contains(words);
    assert!(outcome.as_ref().is_err_and(fits), "expected {code} with {words:?}: {outcome:.300?}");
}

/// `usual`, or `full` if `BOTQ_FULL_SIZE` is set.
pub fn size(usual: usize, full: usize) -> usize {
    if std::env::var_os("BOTQ_FULL_SIZE").is_some() { full } else { usual }
}
