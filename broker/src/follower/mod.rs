//! The two ports of a node that does not lead: one says where the leader is, the other relays to it.

mod http;
mod upstream;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use botq_client::local::{ADMIN_TOKEN_FILE, read_token};
use botq_cluster::{Cluster, Leader};
use botq_protocol::admin::ClusterStatus;
use botq_protocol::{Code, Refusal};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::Options;
use crate::door::Door;
use crate::http::forwarded::is_same_secret;
use crate::service::cluster_status;

/// Leaves room for several split votes. To be without a leader for longer is to have no majority.
const LONGEST_ELECTION: Duration = Duration::from_secs(4);

/// Who leads, or why nobody does.
type Standing = Result<Leader, Refusal>;

struct Follower {
    cluster: Cluster,
    standing: watch::Sender<Standing>,
    door: Door,
    dialer: upstream::Dialer,
    admin_token: PathBuf,
    stop: CancellationToken,
}

/// Returns after a stop, once the requests under way have been refused.
pub async fn serve(
    wire: TcpListener,
    http: TcpListener,
    door: Door,
    cluster: Cluster,
    options: &Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let follower = Arc::new(Follower {
        standing: watch::Sender::new(cluster.leader().borrow().clone().ok_or_else(electing)),
        dialer: upstream::Dialer::new(options),
        admin_token: options.data.join(ADMIN_TOKEN_FILE),
        cluster,
        door,
        stop,
    });
    let connections = TaskTracker::new();
    let accept = async {
        loop {
            tokio::select! {
                (socket, pass) = follower.door.accept(&wire) => {
                    connections.spawn(wire::attend(socket, pass, follower.clone()));
                }
                (socket, pass) = follower.door.accept(&http) => {
                    connections.spawn(http::attend(socket, pass, follower.clone()));
                }
            }
        }
    };
    tokio::select! {
        biased;
        () = follower.stop.cancelled() => {}
        () = follower.keep_standing() => {}
        () = accept => {}
    }
    connections.close();
    connections.wait().await;
    Ok(())
}

impl Follower {
    /// Ends only if the cluster does.
    async fn keep_standing(&self) {
        let mut leaders = self.cluster.leader();
        let mut lack = electing as fn() -> Refusal;
        loop {
            let leader = leaders.borrow_and_update().clone();
            let is_led = leader.is_some();
            let is_member = !self.cluster.status().members.is_empty();
            let standing = leader.ok_or_else(if is_member { lack } else { outside });
            self.standing.send_modify(|old| *old = standing);
            let waited = match is_led {
                true => Ok(leaders.changed().await),
                false => timeout(LONGEST_ELECTION, leaders.wait_for(Option::is_some))
                    .await
                    .map(|found| found.map(drop)),
            };
            lack = match waited {
                Ok(Ok(())) => electing,
                Ok(Err(_)) => return,
                Err(_) => no_majority,
            };
        }
    }

    /// What this node knows of the cluster. Its accounts may be out of date, so it goes by the one
    /// token that is copied to every node.
    fn status_for(&self, token: &str) -> Result<ClusterStatus, Refusal> {
        let own = read_token(&self.admin_token).ok().filter(|own| !own.is_empty());
        if own.is_some_and(|own| is_same_secret(&own, token)) {
            return Ok(cluster_status(&self.cluster));
        }
        let message = format!(
            "no leader can be reached, and without one a node shows its view of the cluster only \
             for the {ADMIN_TOKEN_FILE} in its data folder"
        );
        Err(Refusal::new(Code::Unauthenticated, message))
    }
}

fn electing() -> Refusal {
    Refusal::new(Code::NotLeader, "the cluster is choosing a leader; try again in a moment")
}

fn no_majority() -> Refusal {
    let message = "no leader is in reach, nor a majority of the cluster's nodes to choose one; \
                   start the others, or see `botq admin cluster status`";
    Refusal::new(Code::NoMajority, message)
}

fn outside() -> Refusal {
    let message = "this node is not a member of a cluster; add it with `botq admin cluster add`";
    Refusal::new(Code::Unavailable, message)
}
