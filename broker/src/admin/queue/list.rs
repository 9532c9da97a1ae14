use anyhow::Result;
use botq_protocol::State;
use botq_protocol::admin::{ListQueues, QueueInfo};

use super::describe_state;
use crate::admin::Admin;
use crate::admin::listing::{Listing, Row};
use crate::cli::text::{optional, rough_span};

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListQueues { cursor }).await?;
            Ok((page.queues, page.next))
        };
        let if_empty = "There are no queues. Make one with `botq admin queue create NAME`.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Row for QueueInfo {
    const HEADER: &[&str] = &[
        "queue",
        "pending",
        "deferred",
        "locked",
        "review",
        "completed",
        "failed",
        "oldest",
        "bots",
        "state",
    ];

    fn cells(&self) -> Vec<String> {
        use State::{Completed, Deferred, Failed, Locked, Pending, Review};
        let states = [Pending, Deferred, Locked, Review, Completed, Failed];
        let mut cells = vec![self.name.clone()];
        cells.extend(states.map(|state| self.counts[state].to_string()));
        cells.extend([oldest_pending(self), self.bots.len().to_string(), describe_state(self)]);
        cells
    }
}

pub fn oldest_pending(queue: &QueueInfo) -> String {
    optional((queue.counts.pending > 0).then(|| rough_span(queue.oldest_pending_seconds as u64)))
}
