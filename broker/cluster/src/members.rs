//! Changing who the members are, and who leads. Each call is safe to make again.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use botq_engine::Fault;
use botq_protocol::{Code, Refusal};
use openraft::ChangeMembers;
use tokio::time::{sleep, timeout};

use crate::Cluster;
use crate::cluster::{is_reachable, leading_as, matched_end};
use crate::types::{Metrics, Peer, lock};

const MOST_MEMBERS: usize = 9;
const TIME_TO_CHANGE: Duration = Duration::from_secs(5);
/// A node that takes longer still gets its vote, but the caller does not wait for that.
const TIME_TO_CATCH_UP: Duration = Duration::from_secs(10);
/// A node that lacks no more of the log holds up no commit for long.
const NEAR_BYTES: u64 = 4 * 1024 * 1024;

/// `HOST:PORT` in the one spelling by which a node is known.
pub fn peer_name(text: &str) -> Result<String, Refusal> {
    let name = text.trim().to_lowercase();
    let is_host = |host: &str| match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => !ip.is_unspecified() && ip.is_ipv6() == host.starts_with('['),
        Err(_) => rustls::pki_types::DnsName::try_from(host).is_ok(),
    };
    match name.rsplit_once(':').map(|(host, port)| (host, port.parse::<u16>())) {
        Some((host, Ok(port @ 1..))) if is_host(host) => Ok(format!("{host}:{port}")),
        _ => Err(Refusal::invalid(format!(
            "{:?} is not an address at which other nodes can reach one; write HOST:PORT, such as \
             10.0.0.2:7435",
            format_args!("{text:.300}").to_string()
        ))),
    }
}

impl Cluster {
    /// Adds the waiting node at `peer`, or notes that a member has moved there.
    pub async fn add(&self, peer: &str) -> Result<(), Refusal> {
        self.enlist(peer_name(peer)?, None).await
    }

    /// The old member keeps its vote until the new one takes it. Their addresses may be the same.
    pub async fn replace(&self, old: &str, new: &str) -> Result<(), Refusal> {
        self.enlist(peer_name(new)?, Some(peer_name(old)?)).await
    }

    async fn enlist(&self, address: String, old: Option<String>) -> Result<(), Refusal> {
        let (id, is_blank) = self.0.network.probe(&address).await.map_err(|why| {
            let advice = "start it with --peer, --join and this cluster's secret";
            Refusal::new(Code::WrongState, format!("cannot reach {address}: {why}; {advice}"))
        })?;
        let changing = self.0.changing.lock().await;
        let now = self.as_leader()?;
        let members = &now.membership_config;
        let known = members.get_node(&id);
        if known.is_none() && !is_blank {
            let message = format!(
                "{address} is or was in a cluster; start it with --join on an empty data folder"
            );
            return Err(Refusal::new(Code::Conflict, message));
        }
        let others_at =
            |address: &str| named(&now, address).filter(|&other| other != id).collect::<Vec<_>>();
        let replaces = match &old {
            Some(old) => match (others_at(old).first(), known) {
                (Some(&leader), _) if leader == now.id => return self.step_aside(&now),
                (Some(_), Some(_)) if is_voter(&now, id) => {
                    let message = format!("{address} is a member already; remove {old} instead");
                    return Err(Refusal::new(Code::Conflict, message));
                }
                (None, None) => return Err(no_member(old)),
                (old, _) => old.copied(),
            },
            None => known.and_then(|known| known.replaces),
        };
        // A node that was wiped while it caught up leaves a member without a vote behind.
        let (voters, leftovers): (Vec<_>, Vec<_>) =
            others_at(&address).into_iter().partition(|&other| is_voter(&now, other));
        if voters.iter().any(|&voter| Some(voter) != replaces) {
            let message = format!(
                "the member at {address} had another data folder; run `botq admin cluster replace \
                 {address} {address}`"
            );
            return Err(Refusal::new(Code::Conflict, message));
        }
        let count = members.nodes().count() - leftovers.len() + usize::from(known.is_none());
        Refusal::check_limit(
            "the number of nodes",
            count - usize::from(replaces.is_some()),
            MOST_MEMBERS,
        )?;
        let peer = Peer { address, replaces };
        if known != Some(&peer) {
            let leave = ChangeMembers::RemoveNodes(leftovers.into_iter().collect());
            let enter = ChangeMembers::SetNodes(BTreeMap::from([(id, peer)]));
            self.change(ChangeMembers::Batch(vec![leave, enter])).await?;
        }
        drop(changing);
        let promoted = async {
            let is_done = |now: &Metrics| {
                let members = &now.committed_membership_config;
                matches!(&members.get_joint_config()[..], [voters] if voters.contains(&id))
            };
            while !self.look(is_done) {
                sleep(Duration::from_millis(20)).await;
            }
        };
        let closing = lock(&self.0.closing).clone();
        closing.run_until_cancelled(timeout(TIME_TO_CATCH_UP, promoted)).await;
        Ok(())
    }

    pub async fn remove(&self, peer: &str) -> Result<(), Refusal> {
        let (peer, _changing) = (peer_name(peer)?, self.0.changing.lock().await);
        let now = self.as_leader()?;
        let leaving: BTreeSet<_> = named(&now, &peer).collect();
        if leaving.is_empty() {
            return Err(no_member(&peer));
        }
        let staying: BTreeSet<_> =
            now.membership_config.voter_ids().filter(|id| !leaving.contains(id)).collect();
        if 2 * staying.iter().filter(|&&id| is_reachable(&now, id)).count() <= staying.len() {
            let message = format!(
                "without {peer} no majority would be in reach; first add a node, or remove one \
                 that is down"
            );
            return Err(Refusal::new(Code::WrongState, message));
        }
        if leaving.contains(&now.id) {
            return self.step_aside(&now);
        }
        self.change(ChangeMembers::ReplaceAllVoters(staying)).await?;
        if self.look(|now| named(now, &peer).next().is_some()) {
            self.change(ChangeMembers::RemoveNodes(leaving)).await?;
        }
        Ok(())
    }

