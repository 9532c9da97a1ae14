//! A stretch of time in which this node's actors may decide and answer.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use botq_engine::Fault;
use botq_store::{Store, Write};
use openraft::impls::ProgressResponder;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::cluster::{leading_as, since_majority};
use crate::members::best_successor;
use crate::node::LONGEST_TIMEOUT_MILLIS;
use crate::types::{Command, LeaderId, Metrics, Rows, SharedFiles, lock};
use crate::{Cluster, Lease};

/// Followers elect nobody else for longer than this. The rest allows for clocks that drift.
const LEASE: Duration = Duration::from_millis(LONGEST_TIMEOUT_MILLIS * 9 / 10);
/// Without a majority for this long, a leader refuses its calls.
const GIVE_UP: Duration = Duration::from_secs(2);
/// For a commit while a majority answers heartbeats, but takes no entries.
const TIME_TO_COMMIT: Duration = Duration::from_secs(30);
/// A leader whose store takes this long over a commit hands over, well before that is a storage fault.
const TIME_TO_APPLY: Duration = Duration::from_secs(5);
const TIME_TO_HAND_OVER: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(50);
const SHORT_TICK: Duration = Duration::from_millis(5);

type Proposal = (Vec<Write>, oneshot::Sender<()>);

/// Drop it once nothing reads its store any more; until then no other leader's entry is applied.
pub struct Term {
    /// Has all that was ever acknowledged. Its commits are done once a majority has them on disk, and
    /// fail as [deposed](Fault::deposed) from the term's end on.
    pub store: Arc<Store>,
    pub lease: Arc<Lease>,
    pub cluster: Cluster,
    _release: DropGuard,
}

impl Term {
    /// Offers files to the other nodes. A new node gets no vote before it has them.
    pub fn share(&self, files: SharedFiles) {
        *lock(&self.cluster.0.files) = Some(files);
    }

    pub fn is_lost(&self) -> bool {
        self.store.committer().fault().is_some()
    }
}

impl Cluster {
    /// Waits until this node leads, or has failed for good. `closing` is cancelled when the term is
    /// lost or is to be handed over.
    pub async fn next_term(&self, closing: CancellationToken) -> Result<Term, Fault> {
        let (tell, told) = oneshot::channel();
        self.0.runtime.spawn(self.clone().lead(closing, tell));
        tokio::select! {
            biased;
            fault = self.failed() => Err(fault),
            term = told => term.unwrap_or_else(|_| Err(Fault("the node has stopped".into()))),
        }
    }

    async fn lead(
        self,
        closing: CancellationToken,
        mut tell: oneshot::Sender<Result<Term, Fault>>,
    ) {
        let _leading = self.0.leading.lock().await;
        let elected = tokio::select! {
            leader = self.catch_up_as_leader() => Some(leader),
            () = tell.closed() => None,
        };
        if let Some(leader) = elected {
            *lock(&self.0.closing) = closing.clone();
            lock(&self.0.successor).take();
            self.run_term(leader, &closing, tell).await;
        }
        self.0.network.replica.led_by.send_replace(None);
        lock(&self.0.files).take();
    }

    /// An empty commit settles the fate of all entries before it, those of this node's last term too.
    async fn catch_up_as_leader(&self) -> LeaderId {
        let led_by = &self.0.network.replica.led_by;
        loop {
            let has_majority = |now: &_| since_majority(now).is_some_and(|since| since < LEASE);
            if let Some(leader) = self.look(|now| serving_as(now).filter(|_| has_majority(now))) {
                led_by.send_replace(Some(leader));
                tokio::select! {
                    Some(()) = self.replicate(leader, Vec::new()) => return leader,
                    _ = self.hold(leader, |_| true) => led_by.send_replace(None),
                };
            }
            sleep(TICK / 2).await;
        }
    }

