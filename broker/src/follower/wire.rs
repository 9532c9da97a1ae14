//! Tells a client where the leader is, and tells it again when that changes.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use botq_protocol::admin::{GetCluster, Operation};
use botq_protocol::{Code, Frame, Message, Redirect, Refusal, Reply, Request};
use bytes::BytesMut;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Follower, Standing};
use crate::door::Pass;
use crate::tls::Stream;
use crate::wire::handshake::{TIME_TO_SIGN_IN, dismiss, no_hello, send, small_frame};

/// So that a client can tell this node from one that has died.
const REPEAT: Duration = Duration::from_secs(1);
/// The caller has not signed in, so it may not keep its place for good.
const LONGEST_STAY: Duration = Duration::from_secs(30);

pub async fn attend(socket: TcpStream, mut pass: Pass, follower: Arc<Follower>) {
    let visit = async {
        let mut socket = follower.door.enter(socket, &mut pass, "botqs").await?;
        let ending = match pass.admitted() {
            Ok(()) => guide(&mut socket, &follower).await?,
            refused => refused,
        };
        match ending {
            Ok(()) => Ok(()),
            Err(refusal) => dismiss(&mut socket, refusal).await,
        }
    };
    let visit = follower.stop.run_until_cancelled(timeout(LONGEST_STAY, visit)).await;
    if let Some(Ok(Err(error))) = visit {
        tracing::debug!("a connection ended: {error}");
    }
}

async fn guide(socket: &mut Stream, follower: &Follower) -> io::Result<Result<(), Refusal>> {
    let mut input = BytesMut::new();
    let hello = timeout(TIME_TO_SIGN_IN, small_frame(socket, &mut input)).await??;
    let token = match hello.and_then(|frame| Request::decode(&frame)) {
        Ok(Request::Hello(hello)) => hello.token,
        Ok(_) => return Ok(Err(no_hello())),
        Err(refusal) => return Ok(Err(refusal)),
    };
    let mut standing = follower.standing.subscribe();
    loop {
        let news = redirect(standing.borrow_and_update().clone());
        send(socket, 0, Reply::Redirect(news.clone())).await?;
        let frame = tokio::select! {
            _ = timeout(REPEAT, standing.changed()) => continue,
            frame = small_frame(socket, &mut input) => frame?,
        };
        // Most often the client has found the leader, and gone.
        let Ok(frame) = frame else { return Ok(Ok(())) };
        match answer(follower, &token, &frame, news.refusal) {
            Ok(reply) => send(socket, frame.header.request, reply).await?,
            Err(refusal) => return Ok(Err(refusal)),
        }
    }
}

fn redirect(standing: Standing) -> Redirect {
    match standing {
        Ok(leader) => {
            let message = format!("this node does not lead; {} does", leader.url);
            Redirect { refusal: Refusal::new(Code::NotLeader, message), leader: Some(leader.url) }
        }
        Err(refusal) => Redirect { refusal, leader: None },
    }
}

fn answer(
    follower: &Follower,
    token: &str,
    frame: &Frame,
    usual: Refusal,
) -> Result<Reply, Refusal> {
    match Request::decode(frame)? {
        Request::Admin(call) if call.name == GetCluster::NAME => {
            Ok(Reply::Admin(serde_json::json!(follower.status_for(token)?).to_string()))
        }
        _ => Err(usual),
    }
}
