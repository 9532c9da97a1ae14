//! Locks, and the line of those that wait for work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use botq_engine::{Ask, Now, RequestId};
use botq_protocol::{EmptyReason, Locked, LockedItem, Refusal};
use botq_store::Charge;
use hashbrown::{HashMap, HashSet};

use super::{Answer, QueueActor, Room};

/// What a lock came to.
pub enum Grant {
    /// The charge stands for the items until they are sent.
    Answered(Locked, Option<Charge>),
    /// Nothing was done; ask again once the connection has room.
    NoRoom,
}

pub(super) struct Waiter {
    pub ask: Arc<Ask>,
    pub room: Room,
    /// On the steady clock.
    pub deadline: u64,
    pub answer: Answer<Grant>,
}

/// First come, first served, by ticket.
#[derive(Default)]
pub(super) struct Waiters {
    line: BTreeMap<u64, Waiter>,
    deadlines: BTreeSet<(u64, u64)>,
    by_request: HashMap<RequestId, u64>,
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.line.len()
    }

    pub fn bots(&self) -> impl Iterator<Item = &Arc<str>> {
        self.line.values().map(|waiter| &waiter.ask.bot)
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    fn insert(&mut self, ticket: u64, waiter: Waiter) {
        self.deadlines.insert((waiter.deadline, ticket));
        if let Some(request) = waiter.ask.request.identity() {
            self.by_request.insert(request, ticket);
        }
        self.line.insert(ticket, waiter);
    }

    fn remove(&mut self, ticket: u64) -> Option<Waiter> {
        let waiter = self.line.remove(&ticket)?;
        self.deadlines.remove(&(waiter.deadline, ticket));
        if let Some(request) = waiter.ask.request.identity() {
            self.by_request.remove(&request);
        }
        Some(waiter)
    }

    fn ticket_of(&self, request: RequestId) -> Option<u64> {
        self.by_request.get(&request.identity()?).copied()
    }
}

/// The reason, if the lock found nothing and so could wait.
fn empty_reason(result: &Result<Grant, Refusal>) -> Option<EmptyReason> {
    match result {
        Ok(Grant::Answered(locked, _)) => locked.reason,
        _ => None,
    }
}

impl QueueActor {
    pub(super) fn lock(&mut self, ticket: u64, waiter: Waiter, now: Now) {
        self.note_bot(&waiter.ask.bot, now);
        // The first sending of this request may still wait, for a connection that is dead.
        if let Some(earlier) = self.waiters.ticket_of(waiter.ask.request) {
            self.end_wait(earlier, now);
        }
        self.serve_waiters(now);
        let result = self.try_lock(&waiter.ask, &waiter.room, now);
        if empty_reason(&result).is_some() && waiter.deadline > now.steady {
            self.waiters.insert(ticket, waiter);
        } else {
            self.reply(waiter.answer, result);
        }
    }

    fn try_lock(&mut self, ask: &Ask, room: &Room, now: Now) -> Result<Grant, Refusal> {
        self.run(|actor| {
            let left = room.left();
            if left == 0 || room.is_overdrawn() && actor.queue.least_lock_size(ask, now)? > left {
                return Ok(Grant::NoRoom);
            }
            let locked = actor.queue.lock(ask, left, now)?;
            let size = locked.items.iter().map(LockedItem::size).sum();
            Ok(Grant::Answered(locked, (size > 0).then(|| room.charge(size))))
        })
    }

    /// Hands new work to those who wait for it.
    pub(super) fn serve_waiters(&mut self, now: Now) {
        if !self.queue.take_readied() {
            return;
        }
        let mut unmatched = HashMap::<_, HashSet<_>>::new();
        let (mut next, has_four_eyes) = (0, self.queue.has_four_eyes());
        // What one bot may not have under four eyes, another may.
        let bot = |ask: &Ask| has_four_eyes.then(|| ask.bot.clone());
        while self.queue.has_work() {
            let is_worth_trying = |(_, waiter): &(&u64, &Waiter)| {
                !waiter.answer.is_closed()
                    && waiter.ask.is_permitted(now)
                    && !unmatched
                        .get(&waiter.ask.selector)
                        .is_some_and(|bots| bots.contains(&bot(&waiter.ask)))
            };
            let Some((&ticket, waiter)) = self.waiters.line.range(next..).find(is_worth_trying)
            else {
                self.signals.readied.notify_waiters();
                return;
            };
            next = ticket + 1;
            let (ask, room) = (waiter.ask.clone(), waiter.room.clone());
            let result = self.try_lock(&ask, &room, now);
            if empty_reason(&result).is_some() {
                unmatched.entry(ask.selector.clone()).or_default().insert(bot(&ask));
            } else if let Some(waiter) = self.waiters.remove(ticket) {
                self.reply(waiter.answer, result);
            }
        }
    }

    /// Answers those whose time is up, and everybody once the queue is closed.
    pub(super) fn end_waits(&mut self, now: Now) {
        let until = if self.check_open().is_ok() { now.steady } else { u64::MAX };
        while let Some(&(_, ticket)) =
            self.waiters.deadlines.first().filter(|(deadline, _)| *deadline <= until)
        {
            self.end_wait(ticket, now);
        }
        if until == u64::MAX {
            self.signals.readied.notify_waiters();
        }
    }

    /// Gives the waiter one last try, which also finds the reason to give it.
    pub(super) fn end_wait(&mut self, ticket: u64, now: Now) {
        if let Some(waiter) =
            self.waiters.remove(ticket).filter(|waiter| !waiter.answer.is_closed())
        {
            self.note_bot(&waiter.ask.bot, now);
            let result = self.try_lock(&waiter.ask, &waiter.room, now);
            self.reply(waiter.answer, result);
        }
    }
}
