//! The loads. Each is written once, for any driver that can carry it.

mod backlog;
mod browse;
mod cycle;
mod grouped;
mod idle;
mod import;
mod ingest;
mod paced;
mod supervised;
mod tagged;
mod trial;

use std::sync::Arc;

use anyhow::Result;

use crate::cli::Load;
use crate::driver::{
    Address, Beanstalkd, Botq, Driver, Http, Nats, Postgres, Python, Redis, System,
};
use crate::items::Style;
use crate::report::Figures;
use crate::server::{Server, Usage};
use cycle::Shape;
use trial::{Bot, Trial};

/// Items in a call, wherever calls are batched.
const BATCH: usize = 256;
/// Connections, wherever calls are batched.
const CONNECTIONS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Workload {
    /// 4 connections; each adds 256 items, locks 256, completes them, and repeats
    Batch,
    /// As batch, with a distinct key and two tags on each of botq's items
    Keyed,
    /// Add a million keyed items in 100,000 groups, and drain them in order; the ratio to keyed
    Grouped,
    /// 64 connections; each adds one, locks one, completes it
    Fleet,
    /// 256 tasks making single-item calls through one connection
    Shared,
    /// One connection, one item at a time
    Solo,
    /// 100 queues, all priorities, 5% failures, 5% deferrals, bodies of 100 B to 100 KB
    Mixed,
    /// A fixed rate; latency from the planned send time to the lock
    Paced,
    /// Add 10 million; peak memory; kill -9; time to the first lock; drain
    Backlog,
    /// Add a million to three replicas; kill -9 the leader; time to the first lock; drain
    Failover,
    /// A lock whose tag filter matches 1 in 100,000 of a million waiting, against a plain lock
    Tagged,
    /// 10,000 idle queues and 10,000 waiting bots: memory and CPU, then an item for each
    Idle,
    /// Lists, statistics and searches at 10,000 and at 10 million items; batch beside a search
    Browse,
    /// Import a CSV of a million keyed rows; peak memory; the latency of a bot beside it
    Import,
    /// A source reads a million Kafka records, beside a plain consumer of the same topic
    Ingest,
    /// As batch, with 100 rules and all four monitors on, against plain batch
    Supervised,
}

impl Workload {
    pub fn is_botq_only(self) -> bool {
        matches!(
            self,
            Self::Grouped
                | Self::Tagged
                | Self::Idle
                | Self::Browse
                | Self::Import
                | Self::Ingest
                | Self::Supervised
        )
    }
}

/// One measurement to be made.
pub struct Job<'a, 'server> {
    pub workload: Workload,
    pub load: &'a Load,
    pub queue: &'a str,
    pub address: Address,
    /// Present if this program started it, and so may watch and kill it.
    pub server: Option<&'a mut Server<'server>>,
}

impl Job<'_, '_> {
    pub async fn measure(self, system: System) -> Result<Figures> {
        match system {
            System::Botq | System::Replicas => self.measure_with::<Botq>().await,
            System::Http => self.measure_with::<Http>().await,
            System::Python => self.measure_with::<Python>().await,
            System::Redis => self.measure_with::<Redis>().await,
            System::Beanstalkd => self.measure_with::<Beanstalkd>().await,
            System::Nats => self.measure_with::<Nats>().await,
            System::Postgres => self.measure_with::<Postgres>().await,
        }
    }

    async fn measure_with<D: Driver>(self) -> Result<Figures> {
        let batch = Shape {
            style: Style::Plain,
            queues: 1,
            connections: CONNECTIONS,
            tasks: 1,
            batch: BATCH,
        };
        let solo = Shape { connections: 1, batch: 1, ..batch };
        let keyed = Shape { style: Style::Keyed, ..batch };
        let shape = match self.workload {
            Workload::Batch => batch,
            Workload::Keyed => keyed,
            Workload::Grouped => return grouped::measure(self, keyed).await,
            Workload::Fleet => Shape { connections: 64, ..solo },
            Workload::Shared => Shape { tasks: 256, ..solo },
            Workload::Solo => solo,
            Workload::Mixed => Shape { style: Style::Mixed, queues: 100, batch: 32, ..batch },
            Workload::Paced => return paced::measure::<D>(self).await,
            Workload::Backlog | Workload::Failover => return backlog::measure::<D>(self).await,
            Workload::Tagged => return tagged::measure(self).await,
            Workload::Browse => return browse::measure(self).await,
            Workload::Import => return import::measure(self).await,
            Workload::Ingest => return ingest::measure(self).await,
            Workload::Supervised => return supervised::measure(self, batch).await,
            Workload::Idle => return idle::measure(self).await,
        };
        cycle::measure::<D>(self, shape).await
    }

    /// Makes the queues. If there are several, each has its number after the job's name.
    async fn prepare<D: Driver>(&self, style: Style, queues: usize) -> Result<Arc<Trial>> {
        let names = match queues {
            1 => vec![self.queue.to_owned()],
            _ => (0..queues)
                .map(|place| format!("{}-{}-{place}", self.queue, self.workload))
                .collect(),
        };
        let trial = Arc::new(Trial::new(style, names));
        let mut bot = self.bot::<D>(&trial).await?;
        for queue in &trial.queues {
            bot.driver.create(queue, &trial.items).await?;
        }
        Ok(trial)
    }

    /// Opens `connections` connections, with `tasks` bots on each.
    async fn bots<D: Driver>(
        &self,
        trial: &Arc<Trial>,
        connections: usize,
        tasks: usize,
    ) -> Result<Vec<Bot<D>>> {
        let mut bots = Vec::new();
        for _ in 0..connections {
            let drivers = D::connect(&self.address, tasks).await?;
            bots.extend(drivers.into_iter().map(|driver| Bot { driver, trial: trial.clone() }));
        }
        Ok(bots)
    }

    async fn bot<D: Driver>(&self, trial: &Arc<Trial>) -> Result<Bot<D>> {
        Ok(self.bots(trial, 1, 1).await?.remove(0))
    }

    fn items_or(&self, default: u64) -> u64 {
        self.load.items.map_or(default, u64::from)
    }

    fn server_usage(&self) -> Option<Usage> {
        self.server.as_ref()?.usage()
    }

    /// The server's CPU time since `before`, in seconds.
    fn server_cpu_since(&self, before: Option<Usage>) -> Option<f64> {
        Some(self.server_usage()?.cpu_seconds - before?.cpu_seconds)
    }
}
