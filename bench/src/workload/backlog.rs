//! Fills a queue, kills the server or a cluster's leader, and drains what is left. Latency is that
//! of locking and completing one batch.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::trial::Bot;
use super::{CONNECTIONS, Job, Workload};
use crate::driver::Driver;
use crate::items::Style;
use crate::report::{Figures, RESTART};

pub async fn measure<D: Driver>(mut job: Job<'_, '_>) -> Result<Figures> {
    let is_failover = job.workload == Workload::Failover;
    ensure!(job.server.is_some() || !is_failover, "`failover` kills a node, so it needs `compare`");
    let total = job.items_or(if is_failover { 1_000_000 } else { 10_000_000 });
    let trial = job.prepare::<D>(Style::Plain, 1).await?;
    let peak = |job: &Job| job.server_usage().map(|usage| usage.peak_memory_mb);

    let bots = job.bots::<D>(&trial, CONNECTIONS, 1).await?;
    let start = Instant::now();
    trial.all(bots.into_iter().map(|bot| bot.fill(total))).await?;
    let (adding, peak_adding) = (start.elapsed(), peak(&job));

    let mut restart = None;
    // One that is at work when a leader dies, and has to find the next by itself.
    let connected = if is_failover { Some(job.bot::<D>(&trial).await?) } else { None };
    if let Some(server) = &mut job.server {
        let start;
        let mut bot = if let Some(bot) = connected {
            (start, job.address) = server.kill_leader(&job.address).await?;
            bot
        } else {
            server.kill();
            start = Instant::now();
            job.address = server.start().await?;
            job.bot::<D>(&trial).await?
        };
        let first = bot.lock(0, 1, Duration::from_secs(30)).await?;
        restart = Some(start.elapsed().as_secs_f64());
        bot.settle(0, first).await?;
    }

    let bots = job.bots::<D>(&trial, CONNECTIONS, 1).await?;
    let mut sweeper = job.bot::<D>(&trial).await?;
    let start = Instant::now();
    trial.all(bots.into_iter().map(Bot::drain)).await?;
    let (draining, peak_draining) = (sweeper.finish().await? - start, peak(&job));

    let mut figures = trial.figures(adding + draining);
    figures.set("added_per_second", total as f64 / adding.as_secs_f64());
    figures.set("drained_per_second", total as f64 / draining.as_secs_f64());
    figures.set(if is_failover { "failover_seconds" } else { RESTART }, restart);
    figures.set("peak_memory_mb", peak_adding.zip(peak_draining).map(|(one, two)| one.max(two)));
    figures.set("peak_memory_adding_mb", peak_adding);
    Ok(figures)
}
