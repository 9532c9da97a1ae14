//! Handing items out.

use std::sync::Arc;

use botq_protocol::{EmptyReason, Lock, Locked, LockedItem, Refusal, Span, Time, Token, limits};
use rand::Rng;

use super::{Queue, Selector, check};
use crate::answers::{from_runs, to_runs};
use crate::index::Lease;
use crate::{Answer, Change, Error, Fault, Now, Part, Permit, Records, RequestId, page_of};

/// Leaves room in the frame for whatever travels with the items.
const REPLY_BYTES: usize = limits::FRAME_BYTES - 4 * 1024 * 1024;

/// Each stays in memory until the commit, so a lock whose items are far apart hands out fewer.
const PAGES_PER_LOCK: usize = 1000;

/// A lock that has been checked, ready to be tried on any queue any number of times.
#[derive(Debug, Clone)]
pub struct Ask {
    pub request: RequestId,
    pub bot: Arc<str>,
    /// The bot's run, whose end loses the locks that it still holds.
    pub run: Option<u64>,
    pub permit: Option<Permit>,
    pub selector: Selector,
    max: usize,
    lease: Option<Span>,
}

impl Ask {
    pub fn new(request: RequestId, bot: Arc<str>, lock: &Lock) -> Result<Self, Refusal> {
        let max = lock.max as usize;
        if max == 0 {
            return Err(Refusal::invalid("max must be at least 1"));
        }
        check::count(max)?;
        lock.lease.map_or(Ok(()), check::lease)?;
        Refusal::check_limit("the wait", lock.wait, limits::WAIT)?;
        let selector = Selector::new(lock.key.clone(), lock.id, lock.tags.as_deref())?;
        Ok(Self { request, bot, run: lock.run, permit: None, selector, max, lease: lock.lease })
    }

    pub fn is_permitted(&self, now: Now) -> bool {
        self.permit.as_ref().is_none_or(|permit| permit.holds(now.wall))
    }

    /// For a bot that holds these labels.
    #[must_use]
    pub fn with_labels(mut self, labels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.selector.reach.labels = labels.into_iter().map(|it| it.as_ref().into()).collect();
        self
    }
}

impl<R: Records> Queue<R> {
    /// Hands out items that together take about `room` bytes at most, but always the first.
    pub fn lock(&mut self, ask: &Ask, room: usize, now: Now) -> Result<Locked, Error> {
        if let Some(first_answer) = self.recall_lock(ask.request, now)? {
            return Ok(first_answer);
        }
        self.advance(now)?;
        let queue = self.profile.name.clone();
        if !ask.is_permitted(now) {
            return Ok(Locked { queue, reason: Some(EmptyReason::Disabled), ..Locked::default() });
        }
        let mut ids = match self.select(&ask.selector, ask.max)? {
            Ok(ids) => ids,
            Err(nothing) => return Ok(Locked { queue, ..nothing }),
        };
        let secret = self.random.random();
        let lease = ask.lease.unwrap_or(self.profile.settings.lease);
        let mut items = Vec::with_capacity(ids.len());
        let (mut size, mut pages) = (0, 0);
        for &id in &ids {
            pages += usize::from(
                items.last().is_none_or(|last: &LockedItem| page_of(last.id) != page_of(id)),
            );
            if pages > PAGES_PER_LOCK {
                break;
            }
            let item = self.hand_out(id, secret, now.wall + lease)?;
            size += item.size();
            if size > room.min(REPLY_BYTES) && !items.is_empty() {
                break;
            }
            items.push(item);
            let (bot, run) = (ask.bot.clone(), ask.run);
            self.apply(id, Change::Locked { at: now.wall, secret, lease, bot, run }, now)?;
            self.leases.set(id, Lease { since: now.steady as i64, ends: now.steady + lease.0 });
        }
        ids.truncate(items.len());
        self.begin_trial(ids[0], now);
        self.keep(ask.request, Answer::Lock { secret, ids: to_runs(&ids, nth_id) }, now);
        Ok(Locked { queue, items, ..Locked::default() })
    }

    /// The bytes that [`lock`](Self::lock) would hand out however little room it had.
    pub fn least_lock_size(&mut self, ask: &Ask, now: Now) -> Result<usize, Error> {
        if let Some(first_answer) = self.recall_lock(ask.request, now)? {
            return Ok(first_answer.items.iter().map(LockedItem::size).sum());
        }
        self.advance(now)?;
        let first = self.select(&ask.selector, 1)?.unwrap_or_default().pop();
        Ok(first.map(|id| self.hand_out(id, 0, now.wall)).transpose()?.map_or(0, |it| it.size()))
    }

    /// The first answer to a lock that is sent again, less the items whose locks have ended since.
    pub fn recall_lock(&mut self, request: RequestId, now: Now) -> Result<Option<Locked>, Error> {
        let Some(Answer::Lock { secret, ids }) = self.recall(request, Part::Lock, now)? else {
            return Ok(None);
        };
        let mut items = Vec::new();
        let mut size = 0;
        for id in from_runs(&ids, nth_id) {
            if let Some(hold) = self.live_hold(id, secret, now)? {
                let item = self.hand_out(id, secret, hold.ends)?;
                size += item.size();
                if size <= REPLY_BYTES {
                    items.push(item);
                }
            }
        }
        Ok(Some(Locked { queue: self.profile.name.clone(), items, ..Locked::default() }))
    }

    fn hand_out(&mut self, id: u64, secret: u64, lease_ends: Time) -> Result<LockedItem, Fault> {
        let body = self.records.indexed_item(id)?.body;
        let blob = self.records.blob(id, body)?;
        let item = self.records.indexed_item(id)?;
        Ok(LockedItem {
            id,
            token: Token { queue: self.number, item: id, secret },
            data: blob.data,
            key: item.key.clone(),
            tags: item.tags.clone(),
            headers: blob.headers,
            priority: item.priority,
            attempt: item.attempts_used.saturating_add(1),
            status: item.notes().status.clone(),
            last_failure: item.notes().last_failure.clone().map(Box::new),
            lease_ends,
            context: None,
        })
    }
}

fn nth_id(first: &u64, n: u32) -> u64 {
    first + u64::from(n)
}
