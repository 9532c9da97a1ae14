//! The shell around one queue's engine: it passes commands in and changes on, and holds each reply
//! until the changes before it are on disk. It never waits for the disk itself.

mod handle;
mod operations;
mod returns;
mod room;
mod waiters;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;
use botq_engine::{Error, Fault, Now};
use botq_protocol::{Refusal, Span, Time};
use botq_store::{Committer, Flush, QueueStore, StoredQueue};
pub use handle::QueueHandle;
use handle::Signals;
use hashbrown::HashMap;
use returns::Returns;
pub use room::Room;
use tokio::sync::oneshot;
pub use waiters::Grant;
use waiters::Waiters;

use super::scheduler::{Scheduler, WakeAt};
use super::{Couriers, Subscriptions};
use crate::clock;

/// A queue left alone for this long gives up its cached pages.
const IDLE: Span = Span::seconds(5);

type Answer<T> = oneshot::Sender<Result<T, Refusal>>;
type HeldReply = Box<dyn FnOnce(Result<(), Refusal>) + Send>;

pub struct QueueActor {
    pub queue: StoredQueue,
    committer: Committer,
    scheduler: Addr<Scheduler>,
    signals: Arc<Signals>,
    couriers: Arc<Couriers>,
    has_courier: bool,
    subscriptions: Arc<Subscriptions>,
    subscriptions_seen: u64,
    waiters: Waiters,
    /// Each with the flush that it waits for.
    held: VecDeque<(u64, HeldReply)>,
    returns: Returns,
    bots: HashMap<Arc<str>, Time>,
    is_deleted: bool,
    is_turn_ending: bool,
    /// On the steady clock.
    alarm: Option<u64>,
    last_command: u64,
}

type Task = Box<dyn FnOnce(&mut QueueActor, Now) + Send>;

struct Command(Task);
/// From the committer, with the number of a flush and how long it took.
struct Committed(Result<(u64, Duration), Fault>);
/// From the scheduler.
pub struct Wake;
/// From the actor itself, handled once its mailbox is empty, so that a burst of commands shares a flush.
struct EndTurn;

macro_rules! without_reply {
    ($($message:ty),*) => {$(impl Message for $message { type Result = (); })*};
}

without_reply!(Command, Committed, Wake, EndTurn);

impl Actor for QueueActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        self.end_turn_soon(context);
    }
}

impl Handler<Command> for QueueActor {
    type Result = ();

    fn handle(&mut self, Command(task): Command, context: &mut Context<Self>) {
        let now = clock::now();
        self.last_command = now.steady;
        self.advance(now);
        task(self, now);
        self.end_turn_soon(context);
    }
}

impl Handler<Committed> for QueueActor {
    type Result = ();

    fn handle(&mut self, Committed(outcome): Committed, context: &mut Context<Self>) {
        if let Ok((flush, took)) = outcome {
            self.records().mark_durable(flush);
            let callers = self.held.partition_point(|(awaited, _)| *awaited <= flush);
            self.held.drain(..callers).for_each(|(_, reply)| reply(Ok(())));
            self.returns.note_answered(callers, took);
        }
        self.end_turn_soon(context);
    }
}

impl Handler<Wake> for QueueActor {
    type Result = ();

    fn handle(&mut self, Wake: Wake, context: &mut Context<Self>) {
        let now = clock::now();
        self.alarm = None;
        self.advance(now);
        if now.steady >= self.last_command + IDLE.0 {
            self.records().drop_cache();
            self.last_command = now.steady;
        }
        self.end_turn_soon(context);
    }
}

impl Handler<EndTurn> for QueueActor {
    type Result = ();

    fn handle(&mut self, EndTurn: EndTurn, context: &mut Context<Self>) {
        self.is_turn_ending = false;
        let now = clock::now();
        self.serve_waiters(now);
        self.end_waits(now);
        if self.queue.follow_ups_waiting() > 0 && !std::mem::replace(&mut self.has_courier, true) {
            self.couriers.call(self.queue.number());
        }
        let has_turn = self.records().flushes_under_way() < self.returns.most_flushes();
        if has_turn && self.committer.fault().is_none() {
            if self.returns.look_again() {
                return self.end_turn_after_others(context);
            }
            self.flush(context);
        }
        match self.committer.fault() {
            Some(fault) => {
                self.held.drain(..).for_each(|(_, reply)| reply(Err(fault.clone().into())))
            }
            None if self.is_deleted => {}
            None => self.set_alarm(now, context),
        }
    }
}

impl QueueActor {
    fn records(&mut self) -> &mut QueueStore {
        self.queue.storage().0
    }

    fn end_turn_soon(&mut self, context: &mut Context<Self>) {
        if !std::mem::replace(&mut self.is_turn_ending, true) {
            context.notify(EndTurn);
        }
    }

    /// Once the runtime has polled the sockets and run the connections that had something to read.
    fn end_turn_after_others(&mut self, context: &mut Context<Self>) {
        self.is_turn_ending = true;
        let others = tokio::task::yield_now().into_actor(self);
        context.spawn(others.map(|(), _, context| context.notify(EndTurn)));
    }

    /// Runs `step` on the engine, unless the queue is deleted or the store has failed.
    fn run<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Refusal> {
        self.check_open()?;
        let name = &self.queue.profile().name;
        if let Some(types) = self.subscriptions.since(&mut self.subscriptions_seen, name) {
            self.queue.subscribe(types);
        }
        step(self).map_err(|error| match error {
            Error::Refused(refusal) => refusal,
            Error::Fault(fault) => {
                self.committer.fail(fault.clone());
                fault.into()
            }
        })
    }

    fn advance(&mut self, now: Now) {
        // Whatever stops this stops the next command too, which reports it.
        let _ = self.run(|actor| Ok(actor.queue.advance(now)?));
    }

    /// Even a refusal or a count can tell of an earlier change, so every reply waits.
    fn reply<T: Send + 'static>(&mut self, answer: Answer<T>, result: Result<T, Refusal>) {
        self.returns.note_arrival();
        match self.records().awaited_flush() {
            None => drop(answer.send(result)),
            Some(flush) => self
                .held
                .push_back((flush, Box::new(|stored| drop(answer.send(stored.and(result)))))),
        }
    }

    fn flush(&mut self, context: &Context<Self>) {
        self.pass_on_to_logs();
        let (records, progress) = self.queue.storage();
        match records.flush(progress) {
            Ok(None) => {}
            Ok(Some(Flush { number, writes })) => {
                let (actor, started) = (context.address(), Instant::now());
                self.committer.commit(writes, move |done| {
                    actor.do_send(Committed(done.map(|()| (number, started.elapsed()))));
                });
            }
            Err(fault) => self.committer.fail(fault),
        }
    }

    /// An alarm that rings early does no harm, so a later one is not worth a message.
    fn set_alarm(&mut self, now: Now, context: &Context<Self>) {
        // Work that time brings is held back by a slow disk like any other; `Committed` resumes it.
        let is_backed_up = self.records().flushes_under_way() > 0;
        let engine =
            self.queue.next_wake(now).filter(|_| !is_backed_up).map(|span| now.steady + span.0);
        let idle = self.records().has_cache().then_some(self.last_command + IDLE.0);
        let wanted = [engine, idle, self.waiters.next_deadline()].into_iter().flatten().min();
        if let Some(steady) = wanted.filter(|&wanted| self.alarm.is_none_or(|alarm| wanted < alarm))
        {
            self.alarm = Some(steady);
            let (number, queue) = (self.queue.number(), context.address().downgrade());
            self.scheduler.do_send(WakeAt { steady, number, queue });
        }
    }
}
