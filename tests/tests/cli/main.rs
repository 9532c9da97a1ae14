//! The command line, as its users meet it. The programs that workers run here need a Unix shell.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod crash;
mod demo;
mod import;
mod items;
mod queues;
mod serve;
mod shutdown;
mod usage;
mod work;

use botq_protocol::NewItem;
use botq_protocol::admin::{GetItem, ItemInfo};
use botq_tests::{Broker, Finished, Process};
use serde_json::{Value, json};

/// A broker with the queue `jobs`.
async fn broker_with_jobs(settings: Value) -> Broker {
    let broker = Broker::start().await;
    broker.create_queue("jobs", settings).await;
    broker
}

/// A broker whose queue `jobs` holds `items`, and tries each once.
async fn broker_with_items(items: impl IntoIterator<Item = NewItem>) -> Broker {
    let broker = broker_with_jobs(json!({"attempts": 1})).await;
    add(&broker, items).await;
    broker
}

async fn add(broker: &Broker, items: impl IntoIterator<Item = NewItem>) {
    broker.client().await.add_many("jobs", items.into_iter().collect::<Vec<_>>()).await.unwrap();
}

async fn item(broker: &Broker, id: u64) -> ItemInfo {
    broker.admin().await.call(GetItem { queue: "jobs".into(), id }).await.unwrap()
}

/// Runs `botq admin` with arguments that hold no spaces.
async fn admin(broker: &Broker, arguments: &str) -> Finished {
    broker.run(["admin"].into_iter().chain(arguments.split(' '))).await
}

/// Starts `botq work jobs` on a shell script.
fn worker(broker: &Broker, options: &str, script: &str) -> Process {
    let options = options.split_whitespace();
    broker.spawn(["work", "jobs"].into_iter().chain(options).chain(["--", "sh", "-c", script]))
}
