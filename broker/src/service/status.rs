use botq_protocol::Refusal;
use botq_protocol::admin::{BrokerStatus, Counts, GetStatus};

use super::{Call, Perform, Service};

impl Service {
    /// The scheme, host and port at which people reach the console, for `/console/...` to follow.
    pub fn console_url(&self) -> &str {
        &self.console_url
    }
}

impl Perform<GetStatus> for Service {
    async fn perform(&self, call: Call<'_>, _: GetStatus) -> Result<BrokerStatus, Refusal> {
        let queues = self.directory.list_visible(None, usize::MAX, call.caller.sight());
        let ask = |queue: &crate::actors::QueueHandle| {
            queue.ask(|actor, _| Ok((actor.queue.counts(), actor.waiting_locks())))
        };
        let (mut counts, mut waiting_locks) = (Counts::default(), 0);
        for awaited in queues.iter().map(ask).collect::<Vec<_>>() {
            // A queue that was just deleted, or whose store has failed, has nothing to count.
            if let Ok((more, waiting)) = awaited.await {
                counts += more;
                waiting_locks += waiting;
            }
        }
        let stats = self.store.committer().stats();
        Ok(BrokerStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            started: self.started,
            fault: self.fault().map(ToString::to_string),
            disk_full: self.check_disk().err().map(|refusal| refusal.message),
            queues: queues.len() as u64,
            counts,
            connections: self.door.connections() as u64,
            waiting_locks,
            disk_bytes: self.store.disk_bytes().unwrap_or_default(),
            commits: stats.commits,
            commit_micros: stats.micros,
        })
    }
}
