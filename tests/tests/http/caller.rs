//! Just enough of an HTTP client, which can also misbehave.

use std::net::SocketAddr;

use botq_tests::{Broker, PATIENCE};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[derive(Clone)]
pub struct Caller {
    address: SocketAddr,
    headers: String,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

/// A broker with the queue `q`, and a caller with the admin's token.
pub async fn start() -> (Broker, Caller) {
    let broker = Broker::start().await;
    broker.create_queue("q", json!({})).await;
    let caller = Caller::new(&broker).token(broker.admin_token());
    (broker, caller)
}

impl Caller {
    pub fn new(broker: &Broker) -> Self {
        Self { address: broker.http_address(), headers: String::new() }
    }

    pub fn token(&self, token: &str) -> Self {
        self.with(&format!("Authorization: Bearer {token}"))
    }

    pub fn with(&self, header: &str) -> Self {
        Self { address: self.address, headers: format!("{}{header}\r\n", self.headers) }
    }

    pub async fn raw(&self, bytes: &[u8]) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).await.expect("a connection");
        socket.write_all(bytes).await.expect("sending");
        socket
    }

    /// Sends the head of a request, such as `GET /health`, and then `bytes`.
    pub async fn open(&self, route: &str, bytes: &[u8]) -> TcpStream {
        let head = format!("{route} HTTP/1.1\r\nHost: botq\r\nConnection: close\r\n");
        self.raw(&[head.as_bytes(), self.headers.as_bytes(), b"\r\n", bytes].concat()).await
    }

    pub async fn begin(&self, route: &str, body: impl AsRef<[u8]>) -> TcpStream {
        let body = body.as_ref();
        self.with(&format!("Content-Length: {}", body.len())).open(route, body).await
    }

    pub async fn send(&self, route: &str, body: impl AsRef<[u8]>) -> Response {
        Response::read(self.begin(route, body).await).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), "").await.json()
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.send(&format!("POST {path}"), body.to_string()).await.json()
    }

    /// Adds `count` items to `q`, locks them, and gives their tokens.
    pub async fn hold(&self, count: usize) -> Vec<String> {
        self.post("/v1/queues/q/items", json!({"items": vec![json!({"data": 1}); count]})).await;
        let locked = self.post("/v1/queues/q/lock", json!({"max": count})).await;
        let token = |n: usize| locked["items"][n]["token"].as_str().expect("a token").into();
        (0..count).map(token).collect()
    }
}

pub async fn read_all(mut socket: TcpStream) -> String {
    let mut text = String::new();
    let read = tokio::time::timeout(2 * PATIENCE, socket.read_to_string(&mut text)).await;
    read.expect("the end of the connection").expect("a response");
    text
}

impl Response {
    pub async fn read(socket: TcpStream) -> Self {
        let text = read_all(socket).await;
        let (head, body) = text.split_once("\r\n\r\n").expect("a head");
        let status = head[9..12].parse().expect("a status");
        Self { status, head: head.to_lowercase(), body: body.into() }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{self:?}");
        serde_json::from_str(&self.body).expect("JSON")
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, code: &str, says: &str) {
        let refusal: Value = serde_json::from_str(&self.body).expect("JSON");
        assert_eq!((self.status, refusal["code"].as_str()), (status, Some(code)), "{self:?}");
        assert!(refusal["message"].as_str().is_some_and(|text| text.contains(says)), "{self:?}");
        assert!(self.head.contains("content-type: application/json"), "{self:?}");
    }
}
