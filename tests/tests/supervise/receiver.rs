//! A receiver of webhooks on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use botq_tests::eventually_some;
use hmac::{Hmac, Mac};
use serde_json::Value;
use sha2::Sha256;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

#[derive(Debug, Clone)]
pub struct Delivery {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: String,
}

/// A path is answered with 200, unless it is given a status. `/silent` gets no answer, and `/endless`
/// one that never ends.
#[derive(Clone)]
pub struct Receiver {
    origin: String,
    statuses: Arc<Mutex<HashMap<String, u16>>>,
    deliveries: Arc<Mutex<Vec<Delivery>>>,
}

impl Receiver {
    pub async fn start(tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let scheme = if tls.is_some() { "https" } else { "http" };
        let origin = format!("{scheme}://{}", listener.local_addr().unwrap());
        let receiver = Self { origin, statuses: Arc::default(), deliveries: Arc::default() };
        let serving = receiver.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let (serving, tls) = (serving.clone(), tls.clone());
                tokio::spawn(async move {
                    match tls {
                        Some(tls) => serving.answer(tls.accept(socket).await.ok()?).await,
                        None => serving.answer(socket).await,
                    }
                });
            }
        });
        receiver
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    pub fn set(&self, path: &str, status: u16) {
        self.statuses.lock().unwrap().insert(path.into(), status);
    }

    pub fn at(&self, path: &str) -> Vec<Delivery> {
        self.deliveries.lock().unwrap().iter().filter(|it| it.path == path).cloned().collect()
    }

    pub async fn wait_for(&self, path: &str, count: usize) -> Vec<Delivery> {
        let enough = async || Some(self.at(path)).filter(|all| all.len() >= count);
        eventually_some("the webhook comes", enough).await
    }

    async fn answer(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let mut lines = BufReader::new(stream).lines();
        let path = lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned();
        let mut headers = HashMap::new();
        while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
            headers.insert(name.to_lowercase(), value.to_owned());
        }
        let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
        let (mut stream, mut body) = (lines.into_inner(), vec![0; length]);
        stream.read_exact(&mut body).await.ok()?;
        let status = self.statuses.lock().unwrap().get(&path).copied().unwrap_or(200);
        let body = String::from_utf8(body).unwrap();
        self.deliveries.lock().unwrap().push(Delivery { path: path.clone(), headers, body });
        if path == "/silent" {
            return std::future::pending().await;
        }
        let head = format!("HTTP/1.1 {status} X\r\nlocation: {}\r\n\r\nwords", self.url("/moved"));
        stream.write_all(head.as_bytes()).await.ok()?;
        while path == "/endless" && stream.write_all(&[b'x'; 4096]).await.is_ok() {}
        stream.shutdown().await.ok()
    }
}

impl Delivery {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn is_signed_with(&self, secret: &str) -> bool {
        let (id, time) = (&self.headers["botq-delivery"], &self.headers["botq-timestamp"]);
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
        let mac = mac.chain_update(format!("{id}.{time}.{}", self.body)).finalize();
        self.headers["botq-signature"] == format!("sha256={:x}", mac.into_bytes())
    }
}
