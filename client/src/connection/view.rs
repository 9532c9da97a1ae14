//! Asking the nodes of a cluster what they know, when none of them leads.

use botq_protocol::admin::{ClusterStatus, GetCluster, Operation};
use botq_protocol::{AdminCall, Header, Message, Reply, Request, json};
use futures_util::future::select_ok;
use tokio::time::timeout;

use super::dial::{Dialer, Target, silent, unreachable};
use crate::{Config, Error, Result};

/// The view of whichever node in `config` answers first. It needs no leader, and no majority.
pub async fn cluster_view(config: Config) -> Result<ClusterStatus> {
    let dialer = &Dialer::new(config)?;
    let views = dialer.targets.iter().map(|target| {
        Box::pin(async move {
            let view = timeout(dialer.config.heartbeat, ask(dialer, target)).await;
            view.unwrap_or_else(|_| Err(silent(&target.url)))
        })
    });
    Ok(select_ok(views).await?.0)
}

async fn ask(dialer: &Dialer, target: &Target) -> Result<ClusterStatus> {
    let mut socket = dialer.dial(target.clone()).await?.socket;
    let call = AdminCall { name: GetCluster::NAME.into(), json: "{}".into() };
    let header = Header { request: 1, lowest_unanswered: 1, age: 0 };
    Request::Admin(call).encode(header, &mut socket.output)?;
    loop {
        match socket.exchange().await.map_err(|error| unreachable(&target.url, error))? {
            Reply::Redirect(_) => {}
            Reply::Admin(reply) => return Ok(json::parse(reply.as_bytes())?),
            Reply::Refused(refusal) => return Err(refusal.into()),
            _ => return Err(Error::unexpected_reply()),
        }
    }
}
