//! The workloads in which each bot adds, locks, settles and repeats. Latency is one such cycle's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::trial::{Bot, Trial};
use super::{BATCH, CONNECTIONS, Job};
use crate::driver::Driver;
use crate::items::Style;
use crate::report::{Figures, RATE};
use crate::server::Usage;

#[derive(Clone, Copy)]
pub struct Shape {
    pub style: Style,
    pub queues: usize,
    pub connections: usize,
    /// On each connection.
    pub tasks: usize,
    pub batch: usize,
}

pub async fn measure<D: Driver>(job: Job<'_, '_>, shape: Shape) -> Result<Figures> {
    let fresh = timed::<D>(&job, shape).await?;
    let Some(wanted) = job.load.finished else {
        return Ok(fresh);
    };
    let done = fresh.get("items").unwrap_or(0.0) as u64;
    let quick = Shape { connections: CONNECTIONS, tasks: 1, batch: BATCH, ..shape };
    let trial = job.prepare::<D>(shape.style, shape.queues).await?;
    let bots = job.bots::<D>(&trial, CONNECTIONS, 1).await?;
    cycle_all(&trial, bots, quick, None, wanted.saturating_sub(done)).await?;
    job.bot::<D>(&trial).await?.finish().await?;

    let mut figures = timed::<D>(&job, shape).await?;
    figures.set("finished_before", wanted.max(done) as f64);
    figures.set("fresh_items_per_second", fresh.get(RATE));
    figures
        .set("ratio_to_fresh", figures.get(RATE).zip(fresh.get(RATE)).map(|(now, was)| now / was));
    Ok(figures)
}

pub async fn timed<D: Driver>(job: &Job<'_, '_>, shape: Shape) -> Result<Figures> {
    let trial = job.prepare::<D>(shape.style, shape.queues).await?;
    let bots = job.bots::<D>(&trial, shape.connections, shape.tasks).await?;
    let mut sweeper = job.bot::<D>(&trial).await?;
    let own_cpu = || Usage::of(std::process::id()).map(|usage| usage.cpu_seconds);
    let (server_before, own_before) = (job.server_usage(), own_cpu());

    let start = Instant::now();
    let ((), interval_rates) = tokio::try_join!(
        cycle_all(&trial, bots, shape, Some(start + job.load.seconds), u64::MAX),
        async { Ok(interval_rates(&trial, job.load.interval, job.load.seconds).await) },
    )?;
    let mut figures = trial.figures(sweeper.finish().await? - start);

    let per_item = |seconds: f64| seconds * 1e6 / trial.ledger().finished() as f64;
    let own = own_cpu().zip(own_before).map(|(now, before)| now - before);
    figures.set("server_cpu_us_per_item", job.server_cpu_since(server_before).map(per_item));
    figures.set("generator_cpu_us_per_item", own.map(per_item));
    figures.set("peak_memory_mb", job.server_usage().map(|usage| usage.peak_memory_mb));
    if let [first, .., last] = interval_rates[..] {
        figures.set("last_interval_to_first", last / first);
    }
    figures.interval_rates = interval_rates;
    Ok(figures)
}

/// Cycles until the deadline, or until `total` items have been added.
async fn cycle_all<D: Driver>(
    trial: &Arc<Trial>,
    bots: Vec<Bot<D>>,
    shape: Shape,
    deadline: Option<Instant>,
    total: u64,
) -> Result<()> {
    // Items that were set back need room in a lock, beside the new ones.
    let max = if shape.style == Style::Mixed { 2 * shape.batch } else { shape.batch };
    let count = bots.len();
    let tasks = bots.into_iter().enumerate().map(|(place, mut bot)| async move {
        for queue in (place..).step_by(count).map(|turn| turn % shape.queues) {
            let (start, numbers) = (Instant::now(), bot.trial.issue(shape.batch, total));
            if numbers.is_empty() {
                break;
            }
            bot.add(queue, &numbers).await?;
            bot.work(queue, max).await?;
            let end = Instant::now();
            bot.trial.latencies().record(end - start);
            if deadline.is_some_and(|deadline| end >= deadline) {
                break;
            }
        }
        Ok(())
    });
    trial.all(tasks).await
}

async fn interval_rates(trial: &Trial, interval: Option<Duration>, length: Duration) -> Vec<f64> {
    let (start, mut rates) = (Instant::now(), Vec::new());
    let (mut since, mut before) = (start, 0);
    let ends = (1..).map_while(|count| interval.map(|interval| interval * count));
    for end in ends.take_while(|end| *end <= length) {
        tokio::time::sleep_until((start + end).into()).await;
        let (now, finished) = (Instant::now(), trial.ledger().finished());
        rates.push((finished - before) as f64 / (now - since).as_secs_f64());
        (since, before) = (now, finished);
    }
    rates
}
