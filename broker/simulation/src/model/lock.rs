use std::sync::Arc;

use botq_protocol::{EmptyReason, Lock, Locked, LockedItem, State, Token, limits};

use super::tags::passes_tag_filter;
use super::{Delay, Model, ModelItem, ModelLock, RequestName};

/// Beyond this many deferred matches, an empty answer may speak for all deferred items.
const MATCHES_EXAMINED: usize = 256;

/// What a lock's sender has, beside a name.
#[derive(Debug)]
pub struct Holder {
    pub labels: Vec<String>,
    pub run: Option<u64>,
}

impl Model {
    pub fn judge_lock(
        &mut self,
        request: RequestName,
        (bot, holder): (&Arc<str>, &Holder),
        lock: &Lock,
        got: &Locked,
    ) {
        if let Some(tokens) = self.locks.get(&request) {
            let still_held = tokens.iter().filter_map(|&token| self.handed_out(token));
            return assert_eq!(got.items, Vec::from_iter(still_held), "a repeated lock");
        }
        if self.pause.is_some() {
            return assert_eq!((got.items.len(), got.reason), (0, Some(EmptyReason::Paused)));
        }
        let mut line = self.matching(lock, holder, State::Pending);
        let is_stopped = self.gate.stop.is_some();
        if is_stopped && (line.is_empty() || !self.is_trial_due()) {
            return assert_eq!((got.items.len(), got.reason), (0, Some(EmptyReason::Stopped)));
        }
        if line.is_empty() {
            return self.judge_empty(lock, holder, got);
        }
        line.sort_by_key(|(id, item)| (item.priority, item.ready, *id));
        let bytes: usize = got.items.iter().map(LockedItem::size).sum();
        assert!(bytes < limits::FRAME_BYTES, "the items do not fit a reply");
        let is_full = bytes > limits::FRAME_BYTES * 3 / 4;
        let max = (lock.max as usize).min(if is_full { got.items.len() } else { usize::MAX });
        let max = if is_stopped { 1 } else { max };
        let ids = Vec::from_iter(line.iter().map(|(id, _)| *id).take(max));
        let given = Vec::from_iter(got.items.iter().map(|item| item.id));
        assert_eq!((given, got.reason), (ids, None), "the items of a lock");
        self.gate.trial = is_stopped.then(|| got.items[0].id);
        self.notice_trial();

        let (now, lease) = (self.now, lock.lease.unwrap_or(self.settings.lease));
        for given in &got.items {
            let (token, item) = (given.token, self.item_mut(given.id));
            assert!(item.locks.iter().all(|lock| lock.token != token), "a token is used again");
            item.state = State::Locked;
            item.locks.push(ModelLock {
                bot: bot.clone(),
                run: holder.run,
                ending: None,
                has_late_outcome: false,
                token,
                lease,
                began: now,
                ends: now.after(lease),
            });
            assert_eq!(Some(given), self.handed_out(token).as_ref());
        }
        self.locks.insert(request, got.items.iter().map(|item| item.token).collect());
    }

    fn matching(&self, lock: &Lock, holder: &Holder, state: State) -> Vec<(u64, &ModelItem)> {
        let fits = |(id, item): &(u64, &ModelItem)| {
            item.state == state
                && item.label.as_ref().is_none_or(|label| holder.labels.contains(label))
                && lock.id.is_none_or(|wanted| wanted == *id)
                && (lock.key.is_none() || lock.key == item.key)
                && lock.tags.as_ref().is_none_or(|filter| passes_tag_filter(filter, &item.tags))
        };
        self.all().filter(fits).collect()
    }

    fn judge_empty(&self, lock: &Lock, holder: &Holder, got: &Locked) {
        let (later, counts) = (self.matching(lock, holder, State::Deferred), self.counts());
        let reason = match (later.len(), counts.pending + counts.deferred) {
            (1.., _) => EmptyReason::Deferred,
            (0, 1..) => EmptyReason::NoMatch,
            (0, 0) => EmptyReason::Empty,
        };
        assert_eq!((&got.items[..], got.reason), (&[][..], Some(reason)));
        let next_due = later.iter().map(|(_, item)| item.ready).min();
        let has_retries = later.iter().any(|(_, item)| item.delay == Some(Delay::Retry));
        if lock.tags.is_some() && later.len() > MATCHES_EXAMINED {
            assert!(got.next_due.is_some() && got.next_due <= next_due);
            assert!(got.retries_waiting || !has_retries);
        } else {
            assert_eq!((got.next_due, got.retries_waiting), (next_due, has_retries));
        }
    }

    /// The item as its holder sees it, if this token's lock is running.
    fn handed_out(&self, token: Token) -> Option<LockedItem> {
        let item = self.item(token.item)?;
        let lock = item.running().filter(|lock| lock.token == token)?;
        Some(LockedItem {
            id: token.item,
            token,
            data: item.data.clone(),
            key: item.key.clone(),
            tags: item.tags.clone(),
            headers: item.headers.clone(),
            priority: item.priority,
            attempt: item.attempts_used + 1,
            status: item.status.clone(),
            last_failure: item.last_failure.clone().map(Box::new),
            lease_ends: lock.ends.wall,
            context: None,
        })
    }
}