    async fn run_term(
        &self,
        leader: LeaderId,
        closing: &CancellationToken,
        tell: oneshot::Sender<Result<Term, Fault>>,
    ) {
        let (propose, mut proposals) = mpsc::unbounded_channel::<Proposal>();
        let replica = &self.0.network.replica;
        let store = replica.store().and_then(|store| {
            let leading = store.for_leader(move |writes| {
                let (tell, told) = oneshot::channel();
                _ = propose.send((writes, tell));
                told.blocking_recv().map_err(|_| Fault::deposed())
            });
            leading.map_err(|why| Fault(format!("cannot start a committer: {why}")))
        });
        let store = match store {
            Ok(store) => Arc::new(store),
            Err(fault) => return drop(tell.send(Err(fault))),
        };
        // This thread must never be the one to drop the store, which waits for commits that need it.
        let (committer, spare) = (store.committer().clone(), store.spare_elsewhere());
        let lease = Arc::new(Lease::new());
        let released = CancellationToken::new();
        let _release = released.clone().drop_guard();
        tracing::info!("leading the cluster in term {}", leader.term);
        _ = tell.send(Ok(Term { store, lease: lease.clone(), cluster: self.clone(), _release }));

        // One commit at a time, and none after one that failed, so that the log has no gaps.
        let replicating = async move {
            while let Some((writes, tell)) = proposals.recv().await {
                timeout(TIME_TO_COMMIT, self.replicate(leader, writes)).await.ok()??;
                _ = tell.send(());
            }
            std::future::pending::<Option<()>>().await
        };
        let holding = self.hold(leader, |answered| {
            lease.extend(answered + LEASE);
            spare.store(self.least_spare(), Ordering::Relaxed);
            committer.fault().is_none()
        });
        let why = tokio::select! {
            biased;
            why = holding => why,
            _ = replicating => "a commit did not reach a majority",
            successor = self.stall() => {
                *lock(&self.0.successor) = Some(successor);
                "its disk is too slow"
            }
            () = released.cancelled() => "it was asked to",
        };
        tracing::info!("no longer leading: {why}");
        lease.end();
        committer.fail(Fault::deposed());
        committer.fault().into_iter().filter(|fault| !fault.is_deposed()).for_each(|fault| {
            replica.fail(fault);
            self.0.failure.send_replace(Some(fault.clone()));
        });
        closing.cancel();
        // Without waiting for the actors, which a disk that hangs can hold up.
        let successor = lock(&self.0.successor).take();
        if let Some(successor) = successor {
            self.transfer(successor).await;
        }
        released.cancelled().await;
    }

    /// Calls `go_on` with the time of the last message that a majority answered, until the lead is lost.
    async fn hold(&self, leader: LeaderId, mut go_on: impl FnMut(Instant) -> bool) -> &'static str {
        let mut answered = None;
        let began = Instant::now();
        loop {
            let now = Instant::now();
            let (leading, since) =
                self.look(|metrics| (serving_as(metrics), since_majority(metrics)));
            answered = answered.max(since.and_then(|since| now.checked_sub(since)));
            if self.0.failure.borrow().is_some() {
                return "the node has failed";
            } else if leading != Some(leader) {
                return "another node has called an election";
            } else if answered.unwrap_or(began).elapsed() > GIVE_UP {
                return "no majority answers";
            } else if !answered.is_none_or(&mut go_on) {
                return "the store has failed";
            }
            sleep(TICK).await;
        }
    }

    /// Gives a successor once this node's store has stopped taking what a majority has committed.
    async fn stall(&self) -> u64 {
        loop {
            let committed = self.look(|now| now.local_committed);
            sleep(TIME_TO_APPLY).await;
            let is_stuck = |now: &Metrics| now.last_applied < committed;
            if let Some(successor) = self.look(|now| best_successor(now).filter(|_| is_stuck(now)))
            {
                return successor;
            }
        }
    }

    /// Returns once the commit is applied here. If it gives nothing, the commit may yet be applied,
    /// but only before the next term begins.
    async fn replicate(&self, leader: LeaderId, writes: Vec<Write>) -> Option<()> {
        let command = Command::Commit(Arc::new(Rows(writes)));
        loop {
            let (responder, outcome) = ProgressResponder::complete_only();
            self.0
                .raft
                .write(command.clone())
                .with_leader(leader)
                .responder(responder)
                .await
                .ok()?;
            match outcome.await.ok()? {
                Ok(_) => return Some(()),
                // It was not appended, as happens while a majority is slow to answer.
                Err(openraft::errors::ClientWriteError::ForwardToLeader(_)) => {
                    sleep(SHORT_TICK).await
                }
                Err(_) => return None,
            }
        }
    }

    /// Spares the cluster an election's wait when this node stops.
    pub(crate) async fn resign(&self) {
        let _leading = self.0.leading.lock().await;
        if let Some(successor) = self.look(|now| leading_as(now).and(best_successor(now))) {
            self.transfer(successor).await;
        }
    }

    async fn transfer(&self, successor: u64) {
        if self.0.raft.trigger().transfer_leader(successor).await.is_ok() {
            let waiting = self.0.raft.wait(Some(TIME_TO_HAND_OVER));
            let has_left =
                |now: &Metrics| now.current_leader.is_some_and(|leader| leader != now.id);
            _ = waiting.metrics(has_left, "handing over").await;
        }
    }
}

/// A leader that is on its way out only finishes the change of members. Raft then hands over by
/// itself, which would cut a lease short.
fn serving_as(now: &Metrics) -> Option<LeaderId> {
    let voters = now.membership_config.get_joint_config().last()?;
    leading_as(now).filter(|_| voters.contains(&now.id))
}
