//! What the tasks of a running node share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use botq_engine::Fault;
use hmac::Mac;
use openraft::async_runtime::WatchReceiver;
use openraft::{Instant, LogIdOptionExt};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::log::Log;
use crate::network::Network;
use crate::types::{LeaderId, Metrics, Raft, SharedFiles};
use crate::{About, Leader, Report};

/// A node that has not answered for this long counts as out of reach.
pub const SILENCE: Duration = Duration::from_secs(1);

/// A handle on a running node, for any thread or runtime.
#[derive(Clone)]
pub struct Cluster(pub(crate) Arc<Shared>);

pub struct Shared {
    pub peer: String,
    pub raft: Raft,
    pub log: Log,
    pub network: Network,
    pub runtime: tokio::runtime::Handle,
    pub leader: watch::Sender<Option<Leader>>,
    pub failure: watch::Sender<Option<Fault>>,
    pub heard: Mutex<HashMap<u64, Heard>>,
    /// What this node offers while it leads.
    pub files: Mutex<Option<SharedFiles>>,
    /// The leader whose files it has.
    pub files_from: Mutex<Option<LeaderId>>,
    /// Held from before a term until it has been handed over, so that terms never overlap.
    pub leading: tokio::sync::Mutex<()>,
    /// Asks the broker to end the term under way.
    pub closing: Mutex<CancellationToken>,
    pub successor: Mutex<Option<u64>>,
    /// Held through a change of members.
    pub changing: tokio::sync::Mutex<()>,
    pub comparing: tokio::sync::Mutex<()>,
}

/// The latest word from another node.
#[derive(Default)]
pub struct Heard {
    pub about: Option<About>,
    pub report: Option<Report>,
    pub has_files: bool,
    pub problem: Option<String>,
}

impl Cluster {
    /// Another node that leads and has just been heard. There is none in an election, without a
    /// majority, before this node is added, or while it leads itself.
    pub fn leader(&self) -> watch::Receiver<Option<Leader>> {
        self.0.leader.subscribe()
    }

    /// Whether this node is the only voter.
    pub fn is_alone(&self) -> bool {
        self.look(is_alone)
    }

    /// A signature of `text` that only the cluster's nodes can make.
    pub fn vouch(&self, text: &str) -> String {
        let voucher = self.0.network.identity.tls.voucher.clone();
        format!("{:x}", voucher.chain_update("vouch:").chain_update(text).finalize().into_bytes())
    }

    /// `look` must be quick, for Raft waits meanwhile.
    pub(crate) fn look<T>(&self, look: impl FnOnce(&Metrics) -> T) -> T {
        look(&self.0.raft.metrics().borrow_watched())
    }

    pub(crate) fn metrics(&self) -> Metrics {
        self.look(Metrics::clone)
    }

    pub(crate) async fn failed(&self) -> Fault {
        let mut failure = self.0.failure.subscribe();
        let failure = failure.wait_for(Option::is_some).await.ok().and_then(|fault| fault.clone());
        failure.expect("the sender lives as long as this handle, and there is a fault")
    }

    /// Of the entries that are committed and not applied.
    pub(crate) fn backlog_bytes(&self) -> u64 {
        self.0
            .log
            .bytes(self.look(|now| now.last_applied.next_index()..now.local_committed.next_index()))
    }
}

pub fn is_alone(metrics: &Metrics) -> bool {
    metrics.membership_config.voter_ids().eq([metrics.id])
}

/// Present while Raft takes this node for the leader, which it does with or without a majority.
pub fn leading_as(metrics: &Metrics) -> Option<LeaderId> {
    let leads =
        metrics.running_state.is_ok() && metrics.state.is_leader() && metrics.vote.committed;
    Some(metrics.vote.leader_id).filter(|leader| leads && leader.node_id == metrics.id)
}

/// How long ago the leader sent the last message that a majority has answered.
pub fn since_majority(metrics: &Metrics) -> Option<Duration> {
    if is_alone(metrics) {
        return Some(Duration::ZERO);
    }
    metrics.last_quorum_acked.map(|acked| acked.into_inner().elapsed())
}

/// As the leader sees it.
pub fn is_reachable(metrics: &Metrics, id: u64) -> bool {
    let answered = metrics.heartbeat.as_ref().and_then(|answers| *answers.get(&id)?);
    id == metrics.id || answered.is_some_and(|at| at.into_inner().elapsed() < SILENCE)
}

/// The index after the last entry that the leader knows a member to have.
pub fn matched_end(metrics: &Metrics, id: u64) -> u64 {
    metrics.replication.as_ref().and_then(|matched| *matched.get(&id)?).next_index()
}
