//! Many requests in flight on one socket, in bounded memory.
//!
//! Back-pressure is simply not reading. A connection with nothing in flight may always send one
//! request, so that outcomes get through however busy the others keep the broker.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botq_client::tls::poll_read_frames;
use botq_protocol::{Code, Frame, FrameCodec, Header, Message, Refusal, Reply, Request, limits};
use botq_store::{Budget, Charge};
use bytes::{Buf, BytesMut};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use hashbrown::HashMap;
use tokio::io::AsyncWrite;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep};
use tokio_util::sync::{CancellationToken, PollSemaphore};

use super::dispatch::{Session, may_wait};
use super::handshake::half_sent;
use crate::service::Envelope;
use crate::tls::Stream;

const KIB: usize = 1024;
/// For one connection's unanswered requests.
const REQUEST_BYTES: usize = 32 * KIB * KIB;
/// With this much unsent, the client must read before it is read.
const UNSENT_BYTES: usize = 4 * KIB * KIB;
/// Once the memory for requests is spent, a frame needs a turn to grow past this.
const SMALL_FRAME_BYTES: usize = 128 * KIB;
/// What an idle connection keeps of each buffer.
const IDLE_BUFFER_BYTES: usize = 4 * KIB;
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// A frame that is half received, or half sent, must move within this many checks.
const PATIENCE: u32 = 60;

/// `Ok(Err(_))` is a reason to give the client before closing.
type Ending = io::Result<Result<(), Refusal>>;
type Answered = (u64, Result<(Reply, Option<Charge>), Refusal>);

pub async fn run(
    socket: &mut Stream,
    session: &Session<'_>,
    input: BytesMut,
    overflow: Arc<Semaphore>,
) -> Ending {
    let service = session.service;
    let stop = service.stop.child_token();
    let mut stopped = pin!(stop.cancelled());
    let mut connection = Connection {
        socket,
        session,
        start_call: |number, envelope, request| {
            session.answer(envelope, request).map(move |answer| (number, answer))
        },
        calls: FuturesUnordered::new(),
        waiting: HashMap::new(),
        input,
        input_charge: service.requests.charge(0),
        requests: service.requests.share(REQUEST_BYTES),
        overflow: PollSemaphore::new(overflow),
        wants_turn: false,
        overflow_turn: None,
        output: BytesMut::new(),
        output_charge: session.caller.room.charge(0),
        is_flushed: true,
        ending: None,
        check: Box::pin(tokio::time::sleep(CHECK_EVERY)),
        checks_without_progress: 0,
    };
    std::future::poll_fn(|cx| {
        if connection.ending.is_none() && stopped.as_mut().poll(cx).is_ready() {
            connection.end(Ok(()));
        }
        connection.poll(cx)
    })
    .await
}

struct Connection<'a, Start, Call> {
    socket: &'a mut Stream,
    session: &'a Session<'a>,
    start_call: Start,
    calls: FuturesUnordered<Call>,
    /// The calls that may wait for work, by request number.
    waiting: HashMap<u64, CancellationToken>,
    input: BytesMut,
    input_charge: Charge,
    requests: Budget,
    overflow: PollSemaphore,
    wants_turn: bool,
    overflow_turn: Option<OwnedSemaphorePermit>,
    output: BytesMut,
    output_charge: Charge,
    /// False while TLS holds back bytes that it has taken from `output`.
    is_flushed: bool,
    /// Once set, nothing more is read; the connection closes when the calls under way are answered.
    ending: Option<Result<(), Refusal>>,
    check: Pin<Box<Sleep>>,
    checks_without_progress: u32,
}

