//! Calls that are queued together share a request wherever no caller could tell the difference.

use std::mem;

use botq_protocol::{Lock, Locked, Reply, Request, Settled, Span, limits};
use tokio::time::Instant;

use super::call::{Call, Caller};
use crate::{Error, Result};

/// A shared request stays far below every limit, so that a call which breaks one fails alone.
const SHARED_BYTES: usize = 256 * 1024;
/// How many of the latest requests a call may join; it bounds the search among many queues.
const CANDIDATES: usize = 16;

/// One request, and its callers. If there are several, each has one item of it, in order.
pub(super) struct Bundle {
    pub request: Request,
    pub first: Caller,
    others: Vec<Caller>,
    /// Since when it has been held up by an outage.
    pub stranded: Option<Instant>,
    /// How many more bytes may join it.
    room: usize,
    /// The wait that the callers of a shared lock asked for. The lock itself does not wait.
    wait: Span,
}

/// Puts `call` into one of `bundles`, or into a new one.
pub(super) fn add(bundles: &mut Vec<Bundle>, mut call: Call) {
    let shareable = !call.alone && is_shareable(&call.request);
    if shareable {
        for bundle in bundles.iter_mut().rev().take(CANDIDATES) {
            if call.bytes < bundle.room && bundle.absorb(&mut call.request) {
                bundle.room -= call.bytes;
                bundle.others.push(call.caller);
                return;
            }
        }
    }
    bundles.push(Bundle {
        room: if shareable { SHARED_BYTES.saturating_sub(call.bytes) } else { 0 },
        wait: if let Request::Lock(lock) = &call.request { lock.wait } else { Span::ZERO },
        request: call.request,
        first: call.caller,
        others: Vec::new(),
        stranded: call.stranded,
    });
}

fn is_shareable(request: &Request) -> bool {
    match request {
        Request::Add(add) => add.partial && add.items.len() == 1 && add.batch.is_none(),
        Request::Settle(settle) => settle.next.is_none() && settle.items.len() == 1,
        // Several queues take turns by the request, so sharing one would change the turns.
        Request::Lock(lock) => lock.max == 1 && lock.queues.len() == 1 && lock.wait <= limits::WAIT,
        _ => false,
    }
}

impl Bundle {
    fn absorb(&mut self, request: &mut Request) -> bool {
        match (&mut self.request, request) {
            (Request::Add(ours), Request::Add(theirs)) if ours.queue == theirs.queue => {
                ours.items.append(&mut theirs.items);
            }
            (Request::Settle(ours), Request::Settle(theirs)) => {
                ours.items.append(&mut theirs.items);
            }
            (Request::Lock(ours), Request::Lock(theirs))
                if self.wait == theirs.wait && selects_alike(ours, theirs) =>
            {
                ours.max += 1;
                ours.wait = Span::ZERO;
            }
            _ => return false,
        }
        true
    }

    pub fn is_shared(&self) -> bool {
        !self.others.is_empty()
    }

    pub fn caller_count(&self) -> usize {
        1 + self.others.len()
    }

    pub fn callers(&mut self) -> impl Iterator<Item = &mut Caller> {
        std::iter::once(&mut self.first).chain(&mut self.others)
    }

    pub fn fail(&mut self, error: &Error) {
        for caller in self.callers() {
            caller.answer(Err(error.clone()));
        }
    }

    /// Gives each caller its part of `reply`. Calls that follow from it go to `queued`.
    pub fn answer(mut self, reply: Result<Reply>, queued: &mut Vec<Call>) {
        if !self.is_shared() {
            return queued.extend(self.first.answer(reply));
        }
        let count = self.caller_count();
        match reply {
            Ok(Reply::Added(added)) if added.len() == count => {
                self.deal(added, |added| Reply::Added(vec![added]));
            }
            Ok(Reply::Settled(settled)) if settled.items.len() == count => {
                let reply = |item| Reply::Settled(Settled { items: vec![item], next: None });
                self.deal(settled.items, reply);
            }
            Ok(Reply::Locked(locked)) => self.deal_items(locked, queued),
            Ok(_) => self.fail(&Error::unexpected_reply()),
            Err(error) => self.fail(&error),
        }
    }

    fn deal<T>(&mut self, parts: Vec<T>, reply: impl Fn(T) -> Reply) {
        for (caller, part) in self.callers().zip(parts) {
            caller.answer(Ok(reply(part)));
        }
    }

    fn deal_items(mut self, mut locked: Locked, queued: &mut Vec<Call>) {
        let Request::Lock(lock) = &self.request else {
            return self.fail(&Error::unexpected_reply());
        };
        let mut items = mem::take(&mut locked.items).into_iter();
        let none = items.len() == 0;
        for mut caller in std::iter::once(self.first).chain(self.others) {
            let item = items.next();
            if item.is_some() || (none && caller.wait.is_none()) {
                let part = Locked { items: item.into_iter().collect(), ..locked.clone() };
                queued.extend(caller.answer(Ok(Reply::Locked(part))));
            } else {
                // A short reply may only have been full, and gives no reason, so the rest ask again.
                let wait = caller.wait.as_ref().map_or(Span::ZERO, |wait| wait.remaining());
                let request = Request::Lock(Lock { max: 1, wait, ..lock.clone() });
                queued.push(Call { caller, alone: none, ..Call::new(request, Caller::default()) });
            }
        }
    }
}

fn selects_alike(one: &Lock, other: &Lock) -> bool {
    let Lock { queues, max: _, wait: _, lease, key, id, tags, run, steps, reserve } = one;
    (steps, reserve) == (&other.steps, &other.reserve)
        && (queues, lease, key, id, tags, run)
            == (&other.queues, &other.lease, &other.key, &other.id, &other.tags, &other.run)
}
