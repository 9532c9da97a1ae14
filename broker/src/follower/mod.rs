//! The two ports of a cluster's node while it does not lead.

use botq_cluster::Cluster;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::door::Door;

/// Closes each connection, which sends its client on to another node.
pub async fn serve(
    wire: TcpListener,
    http: TcpListener,
    door: Door,
    _: Cluster,
    _: &Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    loop {
        tokio::select! {
            _ = door.accept(&wire) => {}
            _ = door.accept(&http) => {}
            () = stop.cancelled() => return Ok(()),
        }
    }
}
