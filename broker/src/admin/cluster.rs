//! `botq admin cluster`.

use std::time::Duration;

use anyhow::{Result, bail};
use botq_client::{Config, cluster_view};
use botq_protocol::admin::{
    AddMember, ClusterStatus, CompareReplicas, GetCluster, HandOverLead, MemberInfo, MemberRole,
    RemoveMember, ReplaceMember, ReplicaComparison,
};
use indicatif::HumanBytes;
use tokio::time::{Instant, sleep};

use super::Admin;
use super::confirm::Confirm;
use crate::cli::exit::Exit;
use crate::cli::output::Output;
use crate::cli::table::{Table, fields};
use crate::cli::text::{count, optional};

const TIME_TO_TAKE_OVER: Duration = Duration::from_secs(30);

super::commands! {
    /// Show the leader and the members. It works without a majority too, with admin.token
    Status(Status),
    /// Add a node that was started with --join
    Add(Add),
    /// Take a node out of the cluster
    Remove(Remove),
    /// Put a node that was started with --join in a member's place
    Replace(Replace),
    /// Have another member lead, and wait until it does
    HandOver(HandOver),
    /// Check that all members hold the same data
    Compare(Compare),
}

#[derive(clap::Args)]
pub struct Status {}

#[derive(clap::Args)]
pub struct Add {
    /// Its --peer address, HOST:PORT
    peer: String,
}

#[derive(clap::Args)]
pub struct Remove {
    /// Its --peer address, HOST:PORT
    peer: String,
    #[command(flatten)]
    confirm: Confirm,
}

#[derive(clap::Args)]
pub struct Replace {
    /// The member's --peer address, HOST:PORT
    old: String,
    /// The new node's [default: the same]
    new: Option<String>,
    #[command(flatten)]
    confirm: Confirm,
}

#[derive(clap::Args)]
pub struct HandOver {
    /// Its --peer address [default: the follower that is furthest along]
    to: Option<String>,
}

#[derive(clap::Args)]
pub struct Compare {}

impl Status {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetCluster {}).await?, render)
    }

    /// Shows one node's view, and then fails with why no leader could be reached.
    pub async fn run_leaderless(
        config: Config,
        output: Output,
        why: botq_client::Error,
    ) -> Result<()> {
        output.object(&cluster_view(config).await?, render)?;
        Err(why.into())
    }
}

impl Add {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let status = admin.client.call(AddMember { peer: self.peer.clone() }).await?;
        admin.output.outcome(&status, &format!("added {}{}", self.peer, caveat(&status)))
    }
}

impl Remove {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let remove = |dry_run| RemoveMember { peer: self.peer.clone(), dry_run };
        let status = admin.client.call(remove(true)).await?;
        let what = format!("{} from the cluster", self.peer);
        if self.confirm.dry_run {
            return admin.output.outcome(&status, &format!("would remove {what}"));
        }
        self.confirm.ask(&format!("remove {what}"))?;
        let status = admin.client.call(remove(false)).await?;
        admin.output.outcome(&status, &format!("removed {what}{}", caveat(&status)))
    }
}

impl Replace {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (old, new) = (&self.old, self.new.as_ref().unwrap_or(&self.old));
        let replace = |dry_run| ReplaceMember { old: old.clone(), new: new.clone(), dry_run };
        let status = admin.client.call(replace(true)).await?;
        let what = format!("the member {old} with the new node {new}");
        if self.confirm.dry_run {
            return admin.output.outcome(&status, &format!("would replace {what}"));
        }
        self.confirm.ask(&format!("replace {what}"))?;
        let status = admin.client.call(replace(false)).await?;
        admin.output.outcome(&status, &format!("replaced {what}{}", caveat(&status)))
    }
}

impl HandOver {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let successor = admin.client.call(HandOverLead { to: self.to }).await?.peer;
        let began = Instant::now();
        loop {
            let status = admin.client.call(GetCluster {}).await?;
            if status.leader.as_ref() == Some(&successor) {
                return admin.output.outcome(&status, &format!("{successor} leads"));
            }
            if began.elapsed() > TIME_TO_TAKE_OVER {
                let leader = optional(status.leader);
                bail!(Exit::Conflict.because(format!(
                    "{successor} has not taken over, and {leader} leads; see `botq admin cluster status`"
                )));
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}

impl Compare {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let comparison = admin.client.call(CompareReplicas {}).await?;
        admin.output.object(&comparison, |ReplicaComparison { replicas, .. }| {
            let rows = replicas.iter().map(|replica| {
                let digest = replica.digest.as_ref().or(replica.problem.as_ref());
                vec![replica.peer.clone(), optional(digest)]
            });
            Table::new(&["peer", "digest"]).page(rows)
        })?;
        if comparison.replicas.iter().any(|replica| replica.digest.is_none()) {
            bail!(Exit::Unreachable.because("not every member gave a digest"));
        } else if !comparison.identical {
            bail!(Exit::Storage.because("the replicas differ; replace the one that stands alone"));
        }
        Ok(())
    }
}

/// What is left to do after a change of members.
fn caveat(status: &ClusterStatus) -> String {
    let learner = status.members.iter().find(|member| member.role == MemberRole::Learner);
    match learner {
        Some(MemberInfo { peer, .. }) => format!("; {peer} gets its vote once it has caught up"),
        None if status.voters().count() < 3 => "; it takes three nodes to survive a loss".into(),
        None => String::new(),
    }
}

fn render(status: &ClusterStatus) -> String {
    let Some(node) = &status.node else {
        return "This broker is in no cluster. `botq serve --peer` makes it the first node of one.\n"
            .into();
    };
    let mut summary = vec![
        ("seen from", node.clone()),
        ("leader", status.leader.clone().unwrap_or_else(|| "none".into())),
        ("term", status.term.to_string()),
    ];
    if status.leader == status.node {
        summary.push(("can lose", count(status.spare_voters() as u64, "more node")));
    }
    let mut members = Table::new(&["peer", "role", "url", "version", "behind", "log", "state"]);
    format!("{}\n{}", fields(summary), members.page(status.members.iter().map(cells)))
}

fn cells(member: &MemberInfo) -> Vec<String> {
    let report = member.report.as_ref();
    let state = match (member.reachable, &member.problem) {
        (Some(true), _) => "ok".into(),
        (Some(false), Some(problem)) => format!("unreachable: {problem}"),
        (Some(false), None) => "unreachable".into(),
        (None, _) => "unknown".into(),
    };
    vec![
        member.peer.clone(),
        member.role.to_string(),
        optional(report.map(|report| &report.url)),
        optional(report.map(|report| &report.version)),
        optional(member.lag),
        optional(report.map(|report| HumanBytes(report.log_bytes))),
        state,
    ]
}
