//! Calling one other node.

use std::io;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{
    Backoff, NetBackoff, NetSnapshot, NetStreamAppend, NetTransferLeader, NetVote, RPCOption,
};
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias::SnapshotOf;
use tokio::sync::mpsc;

use super::message::{Installed, Reader, Writer};
use super::{Network, PATIENCE, Reply, Request, SNAPSHOT_PATIENCE, unexpected};
use crate::machine::SnapshotRows;
use crate::types::{Types, Vote, size_of_entry};

/// Requests with entries that may be unanswered at once.
const PIPELINE: usize = 8;

type Outcome<T> = Result<T, RPCError<Types>>;

pub struct Link {
    network: Network,
    id: u64,
    address: String,
    connection: Option<(Reader, Writer)>,
    /// False from a call's start to its good end. One that is dropped leaves replies unread.
    is_reusable: bool,
}

impl Link {
    pub(super) fn new(network: Network, id: u64, address: String) -> Self {
        Self { network, id, address, connection: None, is_reusable: false }
    }

    async fn begin(&mut self) -> io::Result<(&mut Reader, &mut Writer, &mut bool)> {
        let kept = self.connection.take().filter(|_| std::mem::take(&mut self.is_reusable));
        let connection = match kept {
            Some(connection) => connection,
            None => self.network.dial(&self.address, Some(self.id), None).await?.0,
        };
        let (reader, writer) = self.connection.insert(connection);
        Ok((reader, writer, &mut self.is_reusable))
    }

    pub async fn call(&mut self, request: Request, patience: Duration) -> io::Result<Reply> {
        let (reader, writer, is_reusable) = self.begin().await?;
        writer.write(&request, PATIENCE).await?;
        let reply = reader.read(patience).await?;
        *is_reusable = true;
        Ok(reply)
    }

    async fn ask_for_vote(&mut self, request: Request) -> Outcome<VoteResponse<Types>> {
        match self.call(request, PATIENCE).await.map_err(unreachable)? {
            Reply::Vote(response) => Ok(response),
            _ => Err(unreachable(unexpected())),
        }
    }

    async fn send_snapshot(
        &self,
        vote: Vote,
        snapshot: SnapshotOf<Types, SnapshotRows>,
    ) -> io::Result<SnapshotResponse<Types>> {
        // A leader that has just been deposed may have applied entries of its successor.
        let is_own = snapshot.meta.last_log_id.is_some_and(|id| id.leader_id <= vote.leader_id);
        let (SnapshotRows::Outgoing(rows), true) = (snapshot.snapshot, is_own) else {
            return Err(io::Error::other("the snapshot is not of this term"));
        };
        let dialing = self.network.dial(&self.address, Some(self.id), Some((vote, snapshot.meta)));
        let ((mut reader, mut writer), _) = dialing.await?;
        tracing::info!("sending a snapshot to {}", self.address);
        let sending = async {
            let mut parts = self.network.replica.parts(rows);
            while let Some(part) = parts.recv().await {
                writer.write_large(&part, part.size(), SNAPSHOT_PATIENCE).await?;
            }
            reader.read::<Installed>(4 * SNAPSHOT_PATIENCE).await?.map_err(io::Error::other)
        };
        let sent = sending.await;
        if let Err(why) = &sent {
            tracing::warn!("{} has not taken the snapshot: {why}", self.address);
            // Each try reads the store from its start, and the cause may be a full disk.
            tokio::time::sleep(PATIENCE).await;
        }
        sent
    }
}

fn unreachable(error: io::Error) -> RPCError<Types> {
    Unreachable::new(&error).into()
}

impl NetStreamAppend<Types> for Link {
    fn stream_append<'s, S>(
        &'s mut self,
        mut requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Outcome<BoxStream<'s, Outcome<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        Box::pin(async move {
            let (reader, writer, is_reusable) = self.begin().await.map_err(unreachable)?;
            let (expect, expected) = mpsc::channel(PIPELINE);
            // A write that fails shows as a reply that does not come.
            let sending = async move {
                while let Some(request) = requests.next().await {
                    let bytes = request.entries.iter().map(size_of_entry).sum();
                    // For a link of a megabyte a second.
                    let patience = PATIENCE + Duration::from_micros(bytes as u64);
                    let request = Request::Append(request);
                    expect.send(patience).await.ok()?;
                    writer.write_large(&request, bytes, patience).await.ok()?;
                }
                None
            };
            let replies = stream::try_unfold(
                (reader, expected, is_reusable),
                |(reader, mut expected, is_reusable)| async move {
                    let Some(patience) = expected.recv().await else {
                        *is_reusable = true;
                        return Ok(None);
                    };
                    match reader.read(patience).await.map_err(unreachable)? {
                        Reply::Append(result) => {
                            Ok(Some((result.map_err(Into::into), (reader, expected, is_reusable))))
                        }
                        _ => Err(unreachable(unexpected())),
                    }
                },
            );
            let sending = sending.into_stream().filter_map(std::future::ready);
            Ok(stream::select(sending, replies).boxed())
        })
    }
}

impl NetVote<Types> for Link {
    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Outcome<VoteResponse<Types>> {
        self.ask_for_vote(Request::Vote(request)).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Outcome<VoteResponse<Types>> {
        self.ask_for_vote(Request::PreVote(request)).await
    }
}

impl NetTransferLeader<Types> for Link {
    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Outcome<TransferLeaderResponse<Types>> {
        match self.call(Request::Transfer(request), PATIENCE).await.map_err(unreachable)? {
            Reply::Transfer(response) => Ok(response),
            _ => Err(unreachable(unexpected())),
        }
    }
}

impl NetSnapshot<Types> for Link {
    type SnapshotData = SnapshotRows;

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: SnapshotOf<Types, SnapshotRows>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            sent = self.send_snapshot(vote, snapshot) => Ok(sent.map_err(unreachable)?),
        }
    }
}

impl NetBackoff<Types> for Link {
    fn backoff(&self) -> Option<Backoff> {
        None
    }
}
