//! One task owns the socket. Callers hand it requests, and each gets its own answer back.

mod call;
mod dial;
mod driver;
mod ledger;
mod lookout;
mod merge;
mod search;
mod socket;
mod view;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};

use botq_protocol::{Reply, Request, limits};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

pub(crate) use call::action_bytes;
use call::{Call, Caller, Wait};
use dial::Dialer;
use driver::Driver;
pub use view::cluster_view;

use crate::{Config, Error, Result};

/// How many bytes of requests may be unanswered before further callers are held back.
const BUDGET_BYTES: usize = 2 * limits::FRAME_BYTES;

enum Command {
    /// Boxed, so that the channel's blocks stay small enough for the processor's cache.
    Call(Box<Call>),
    StopWaiting(Arc<Wait>),
    Close,
}

#[derive(Debug, Clone)]
pub(crate) struct Connection {
    commands: mpsc::UnboundedSender<Command>,
    shared: Arc<Shared>,
    is_patient: bool,
}

#[derive(Debug)]
struct Shared {
    add_budget: Arc<Semaphore>,
    /// Apart from adds, so that a flood of those never holds back outcomes and renewals.
    other_budget: Arc<Semaphore>,
    /// What ended the connection for good, if it was not closed.
    fatal: OnceLock<Error>,
    ended: CancellationToken,
}

impl Connection {
    pub async fn open(config: Config) -> Result<Self> {
        let dialer = Arc::new(Dialer::new(config)?);
        let (socket, leader) = search::first(&dialer).await?;
        let budget = || Arc::new(Semaphore::new(BUDGET_BYTES));
        let shared = Arc::new(Shared {
            add_budget: budget(),
            other_budget: budget(),
            fatal: OnceLock::new(),
            ended: CancellationToken::new(),
        });
        let (commands, inbox) = mpsc::unbounded_channel();
        let ended = shared.ended.clone().drop_guard();
        let driving = Driver::new(dialer, leader, inbox, shared.clone()).run(socket);
        tokio::spawn(async move {
            driving.await;
            drop(ended);
        });
        Ok(Self { commands, shared, is_patient: false })
    }

    pub fn patient(&self) -> Self {
        Self { is_patient: true, ..self.clone() }
    }

    /// Queues `request` as soon as there is room for it.
    pub async fn send(&self, request: Request) -> Result<Answer<'_>> {
        let (sender, receiver) = oneshot::channel();
        let mut call = Box::new(Call::new(request, Caller::new(sender)));
        call.caller.is_patient = self.is_patient;
        let budget = match call.request {
            Request::Add(_) => Some(&self.shared.add_budget),
            // A wait must not use up the room of the call that would end it.
            _ if call.caller.wait.is_some() => None,
            _ => Some(&self.shared.other_budget),
        };
        if let Some(budget) = budget {
            let bytes = call.bytes.min(limits::FRAME_BYTES) as u32;
            call.caller.room = budget.clone().acquire_many_owned(bytes).await.ok();
        }
        let wait = call.caller.wait.clone();
        let closed = |_| self.shared.fatal.get().cloned().unwrap_or(Error::Closed);
        self.commands.send(Command::Call(call)).map_err(closed)?;
        Ok(Answer { connection: self, receiver: Some(receiver), wait })
    }

    pub async fn close(&self) {
        self.tell(Command::Close);
        self.shared.ended.cancelled().await;
    }

    /// Once the driver has ended there is no wait to stop, and no way to release an item.
    fn tell(&self, command: Command) {
        let _ = self.commands.send(command);
    }
}

/// The reply to one request. Dropping it ends the request's wait and releases what it locked.
pub(crate) struct Answer<'a> {
    connection: &'a Connection,
    /// Absent once the reply has been taken.
    receiver: Option<oneshot::Receiver<Result<Reply>>>,
    wait: Option<Arc<Wait>>,
}

impl Answer<'_> {
    pub fn stop_waiting(&mut self) {
        if let Some(wait) = self.wait.take() {
            self.connection.tell(Command::StopWaiting(wait));
        }
    }
}

impl Future for Answer<'_> {
    type Output = Result<Reply>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(receiver) = &mut self.receiver else { return Poll::Pending };
        let reply = ready!(Pin::new(receiver).poll(context));
        self.receiver = None;
        let ended = |_| Err(Error::Unanswered("the client's runtime has shut down".into()));
        Poll::Ready(reply.unwrap_or_else(ended))
    }
}

impl Drop for Answer<'_> {
    fn drop(&mut self) {
        let Some(mut receiver) = self.receiver.take() else { return };
        // Closed first, so that either this or the driver sees the reply, and never neither.
        receiver.close();
        match receiver.try_recv() {
            Ok(reply) => {
                if let Some(release) = reply.ok().and_then(Call::releasing) {
                    self.connection.tell(Command::Call(release.into()));
                }
            }
            Err(_) => self.stop_waiting(),
        }
    }
}
