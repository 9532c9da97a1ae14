//! A broker that ships to `s3://bucket/site`.

use std::path::PathBuf;

use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::{Action, Failure, FailureKind, Lock, NewItem, Settle};
use botq_tests::{Broker, Finished, Home, Setup, eventually_some};
use serde_json::{Value, json};

use crate::seaweed::{KEY_ID, SECRET};

pub const MEBIBYTE: i64 = 1024 * 1024;

pub struct Scene {
    pub broker: Broker,
    pub admin: Client,
    pub config: PathBuf,
    files: Home,
}

pub fn keys() -> String {
    format!("access_key_id = '{KEY_ID}'\nsecret_access_key = '{SECRET}'\n")
}

fn settings(endpoint: &str, more: &str) -> String {
    format!("[shipping]\nurl = 's3://bucket/site'\nendpoint = '{endpoint}'\n{more}")
}

/// The queue's counts and all of its items.
pub async fn contents(broker: &Broker) -> (Counts, Vec<Value>) {
    let items = broker.run("admin item export q --format jsonl".split(' ')).await.succeeded();
    (broker.queue("q").await.counts, items.json_lines())
}

impl Scene {
    /// With the queue `q`. `more` goes on in the table `[shipping]`.
    pub async fn start(endpoint: &str, more: &str) -> Self {
        let files = Home::default();
        let config = files.write("botq.toml", settings(endpoint, more));
        let broker = Setup::default().argument("--config").argument(&config).start().await;
        broker.create_queue("q", json!({})).await;
        Self { admin: broker.admin().await, broker, config, files }
    }

    pub async fn restart_with(&mut self, endpoint: &str, more: &str) {
        self.files.write("botq.toml", settings(endpoint, more));
        self.broker.restart().await;
    }

    /// Adds items with random data. Of half of them, every second fails and the others complete.
    pub async fn fill(&self, count: u32, bytes: usize) {
        let item = |_| {
            let words = (0..bytes / 16).map(|_| format!("{:016x}", rand::random::<u64>()));
            NewItem::new(format!("\"{}\"", words.collect::<String>()))
        };
        self.admin.add_many("q", (0..count).map(item).collect()).await.unwrap();
        let locked = self.admin.lock(Lock::new("q").max(count / 2)).await.unwrap().items;
        let failure = Action::Fail(Failure { kind: FailureKind::Business, reason: "no".into() });
        let ends = [failure, Action::complete()].into_iter().cycle();
        let items = locked.iter().map(|item| item.token).zip(ends).collect();
        self.admin.settle(Settle { items, next: None }).await.unwrap();
    }

    /// `botq admin`, where `CONFIG` stands for the configuration file.
    pub async fn run(&self, line: &str) -> Finished {
        let word = |word| if word == "CONFIG" { self.config.to_str().unwrap() } else { word };
        self.broker.run(["admin"].into_iter().chain(line.split(' ').map(word))).await
    }

    pub async fn until(
        &self,
        what: &str,
        holds: impl Fn(&ShippingStatus) -> bool,
    ) -> ShippingStatus {
        let status = async || Some(self.admin.call(GetShipping {}).await.unwrap()).filter(&holds);
        eventually_some(what, status).await
    }

    pub async fn events(&self, kind: &str) -> Vec<Value> {
        self.run(&format!("event list --type {kind} --json")).await.succeeded().json_lines()
    }

    /// Starts a broker on the folder `name` in this one's home.
    pub async fn broker_on(&self, name: &str) -> Broker {
        Setup::default().data(self.broker.home().path().join(name)).start().await
    }
}
