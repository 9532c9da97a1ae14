//! The operations on a cluster's members.

use botq_cluster::{Cluster, Member, Report};
use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, Welcome};

use super::{Call, Perform, Service};

/// As this node sees it, whether it leads or not.
pub fn cluster_status(cluster: &Cluster) -> ClusterStatus {
    let status = cluster.status();
    let leads = status.leader.as_ref() == Some(&status.this);
    let describe = |member: Member| MemberInfo {
        role: match member.is_voter {
            _ if status.leader.as_ref() == Some(&member.peer) => MemberRole::Leader,
            true => MemberRole::Follower,
            false => MemberRole::Learner,
        },
        reachable: (leads || member.peer == status.this).then_some(member.is_reachable),
        report: member.report.map(|report| {
            let Report {
                url, http_url, version, applied, log_entries, log_bytes, spare_bytes, ..
            } = report;
            MemberReport { url, http_url, version, applied, log_entries, log_bytes, spare_bytes }
        }),
        peer: member.peer,
        problem: member.problem,
        lag: member.lag,
    };
    let members = status.members.into_iter().map(describe).collect();
    ClusterStatus { node: Some(status.this), leader: status.leader, term: status.term, members }
}

impl Service {
    pub fn welcome(&self) -> Welcome {
        let ClusterStatus { term, members, .. } = self.cluster_status();
        let members = members.into_iter().filter_map(|member| Some(member.report?.url)).collect();
        Welcome { broker_version: env!("CARGO_PKG_VERSION").into(), term, members }
    }

    pub(super) fn cluster_status(&self) -> ClusterStatus {
        self.cluster.as_ref().map(cluster_status).unwrap_or_default()
    }

    fn own_cluster(&self) -> Result<&Cluster, Refusal> {
        let message = "this broker is in no cluster; start it with --peer and --cluster-secret";
        self.cluster.as_ref().ok_or_else(|| Refusal::new(Code::WrongState, message))
    }

    fn check_member(&self, peer: &str) -> Result<(), Refusal> {
        let members = self.own_cluster()?.status().members;
        let peers: Vec<_> = members.iter().map(|member| &*member.peer).collect();
        let peer = botq_cluster::peer_name(peer)?;
        if peers.contains(&&*peer) {
            return Ok(());
        }
        let message = format!("{peer} is not a member; they are {}", peers.join(", "));
        Err(Refusal::new(Code::NotFound, message))
    }
}

impl Perform<GetCluster> for Service {
    async fn perform(&self, _: Call<'_>, _: GetCluster) -> Result<ClusterStatus, Refusal> {
        Ok(self.cluster_status())
    }
}

impl Perform<AddMember> for Service {
    async fn perform(&self, _: Call<'_>, add: AddMember) -> Result<ClusterStatus, Refusal> {
        self.own_cluster()?.add(&add.peer).await?;
        Ok(self.cluster_status())
    }
}

impl Perform<RemoveMember> for Service {
    async fn perform(&self, _: Call<'_>, remove: RemoveMember) -> Result<ClusterStatus, Refusal> {
        match remove.dry_run {
            true => self.check_member(&remove.peer)?,
            false => self.own_cluster()?.remove(&remove.peer).await?,
        }
        Ok(self.cluster_status())
    }
}

impl Perform<ReplaceMember> for Service {
    async fn perform(&self, _: Call<'_>, replace: ReplaceMember) -> Result<ClusterStatus, Refusal> {
        match replace.dry_run {
            true => self
                .check_member(&replace.old)
                .and(botq_cluster::peer_name(&replace.new).map(drop))?,
            false => self.own_cluster()?.replace(&replace.old, &replace.new).await?,
        }
        Ok(self.cluster_status())
    }
}

impl Perform<HandOverLead> for Service {
    async fn perform(&self, _: Call<'_>, hand: HandOverLead) -> Result<Successor, Refusal> {
        Ok(Successor { peer: self.own_cluster()?.hand_over(hand.to.as_deref()).await? })
    }
}

impl Perform<CompareReplicas> for Service {
    async fn perform(&self, _: Call<'_>, _: CompareReplicas) -> Result<ReplicaComparison, Refusal> {
        let digests = self.own_cluster()?.compare().await?;
        let identical = digests.iter().all(|(_, digest)| digest.is_ok() && *digest == digests[0].1);
        let describe = |(peer, digest): (String, Result<String, String>)| ReplicaDigest {
            peer,
            problem: digest.clone().err(),
            digest: digest.ok(),
        };
        Ok(ReplicaComparison { identical, replicas: digests.into_iter().map(describe).collect() })
    }
}
