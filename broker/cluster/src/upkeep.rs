//! What a node does by itself, besides Raft.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use botq_engine::Fault;
use openraft::LogIdOptionExt;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::{is_reachable, leading_as, matched_end};
use crate::members::address_of;
use crate::network::{PATIENCE, Reply, Request, unexpected};
use crate::status::leader_of;
use crate::types::{Metrics, Peer, SharedFiles, lock};
use crate::{Cluster, Leader};

const TICK: Duration = Duration::from_millis(50);
const SLOW_TICK: Duration = Duration::from_millis(250);
/// Each takes about 100 bytes of memory.
const KEPT_ENTRIES: u64 = 100_000;
/// An entry goes once it has seen two rounds begin, so that erased data does not linger in a quiet log.
const ROUND: Duration = Duration::from_secs(300);
/// The leader keeps this many times as much, and at least `LEAST_HELD_BYTES`, for a node that is
/// catching up. Else a snapshot that takes long would be out of date as it ends, every time.
const HELD_TIMES: u64 = 8;
const LEAST_HELD_BYTES: u64 = 1024 * 1024 * 1024;

pub type KeepFiles = Box<dyn Fn(SharedFiles) -> Result<(), String> + Send + Sync>;

pub async fn run(cluster: Cluster, log_bytes: u64, keep_files: KeepFiles) {
    let advancing = async {
        loop {
            if cluster.look(leading_as).is_some() {
                // What could not be done is still to do at the next look.
                _ = cluster.advance_members().await;
            }
            sleep(2 * TICK).await;
        }
    };
    tokio::select! {
        fault = watch(&cluster) => drop(cluster.0.failure.send_replace(Some(fault))),
        () = shorten_log(&cluster, log_bytes) => {}
        () = fetch_files(&cluster, keep_files.into()) => {}
        () = poll_members(&cluster) => {}
        () = advancing => {}
    }
}

/// Publishes who leads, until the node fails.
async fn watch(cluster: &Cluster) -> Fault {
    let replica = &cluster.0.network.replica;
    loop {
        if let Some(fault) =
            replica.store().ok().and_then(|store| store.committer().fault().cloned())
        {
            return fault;
        }
        if let Err(why) = cluster.look(|now| now.running_state.clone()) {
            return Fault(format!("replication has failed: {why}"));
        }
        replica.unpin_if_old();
        let other = |now: &Metrics| leader_of(now).filter(|&id| id != now.id);
        let leader = cluster.look(|now| other(now).map(|id| (id, address_of(now, id))));
        let leader = leader.and_then(|(id, peer)| {
            let about = lock(&cluster.0.heard).get(&id)?.about.clone()?;
            Some(Leader { peer, url: about.url, http_url: about.http_url })
        });
        if *cluster.0.leader.borrow() != leader {
            leader.iter().for_each(|leader| tracing::info!("following {}", leader.url));
            cluster.0.leader.send_replace(leader);
        }
        sleep(TICK).await;
    }
}

async fn shorten_log(cluster: &Cluster, kept_bytes: u64) {
    let (log, raft) = (&cluster.0.log, &cluster.0.raft);
    let (mut round_began, mut end_at_round, mut outdated) = (Instant::now(), 0, 0);
    loop {
        sleep(SLOW_TICK).await;
        let now = cluster.metrics();
        let applied = now.last_applied.next_index();
        if round_began.elapsed() >= ROUND {
            (round_began, outdated, end_at_round) = (Instant::now(), end_at_round, applied);
        }
        let mut start = outdated;
        // Down to three quarters, so that it is not cut at every look.
        if log.bytes(0..u64::MAX) > kept_bytes || log.entries() > KEPT_ENTRIES {
            start = start.max(log.start_within(kept_bytes / 4 * 3, KEPT_ENTRIES / 4 * 3));
        }
        let members = now.membership_config.nodes().map(|(&id, _)| id);
        let followers = members.filter(|&id| id != now.id && is_reachable(&now, id));
        if let Some(needed) =
            followers.map(|id| matched_end(&now, id)).min().filter(|&end| end < start)
        {
            let held = kept_bytes.saturating_mul(HELD_TIMES).max(LEAST_HELD_BYTES);
            start = start.min(needed.max(log.start_within(held, KEPT_ENTRIES * HELD_TIMES)));
        }
        start = start.min(applied);
        if start > now.purged.next_index() {
            // If Raft has stopped, `watch` says why.
            _ = raft.trigger().snapshot().await;
            let is_covered = |now: &Metrics| now.snapshot.next_index() >= start;
            _ = raft.wait(Some(PATIENCE)).metrics(is_covered, "a snapshot").await;
            _ = raft.trigger().purge_log(start - 1).await;
        }
    }
}

/// Once from each leader.
async fn fetch_files(
    cluster: &Cluster,
    keep: Arc<dyn Fn(SharedFiles) -> Result<(), String> + Send + Sync>,
) {
    loop {
        sleep(2 * TICK).await;
        let found = cluster.look(|now| {
            let id = leader_of(now).filter(|&id| id != now.id)?;
            Some((now.vote.leader_id, now.membership_config.get_node(&id)?.clone()))
        });
        let is_new = |(leader, _): &(_, _)| *lock(&cluster.0.files_from) != Some(*leader);
        let Some((leader, peer)) = found.filter(is_new) else { continue };
        let mut link = cluster.0.network.link(leader.node_id, &peer);
        if let Ok(Reply::Files(Some(files))) = link.call(Request::Files, PATIENCE).await {
            let keep = keep.clone();
            match tokio::task::spawn_blocking(move || keep(files)).await {
                Ok(Ok(())) => *lock(&cluster.0.files_from) = Some(leader),
                Ok(Err(why)) => {
                    tracing::warn!("cannot keep the leader's files: {why}");
                    sleep(5 * PATIENCE).await;
                }
                Err(_) => {}
            }
        }
    }
}

/// The leader has a task for each other member, so that a silent one delays no news of the rest.
async fn poll_members(cluster: &Cluster) {
    let mut polls = HashMap::new();
    loop {
        let now = cluster.metrics();
        let others = now.membership_config.nodes().filter(|&(&id, _)| id != now.id);
        let keep_or_start = |(&id, peer): (&u64, &Peer)| {
            let key = (id, peer.address.clone());
            let start =
                || AbortOnDropHandle::new(tokio::spawn(poll(cluster.clone(), id, peer.clone())));
            let task = polls.remove(&key).unwrap_or_else(start);
            (key, task)
        };
        polls = others.filter(|_| leading_as(&now).is_some()).map(keep_or_start).collect();
        sleep(2 * TICK).await;
    }
}

async fn poll(cluster: Cluster, id: u64, peer: Peer) {
    let mut link = cluster.0.network.link(id, &peer);
    loop {
        let reply = link.call(Request::Report, PATIENCE).await;
        {
            let mut heard = lock(&cluster.0.heard);
            let heard = heard.entry(id).or_default();
            let had_problem = heard.problem.take().is_some();
            match reply {
                Ok(Reply::Report(report, has_files)) => {
                    (heard.report, heard.has_files) = (Some(report), has_files);
                }
                other => heard.problem = Some(other.err().unwrap_or_else(unexpected).to_string()),
            }
            match (&heard.problem, had_problem) {
                (Some(why), false) => tracing::warn!("cannot reach {}: {why}", peer.address),
                (None, true) => tracing::info!("{} is back", peer.address),
                _ => {}
            }
        }
        sleep(SLOW_TICK).await;
    }
}
