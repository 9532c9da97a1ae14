//! The performance log: a row for each queue that did something, and one for their total.
//!
//! Counts are differences of a queue's stored totals, and the totals last logged are committed with
//! the rows. So each add and outcome is in exactly one row, across crashes too.

use std::collections::HashMap;

use anyhow::Result;
use botq_engine::{Fault, Probe};
use botq_protocol::admin::LogKind;
use botq_protocol::{Code, Time};
use botq_store::{Disk, Documents};
use tokio::time::Instant;

use super::rows::{Counted, Rows, counted};
use crate::actors::{QueueHandle, commit};
use crate::service::Service;
use crate::service::figures::QUEUES_PER_STEP;

/// By the queue's number.
const LOGGED: Documents<Counted> = Documents::new("logged totals");
const TIMES: Documents<Time> = Documents::new("logged time");
const LAST_ROW: &str = "performance";

pub struct Meter {
    logged: HashMap<u32, Counted>,
    /// Where the next rows begin, unless that is the broker's start.
    since: Option<Time>,
    due: Instant,
    /// While the number of commits stays at this, no queue needs a look.
    commits: Option<u64>,
}

impl Meter {
    /// Its first rows are due at once: they have what the last run did after its last rows.
    pub fn open(disk: &dyn Disk) -> Result<Self, Fault> {
        let logged = LOGGED.after(disk, "");
        let logged = logged.map(|row| row.map(|(name, it)| (name.parse().unwrap_or(0), it)));
        let (logged, since) = (logged.collect::<Result<_, _>>()?, TIMES.get(disk, LAST_ROW)?);
        Ok(Self { logged, since, due: Instant::now(), commits: None })
    }
}

impl Service {
    pub(super) async fn log_performance(&self, meter: &mut Meter) -> Result<()> {
        if Instant::now() < meter.due {
            return Ok(());
        }
        meter.due = Instant::now() + self.logs.files.options.performance_every.into();
        let (now, commits) = (Time::now(), Some(self.store.committer().stats().commits));
        let period = (now, now.since(meter.since.replace(now).unwrap_or(self.started)));
        if std::mem::replace(&mut meter.commits, commits) == commits {
            return Ok(());
        }
        let logged = &mut meter.logged;
        let deleted = logged.extract_if(|&number, _| self.directory.by_number(number).is_none());
        let mut writes: Vec<_> = deleted.map(|(it, _)| LOGGED.delete(&it.to_string())).collect();
        let is_active = |queue: &QueueHandle| {
            let [added, _, _, failures, locks] = logged.get(&queue.number()).unwrap_or(&[0; 5]);
            queue.activity() != added + failures + locks
        };
        let active = self.directory.list_visible(None, usize::MAX, is_active);
        let (mut rows, mut total) = (Rows::new(LogKind::Performance), ([0; 5], Probe::default()));
        for step in active.chunks(QUEUES_PER_STEP) {
            let ask = |queue: &QueueHandle| {
                queue.ask(|actor, _| Ok((counted(actor.queue.totals()), actor.queue.take_probe())))
            };
            for (queue, asked) in step.iter().zip(step.iter().map(ask).collect::<Vec<_>>()) {
                let (totals, probe) = match asked.await {
                    Err(refusal) if refusal.code == Code::UnknownQueue => continue,
                    answer => answer?,
                };
                let before = logged.insert(queue.number(), totals).unwrap_or_default();
                let news = std::array::from_fn(|at| totals[at].saturating_sub(before[at]));
                rows.performance(period, Some(queue.name()), news, &probe);
                writes.push(LOGGED.put(&queue.number().to_string(), &totals));
                total.0 = std::array::from_fn(|at| total.0[at] + news[at]);
                total.1.absorb(&probe);
            }
        }
        if rows.count > 0 {
            rows.performance(period, None, total.0, &total.1);
            writes.push(TIMES.put(LAST_ROW, &now));
            self.logs.files.append(rows, writes).await?;
        } else if !writes.is_empty() {
            commit(self.store.committer(), writes).await?;
        }
        Ok(())
    }
}
