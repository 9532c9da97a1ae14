//! The first and the last frame of a connection.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use botq_protocol::{Code, Frame, FrameCodec, Header, Message, Refusal, Reply, Request, limits};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use super::dispatch::Session;
use crate::service::Service;
use crate::tls::{Stream, peer_address};

pub const TIME_TO_SIGN_IN: Duration = Duration::from_secs(10);
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

/// Gives the session, and whatever the client sent after its hello.
pub(super) async fn greet<'a>(
    socket: &mut Stream,
    service: &'a Service,
    admitted: Result<(), Refusal>,
) -> io::Result<Result<(Session<'a>, BytesMut), Refusal>> {
    if let Err(refusal) = admitted {
        return Ok(Err(refusal));
    }
    let from = peer_address(socket)?.ip();
    let mut input = BytesMut::with_capacity(limits::HELLO_BYTES);
    let first =
        timeout(TIME_TO_SIGN_IN, service.stop.run_until_cancelled(small_frame(socket, &mut input)));
    let frame = match first.await {
        Ok(Some(frame)) => frame?,
        Ok(None) => Err(crate::actors::stopping()),
        Err(_) => Err(Refusal::new(
            Code::Unavailable,
            format!("no whole hello arrived within {TIME_TO_SIGN_IN:?}"),
        )),
    };
    let frame = service.confirm_lead().await.and(frame);
    let (session, request) =
        match frame.and_then(|frame| Ok((sign_in(service, &frame, from)?, frame.header.request))) {
            Ok(signed_in) => signed_in,
            Err(refusal) => return Ok(Err(refusal)),
        };
    send(socket, request, Reply::Welcome(service.welcome())).await?;
    Ok(Ok((session, input)))
}

/// A frame from somebody who has not signed in. Cancel safe.
pub async fn small_frame(
    socket: &mut Stream,
    input: &mut BytesMut,
) -> io::Result<Result<Frame, Refusal>> {
    let codec = FrameCodec { limit: limits::HELLO_BYTES };
    loop {
        if let Some(frame) = codec.split(input).transpose() {
            return Ok(frame);
        }
        if socket.read_buf(input).await? == 0 {
            return Ok(Err(half_sent()));
        }
    }
}

fn sign_in<'a>(service: &'a Service, frame: &Frame, from: IpAddr) -> Result<Session<'a>, Refusal> {
    match Request::decode(frame)? {
        Request::Hello(hello) => Ok(Session::new(
            service,
            service.sign_in(&hello.token, &hello.bot, from)?,
            hello.client,
        )),
        _ => Err(no_hello()),
    }
}

pub fn no_hello() -> Refusal {
    Refusal::new(Code::Unauthenticated, "the first request must be a hello with a token")
}

pub fn half_sent() -> Refusal {
    Refusal::new(Code::Malformed, "the connection ended in the middle of a frame")
}

/// Says why the connection ends.
pub async fn dismiss(socket: &mut Stream, refusal: Refusal) -> io::Result<()> {
    let leave = async {
        send(socket, 0, Reply::Refused(refusal)).await?;
        socket.shutdown().await?;
        // Closing with bytes unread would reset the connection, and could lose the refusal.
        tokio::io::copy(socket, &mut tokio::io::sink()).await.map(drop)
    };
    timeout(TIME_TO_LEAVE, leave).await?
}

pub async fn send(socket: &mut Stream, request: u64, reply: Reply) -> io::Result<()> {
    let mut frame = BytesMut::new();
    reply.encode(Header { request, ..Header::default() }, &mut frame).map_err(io::Error::other)?;
    socket.write_all(&frame).await?;
    socket.flush().await
}