impl<Start, Call> Connection<'_, Start, Call>
where
    Start: Fn(u64, Envelope, Request) -> Call,
    Call: Future<Output = Answered>,
{
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Ending> {
        loop {
            let Some(is_held_back) = self.read(cx)? else {
                return Poll::Ready(Ok(Ok(())));
            };
            self.collect_replies(cx);
            self.write(cx)?;
            if self.calls.is_empty() && !self.has_unsent() && self.ending.is_some() {
                return Poll::Ready(Ok(self.ending.take().unwrap_or(Ok(()))));
            }
            let has_checked = self.check(cx, is_held_back)?;
            if !(has_checked || is_held_back && self.may_read(cx)) {
                return Poll::Pending;
            }
        }
    }

    fn end(&mut self, ending: Result<(), Refusal>) {
        self.ending.get_or_insert(ending);
        self.waiting.values().for_each(CancellationToken::cancel);
    }

    fn has_unsent(&self) -> bool {
        !self.output.is_empty() || !self.is_flushed
    }

    fn may_start_call(&self) -> bool {
        self.ending.is_none()
            && self.calls.len() - self.waiting.len() < limits::REQUESTS_IN_FLIGHT
            && self.output.len() < UNSENT_BYTES
            && (self.requests.used() == 0 || self.requests.left() > 0)
    }

    fn may_read(&mut self, cx: &mut Context<'_>) -> bool {
        if !self.may_start_call() {
            return false;
        }
        if self.input.len() < SMALL_FRAME_BYTES || self.requests.left() > 0 {
            return true;
        }
        self.wants_turn = true;
        if self.overflow_turn.is_none()
            && let Poll::Ready(turn) = self.overflow.poll_acquire(cx)
        {
            self.overflow_turn = turn;
        }
        self.overflow_turn.is_some()
    }

    /// Whether reading is held back; `None` once the client has gone.
    fn read(&mut self, cx: &mut Context<'_>) -> io::Result<Option<bool>> {
        loop {
            while self.may_start_call() {
                match FrameCodec::default().split(&mut self.input) {
                    Ok(Some(frame)) => self.start(frame),
                    Ok(None) => break,
                    Err(refusal) => self.end(Err(refusal)),
                }
            }
            self.input_charge.set(self.input.len());
            if !self.may_read(cx) {
                return Ok(Some(true));
            }
            // Doubles with what has arrived of a frame, so memory follows bytes sent and not bytes declared.
            self.input.reserve(self.input.len().clamp(IDLE_BUFFER_BYTES, 4 * KIB * KIB));
            match poll_read_frames(self.socket, cx, &mut self.input)? {
                Poll::Pending => return Ok(Some(false)),
                Poll::Ready(0) if !self.input.is_empty() => self.end(Err(half_sent())),
                // Nobody is left to take the items that a waiting lock would get.
                Poll::Ready(0) if !self.waiting.is_empty() => return Ok(None),
                Poll::Ready(0) => self.end(Ok(())),
                Poll::Ready(_) => self.checks_without_progress = 0,
            }
        }
    }

    fn start(&mut self, frame: Frame) {
        let number = frame.header.request;
        let request = match Request::decode(&frame) {
            Ok(Request::StopWaiting(number)) => {
                return self.waiting.get(&number).into_iter().for_each(CancellationToken::cancel);
            }
            Ok(request) => request,
            Err(refusal) => return self.encode(number, Reply::Refused(refusal)),
        };
        if self.waiting.contains_key(&number) {
            return self.end(Err(Refusal::new(
                Code::Malformed,
                format!("request {number} is in flight already"),
            )));
        }
        let mut stop_waiting = None;
        if may_wait(&request) {
            let what = "the number of locks that wait on this connection";
            if let Err(refusal) =
                Refusal::check_limit(what, self.waiting.len() + 1, limits::WAITING_LOCKS)
            {
                return self.encode(number, Reply::Refused(refusal));
            }
            stop_waiting = Some(self.waiting.entry(number).or_default().clone());
        }
        let envelope = self.session.envelope(
            frame.header,
            stop_waiting,
            self.requests.charge(frame.archive.len()),
        );
        self.calls.push((self.start_call)(number, envelope, request));
    }

    fn collect_replies(&mut self, cx: &mut Context<'_>) {
        // Their number is bounded, and yielding midway would split the replies over several writes.
        loop {
            let next = pin!(tokio::task::unconstrained(self.calls.next())).poll(cx);
            let Poll::Ready(Some((number, answer))) = next else { break };
            self.waiting.remove(&number);
            let (reply, _charge) = answer.unwrap_or_else(|refusal| (Reply::Refused(refusal), None));
            self.encode(number, reply);
        }
        let is_needed =
            self.input.len() >= SMALL_FRAME_BYTES || self.requests.used() >= SMALL_FRAME_BYTES;
        if !is_needed && std::mem::take(&mut self.wants_turn) && self.overflow_turn.take().is_none()
        {
            // A fresh handle leaves the line for a turn, which would otherwise be granted and never used.
            self.overflow = self.overflow.clone();
        }
    }

    fn encode(&mut self, request: u64, reply: Reply) {
        let header = Header { request, ..Header::default() };
        if let Err(too_large) = reply.encode(header, &mut self.output) {
            self.encode(request, Reply::Refused(too_large));
        }
        self.output_charge.set(self.output.len());
    }

    fn write(&mut self, cx: &mut Context<'_>) -> io::Result<()> {
        while !self.output.is_empty() {
            match Pin::new(&mut *self.socket).poll_write(cx, &self.output)? {
                Poll::Pending => return Ok(()),
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                Poll::Ready(written) => self.output.advance(written),
            }
            self.checks_without_progress = 0;
            self.output_charge.set(self.output.len());
            self.session.caller.room.notify_freed();
        }
        self.is_flushed = Pin::new(&mut *self.socket).poll_flush(cx)?.is_ready();
        Ok(())
    }

    /// Drops a client that has stalled mid-frame, and the large buffers of one that is idle. A
    /// connection with neither has no timer. True if a check was made.
    fn check(&mut self, cx: &mut Context<'_>, is_held_back: bool) -> io::Result<bool> {
        let is_mid_frame = !self.input.is_empty() || self.has_unsent();
        let needs_check = is_mid_frame || self.checks_without_progress < 2;
        if !needs_check || self.check.as_mut().poll(cx).is_pending() {
            return Ok(false);
        }
        self.check.as_mut().reset(Instant::now() + CHECK_EVERY);
        // Input that stalls because it is not being read is not the client's doing.
        if !is_held_back || self.has_unsent() || !is_mid_frame {
            self.checks_without_progress += 1;
        }
        if !is_mid_frame && self.checks_without_progress >= 2 {
            (self.input, self.output) = (BytesMut::new(), BytesMut::new());
        } else if self.checks_without_progress > PATIENCE {
            if self.has_unsent() {
                return Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    "the client has stopped reading",
                ));
            }
            self.end(Err(Refusal::new(
                Code::Unavailable,
                "the rest of a frame did not arrive within a minute",
            )));
        }
        Ok(true)
    }
}
