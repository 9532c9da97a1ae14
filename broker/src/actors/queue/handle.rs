//! How the rest of the broker talks to a queue's actor.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use actix::prelude::*;
use botq_engine::{Ask, Error, Now};
use botq_protocol::admin::Totals;
use botq_protocol::{Refusal, Settings, Span};
use botq_store::{Committer, StoredQueue};
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::waiters::{Grant, Waiter};
use super::{Command, QueueActor, Room};
use crate::actors::scheduler::Scheduler;
use crate::actors::{Awaited, Directory};

/// Orders waiters, and the turns of queues, across the process.
static TICKETS: AtomicU64 = AtomicU64::new(1);

#[derive(Clone)]
pub struct QueueHandle(Arc<Handle>);

struct Handle {
    actor: Addr<QueueActor>,
    number: u32,
    name: String,
    signals: Arc<Signals>,
}

/// What others must know without asking: locks over several queues, and checks of roles.
#[derive(Default)]
pub(super) struct Signals {
    priority: AtomicU8,
    labels: RwLock<Arc<[String]>>,
    last_turn: AtomicU64,
    pub readied: Notify,
    /// The running total, which can be ahead of the disk.
    failed: AtomicU64,
    /// Grows with each add, failure and end of a lock.
    activity: AtomicU64,
    digest_interval: AtomicU64,
}

impl Signals {
    #[inline]
    pub fn publish_totals(&self, totals: Totals) {
        self.failed.store(totals.failed, Ordering::Relaxed);
        self.activity.store(totals.added + totals.failures + totals.locks, Ordering::Relaxed);
    }

    pub fn publish(&self, settings: &Settings) {
        self.digest_interval.store(settings.digest_interval.0, Ordering::Relaxed);
        self.priority.store(settings.priority as u8, Ordering::Relaxed);
        *self.labels.write().unwrap_or_else(PoisonError::into_inner) = settings.labels[..].into();
    }
}

impl QueueHandle {
    pub(in crate::actors) fn spawn(
        queue: StoredQueue,
        arbiter: &ArbiterHandle,
        committer: Committer,
        scheduler: Addr<Scheduler>,
        directory: &Directory,
    ) -> Self {
        let (number, name) = (queue.number(), queue.profile().name.clone());
        let signals = Arc::new(Signals::default());
        signals.publish(&queue.profile().settings);
        signals.publish_totals(queue.totals());
        let actor = QueueActor {
            queue,
            committer,
            scheduler,
            signals: signals.clone(),
            couriers: directory.couriers.clone(),
            has_courier: false,
            subscriptions: directory.subscriptions.clone(),
            subscriptions_seen: 0,
            waiters: Default::default(),
            held: Default::default(),
            returns: Default::default(),
            bots: Default::default(),
            is_deleted: false,
            is_turn_ending: false,
            alarm: None,
            last_command: 0,
        };
        let actor = QueueActor::start_in_arbiter(arbiter, |_| actor);
        Self(Arc::new(Handle { actor, number, name, signals }))
    }

    pub fn number(&self) -> u32 {
        self.0.number
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// How many items have ever failed, and the queue's `digest_interval`.
    pub fn failures(&self) -> (u64, Span) {
        let Signals { failed, digest_interval, .. } = &*self.0.signals;
        (failed.load(Ordering::Relaxed), Span(digest_interval.load(Ordering::Relaxed)))
    }

    /// The sum of its totals `added`, `failures` and `locks`.
    pub fn activity(&self) -> u64 {
        self.0.signals.activity.load(Ordering::Relaxed)
    }

    /// The queue's `labels` setting.
    pub fn labels(&self) -> Arc<[String]> {
        self.0.signals.labels.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn send(&self, task: impl FnOnce(&mut QueueActor, Now) + Send + 'static) {
        self.0.actor.do_send(Command(Box::new(task)));
    }

    /// Runs `command` on the actor, in the order of the calls to this. The answer comes once the
    /// queue's changes up to then are on disk.
    pub fn ask<T, F>(&self, command: F) -> Awaited<T>
    where
        T: Send + 'static,
        F: FnOnce(&mut QueueActor, Now) -> Result<T, Error> + Send + 'static,
    {
        let (answer, awaited) = oneshot::channel();
        self.send(|actor, now| {
            let result = actor.run(|actor| command(actor, now));
            actor.reply(answer, result);
        });
        Awaited(awaited)
    }

    /// Waits in line for up to `wait`, or until `stop`. Dropping the future leaves the line.
    pub async fn lock(
        &self,
        ask: Arc<Ask>,
        room: Room,
        wait: Span,
        stop: Option<&CancellationToken>,
    ) -> Result<Grant, Refusal> {
        let (answer, awaited) = oneshot::channel();
        let ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
        self.send(move |actor, now| {
            actor.lock(ticket, Waiter { ask, room, deadline: now.steady + wait.0, answer }, now);
        });
        let mut awaited = Awaited(awaited);
        if wait == Span::ZERO {
            return awaited.await;
        }
        let mut place = PlaceInLine { queue: self, ticket: Some(ticket) };
        let answered = match stop {
            Some(stop) => stop.run_until_cancelled(&mut awaited).await,
            None => Some((&mut awaited).await),
        };
        if let Some(answer) = answered {
            place.ticket = None;
            return answer;
        }
        drop(place);
        awaited.await
    }

    /// Sorts first the queue that a lock over several should ask first.
    pub fn rank(&self) -> (u8, u64) {
        let signals = &self.0.signals;
        (signals.priority.load(Ordering::Relaxed), signals.last_turn.load(Ordering::Relaxed))
    }

    pub fn take_turn(&self) {
        self.0.signals.last_turn.store(TICKETS.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
    }

    /// Ends when, after this call, the queue has new work that its own waiters did not take.
    pub fn readied(&self) -> Notified<'_> {
        self.0.signals.readied.notified()
    }
}

struct PlaceInLine<'a> {
    queue: &'a QueueHandle,
    ticket: Option<u64>,
}

impl Drop for PlaceInLine<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.queue.send(move |actor, now| actor.end_wait(ticket, now));
        }
    }
}
