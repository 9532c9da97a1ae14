//! Times what operators do, on a queue of 10,000 items and again when it has grown, and then what a
//! text search costs bots that work beside it. Latency is that of the first page of a list by state.
//!
//! All items but the newest few are completed, so the pending ones lie at the far end.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use botq_client::Client;
use botq_protocol::admin::{CountItems, Filter, GetQueue, GetStatistics, ListItems, Operation};

use super::trial::{Bot, Latencies, Trial};
use super::{BATCH, CONNECTIONS, Job, Workload};
use crate::driver::{Botq, System};
use crate::items::{STAMP_BYTES, Style};
use crate::report::{Figures, RATE};

const SMALL: u64 = 10_000;
/// For each call: its median time, that on the small queue, and their ratio.
const NAMES: [[&str; 3]; 6] = [
    ["list_pending_us", "small_list_pending_us", "list_pending_ratio"],
    ["list_completed_us", "small_list_completed_us", "list_completed_ratio"],
    ["list_failed_us", "small_list_failed_us", "list_failed_ratio"],
    ["key_us", "small_key_us", "key_ratio"],
    ["queue_us", "small_queue_us", "queue_ratio"],
    ["statistics_us", "small_statistics_us", "statistics_ratio"],
];

pub async fn measure(job: Job<'_, '_>) -> Result<Figures> {
    let total = job.items_or(10_000_000);
    let trial = job.prepare::<Botq>(Style::Keyed, 1).await?;
    let mut operator = job.bot::<Botq>(&trial).await?;
    let client = operator.driver.client();

    grow(&job, &trial, total.min(SMALL)).await?;
    let small = time_calls(&job, &trial, client).await?;
    grow(&job, &trial, total).await?;
    let large = time_calls(&job, &trial, client).await?;

    // Only the newest item has this text, so every other is read in vain.
    let mut body = Vec::new();
    trial.items.write_body(total - 1, &mut body);
    let text = String::from_utf8_lossy(&body[..STAMP_BYTES]).to_uppercase();
    let count =
        CountItems { queue: job.queue.into(), filter: Filter::default().with("text", text)? };
    let search = async || {
        let (start, found) = (Instant::now(), client.call(count.clone()).await?.count);
        ensure!(found == 1, "a search for one item's text found {found}");
        Ok(start.elapsed().as_secs_f64())
    };
    let mut figures = Figures::new(total, search().await?, &large[0].0);
    for ([name, small_name, ratio], (large, small)) in
        NAMES.into_iter().zip(large.iter().zip(small))
    {
        let [large, small] =
            [&large.0, &small.0].map(|micros| micros.value_at_quantile(0.5) as f64);
        figures.set(name, large);
        figures.set(small_name, small);
        figures.set(ratio, large / small);
    }
    search_beside_bots(&job, search, &mut figures).await?;
    operator.finish().await?;
    Ok(figures)
}

/// To `total` items, of which only the newest are pending.
async fn grow(job: &Job<'_, '_>, trial: &Arc<Trial>, total: u64) -> Result<()> {
    if trial.ledger().issued() == total {
        return Ok(());
    }
    let bots = async || job.bots::<Botq>(trial, CONNECTIONS, 1).await;
    let finished = total.saturating_sub(BATCH as u64);
    trial.all(bots().await?.into_iter().map(|bot| bot.fill(finished))).await?;
    trial.all(bots().await?.into_iter().map(Bot::drain)).await?;
    job.bot::<Botq>(trial).await?.fill(total).await
}

/// In the order of [`NAMES`].
async fn time_calls(job: &Job<'_, '_>, trial: &Trial, client: &Client) -> Result<[Latencies; 6]> {
    let mut times: [Latencies; 6] = Default::default();
    let [pending, completed, failed, by_key, of_queue, statistics] = &mut times;
    let queue = || job.queue.to_string();
    let list = |name, text: &str| {
        let filter = Filter::default().with(name, text);
        filter.map(|filter| ListItems { queue: queue(), filter, ..ListItems::default() })
    };
    let (start, total) = (Instant::now(), trial.ledger().issued());
    while pending.0.is_empty() || start.elapsed() < job.load.seconds.min(Duration::from_secs(3)) {
        let page = timed(client, list("state", "pending")?, pending).await?;
        ensure!(!page.items.is_empty(), "a list lacks the pending items");
        timed(client, list("state", "completed")?, completed).await?;
        timed(client, list("state", "failed")?, failed).await?;
        let key = trial.items.key(trial.items.dice(by_key.0.len()) % total);
        let found = timed(client, list("key", &key)?, by_key).await?.items.len();
        ensure!(found == 1, "{found} items were found with the key {key}");
        timed(client, GetQueue { queue: queue() }, of_queue).await?;
        timed(client, GetStatistics { queue: queue(), period: None }, statistics).await?;
    }
    Ok(times)
}

async fn timed<O: Operation>(client: &Client, call: O, times: &mut Latencies) -> Result<O::Reply> {
    let start = Instant::now();
    let reply = client.call(call).await?;
    times.record(start.elapsed());
    Ok(reply)
}

/// Runs `batch` on a queue of its own: alone, and then while one search follows another.
async fn search_beside_bots(
    job: &Job<'_, '_>,
    search: impl AsyncFn() -> Result<f64>,
    figures: &mut Figures,
) -> Result<()> {
    let queue = &format!("{}-browse-bots", job.queue);
    let batch = async || {
        let (load, address) = (job.load, job.address.clone());
        let job = Job { workload: Workload::Batch, load, queue, address, server: None };
        anyhow::Ok(Box::pin(job.measure(System::Botq)).await?.get(RATE))
    };
    let alone = batch().await?;
    let (are_bots_done, mut last_whole_search) = (Cell::new(false), None);
    let searching = async {
        while let (seconds, false) = (search().await?, are_bots_done.get()) {
            last_whole_search = Some(seconds);
        }
        Ok(())
    };
    let working = async { batch().await.inspect(|_| are_bots_done.set(true)) };
    let (beside, ()) = tokio::try_join!(working, searching)?;
    figures.set("batch_alone_per_second", alone);
    figures.set("batch_beside_search_per_second", beside);
    figures
        .set("batch_beside_search_ratio", beside.zip(alone).map(|(beside, alone)| beside / alone));
    figures.set("search_beside_batch_seconds", last_whole_search);
    Ok(())
}
