//! Many queues, each with one bot that waits on a connection of its own. After watching the broker
//! idle, adds an item to each queue in turn. Latency runs from that add to the bot's lock.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use botq_protocol::limits;
use tokio::task::JoinSet;

use super::Job;
use super::trial::Bot;
use crate::driver::Botq;
use crate::items::Style;
use crate::report::Figures;

pub async fn measure(job: Job<'_, '_>) -> Result<Figures> {
    let count = job.items_or(10_000) as usize;
    let limit = limits::CONNECTIONS;
    ensure!(count < limit, "a broker takes {limit} connections; give --items below that");
    let trial = job.prepare::<Botq>(Style::Plain, count).await?;
    let mut adder = job.bot::<Botq>(&trial).await?;
    let bots = job.bots::<Botq>(&trial, count, 1).await;
    let bots = bots.with_context(|| format!("cannot connect {count} bots; see `ulimit -n`"))?;

    let sent: Vec<Arc<OnceLock<Instant>>> = (0..count).map(|_| Arc::default()).collect();
    let waits =
        bots.into_iter().enumerate().map(|(queue, bot)| wait(bot, queue, sent[queue].clone()));
    let mut tasks: JoinSet<_> = waits.collect();
    let deadline = Instant::now() + Duration::from_secs(60);
    while adder.driver.waiting_locks().await? < count as u64 {
        tasks.try_join_next().transpose()?.transpose()?;
        ensure!(Instant::now() < deadline, "the broker does not count {count} waiting locks");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }

    let before = job.server_usage();
    tokio::time::sleep(job.load.seconds).await;
    let (cpu, usage) = (job.server_cpu_since(before), job.server_usage());

    let start = Instant::now();
    tasks.spawn(async move {
        for (queue, sent) in sent.iter().enumerate() {
            sent.get_or_init(Instant::now);
            adder.add(queue, &adder.trial.issue(1, u64::MAX)).await?;
        }
        Ok(())
    });
    trial.join(tasks).await?;
    let mut figures = trial.figures(start.elapsed());
    job.bot::<Botq>(&trial).await?.finish().await?;
    figures.set("idle_memory_mb", usage.map(|usage| usage.memory_mb));
    figures.set("idle_cpu_percent", cpu.map(|cpu| 100.0 * cpu / job.load.seconds.as_secs_f64()));
    Ok(figures)
}

async fn wait(mut bot: Bot<Botq>, queue: usize, sent: Arc<OnceLock<Instant>>) -> Result<()> {
    loop {
        let taken = bot.lock(queue, 1, limits::WAIT.into()).await?;
        let latency = sent.get().map(Instant::elapsed);
        if !bot.settle(queue, taken).await?.is_empty() {
            bot.trial.latencies().record(latency.context("an item came out of the wrong queue")?);
            return Ok(());
        }
    }
}
