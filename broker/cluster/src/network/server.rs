//! Answering other nodes.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use openraft::Snapshot;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::message::{self, Hello, Installed, Reader, Welcome, within};
use super::{PATIENCE, Reply, Request, SNAPSHOT_PATIENCE};
use crate::Cluster;
use crate::machine::SnapshotRows;
use crate::types::{Rows, Standing, Vote, lock};

/// Each holds a descriptor and about 128 KiB for a stranger. A further one ends the oldest: if it
/// had to wait, silent strangers could keep the nodes from reaching each other.
const HANDSHAKES: usize = 32;
const REQUESTS_AT_ONCE: usize = 8;
/// Ends the connections of a node that has vanished.
const IDLE: Duration = Duration::from_secs(600);
/// openraft reads all that is committed and not applied into memory, and a node that is elected has
/// to apply it before it serves.
const BACKLOG_BYTES: u64 = 32 * 1024 * 1024;

pub async fn serve(listener: TcpListener, cluster: Cluster) {
    let mut handshakes = VecDeque::<CancellationToken>::new();
    loop {
        match listener.accept().await {
            Ok((socket, from)) => {
                handshakes.retain(|turn| !turn.is_cancelled());
                if handshakes.len() >= HANDSHAKES {
                    handshakes[0].cancel();
                    // Lets it close its socket.
                    tokio::task::yield_now().await;
                }
                let (cluster, turn) = (cluster.clone(), CancellationToken::new());
                handshakes.push_back(turn.clone());
                tokio::spawn(async move {
                    if let Err(error) = attend(socket, turn, &cluster).await {
                        tracing::debug!("a connection from {from} to the peer port ended: {error}");
                    }
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept another node's connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn attend(socket: TcpStream, turn: CancellationToken, cluster: &Cluster) -> io::Result<()> {
    let (identity, place) = (&cluster.0.network.identity, turn.clone().drop_guard());
    let handshake = within(PATIENCE, identity.tls.acceptor.accept(message::prepare(socket)?));
    let Some(stream) = turn.run_until_cancelled(handshake).await.transpose()? else {
        return Ok(());
    };
    drop(place);
    let (mut reader, mut writer) = message::split(stream);
    let hello: Hello = reader.read(PATIENCE).await?;
    writer
        .write(&Welcome { id: identity.id, is_blank: cluster.0.log.is_blank() }, PATIENCE)
        .await?;
    // What is meant for an earlier node at this address must not count as this one's vote or entry.
    if hello.to != Some(identity.id) {
        return Ok(());
    }
    lock(&cluster.0.heard).entry(hello.from).or_default().about = Some(hello.about);
    if let Some((vote, standing)) = hello.snapshot {
        let installed: Installed = install(reader, vote, standing, cluster).await.map_err(|why| {
            tracing::warn!("cannot take the leader's snapshot: {why}");
            why.to_string()
        });
        return writer.write(&installed, PATIENCE).await;
    }
    let requests = stream::try_unfold(reader, |mut reader| async move {
        let request = reader.read(IDLE).await?;
        let has_entries = matches!(&request, Request::Append(append) if !append.entries.is_empty());
        while has_entries && cluster.backlog_bytes() > BACKLOG_BYTES {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        io::Result::Ok(Some((request, reader)))
    });
    let mut replies =
        requests.map_ok(|request| answer(request, cluster)).try_buffered(REQUESTS_AT_ONCE).boxed();
    while let Some(reply) = replies.try_next().await? {
        writer.write(&reply, PATIENCE).await?;
    }
    Ok(())
}

async fn answer(request: Request, cluster: &Cluster) -> io::Result<Reply> {
    let raft = &cluster.0.raft;
    Ok(match request {
        Request::Append(request) => {
            let result = raft.append_entries(request).await.map_err(io::Error::other)?;
            Reply::Append(result.map_err(Into::into))
        }
        Request::Vote(request) => Reply::Vote(raft.vote(request).await.map_err(io::Error::other)?),
        Request::PreVote(request) => {
            Reply::Vote(raft.pre_vote(request).await.map_err(io::Error::other)?)
        }
        Request::Transfer(request) => {
            Reply::Transfer(raft.handle_transfer_leader(request).await.map_err(io::Error::other)?)
        }
        Request::Report => Reply::Report(cluster.report(), lock(&cluster.0.files_from).is_some()),
        Request::Files => Reply::Files(lock(&cluster.0.files).clone()),
        Request::Digest(index) => {
            Reply::Digest(cluster.0.network.replica.digest(index).await.map_err(|fault| fault.0))
        }
    })
}

async fn install(
    mut reader: Reader,
    vote: Vote,
    meta: Standing,
    cluster: &Cluster,
) -> io::Result<openraft::raft::SnapshotResponse<crate::types::Types>> {
    let mut incoming = cluster.0.network.replica.receive().await.map_err(io::Error::other)?;
    loop {
        let part: Rows = reader.read(SNAPSHOT_PATIENCE).await?;
        if part.0.is_empty() {
            let snapshot = Snapshot { meta, snapshot: SnapshotRows::Incoming(incoming.into()) };
            return cluster
                .0
                .raft
                .install_full_snapshot(vote, snapshot)
                .await
                .map_err(io::Error::other);
        }
        incoming = incoming.add(part).await.map_err(io::Error::other)?;
    }
}
