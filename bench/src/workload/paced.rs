//! Items fall due at a fixed rate, whether or not the system keeps up. Latency runs from when an
//! item was due, so that a stall counts against every item that it holds back.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::trial::Bot;
use super::{BATCH, CONNECTIONS, Job};
use crate::driver::Driver;
use crate::items::Style;
use crate::report::Figures;

const DEFAULT_RATE: u64 = 10_000;
const WAIT: Duration = Duration::from_millis(100);

/// Each millisecond's items are due together, at its start.
#[derive(Clone, Copy)]
struct Plan {
    start: Instant,
    end: Instant,
    rate: u64,
}

impl Plan {
    fn due_time(self, number: u64) -> Instant {
        self.start + Duration::from_millis(number * 1000 / self.rate)
    }

    /// How many items are due by `now`.
    fn due_count(self, now: Instant) -> u64 {
        let ticks = (now - self.start).as_millis() as u64 + 1;
        ticks.saturating_mul(self.rate).div_ceil(1000)
    }

    /// Runs on a thread, because tokio's timers would add up to a millisecond to every latency.
    fn beat(self, due: &watch::Sender<u64>) {
        loop {
            let count = self.due_count(Instant::now());
            let next = self.due_time(count).min(self.end);
            let heard = due.send(count).is_ok();
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
            if !heard || Instant::now() >= self.end {
                return;
            }
        }
    }
}

pub async fn measure<D: Driver>(job: Job<'_, '_>) -> Result<Figures> {
    let trial = job.prepare::<D>(Style::Plain, 1).await?;
    let adders = job.bots::<D>(&trial, CONNECTIONS, 1).await?;
    let takers = job.bots::<D>(&trial, CONNECTIONS, 1).await?;
    let (start, rate) = (Instant::now(), job.load.rate.map_or(DEFAULT_RATE, u64::from));
    let plan = Plan { start, end: start + job.load.seconds, rate };

    let (sender, due) = watch::channel(0);
    let (last_sender, last_done) = watch::channel(plan.end);
    std::thread::spawn(move || plan.beat(&sender));
    let mut tasks: JoinSet<_> = adders.into_iter().map(|bot| add(bot, due.clone(), plan)).collect();
    tasks.extend(takers.into_iter().map(|bot| take(bot, plan, last_sender.clone())));
    trial.join(tasks).await?;
    job.bot::<D>(&trial).await?.finish().await?;

    let mut figures = trial.figures(*last_done.borrow() - start);
    figures.set("planned_per_second", rate as f64);
    Ok(figures)
}

/// A system that falls behind is not sent the rest, and shows a rate below the plan's.
async fn add<D: Driver>(mut bot: Bot<D>, mut due: watch::Receiver<u64>, plan: Plan) -> Result<()> {
    while Instant::now() < plan.end {
        let numbers = bot.trial.issue(BATCH, *due.borrow_and_update());
        if !numbers.is_empty() {
            bot.add(0, &numbers).await?;
        } else if due.changed().await.is_err() {
            break;
        }
    }
    Ok(())
}

async fn take<D: Driver>(mut bot: Bot<D>, plan: Plan, last: watch::Sender<Instant>) -> Result<()> {
    loop {
        let taken = bot.lock(0, BATCH, WAIT).await?;
        let locked = Instant::now();
        if locked >= plan.end {
            if taken.is_empty() {
                return Ok(());
            }
            last.send_replace(locked);
        }
        let numbers = bot.settle(0, taken).await?;
        let mut latencies = bot.trial.latencies();
        numbers.into_iter().for_each(|number| latencies.record(locked - plan.due_time(number)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_item_is_counted_as_due_from_its_due_time_and_no_sooner() {
        let start = Instant::now();
        for rate in [7, 1000, 61_234] {
            let plan = Plan { start, end: start, rate };
            for now in (0..1500).map(|step| start + Duration::from_micros(step * 700)) {
                let count = plan.due_count(now);
                assert!(plan.due_time(count - 1) <= now && now < plan.due_time(count));
            }
        }
    }
}
