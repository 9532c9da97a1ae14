//! A cluster's members. Each is named by its `--peer` address, `HOST:PORT`.

crate::names! {
    /// A learner is catching up, and has no vote yet.
    pub enum MemberRole { Leader, Follower, Learner }
}

super::arguments! {
    /// The members of the cluster, as the node that answers sees them.
    pub struct GetCluster {}

    /// Adds a node that was started with `--join`. It gets its vote once it has caught up.
    pub struct AddMember {
        pub peer: String,
    }

    /// Takes a node out of the cluster, whether it runs or not.
    pub struct RemoveMember {
        pub peer: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Puts a node that was started with `--join` in a member's place. It may have the same address.
    pub struct ReplaceMember {
        pub old: String,
        pub new: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Has another member lead. The answer comes just before the change.
    pub struct HandOverLead {
        /// If absent, the follower that is furthest along.
        pub to: Option<String>,
    }

    /// Has each member hash all that it stores, at the same point of the log.
    pub struct CompareReplicas {}
}

super::replies! {
    #[derive(Default)]
    pub struct ClusterStatus {
        /// The node that answers. Absent for a broker that is in no cluster.
        pub node: Option<String>,
        pub leader: Option<String>,
        /// Grows with each election.
        pub term: u64,
        pub members: Vec<MemberInfo>,
    }

    pub struct MemberInfo {
        pub peer: String,
        pub role: MemberRole,
        /// Only the leader knows this of the others.
        pub reachable: Option<bool>,
        /// Why it is not.
        pub problem: Option<String>,
        /// Log entries behind the leader.
        pub lag: Option<u64>,
        /// The latest that was heard.
        pub report: Option<MemberReport>,
    }

    pub struct MemberReport {
        pub url: String,
        pub http_url: String,
        pub version: String,
        /// The number of the last log entry in its store.
        pub applied: u64,
        /// What it keeps of the log.
        pub log_entries: u64,
        pub log_bytes: u64,
        /// Free disk above the reserve.
        pub spare_bytes: u64,
    }

    pub struct Successor {
        pub peer: String,
    }

    pub struct ReplicaComparison {
        /// Whether every member gave a digest, and all are the same.
        pub identical: bool,
        pub replicas: Vec<ReplicaDigest>,
    }

    pub struct ReplicaDigest {
        pub peer: String,
        pub digest: Option<String>,
        /// Why there is none.
        pub problem: Option<String>,
    }
}

impl ClusterStatus {
    pub fn voters(&self) -> impl Iterator<Item = &MemberInfo> {
        self.members.iter().filter(|member| member.role != MemberRole::Learner)
    }

    /// How many more voters can fail before the majority is lost. Only the leader's view tells.
    pub fn spare_voters(&self) -> usize {
        let in_touch = self.voters().filter(|member| member.reachable == Some(true)).count();
        in_touch.saturating_sub(self.voters().count() / 2 + 1)
    }
}
