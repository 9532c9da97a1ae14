//! Fills a queue, kills the server, and drains what it recovers. Latency is that of locking and
//! completing one batch.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::trial::Bot;
use super::{CONNECTIONS, Job};
use crate::driver::Driver;
use crate::items::Style;
use crate::report::{Figures, RESTART};

pub async fn measure<D: Driver>(mut job: Job<'_, '_>) -> Result<Figures> {
    let total = job.items_or(10_000_000);
    let trial = job.prepare::<D>(Style::Plain, 1).await?;
    let peak = |job: &Job| job.server_usage().map(|usage| usage.peak_memory_mb);

    let bots = job.bots::<D>(&trial, CONNECTIONS, 1).await?;
    let start = Instant::now();
    trial.all(bots.into_iter().map(|bot| bot.fill(total))).await?;
    let (adding, peak_adding) = (start.elapsed(), peak(&job));

    let mut restart = None;
    if let Some(server) = &mut job.server {
        server.kill();
        let start = Instant::now();
        job.address = server.start().await?;
        let mut bot = job.bot::<D>(&trial).await?;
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
    figures.set(RESTART, restart);
    figures.set("peak_memory_mb", peak_adding.zip(peak_draining).map(|(one, two)| one.max(two)));
    figures.set("peak_memory_adding_mb", peak_adding);
    Ok(figures)
}
