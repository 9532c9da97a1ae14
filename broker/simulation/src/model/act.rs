//! What operators and retention do.

use botq_engine::Particulars;
use botq_protocol::admin::{SkipReason, Verb};
use botq_protocol::{Code, Failure, FailureKind, State};

use super::{Delay, Model, ModelItem, RequestName};

/// How many items changed, and how many were skipped.
pub type Acted = Result<(u64, u64), Code>;

impl Model {
    /// `ids` ascend.
    pub fn judge_act(
        &mut self,
        request: RequestName,
        (verb, given): (Verb, &Particulars),
        ids: &[u64],
        answer: Acted,
    ) {
        if let Some(first) = self.acts.get(&request) {
            return assert_eq!(answer, Ok(first[0]), "a repeated action");
        }
        let (before, mut changed) = (self.clone(), 0);
        for &id in ids {
            match self.obstacle(id, verb, given) {
                None => changed += 1,
                Some(reason) if verb == Verb::Retry => {
                    *self = before;
                    let code = match reason {
                        SkipReason::NotFound => Code::NotFound,
                        SkipReason::Conflict => Code::Conflict,
                        _ => Code::WrongState,
                    };
                    return assert_eq!(answer, Err(code), "a retry of item {id}");
                }
                Some(_) => continue,
            }
            self.by_hand(id, verb, given.clone());
        }
        let expected = (changed, ids.len() as u64 - changed);
        assert_eq!(answer, Ok(expected), "{verb}");
        self.acts.insert(request, [expected].into());
    }

    fn obstacle(&self, id: u64, verb: Verb, given: &Particulars) -> Option<SkipReason> {
        use State::*;
        let Some(item) = self.item(id) else { return Some(SkipReason::NotFound) };
        let (from, to): (&[State], _) = match verb {
            Verb::Unlock | Verb::Abort => (&[Locked], None),
            Verb::Fail | Verb::Defer => (&[Pending, Deferred], None),
            Verb::Cancel => (&[Pending, Deferred, Review, Failed, Dropped], None),
            Verb::Retry => (&[Failed, Review], Some(Pending)),
            Verb::Resolve => (&[Failed, Dropped, Review], Some(Completed)),
            Verb::Drop => (&[Failed, Review], Some(Dropped)),
            Verb::Delete => (&[Completed, Failed, Dropped, Cancelled], None),
            _ => (&[Pending, Deferred, Review, Completed, Failed, Dropped, Cancelled], None),
        };
        if !from.contains(&item.state) || verb == Verb::Retry && item.is_erased {
            return Some(SkipReason::WrongState);
        }
        let held = |item: &ModelItem| item.key.clone().filter(|_| self.holds_key(item));
        let key = given.key.clone().or(item.key.clone());
        let wanted = held(&ModelItem { state: to.unwrap_or(item.state), key, ..item.clone() });
        let is_new = wanted.is_some() && wanted != held(item);
        (is_new && self.all().any(|(_, other)| other.key == wanted && self.holds_key(other)))
            .then_some(SkipReason::Conflict)
    }

    fn by_hand(&mut self, id: u64, verb: Verb, given: Particulars) {
        let now = self.now.wall;
        let item = self.item_mut(id);
        item.last_failure = match given.reason {
            Some(reason) => Some(Failure { kind: FailureKind::Business, reason }),
            None => item.last_failure.take(),
        };
        item.status = given.status.or(item.status.take()).filter(|status| !status.is_empty());
        item.key = given.key.or(item.key.take());
        item.result = given.result.or(item.result.take());
        item.tags = given.tags.unwrap_or(item.tags.clone());
        item.label = given.label.or(item.label.take()).filter(|label| !label.is_empty());
        item.priority = given.priority.unwrap_or(item.priority);
        item.is_erased &= given.data.is_none();
        item.data = given.data.unwrap_or(item.data.clone());
        let limit = given.attempts_left.map(|left| item.attempts_used + left);
        item.attempt_limit = limit.or(item.attempt_limit);
        let is_in_place = item.delay.is_none() || item.ready <= now;
        match verb {
            Verb::Unlock => {
                (item.state, item.delay) = (State::Pending, None);
                self.end_lock(id, "unlocked");
                self.has_new_work = true;
            }
            Verb::Abort => {
                item.state = State::Failed;
                self.end_lock(id, "aborted");
            }
            Verb::Defer if is_in_place && given.until <= Some(now) => item.delay = None,
            Verb::Defer | Verb::Retry => {
                if verb == Verb::Retry {
                    item.attempt_limit = item.attempt_limit.max(Some(item.attempts_used + 1));
                }
                let due = given.until.unwrap_or(now);
                self.forget_empty_line(due);
                self.schedule(id, due, Delay::Asked);
            }
            Verb::Fail => item.state = State::Failed,
            Verb::Cancel => item.state = State::Cancelled,
            Verb::Resolve => item.state = State::Completed,
            Verb::Drop => item.state = State::Dropped,
            Verb::Delete => item.is_deleted = true,
            Verb::Erase => item.erase(),
            // As after a restart, a due time is judged afresh by a clock that was set back.
            Verb::Edit if item.state == State::Pending && !is_in_place => {
                item.state = State::Deferred
            }
            _ => {}
        }
    }

    /// The items that the settings would not keep for ever.
    pub fn covered_by(&self, settings: &botq_protocol::Settings) -> Vec<u64> {
        self.ids(|item| match item.state {
            State::Completed => settings.keep_completed.is_some(),
            State::Dropped | State::Cancelled => settings.keep_failed.is_some(),
            State::Failed => {
                settings.keep_failed.is_some() && settings.keep_failed_covers_unresolved
            }
            _ => false,
        })
    }

    pub fn delete(&mut self, id: u64) {
        self.item_mut(id).is_deleted = true;
    }
}

impl ModelItem {
    fn erase(&mut self) {
        (self.data, self.original_data) = ("null".into(), "null".into());
        (self.key, self.tags, self.headers, self.status, self.result) = Default::default();
        self.is_erased = true;
        if self.state.is_open() {
            self.state = State::Cancelled;
        }
        let is_brokers = |reason: &str| {
            ["the lease", "the lock", "the run"].iter().any(|it| reason.starts_with(it))
        };
        if let Some(failure) = self.last_failure.as_mut().filter(|it| !is_brokers(&it.reason)) {
            failure.reason = "[erased]".into();
        }
    }
}
