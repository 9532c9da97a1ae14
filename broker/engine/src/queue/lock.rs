//! Handing items out.

use std::sync::Arc;

use botq_protocol::{
    EmptyReason, Lock, Locked, LockedItem, Refusal, Span, Time, Token, check_word, limits,
};
use rand::Rng;

use super::steps::Terms;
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
    is_reservation: bool,
    /// One of several queues need not have all of its steps.
    is_for_one_queue: bool,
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
        let mut selector = Selector::new(lock.key.clone(), lock.id, lock.tags.as_deref())?;
        Refusal::check_limit("the number of steps", lock.steps.len(), limits::STEPS)?;
        for step in &lock.steps {
            check_word("step name", step)?;
            selector.reach.steps.insert(step.as_str().into());
        }
        let Lock { run, lease, reserve: is_reservation, .. } = *lock;
        let is_for_one_queue = lock.queues.len() == 1;
        Ok(Self {
            request,
            bot,
            run,
            permit: None,
            selector,
            max,
            lease,
            is_reservation,
            is_for_one_queue,
        })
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
        if ask.is_for_one_queue {
            self.check_steps_exist(&ask.selector)?;
        }
        self.advance(now)?;
        let queue = self.profile.name.clone();
        if !ask.is_permitted(now) {
            return Ok(Locked { queue, reason: Some(EmptyReason::Disabled), ..Locked::default() });
        }
        let mut ids = match self.select(&ask.selector, Some(&ask.bot), ask.max)? {
            Ok(ids) => self.unexpired(ids, now)?,
            Err(nothing) => return Ok(Locked { queue, ..nothing }),
        };
        if ids.is_empty() {
            let (reason, next_due) = (Some(EmptyReason::Limited), Some(now.wall));
            return Ok(Locked { queue, reason, next_due, ..Locked::default() });
        }
        let secret = self.random.random();
        let mut items = Vec::with_capacity(ids.len());
        let (mut size, mut pages) = (0, 0);
        for &id in &ids {
            pages += usize::from(
                items.last().is_none_or(|last: &LockedItem| page_of(last.id) != page_of(id)),
            );
            if pages > PAGES_PER_LOCK {
                break;
            }
            let settings = &self.profile.settings;
            let lease = match ask.lease {
                Some(lease) => lease,
                None if settings.steps.is_empty() => settings.lease,
                None => Terms::of(settings, self.records.indexed_item(id)?).lease,
            };
            size +=
                self.hand_out(id, (secret, now.wall + lease), ask.is_reservation, &mut items)?;
            if size > room.min(REPLY_BYTES) && items.len() > 1 {
                items.pop();
                break;
            }
            let (at, bot) = (now.wall, ask.bot.clone());
            let Ask { run, is_reservation, .. } = *ask;
            self.apply(id, Change::Locked { at, secret, lease, bot, run, is_reservation }, now)?;
            self.leases.set(id, Lease { since: now.steady as i64, ends: now.steady + lease.0 });
        }
        ids.truncate(items.len());
        self.count_locks(ids.len(), now);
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
        let first = self.select(&ask.selector, Some(&ask.bot), 1)?.unwrap_or_default().pop();
        let size = |id| self.hand_out(id, (0, now.wall), ask.is_reservation, &mut Vec::new());
        Ok(first.map_or(Ok(0), size)?)
    }

    /// The first answer to a lock that is sent again, less the items whose locks have ended since.
    pub fn recall_lock(&mut self, request: RequestId, now: Now) -> Result<Option<Locked>, Error> {
        let Some(Answer::Lock { secret, ids }) = self.recall(request, Part::Lock, now)? else {
            return Ok(None);
        };
        let mut items = Vec::new();
        let mut size = 0;
        for id in from_runs(&ids, nth_id) {
            if let Some((hold, is_reserved)) = self.live_hold(id, secret, now)? {
                size += self.hand_out(id, (secret, hold.ends), is_reserved, &mut items)?;
                if size > REPLY_BYTES {
                    items.pop();
                }
            }
        }
        Ok(Some(Locked { queue: self.profile.name.clone(), items, ..Locked::default() }))
    }

    /// Appends to `items`, and gives the size of what it added.
    fn hand_out(
        &mut self,
        id: u64,
        (secret, lease_ends): (u64, Time),
        is_reserved: bool,
        items: &mut Vec<LockedItem>,
    ) -> Result<usize, Fault> {
        let item = self.records.indexed_item(id)?;
        let (body, is_plain) =
            (item.body, item.is_plain() && self.profile.settings.steps.is_empty());
        let context = if is_plain && !is_reserved { None } else { self.context(id, is_reserved)? };
        let blob = self.records.blob(id, body)?;
        let item = self.records.indexed_item(id)?;
        items.push(LockedItem {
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
            context,
        });
        Ok(items.last().map_or(0, LockedItem::size))
    }
}

fn nth_id(first: &u64, n: u32) -> u64 {
    first + u64::from(n)
}
