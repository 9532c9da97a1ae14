use anyhow::Result;
use botq_protocol::admin::*;
use serde::Serialize;

use super::{Which, describe_state};
use crate::admin::listing::{Listing, Row};
use crate::admin::{Admin, describe_counts, statistics};
use crate::cli::table::{fields, shorten};
use crate::cli::text::optional;

#[derive(clap::Args)]
pub struct List {
    queue: String,
    /// Only pending, in_process, finished, reserved or closed batches
    #[arg(long)]
    state: Option<BatchState>,
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { queue, state, listing } = self;
        let fetch = async |cursor, _| {
            let page =
                admin.client.call(ListBatches { queue: queue.clone(), state, cursor }).await?;
            Ok((page.batches, page.next))
        };
        listing.print(admin.output, "No batches match.", fetch).await
    }
}

impl Row for BatchInfo {
    const HEADER: &[&str] = &["batch", "name", "state", "created", "items"];

    fn cells(&self) -> Vec<String> {
        let (name, items) = (shorten(&self.name, 40), describe_counts(&self.counts));
        vec![self.batch.to_string(), name, describe_state(self), self.created.to_string(), items]
    }
}

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    which: Which,
    /// Show the course over time too, by minute, hour or day
    #[arg(long)]
    period: Option<Period>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    batch: BatchInfo,
    statistics: Statistics,
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { which: Which { queue, batch }, period } = self;
        let statistics =
            admin.client.call(GetBatchStatistics { queue: queue.clone(), batch, period }).await?;
        let batch = admin.client.call(GetBatch { queue, batch }).await?;
        admin.output.object(&Report { batch, statistics }, |Report { batch, statistics }| {
            let course = if period.is_some() { &statistics.course[..] } else { &[] };
            let figures = statistics::render(statistics) + &statistics::render_course(course);
            format!("{}\n{figures}", render(batch))
        })
    }
}

fn render(batch: &BatchInfo) -> String {
    let by = batch.changed_by.as_ref().map(|name| format!(" by {name}"));
    fields([
        ("batch", batch.batch.to_string()),
        ("name", batch.name.clone()),
        ("state", describe_state(batch)),
        ("lease ends", optional(batch.lease_ends)),
        ("created", format!("{} by {}", batch.created, batch.created_by)),
        ("changed", format!("{}{}", batch.changed, optional(by))),
        ("comment", optional(batch.comment.as_ref())),
        ("file", optional(batch.import.map(|_| if batch.has_file { "kept" } else { "erased" }))),
    ])
}
