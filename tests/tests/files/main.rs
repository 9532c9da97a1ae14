//! Imports, batches and exports, against the real binary.
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod batches;
#[cfg(unix)]
mod curl;
mod export;
mod import;
mod kills;
mod removal;
mod workbook;

use botq_client::Client;
use botq_protocol::admin::{BatchInfo, GetBatch, StartImport};
use botq_protocol::{Action, Lock, LockedItem, Settle};
use botq_tables::{ImportOptions, Reader};
use botq_tests::{Broker, Finished};
use serde_json::Value;

/// A broker with the queue `jobs`.
async fn start(settings: Value) -> (Broker, Client) {
    let broker = Broker::start().await;
    broker.create_queue("jobs", settings).await;
    let client = broker.admin().await;
    (broker, client)
}

/// Runs `botq admin` with arguments that hold no spaces.
async fn admin(broker: &Broker, arguments: &str) -> Finished {
    broker.run(["admin"].into_iter().chain(arguments.split_whitespace())).await
}

async fn import(broker: &Broker, name: &str, contents: &str, flags: &str) -> Finished {
    broker.home().write(name, contents);
    admin(broker, &format!("item import jobs {name} --json {flags}")).await
}

fn into(queue: &str) -> StartImport {
    StartImport { queue: queue.into(), name: "rows.csv".into(), ..StartImport::default() }
}

async fn batch(client: &Client, batch: u32) -> BatchInfo {
    client.call(GetBatch { queue: "jobs".into(), batch }).await.unwrap()
}

/// Settles every item that is ready.
async fn work(client: &Client, outcome: impl Fn(&LockedItem) -> Action) {
    loop {
        let locked = client.lock(Lock::new("jobs").max(2000)).await.unwrap().items;
        if locked.is_empty() {
            return;
        }
        let items = locked.iter().map(|item| (item.token, outcome(item))).collect();
        let settled = client.settle(Settle { items, next: None }).await.unwrap();
        assert!(settled.items.iter().all(Result::is_ok));
    }
}

/// The header and rows of a file in the broker's home, cut down to the first `width` cells.
fn table(broker: &Broker, name: &str, width: usize) -> Vec<Vec<String>> {
    let options = ImportOptions { no_key: true, header_row: Some(1), ..ImportOptions::default() };
    let reader = Reader::open(broker.home().path().join(name), name, &options).unwrap();
    let header = reader.columns().iter().take(width).cloned().collect();
    let rows = reader.map(|row| row.unwrap().cells.iter().take(width).map(Into::into).collect());
    [header].into_iter().chain(rows).collect()
}
