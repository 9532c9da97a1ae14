//! What a node knows of its cluster.

use botq_engine::Fault;
use botq_protocol::Refusal;
use futures_util::future::join_all;
use openraft::{Instant, LogIdOptionExt};
use serde::{Deserialize, Serialize};

use crate::Cluster;
use crate::cluster::{SILENCE, is_reachable, leading_as, matched_end, since_majority};
use crate::members::{address_of, is_voter};
use crate::network::{Reply, Request, unexpected};
use crate::types::{Command, Metrics, Peer, lock};

/// A digest reads every row.
const TIME_FOR_DIGEST: std::time::Duration = std::time::Duration::from_secs(3600);

/// What a node tells each that it calls.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct About {
    pub url: String,
    pub http_url: String,
    pub version: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Leader {
    pub peer: String,
    pub url: String,
    pub http_url: String,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub this: String,
    pub leader: Option<String>,
    pub term: u64,
    /// By address. There are none until this node has been added.
    pub members: Vec<Member>,
}

/// Only the leader knows much of the others.
#[derive(Debug, Clone)]
pub struct Member {
    pub peer: String,
    pub id: u64,
    pub is_voter: bool,
    pub is_reachable: bool,
    /// The entries of the leader's log that it lacks.
    pub lag: Option<u64>,
    /// The last that was heard.
    pub report: Option<Report>,
    /// Why it is out of reach.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub url: String,
    pub http_url: String,
    pub version: String,
    /// The index of the last entry in its store.
    pub applied: u64,
    pub log_entries: u64,
    pub log_bytes: u64,
    /// Free disk above the reserve.
    pub spare_bytes: u64,
}

impl Cluster {
    pub fn status(&self) -> Status {
        let (now, own) = (self.metrics(), self.report());
        let (leader, heard) = (leader_of(&now), lock(&self.0.heard));
        let end = now.last_log_index.map_or(0, |last| last + 1);
        let member = |(&id, peer): (&u64, &Peer)| {
            let heard = heard.get(&id).filter(|_| leading_as(&now).is_some());
            Member {
                peer: peer.address.clone(),
                id,
                is_voter: is_voter(&now, id),
                is_reachable: is_reachable(&now, id) || leader == Some(id),
                lag: leading_as(&now).map(|_| end.saturating_sub(matched_end(&now, id))),
                report: if id == now.id {
                    Some(own.clone())
                } else {
                    heard.and_then(|heard| heard.report.clone())
                },
                problem: heard.and_then(|heard| heard.problem.clone()),
            }
        };
        let mut members: Vec<_> = now.membership_config.nodes().map(member).collect();
        members.sort_by(|one, other| one.peer.cmp(&other.peer));
        let leader = leader.map(|id| address_of(&now, id));
        Status { this: self.0.peer.clone(), leader, term: now.current_term, members }
    }

    pub(crate) fn report(&self) -> Report {
        let About { url, http_url, version } = self.0.network.identity.about.clone();
        let space = self.0.network.replica.store().map(|store| store.space());
        Report {
            url,
            http_url,
            version,
            applied: self.look(|now| now.last_applied.index().unwrap_or(0)),
            log_entries: self.0.log.entries(),
            log_bytes: self.0.log.bytes(0..u64::MAX),
            spare_bytes: space.map_or(u64::MAX, |space| space.free.saturating_sub(space.reserve)),
        }
    }

    /// Among the other voters in reach. Each takes all that the leader does, so the fullest decides.
    pub(crate) fn least_spare(&self) -> u64 {
        let counts = |id| self.look(|now| is_voter(now, id) && is_reachable(now, id));
        let heard = lock(&self.0.heard);
        let reports =
            heard.iter().filter(|&(&id, _)| counts(id)).flat_map(|(_, heard)| &heard.report);
        reports.map(|report| report.spare_bytes).min().unwrap_or(u64::MAX)
    }

    /// Each member's digest of its rows at one and the same entry, or why it gives none.
    pub async fn compare(&self) -> Result<Vec<(String, Result<String, String>)>, Refusal> {
        let _comparing = self.0.comparing.lock().await;
        let written = self.0.raft.client_write(Command::Compare).await;
        let (index, now) = (written.map_err(|_| Fault::deposed())?.log_id.index, self.metrics());
        let (network, now) = (&self.0.network, &now);
        let asking = now.membership_config.nodes().map(|(&id, peer)| async move {
            let digest = if id == now.id {
                network.replica.digest(index).await.map_err(|fault| fault.0)
            } else if !is_reachable(now, id) {
                Err("it is out of reach".into())
            } else {
                match network.link(id, peer).call(Request::Digest(index), TIME_FOR_DIGEST).await {
                    Ok(Reply::Digest(digest)) => digest,
                    other => Err(other.err().unwrap_or_else(unexpected).to_string()),
                }
            };
            (peer.address.clone(), digest)
        });
        let mut digests = join_all(Vec::from_iter(asking)).await;
        digests.sort();
        Ok(digests)
    }
}

/// Raft remembers its last leader for ever; this is one that has been heard of late.
pub fn leader_of(now: &Metrics) -> Option<u64> {
    let silence = match leading_as(now) {
        Some(_) => since_majority(now),
        None => now.last_leader_contact.map(|at| at.into_inner().elapsed()),
    };
    now.current_leader.filter(|_| silence.is_some_and(|silence| silence < SILENCE))
}
