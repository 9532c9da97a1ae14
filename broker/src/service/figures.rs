//! What a monitoring system samples.

use botq_protocol::admin::{ClusterStatus, Counts, Percentiles, Role, Source, Totals};
use botq_protocol::{Span, Time};
use botq_store::Space;

use super::{Caller, Service};
use crate::actors::QueueHandle;

/// Asked at once. More would hold up the bots' calls behind them.
pub const QUEUES_PER_STEP: usize = 512;

#[derive(Debug)]
pub struct Figures {
    /// For a caller with a role on the whole broker, since these tell of all queues.
    pub broker: Option<BrokerFigures>,
    pub queues: Vec<QueueFigures>,
    pub sources: Vec<Source>,
}

#[derive(Debug)]
pub struct BrokerFigures {
    pub writable: bool,
    pub started: Time,
    pub connections: u64,
    pub disk_bytes: u64,
    pub space: Space,
    pub commits: u64,
    pub commit_micros: Percentiles,
    pub cluster: ClusterStatus,
}

#[derive(Debug)]
pub struct QueueFigures {
    pub name: String,
    pub counts: Counts,
    pub totals: Totals,
    pub oldest_pending: Span,
    pub waiting_locks: u64,
    pub paused: bool,
    pub stopped: bool,
}

impl Service {
    pub async fn figures(&self, caller: &Caller) -> Figures {
        let ask = |queue: &QueueHandle| {
            queue.ask(|actor, now| {
                let oldest_pending = actor.queue.oldest_pending().unwrap_or(now.wall);
                Ok(QueueFigures {
                    name: actor.queue.profile().name.clone(),
                    counts: actor.queue.counts(),
                    totals: actor.queue.totals(),
                    oldest_pending: now.wall.since(oldest_pending),
                    waiting_locks: actor.waiting_locks(),
                    paused: actor.queue.profile().paused,
                    stopped: actor.queue.stopped().is_some(),
                })
            })
        };
        let mut queues = Vec::new();
        for step in self.directory.list(None, usize::MAX).chunks(QUEUES_PER_STEP) {
            let seen = step.iter().filter(|queue| caller.sees(queue.name()));
            for awaited in seen.map(ask).collect::<Vec<_>>() {
                // A queue that was just deleted, or whose store has failed, has nothing to show.
                queues.extend(awaited.await);
            }
        }
        let sources = self.sources_seen_by(caller, None).await.unwrap_or_default();
        let broker = caller.may(Role::Viewer, None).then(|| self.broker_figures());
        Figures { broker, queues, sources }
    }

    fn broker_figures(&self) -> BrokerFigures {
        let stats = self.store.committer().stats();
        BrokerFigures {
            writable: self.fault().is_none() && self.check_disk().is_ok(),
            started: self.started,
            connections: self.door.connections() as u64,
            disk_bytes: self.store.disk_bytes().unwrap_or_default(),
            space: self.store.space(),
            commits: stats.commits,
            commit_micros: stats.micros,
            cluster: self.cluster_status(),
        }
    }
}
