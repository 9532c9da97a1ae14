//! What nodes say to each other: a length and postcard, over TLS. Replies keep the requests' order.

use std::io;
use std::time::Duration;

use openraft::raft::{
    AppendEntriesRequest, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::net::TcpStream;

use crate::types::{SharedFiles, Standing, Types, Vote, encode};
use crate::{About, Report};

/// Far above the largest commit. Past `TRUSTED_BYTES`, memory follows the bytes that arrive.
const FRAME_BYTES: u32 = 1024 * 1024 * 1024;
const TRUSTED_BYTES: usize = 32 * 1024 * 1024;

pub type Socket = BufReader<TcpStream>;
type Stream = tokio_rustls::TlsStream<Socket>;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub from: u64,
    pub about: About,
    /// Absent while the caller only asks who is there.
    pub to: Option<u64>,
    /// Parts of a snapshot follow instead of requests, and then one [`Installed`].
    pub snapshot: Option<(Vote, Standing)>,
}

#[derive(Serialize, Deserialize)]
pub struct Welcome {
    pub id: u64,
    pub is_blank: bool,
}

pub type Installed = Result<SnapshotResponse<Types>, String>;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Append(AppendEntriesRequest<Types>),
    Vote(VoteRequest<Types>),
    PreVote(VoteRequest<Types>),
    Transfer(TransferLeaderRequest<Types>),
    Report,
    Files,
    Digest(u64),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Append(StreamAppendResult<Types>),
    Vote(VoteResponse<Types>),
    Transfer(TransferLeaderResponse<Types>),
    /// And whether the node has had a leader's files.
    Report(Report, bool),
    /// Absent until the leader has checked its own.
    Files(Option<SharedFiles>),
    Digest(Result<String, String>),
}

pub struct Reader(ReadHalf<Stream>);
pub struct Writer(WriteHalf<Stream>);

pub fn prepare(socket: TcpStream) -> io::Result<Socket> {
    socket.set_nodelay(true)?;
    // rustls would read 4 KiB at a time.
    Ok(BufReader::with_capacity(64 * 1024, socket))
}

pub fn split(stream: impl Into<Stream>) -> (Reader, Writer) {
    let (reader, writer) = tokio::io::split(stream.into());
    (Reader(reader), Writer(writer))
}

impl Reader {
    pub async fn read<T: DeserializeOwned>(&mut self, patience: Duration) -> io::Result<T> {
        within(patience, async {
            let length = self.0.read_u32_le().await?;
            if length > FRAME_BYTES {
                return Err(unexpected());
            }
            let mut frame = Vec::with_capacity(TRUSTED_BYTES.min(length as usize));
            let mut rest = (&mut self.0).take(length.into());
            while rest.limit() > 0 {
                if rest.read_buf(&mut frame).await? == 0 {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            postcard::from_bytes(&frame).map_err(|_| unexpected())
        })
        .await
    }
}

impl Writer {
    pub async fn write(
        &mut self,
        message: &(impl Serialize + Sync),
        patience: Duration,
    ) -> io::Result<()> {
        self.write_large(message, 0, patience).await
    }

    /// Spares a message of about `bytes` the copies of a growing buffer.
    pub async fn write_large(
        &mut self,
        message: &(impl Serialize + Sync),
        bytes: usize,
        patience: Duration,
    ) -> io::Result<()> {
        let mut frame = Vec::with_capacity(bytes + 256);
        frame.extend([0; 4]);
        encode(message, &mut frame);
        let length = (frame.len() - 4) as u32;
        frame[..4].copy_from_slice(&length.to_le_bytes());
        within(patience, async {
            self.0.write_all(&frame).await?;
            self.0.flush().await
        })
        .await
    }
}

pub async fn within<T>(
    patience: Duration,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let silent = |_| io::Error::new(io::ErrorKind::TimedOut, "it does not answer");
    tokio::time::timeout(patience, work).await.map_err(silent)?
}

pub fn unexpected() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it sent a message that this release cannot read")
}
