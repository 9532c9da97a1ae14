//! The task that owns the connection: it writes, reads, and reconnects.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use botq_protocol::{Code, Refusal, Reply, Request};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at, sleep};

use super::dial::{Dialer, is_final, silent, unreachable};
use super::ledger::Ledger;
use super::lookout::Lookout;
use super::search::{Leader, Search};
use super::socket::Socket;
use super::{Command, Shared};
use crate::{Error, Result};

/// Silent heartbeats before a ping while there are only waiting locks, since idle bots are many.
const QUIET_BEATS: u32 = 6;
/// How often calls are looked over during an outage.
const REVIEW_PERIOD: Duration = Duration::from_millis(100);

pub(super) struct Driver {
    dialer: Arc<Dialer>,
    /// The other end of the latest connection.
    leader: Leader,
    inbox: UnboundedReceiver<Command>,
    commands: Vec<Command>,
    ledger: Ledger,
    shared: Arc<Shared>,
    /// Connections tried since one last proved to work.
    failures: u32,
}

/// What is known of one connection's health.
struct Pulse {
    beats: Interval,
    /// The socket's signs of life at the last beat.
    signs: u64,
    silent_beats: u32,
    pinged: bool,
}

impl Driver {
    pub fn new(
        dialer: Arc<Dialer>,
        leader: Leader,
        inbox: UnboundedReceiver<Command>,
        shared: Arc<Shared>,
    ) -> Self {
        let (commands, ledger) = Default::default();
        Self { dialer, leader, inbox, commands, ledger, shared, failures: 0 }
    }

    pub async fn run(mut self, mut socket: Socket) {
        let end = loop {
            (socket, self.leader) = match self.serve(socket).await {
                Ok(None) => break Error::Closed,
                Ok(Some(successor)) => successor,
                Err(cause) => {
                    tracing::warn!(%cause, "lost the connection to the broker");
                    match self.reconnect(cause).await {
                        Ok(next) => next,
                        Err(end) => break end,
                    }
                }
            };
            tracing::info!("connected to the broker again, at {}", self.leader.url);
        };
        let _ = self.shared.fatal.set(end.clone());
        self.inbox.close();
        while let Some(command) = self.inbox.recv().await {
            self.ledger.take(command);
        }
        self.ledger.review(Duration::ZERO, &end);
    }

    /// Carries calls until the client is closed and all are answered, the connection is lost, or
    /// there is one to a new leader.
    async fn serve(&mut self, mut socket: Socket) -> Result<Option<(Socket, Leader)>> {
        let heartbeat = self.dialer.config.heartbeat.min(Duration::from_hours(24));
        let mut beats = interval_at(Instant::now() + heartbeat, heartbeat);
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut pulse = Pulse { beats, signs: 0, silent_beats: 0, pinged: false };
        let mut lookout = Lookout::new(&self.dialer, &self.leader);
        self.ledger.write_again(&mut socket.output);
        poll_fn(|context| {
            if self.read(&mut socket, context)? > 1 {
                // Those callers are about to call again. Going to the back of the run queue lets
                // them, where otherwise the first would get a system call to itself.
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            while pulse.beats.poll_tick(context).is_ready() {
                self.beat(&mut pulse, &mut socket)?;
            }
            if let Some(lookout) = &mut lookout
                && let Poll::Ready(successor) = lookout.poll(context, &mut socket, &mut self.ledger)
            {
                return Poll::Ready(successor.map(Some));
            }
            self.take_commands(context);
            self.ledger.write_queued(&mut socket.output);
            socket.flush(context).map_err(|error| unreachable(&self.leader.url, error))?;
            let done = self.ledger.closing && self.ledger.is_empty();
            if done { Poll::Ready(Ok(None)) } else { Poll::Pending }
        })
        .await
    }

    /// Passes on the replies that have arrived, and returns how many callers they were for.
    fn read(&mut self, socket: &mut Socket, context: &mut Context<'_>) -> Result<usize> {
        let mut callers = 0;
        while let Poll::Ready(reply) = socket.poll_reply(context) {
            let (number, reply) = reply.map_err(|error| unreachable(&self.leader.url, error))?;
            if let Some(refusal) = ends_connection(number, &reply) {
                // A leader that is cut off cannot tell whether the others have a majority.
                let code =
                    if refusal.code == Code::NoMajority { Code::NotLeader } else { refusal.code };
                return Err(Refusal::new(code, &refusal.message).into());
            }
            callers += self.ledger.answer(number, reply);
            self.failures = 0;
        }
        Ok(callers)
    }

    fn take_commands(&mut self, context: &mut Context<'_>) {
        while let Poll::Ready(count) =
            self.inbox.poll_recv_many(context, &mut self.commands, usize::MAX)
        {
            if count == 0 {
                return self.ledger.take(Command::Close);
            }
            self.commands.drain(..).for_each(|command| self.ledger.take(command));
        }
    }

    fn beat(&mut self, pulse: &mut Pulse, socket: &mut Socket) -> Result<()> {
        if std::mem::replace(&mut pulse.signs, socket.signs) != socket.signs
            || self.ledger.is_empty()
        {
            (pulse.silent_beats, pulse.pinged, self.failures) = (0, false, 0);
            self.ledger.forget_outage();
            socket.shrink();
            return Ok(());
        }
        if pulse.pinged {
            return Err(silent(&self.leader.url));
        }
        pulse.silent_beats += 1;
        if pulse.silent_beats >= QUIET_BEATS || !self.ledger.only_waits() {
            self.ledger.write_untracked(&Request::Ping(()), &mut socket.output);
            pulse.pinged = true;
        }
        Ok(())
    }

    /// Fails only when there is no point in trying further.
    async fn reconnect(&mut self, mut cause: Error) -> Result<(Socket, Leader)> {
        let mut search = Search::after(&self.dialer, &self.leader, self.failures);
        self.failures = self.failures.saturating_add(1);
        while !is_final(&cause) {
            tokio::select! {
                biased;
                () = self.tend_calls(&cause) => return Err(Error::Closed),
                result = search.next() => match result {
                    Ok(found) => return Ok(found),
                    Err(error) => cause = error,
                },
            }
        }
        Err(cause)
    }

    /// Looks after the calls during an outage. Ends once the client is closed and nobody listens.
    async fn tend_calls(&mut self, cause: &Error) {
        loop {
            poll_fn(|context| {
                self.take_commands(context);
                let idle = self.ledger.is_empty() && !self.ledger.closing;
                if idle { Poll::Pending } else { Poll::Ready(()) }
            })
            .await;
            self.ledger.review(self.dialer.config.outage_patience, cause);
            if self.ledger.closing && !self.ledger.has_listeners() {
                return;
            }
            sleep(REVIEW_PERIOD).await;
        }
    }
}

/// The refusal in `reply` that is no answer, but a reason to connect and send again.
fn ends_connection(number: u64, reply: &Reply) -> Option<&Refusal> {
    let unavailable = |refusal: &&Refusal| {
        number == 0
            || matches!(refusal.code, Code::Unavailable | Code::NotLeader | Code::NoMajority)
    };
    match reply {
        Reply::Refused(refusal) => Some(refusal).filter(unavailable),
        Reply::Settled(settled) => {
            let next = settled.next.iter().filter_map(|next| next.as_ref().err());
            let items = settled.items.iter().filter_map(|item| item.as_ref().err());
            items.chain(next).find(unavailable)
        }
        _ => None,
    }
}
