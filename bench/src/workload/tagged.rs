//! Times a lock whose tag filter matches few of many waiting items, against a plain lock.
//!
//! Each pass locks every matching item, one call at a time, and releases them to their old places;
//! then it does the same with as many plain locks.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use botq_protocol::{Action, Lock};

use super::trial::{Bot, Latencies};
use super::{CONNECTIONS, Job};
use crate::driver::{Botq, RARE_TAG};
use crate::items::Style;
use crate::report::{Figures, P99};

pub async fn measure(job: Job<'_, '_>) -> Result<Figures> {
    let total = job.items_or(1_000_000);
    let one_in = total.min(100_000);
    let trial = job.prepare::<Botq>(Style::Tagged { one_in }, 1).await?;
    let bots = job.bots::<Botq>(&trial, CONNECTIONS, 1).await?;
    trial.all(bots.into_iter().map(|bot| bot.fill(total))).await?;

    let mut bot = job.bot::<Botq>(&trial).await?;
    let (mut filtered, mut plain) = (Latencies::default(), Latencies::default());
    let (start, mut seconds) = (Instant::now(), 0.0);
    while filtered.0.is_empty() || start.elapsed() < job.load.seconds {
        let lock = Lock::new(job.queue);
        seconds += pass(&bot, lock.clone().tags(RARE_TAG), total / one_in, &mut filtered).await?;
        pass(&bot, lock, total / one_in, &mut plain).await?;
    }
    let mut figures = Figures::new(filtered.0.len(), seconds, &filtered.0);
    let plain_p99 = plain.0.value_at_quantile(0.99) as f64;
    figures.set("waiting", total as f64);
    figures.set("plain_p50_us", plain.0.value_at_quantile(0.5) as f64);
    figures.set("plain_p99_us", plain_p99);
    figures.set("p99_ratio_to_plain", figures.get(P99).map(|p99| p99 / plain_p99));

    let bots = job.bots::<Botq>(&trial, CONNECTIONS, 1).await?;
    trial.all(bots.into_iter().map(Bot::drain)).await?;
    bot.finish().await?;
    Ok(figures)
}

/// Gives the seconds that the locks took.
async fn pass(bot: &Bot<Botq>, lock: Lock, count: u64, latencies: &mut Latencies) -> Result<f64> {
    let (items, mut releases, first) = (&bot.trial.items, Vec::new(), Instant::now());
    for _ in 0..count {
        let start = Instant::now();
        let item = bot.driver.take(lock.clone()).await?.pop();
        latencies.record(start.elapsed());
        let item = item.context("loss: a lock found nothing, though items that match it wait")?;
        let number = items.identify(&item.body).context("wrong body: it was never added")?;
        ensure!(lock.tags.is_none() || items.is_rare(number), "item {number} lacks the tag");
        releases.push((item.handle, Action::Release));
    }
    let seconds = first.elapsed().as_secs_f64();
    bot.driver.act(releases).await?;
    Ok(seconds)
}
