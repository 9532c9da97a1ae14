//! Steps, people in the loop, follow-ups and flow control. The programs that workers run here need a
//! Unix shell.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod attachments;
#[allow(dead_code, reason = "shared with the tests of HTTP")]
#[path = "../http/caller.rs"]
mod caller;
mod diagram;
mod example;
mod flow;
mod follow_ups;
mod groups;
mod http;
mod reprocess;
mod reservations;
mod review;
#[allow(dead_code, reason = "shared with the tests of the broker")]
#[path = "../broker/scene.rs"]
mod scene;
mod steps;

use botq_client::admin::Role;
use botq_client::{Client, Failed, LockedItem, Outcome, State};
use botq_tests::Finished;
use scene::Scene;

impl Scene {
    /// Runs `botq admin` with arguments that hold no spaces.
    async fn cli(&self, arguments: &str) -> Finished {
        self.broker.run(["admin"].into_iter().chain(arguments.split(' '))).await
    }

    /// The output of a `botq admin` that succeeds.
    async fn ok(&self, arguments: &str) -> String {
        self.cli(arguments).await.succeeded().stdout
    }

    async fn bot_named(&self, name: &str) -> Client {
        Client::connect(self.broker.config(Role::Bot).bot(name)).await.unwrap()
    }

    async fn end(&self, item: &LockedItem, outcome: impl Into<Outcome>) -> State {
        self.bot.conclude(item.token, outcome).await.unwrap().state
    }

    /// Takes the next item, and ends its lock so.
    async fn work(&self, outcome: impl Into<Outcome>) -> State {
        self.end(&self.take().await, outcome).await
    }

    /// Such as `review interrupted pay`: the state, the kind and the step, of those that it has.
    async fn standing(&self, id: u64) -> String {
        let item = self.item(id).await;
        let words = [Some(item.state.to_string()), item.kind, item.step];
        Vec::from_iter(words.into_iter().flatten()).join(" ")
    }

    /// The ids that `item list` gives under these filters.
    async fn listed(&self, filters: &str) -> Vec<u64> {
        let items = self.cli(&format!("item list work --json {filters}")).await.succeeded();
        items.json_lines().iter().map(|item| item["id"].as_u64().unwrap()).collect()
    }
}

fn bad() -> Failed {
    Failed::business("no good")
}

/// Asserts that some line of a table has these words, however they are spaced.
#[track_caller]
fn assert_shows(text: &str, words: &str) {
    let has = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ").contains(words);
    assert!(text.lines().any(has), "no {words:?} in:\n{text}");
}
