//! What most tests start from: a broker with one queue, and a bot's client.

use botq_client::admin::{Counts, GetItem, GetQueue, ItemInfo, Role};
use botq_client::{Client, Config, Lock, LockedItem, NewItem, Span, Worker};
use botq_tests::{Broker, PATIENCE, eventually};
use serde_json::{Value, json};

use crate::proxy::Proxy;

pub const QUEUE: &str = "invoices";
/// Longer than any test's patience, so that a wait which should end early cannot just run out.
pub const LONG_WAIT: Span = Span::minutes(5);

pub struct Scene {
    pub broker: Broker,
    pub client: Client,
    pub admin: Client,
}

impl Scene {
    pub async fn new() -> Self {
        Self::with(json!({})).await
    }

    pub async fn with(settings: Value) -> Self {
        let broker = Broker::start().await;
        broker.create_queue(QUEUE, settings).await;
        Self { client: broker.client().await, admin: broker.admin().await, broker }
    }

    pub fn config(&self) -> Config {
        self.broker.config(Role::Bot)
    }

    pub async fn proxied(&self, config: Config) -> (Proxy, Client) {
        let proxy = Proxy::start(self.broker.address()).await;
        let client = Client::connect(config.url(&proxy.url)).await.unwrap();
        (proxy, client)
    }

    /// Adds an item for each text.
    pub async fn add(&self, data: impl IntoIterator<Item = impl ToString>) {
        let items = data.into_iter().map(|data| NewItem::new(data.to_string())).collect();
        self.client.add_many(QUEUE, items).await.unwrap();
    }

    /// The next item, as soon as there is one.
    pub async fn lock(&self) -> LockedItem {
        self.client.lock(Lock::new(QUEUE).wait(PATIENCE)).await.unwrap().items.remove(0)
    }

    pub async fn item(&self, id: u64) -> ItemInfo {
        self.admin.call(GetItem { queue: QUEUE.into(), id }).await.unwrap()
    }

    pub async fn counts(&self) -> Counts {
        self.admin.call(GetQueue { queue: QUEUE.into() }).await.unwrap().counts
    }

    pub async fn until_waiting(&self, locks: u64) {
        let waiting = async || self.admin.call(GetQueue { queue: QUEUE.into() }).await.unwrap();
        eventually("so many locks wait", async || waiting().await.waiting_locks == locks).await;
    }

    pub fn drainer(&self) -> Worker {
        drainer(&self.client)
    }
}

/// A draining worker that leaves the signals of the tests' process alone.
pub fn drainer(client: &Client) -> Worker {
    client.worker(QUEUE).drain(true).shutdown(std::future::pending())
}

/// Fails, instead of hanging, if `future` does not finish.
pub async fn soon<F: Future>(future: F) -> F::Output {
    tokio::time::timeout(PATIENCE, future).await.expect("it finishes")
}
