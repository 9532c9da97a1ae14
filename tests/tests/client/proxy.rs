//! Stands between a client and its broker, reads their frames, and loses some on request.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use botq_protocol::{Code, FrameCodec, Header, Message, Refusal, Reply, Request};
use botq_tests::eventually_some;
use bytes::BytesMut;
use futures_util::StreamExt;
use tokio::io::AsyncWriteExt;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::codec::FramedRead;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub url: String,
    state: Arc<Mutex<State>>,
    _accepting: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct State {
    pub connections: usize,
    /// All but `Hello`.
    pub requests: Vec<(Header, Request)>,
    /// Answers the next request with this code, in the broker's place.
    pub refuse_next: Option<Code>,
    /// Closes the connection in place of every so many replies.
    pub cut_every: Option<usize>,
    replies: usize,
    swallowed: Vec<Reply>,
    /// The number of the latest connection whose replies are swallowed.
    muted: usize,
    cut: CancellationToken,
}

impl Proxy {
    pub async fn start(broker: SocketAddr) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let url = format!("botq://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let accepting = tokio::spawn(async move {
            loop {
                tokio::spawn(relay(listener.accept().await.unwrap().0, broker, shared.clone()));
            }
        });
        Self { url, state, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// From now on, the open connections deliver no replies. New ones do.
    pub fn mute(&self) {
        let mut state = self.state();
        state.muted = state.connections;
    }

    /// The next reply that a muted connection did not deliver.
    pub async fn swallowed(&self) -> Reply {
        eventually_some("the broker replies", async || self.state().swallowed.pop()).await
    }

    /// Closes the open connections.
    pub fn cut(&self) {
        std::mem::take(&mut self.state().cut).cancel();
    }

    /// The requests seen since this was last called.
    pub fn take_requests(&self) -> Vec<(Header, Request)> {
        std::mem::take(&mut self.state().requests)
    }
}

async fn relay(client: TcpStream, broker: SocketAddr, state: Arc<Mutex<State>>) -> Option<()> {
    let broker = TcpStream::connect(broker).await.ok()?;
    let (number, cut) = {
        let mut state = state.lock().unwrap();
        state.connections += 1;
        (state.connections, state.cut.clone())
    };
    let [(mut requests, mut to_client), (mut replies, mut to_broker)] =
        [client, broker].map(|end| {
            end.set_nodelay(true).unwrap();
            let (read, write) = end.into_split();
            (FramedRead::new(read, FrameCodec::default()), write)
        });
    loop {
        tokio::select! {
            biased;
            () = cut.cancelled() => return None,
            frame = replies.next() => {
                let frame = frame?.ok()?;
                let reply = state.lock().unwrap().pass_reply(number, Reply::decode(&frame).unwrap())?;
                if let Some(reply) = reply {
                    send(&mut to_client, frame.header, &reply).await?;
                }
            }
            frame = requests.next() => {
                let frame = frame?.ok()?;
                let (header, request) = (frame.header, Request::decode(&frame).unwrap());
                let refusal = state.lock().unwrap().note_request(header, &request);
                match refusal {
                    Some(refusal) => send(&mut to_client, header, &refusal).await?,
                    None => send(&mut to_broker, header, &request).await?,
                }
            }
        }
    }
}

impl State {
    fn note_request(&mut self, header: Header, request: &Request) -> Option<Reply> {
        if matches!(request, Request::Hello(_)) {
            return None;
        }
        self.requests.push((header, request.clone()));
        self.refuse_next.take().map(|code| Reply::Refused(Refusal::new(code, "said the proxy")))
    }

    /// The reply, if it is to be delivered; `None` if the connection is to close.
    fn pass_reply(&mut self, connection: usize, reply: Reply) -> Option<Option<Reply>> {
        if connection <= self.muted {
            self.swallowed.push(reply);
            return Some(None);
        }
        self.replies += 1;
        let cut = self.cut_every.is_some_and(|every| self.replies.is_multiple_of(every));
        (!cut).then_some(Some(reply))
    }
}

async fn send(to: &mut OwnedWriteHalf, header: Header, message: &impl Message) -> Option<()> {
    let mut bytes = BytesMut::new();
    message.encode(header, &mut bytes).unwrap();
    to.write_all(&bytes).await.ok()
}
