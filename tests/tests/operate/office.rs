//! A broker with the queue `q`, and short ways to fill it and to act on it.

use std::path::Path;

use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::*;
use botq_tests::Broker;
use serde_json::{Value, json};

use crate::caller::Caller;

pub struct Office {
    pub broker: Broker,
    pub admin: Client,
    pub api: Caller,
}

pub fn ids(ids: impl IntoIterator<Item = u64>) -> Selection {
    let ids = Some(Vec::from_iter(ids)).filter(|ids| !ids.is_empty());
    Selection { queue: "q".into(), ids, ..Selection::default() }
}

pub fn matching(name: &str, text: &str) -> Selection {
    Selection { filter: Filter::default().with(name, text).unwrap(), ..ids([]) }
}

pub fn plain() -> NewItem {
    NewItem::new("{}")
}

pub fn fail(reason: &str) -> Action {
    Action::Fail(Failure { kind: FailureKind::Business, reason: reason.into() })
}

/// Every file below `folder`. Some may be gone by their turn.
pub fn visit_files(folder: &Path, visit: &mut impl FnMut(&Path)) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.path() {
            path if path.is_dir() => visit_files(&path, visit),
            path => visit(&path),
        }
    }
}

impl Office {
    pub async fn open(settings: Value) -> Self {
        let broker = Broker::start().await;
        broker.create_queue("q", settings).await;
        let api = Caller::new(&broker).token(broker.admin_token());
        Self { admin: broker.admin().await, api, broker }
    }

    pub async fn add(&self, item: NewItem) -> u64 {
        self.admin.add("q", item).await.unwrap().id().unwrap()
    }

    pub async fn lock(&self, id: u64) -> LockedItem {
        self.admin.lock(Lock::new("q").id(id)).await.unwrap().items.remove(0)
    }

    /// Locks the item, and ends the lock with `action`.
    pub async fn work(&self, id: u64, action: Action) -> Receipt {
        let items = vec![(self.lock(id).await.token, action)];
        self.admin.settle(Settle { items, next: None }).await.unwrap().items.remove(0).unwrap()
    }

    pub async fn add_failed(&self, item: NewItem) -> u64 {
        let id = self.add(item).await;
        self.work(id, fail("no")).await;
        id
    }

    /// Takes `count` items through the queue, a few thousand at a time.
    pub async fn run(
        &self,
        count: u64,
        item: impl Fn(u64) -> NewItem,
        end: impl Fn(u64) -> Action,
    ) {
        for first in (0..count).step_by(2500) {
            let items = (first..count.min(first + 2500)).map(&item).collect();
            self.admin.add_many("q", items).await.unwrap();
            let locked = self.admin.lock(Lock::new("q").max(2500)).await.unwrap().items;
            let items = locked.iter().map(|item| (item.token, end(item.id))).collect();
            self.admin.settle(Settle { items, next: None }).await.unwrap();
        }
    }

    pub async fn item(&self, id: u64) -> ItemInfo {
        self.admin.call(GetItem { queue: "q".into(), id }).await.unwrap()
    }

    pub async fn has(&self, id: u64) -> bool {
        let answer = self.admin.call(GetItem { queue: "q".into(), id }).await;
        answer.map_err(|error| assert_eq!(error.code(), Some(Code::NotFound))).is_ok()
    }

    pub async fn statistics(&self) -> Statistics {
        self.admin.call(GetStatistics { queue: "q".into(), period: None }).await.unwrap()
    }

    pub async fn counts(&self) -> Counts {
        self.statistics().await.counts
    }

    pub async fn set(&self, settings: Value) {
        self.api.send("PATCH /v1/queues/q", settings.to_string()).await.json();
    }

    pub async fn act(&self, action: impl ItemAction, selection: Selection) -> ActionReport {
        self.admin.call(action.on(selection)).await.unwrap()
    }

    /// Over HTTP.
    pub async fn post(&self, verb: &str, body: Value) -> ActionReport {
        let report = self.api.post(&format!("/v1/queues/q/items/{verb}"), body).await;
        serde_json::from_value(report).unwrap()
    }

    /// Adds an item and takes it to `state`. The queue's `on_expiry` must be `review`.
    pub async fn add_in(&self, state: State) -> u64 {
        let id = self.add(plain()).await;
        match state {
            State::Pending => {}
            State::Deferred => drop(self.work(id, Action::Defer(Span::days(1).into())).await),
            State::Locked => drop(self.lock(id).await),
            State::Review => {
                self.admin.lock(Lock::new("q").id(id).lease(Span(1))).await.unwrap();
                botq_tests::eventually("review", async || self.item(id).await.state == state).await;
            }
            State::Completed => drop(self.work(id, Action::complete()).await),
            State::Failed | State::Dropped => drop(self.work(id, fail("no")).await),
            State::Cancelled => drop(self.post("cancel", json!({"ids": [id]})).await),
        }
        if state == State::Dropped {
            self.post("drop", json!({"ids": [id]})).await;
        }
        assert_eq!(self.item(id).await.state, state);
        id
    }
}
