//! Imports a CSV file, timed from its first byte until its last row is in the queue. Latency is
//! that of a bot that meanwhile adds, locks and completes one item after another on a second queue.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use botq_protocol::{Action, Lock};

use super::trial::Bot;
use super::{BATCH, Job};
use crate::driver::Botq;
use crate::items::{Items, Style};
use crate::report::Figures;

/// The bot is there to notice delays, not to take the import's share of the machine.
const BOT_PAUSE: Duration = Duration::from_millis(10);

pub async fn measure(job: Job<'_, '_>) -> Result<Figures> {
    let (total, rows) = (job.items_or(1_000_000), Items::new(Style::Keyed));
    let trial = job.prepare::<Botq>(Style::Plain, 2).await?;
    let (importer, mut bot) = (job.bot::<Botq>(&trial).await?.driver, job.bot(&trial).await?);
    let (file, queue) = (write_file(&rows, total)?, &trial.queues[1]);
    let megabytes = file.metadata()?.len() as f64 / 1e6;

    let start = Instant::now();
    let mut import = pin!(async {
        importer.import(queue, file).await.map(|added| (added, start.elapsed().as_secs_f64()))
    });
    let (added, seconds) = loop {
        let (mut imported, mut cycled) = (None, pin!(cycle(&mut bot)));
        tokio::select! {
            outcome = &mut cycled => outcome?,
            outcome = &mut import => imported = Some(cycled.await.and(outcome)?),
        }
        if let Some(imported) = imported {
            break imported;
        }
    };
    ensure!(added == total, "loss: {added} of {total} rows were added");
    let mut figures = Figures::new(total, seconds, &trial.latencies().0);
    figures.set("file_mb", megabytes);
    figures.set("peak_memory_mb", job.server_usage().map(|usage| usage.peak_memory_mb));
    drain(&importer, queue, &rows, total).await?;
    bot.finish().await?;
    Ok(figures)
}

fn body(rows: &Items, number: u64) -> Result<String> {
    let mut body = Vec::new();
    rows.write_body(number, &mut body);
    Ok(String::from_utf8(body)?)
}

fn write_file(rows: &Items, total: u64) -> Result<File> {
    let mut file = BufWriter::new(tempfile::tempfile()?);
    writeln!(file, "key,body")?;
    for number in 0..total {
        writeln!(file, "{},{}", rows.key(number), body(rows, number)?)?;
    }
    file.rewind()?;
    Ok(file.into_inner()?)
}

async fn cycle(bot: &mut Bot<Botq>) -> Result<()> {
    let (start, numbers) = (Instant::now(), bot.trial.issue(1, u64::MAX));
    bot.add(0, &numbers).await?;
    bot.work(0, 1).await?;
    bot.trial.latencies().record(start.elapsed());
    tokio::time::sleep(BOT_PAUSE).await;
    Ok(())
}

/// Fails unless the rows come out once each, in the file's order.
async fn drain(botq: &Botq, queue: &str, rows: &Items, total: u64) -> Result<()> {
    let mut number = 0;
    while let taken @ [_, ..] = &botq.take(Lock::new(queue).max(BATCH as u32)).await?[..] {
        for item in taken {
            let row =
                format!(r#"{{"key":"{}","body":"{}"}}"#, rows.key(number), body(rows, number)?);
            ensure!(item.body == row, "wrong body: item {} is not row {number}", item.id);
            number += 1;
        }
        botq.act(taken.iter().map(|item| (item.handle, Action::complete())).collect()).await?;
    }
    ensure!(number == total, "loss: {number} of {total} rows came out");
    Ok(())
}
