//! A socket that sends exactly what a test tells it to.

use botq_client::*;
use botq_tests::{Broker, PATIENCE};
use bytes::BytesMut;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub struct Raw {
    pub socket: TcpStream,
    input: BytesMut,
}

pub fn numbered(request: u64) -> Header {
    Header { request, ..Header::default() }
}

pub fn frame(header: Header, request: &Request) -> BytesMut {
    let mut bytes = BytesMut::new();
    request.encode(header, &mut bytes).unwrap();
    bytes
}

pub fn hello(client: u128, token: &str) -> Request {
    Request::Hello(Hello { client: client.to_le_bytes(), token: token.into(), bot: "raw".into() })
}

impl Raw {
    pub async fn open(broker: &Broker) -> Self {
        Self { socket: TcpStream::connect(broker.address()).await.unwrap(), input: BytesMut::new() }
    }

    pub async fn signed_in(broker: &Broker, client: u128) -> Self {
        let mut raw = Self::open(broker).await;
        let reply = raw.ask(numbered(0), &hello(client, broker.bot_token())).await;
        assert!(matches!(reply, Reply::Welcome(_)), "{reply:?}");
        raw
    }

    pub async fn send(&mut self, bytes: &[u8]) {
        self.socket.write_all(bytes).await.unwrap();
    }

    pub async fn ask(&mut self, header: Header, request: &Request) -> Reply {
        self.send(&frame(header, request)).await;
        self.receive().await.expect("a reply")
    }

    /// `None` once the broker has closed the connection.
    pub async fn receive(&mut self) -> Option<Reply> {
        loop {
            if let Some(frame) = FrameCodec::default().split(&mut self.input).unwrap() {
                return Some(Reply::decode(&frame).unwrap());
            }
            self.input.reserve(4096);
            let read = tokio::time::timeout(PATIENCE, self.socket.read_buf(&mut self.input));
            if read.await.expect("the broker answers").unwrap() == 0 {
                return None;
            }
        }
    }

    pub async fn refusal(&mut self) -> Result<Option<Reply>> {
        match self.receive().await {
            Some(Reply::Refused(refusal)) => Err(refusal.into()),
            other => Ok(other),
        }
    }
}
