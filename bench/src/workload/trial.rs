//! The steps that workloads are made of. Every item passes through here, and so through the ledger.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use super::BATCH;
use crate::driver::{Driver, Taken};
use crate::items::{Items, Outcome, Style};
use crate::ledger::Ledger;
use crate::report::Figures;

/// Once the queues have been empty this long, the items that are still missing are lost.
const LOSS_LIMIT: Duration = Duration::from_secs(10);
/// The botq client would wait for a dead broker for ever.
const STALL_LIMIT: Duration = Duration::from_secs(60);

/// What the bots of one measurement share.
pub struct Trial {
    pub items: Items,
    pub queues: Vec<String>,
    ledger: Mutex<Ledger>,
    latencies: Mutex<Latencies>,
}

impl Trial {
    pub fn new(style: Style, queues: Vec<String>) -> Self {
        let (ledger, latencies) = Default::default();
        Self { items: Items::new(style), queues, ledger, latencies }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn latencies(&self) -> MutexGuard<'_, Latencies> {
        self.latencies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Numbers for up to `count` new items, of `total` in all.
    pub fn issue(&self, count: usize, total: u64) -> Vec<u64> {
        let mut ledger = self.ledger();
        let count = total.saturating_sub(ledger.issued()).min(count as u64);
        ledger.issue(count).collect()
    }

    /// Items added or finished so far, which stands still only if the system does.
    fn progress(&self) -> u64 {
        let ledger = self.ledger();
        ledger.issued() + ledger.finished()
    }

    pub fn unfinished(&self) -> u64 {
        let ledger = self.ledger();
        ledger.issued() - ledger.finished()
    }

    pub fn figures(&self, elapsed: Duration) -> Figures {
        Figures::new(self.ledger().finished(), elapsed.as_secs_f64(), &self.latencies().0)
    }

    /// Runs the tasks at once, to their end or the first error.
    pub async fn all<Task>(&self, tasks: impl IntoIterator<Item = Task>) -> Result<()>
    where
        Task: Future<Output = Result<()>> + Send + 'static,
    {
        self.join(tasks.into_iter().collect()).await
    }

    pub async fn join(&self, mut tasks: JoinSet<Result<()>>) -> Result<()> {
        loop {
            let before = self.progress();
            match tokio::time::timeout(STALL_LIMIT, tasks.join_next()).await {
                Ok(Some(result)) => result??,
                Ok(None) => return Ok(()),
                Err(_) => ensure!(self.progress() > before, "no item moved in {STALL_LIMIT:?}"),
            }
        }
    }
}

/// In microseconds.
pub struct Latencies(pub Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        let day = Duration::from_hours(24).as_micros() as u64;
        Self(Histogram::new_with_max(day, 3).expect("these bounds are valid"))
    }
}

impl Latencies {
    pub fn record(&mut self, latency: Duration) {
        self.0.saturating_record(latency.as_micros() as u64);
    }
}

/// One task's use of a driver. Queues are named by their place in the trial's list.
pub struct Bot<D> {
    pub driver: D,
    pub trial: Arc<Trial>,
}

impl<D: Driver> Bot<D> {
    pub async fn add(&mut self, queue: usize, numbers: &[u64]) -> Result<()> {
        let Trial { items, queues, .. } = &*self.trial;
        let ids = self.driver.add(&queues[queue], items, numbers).await?;
        ensure!(ids.len() == numbers.len(), "{} items got {} ids", numbers.len(), ids.len());
        let mut ledger = self.trial.ledger();
        numbers.iter().zip(ids).for_each(|(&number, id)| ledger.added(number, id));
        Ok(())
    }

    /// Adds batches to the first queue until the trial has `total` items.
    pub async fn fill(mut self, total: u64) -> Result<()> {
        loop {
            let numbers = self.trial.issue(BATCH, total);
            if numbers.is_empty() {
                return Ok(());
            }
            self.add(0, &numbers).await?;
        }
    }

    pub async fn lock(
        &mut self,
        queue: usize,
        max: usize,
        wait: Duration,
    ) -> Result<Vec<Taken<D::Handle>>> {
        self.driver.lock(&self.trial.queues[queue], max, wait).await
    }

    /// Checks and settles locked items, and gives their numbers.
    pub async fn settle(&mut self, queue: usize, taken: Vec<Taken<D::Handle>>) -> Result<Vec<u64>> {
        let (mut locks, mut numbers) =
            (Vec::with_capacity(taken.len()), Vec::with_capacity(taken.len()));
        let mut again = Vec::new();
        {
            let (items, mut ledger) = (&self.trial.items, self.trial.ledger());
            for Taken { id, body, handle } in taken {
                let (number, mut outcome) = match ledger.locked(items, id, &body) {
                    Err(_) if items.is_leftover(&body) => {
                        locks.push((handle, Outcome::Complete));
                        continue;
                    }
                    checked => checked?,
                };
                // A peer is given the item anew, and the old one is completed.
                if outcome != Outcome::Complete && !D::TAKES_SETBACKS {
                    ledger.removed(number, id);
                    again.push(number);
                    outcome = Outcome::Complete;
                }
                locks.push((handle, outcome));
                numbers.push(number);
            }
        }
        if !again.is_empty() {
            self.add(queue, &again).await?;
        }
        if !locks.is_empty() {
            self.driver.settle(&self.trial.queues[queue], locks).await?;
        }
        Ok(numbers)
    }

    /// Locks and settles what is ready, up to `max` items, and gives how many that was.
    pub async fn work(&mut self, queue: usize, max: usize) -> Result<usize> {
        let taken = self.lock(queue, max, Duration::ZERO).await?;
        let count = taken.len();
        self.settle(queue, taken).await?;
        Ok(count)
    }

    /// Works the first queue until it is empty, timing each batch.
    pub async fn drain(mut self) -> Result<()> {
        loop {
            let start = Instant::now();
            if self.work(0, BATCH).await? == 0 {
                return Ok(());
            }
            self.trial.latencies().record(start.elapsed());
        }
    }

    /// Works off the stragglers, and gives the time when the last was done. Fails unless each item
    /// has come out once and the queues hold nothing more.
    pub async fn finish(&mut self) -> Result<Instant> {
        let mut last_item = Instant::now();
        loop {
            let mut found = 0;
            for queue in 0..self.trial.queues.len() {
                found += tokio::time::timeout(STALL_LIMIT, self.work(queue, BATCH)).await??;
            }
            if found > 0 {
                last_item = Instant::now();
            } else if self.trial.unfinished() == 0 || last_item.elapsed() > LOSS_LIMIT {
                return self.trial.ledger().close().map(|()| last_item);
            } else {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    }
}
