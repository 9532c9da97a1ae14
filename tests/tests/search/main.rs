//! Filters, lists, views and configuration files, through the client and the command line.
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod apply;
mod command_line;
mod configuration;
mod naive;
mod paging;
mod rules;
mod views;

use botq_client::Client;
use botq_protocol::admin::{CountItems, Filter, ItemInfo, ListItems, Role};
use botq_protocol::{Action, Failure, FailureKind, Lock, NewItem, Settle};
use botq_tests::{Broker, Finished};
use serde_json::{Value, json};

/// A broker whose queue `q` retries at once.
struct Scene {
    broker: Broker,
    admin: Client,
}

impl Scene {
    async fn with(items: impl IntoIterator<Item = NewItem>) -> Self {
        let broker = Broker::start().await;
        broker.create_queue("q", json!({"backoff": "0s", "unique": "never"})).await;
        let scene = Self { admin: broker.admin().await, broker };
        scene.add("q", items).await;
        scene
    }

    async fn add(&self, queue: &str, items: impl IntoIterator<Item = NewItem>) {
        self.admin.add_many(queue, items.into_iter().collect()).await.unwrap();
    }

    async fn bot(&self, name: &str) -> Client {
        let config = self.broker.config(Role::Bot);
        Client::connect(config.bot(name)).await.unwrap()
    }

    /// Every row of every page.
    async fn rows(&self, mut list: ListItems) -> Vec<ItemInfo> {
        let mut rows = Vec::new();
        loop {
            let page = self.admin.call(list.clone()).await.unwrap();
            assert!(page.items.len() <= list.limit.unwrap_or(100) as usize);
            rows.extend(page.items);
            list.cursor = page.next;
            if list.cursor.is_none() {
                return rows;
            }
        }
    }

    /// The list and the count both give exactly these items.
    async fn check(&self, filters: Value, expected: &[u64]) {
        assert_eq!(ids(&self.rows(list(filters.clone())).await), expected, "{filters}");
        let count = CountItems { queue: "q".into(), filter: filter(filters.clone()) };
        assert_eq!(self.admin.call(count).await.unwrap().count, expected.len() as u64, "{filters}");
    }
}

fn filter(filters: Value) -> Filter {
    serde_json::from_value(filters).unwrap()
}

fn list(filters: Value) -> ListItems {
    ListItems { queue: "q".into(), filter: filter(filters), ..ListItems::default() }
}

fn ids(rows: &[ItemInfo]) -> Vec<u64> {
    rows.iter().map(|row| row.id).collect()
}

fn plain(count: usize) -> impl Iterator<Item = NewItem> {
    std::iter::repeat_n(NewItem::new("0"), count)
}

fn fail(kind: FailureKind, reason: &str) -> Action {
    Action::Fail(Failure { kind, reason: reason.into() })
}

/// Locks the item of `q` if it is ready, and does `action` to it.
async fn work(bot: &Client, id: u64, action: Action) {
    let locked = bot.lock(Lock::new("q").id(id)).await.unwrap().items;
    let items = locked.iter().map(|item| (item.token, action.clone())).collect::<Vec<_>>();
    if !items.is_empty() {
        bot.settle(Settle { items, next: None }).await.unwrap().items.remove(0).unwrap();
    }
}

/// Runs `botq admin` with arguments that hold no spaces.
async fn admin(broker: &Broker, arguments: &str) -> Finished {
    broker.run(["admin"].into_iter().chain(arguments.split(' '))).await
}