    /// Gives the successor's name. The lead passes once the calls under way, this one too, are answered.
    pub async fn hand_over(&self, to: Option<&str>) -> Result<String, Refusal> {
        let now = self.as_leader()?;
        let successor = match to.map(peer_name).transpose()? {
            Some(peer) => {
                let id = named(&now, &peer).next().ok_or_else(|| no_member(&peer))?;
                if id != now.id && !self.could_lead(&now, id) {
                    let message = format!("{peer} is out of reach or still catching up");
                    return Err(Refusal::new(Code::WrongState, message));
                }
                id
            }
            None => best_successor(&now).ok_or_else(no_successor)?,
        };
        if successor != now.id {
            self.close_term_for(successor);
        }
        Ok(address_of(&now, successor))
    }

    /// A leader cannot see its own removal through, so the caller's next try goes to its successor.
    fn step_aside(&self, now: &Metrics) -> Result<(), Refusal> {
        self.close_term_for(best_successor(now).ok_or_else(no_successor)?);
        let message = "that node leads, and is handing over first; send the call again";
        Err(Refusal::new(Code::Unavailable, message))
    }

    fn close_term_for(&self, successor: u64) {
        *lock(&self.0.successor) = Some(successor);
        lock(&self.0.closing).cancel();
    }

    fn could_lead(&self, now: &Metrics, id: u64) -> bool {
        is_voter(now, id) && self.is_near(now, id, 8 * NEAR_BYTES)
    }

    fn is_near(&self, now: &Metrics, id: u64, bytes: u64) -> bool {
        let end = matched_end(now, id);
        let has_snapshot = now.purged.is_none_or(|purged| end > purged.index);
        is_reachable(now, id) && has_snapshot && self.0.log.bytes(end..u64::MAX) <= bytes
    }

    /// Takes the next step that the members call for, whichever leader began it.
    pub(crate) async fn advance_members(&self) -> Result<(), Refusal> {
        let _changing = self.0.changing.lock().await;
        let now = self.as_leader()?;
        let members = &now.membership_config;
        let mut voters = members.get_joint_config().last().cloned().unwrap_or_default();
        if members.get_joint_config().len() > 1 {
            return self.change(ChangeMembers::ReplaceAllVoters(voters)).await;
        }
        if let Some(own) = members.get_node(&now.id).filter(|own| own.address != self.0.peer) {
            let moved = Peer { address: self.0.peer.clone(), ..own.clone() };
            return self.change(ChangeMembers::SetNodes(BTreeMap::from([(now.id, moved)]))).await;
        }
        let has_files = |id| lock(&self.0.heard).get(&id).is_some_and(|heard| heard.has_files);
        let is_ready =
            |id| !voters.contains(&id) && has_files(id) && self.is_near(&now, id, NEAR_BYTES);
        let Some((&id, peer)) = members.nodes().find(|&(&id, _)| is_ready(id)) else {
            return Ok(());
        };
        match peer.replaces {
            Some(old) if old == now.id => return self.step_aside(&now),
            Some(old) if !voters.remove(&old) && members.get_node(&old).is_some() => {
                return self.change(ChangeMembers::RemoveNodes(BTreeSet::from([old]))).await;
            }
            _ => voters.insert(id),
        };
        self.change(ChangeMembers::ReplaceAllVoters(voters)).await?;
        tracing::info!("{} has caught up, and has a vote now", peer.address);
        Ok(())
    }

    pub(crate) fn as_leader(&self) -> Result<Metrics, Refusal> {
        let now = self.metrics();
        Ok(leading_as(&now).map(|_| now).ok_or_else(Fault::deposed)?)
    }

    async fn change(&self, change: ChangeMembers<u64, Peer>) -> Result<(), Refusal> {
        let why = match timeout(TIME_TO_CHANGE, self.0.raft.change_membership(change, false)).await
        {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(why)) => why.to_string(),
            Err(_) => "no majority has answered".into(),
        };
        let message = format!("the change of members is not done ({why}); send the call again");
        Err(Refusal::new(Code::Unavailable, message))
    }
}

/// The voter in reach that has the most of the log.
pub fn best_successor(now: &Metrics) -> Option<u64> {
    let voters = now.membership_config.get_joint_config().last()?.iter().copied();
    voters
        .filter(|&id| id != now.id && is_reachable(now, id))
        .max_by_key(|&id| matched_end(now, id))
}

pub fn is_voter(now: &Metrics, id: u64) -> bool {
    now.membership_config.voter_ids().any(|voter| voter == id)
}

pub fn address_of(now: &Metrics, id: u64) -> String {
    now.membership_config.get_node(&id).map(|peer| peer.address.clone()).unwrap_or_default()
}

/// Voters first. There are two while a wiped node catches up to replace its old self.
fn named(now: &Metrics, address: &str) -> impl Iterator<Item = u64> + use<> {
    let there = now.membership_config.nodes().filter(|(_, peer)| peer.address == address);
    let mut ids: Vec<_> = there.map(|(&id, _)| id).collect();
    ids.sort_by_key(|&id| !is_voter(now, id));
    ids.into_iter()
}

fn no_member(peer: &str) -> Refusal {
    let message = format!("{peer} is no member; `botq admin cluster status` shows them");
    Refusal::new(Code::NotFound, message)
}

fn no_successor() -> Refusal {
    Refusal::new(Code::WrongState, "no other node with a vote is in reach to take the lead")
}
