//! Times the whole life of items in groups, against `keyed` on the same broker.
//!
//! All are added before any is locked, so that each group has a line of its own to keep in order.

use std::time::Instant;

use anyhow::Result;

use super::cycle::{self, Shape};
use super::trial::Bot;
use super::{CONNECTIONS, Job};
use crate::driver::Botq;
use crate::items::Style;
use crate::report::{Figures, RATE};

const ITEMS_PER_GROUP: u64 = 10;

pub async fn measure(job: Job<'_, '_>, keyed: Shape) -> Result<Figures> {
    let (queue, address) = (format!("{}-keyed", job.queue), job.address.clone());
    let beside =
        Job { workload: job.workload, load: job.load, queue: &queue, address, server: None };
    let keyed_rate = cycle::measure::<Botq>(beside, keyed).await?.get(RATE);

    let total = job.items_or(1_000_000);
    let groups = total.div_ceil(ITEMS_PER_GROUP);
    let trial = job.prepare::<Botq>(Style::Grouped { groups }, 1).await?;
    let adders = job.bots::<Botq>(&trial, CONNECTIONS, 1).await?;
    let workers = job.bots::<Botq>(&trial, CONNECTIONS, 1).await?;
    let mut sweeper = job.bot::<Botq>(&trial).await?;

    let start = Instant::now();
    trial.all(adders.into_iter().map(|bot| bot.fill(total))).await?;
    trial.all(workers.into_iter().map(Bot::drain)).await?;
    let mut figures = trial.figures(sweeper.finish().await? - start);
    figures.set("groups", groups as f64);
    figures.set("keyed_items_per_second", keyed_rate);
    figures
        .set("ratio_to_keyed", figures.get(RATE).zip(keyed_rate).map(|(own, keyed)| own / keyed));
    Ok(figures)
}
