//! That nothing acknowledged is lost, as far as it can be shown without root.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod backup;
#[path = "../http/caller.rs"]
#[allow(dead_code, reason = "the tests of the HTTP API use the rest")]
mod caller;
mod compact;
mod journal;
mod kills;
mod limits;

use botq_tests::{Broker, Finished, Ledger};
use serde_json::json;

/// A broker with the ledger's queue.
async fn start() -> (Broker, Ledger) {
    let broker = Broker::start().await;
    broker.create_queue(Ledger::QUEUE, json!({})).await;
    (broker, Ledger::default())
}

/// Runs `botq admin` in the broker's home, where its data folder is `data`.
async fn admin(broker: &Broker, arguments: &str) -> Finished {
    broker.run(["admin"].into_iter().chain(arguments.split(' '))).await
}
