use std::sync::Arc;

use botq_protocol::{
    Cause, Code, Context, EmptyReason, Lock, Locked, LockedItem, State, Token, limits,
};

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

type Sender<'a> = (&'a Arc<str>, &'a Holder);

impl Model {
    pub fn has_answered_lock(&self, request: RequestName) -> bool {
        self.locks.contains_key(&request)
    }

    pub fn judge_lock(
        &mut self,
        request: RequestName,
        (bot, holder): Sender,
        lock: &Lock,
        got: Result<&Locked, &Code>,
    ) {
        let is_known = |name: &String| self.settings.steps.iter().any(|step| step.name == *name);
        if !self.has_answered_lock(request) && !lock.steps.iter().all(is_known) {
            return assert_eq!(got.err(), Some(&Code::Invalid), "a lock for an unknown step");
        }
        let got = got.expect("no refusal");
        if let Some(tokens) = self.locks.get(&request) {
            let still_held = tokens.iter().filter_map(|&token| self.handed_out(token));
            return assert_eq!(got.items, Vec::from_iter(still_held), "a repeated lock");
        }
        if self.pause.is_some() {
            return assert_eq!((got.items.len(), got.reason), (0, Some(EmptyReason::Paused)));
        }
        let mut line = self.matching((bot, holder), lock, State::Pending);
        let (held_back, matches) = (self.held_back(), line.len());
        line.retain(|(id, _)| !held_back.contains(id));
        if line.len() < matches {
            self.reach("held back by its group");
        }
        let is_stopped = self.gate.stop.is_some();
        if is_stopped && (line.is_empty() || !self.is_trial_due()) {
            return assert_eq!((got.items.len(), got.reason), (0, Some(EmptyReason::Stopped)));
        }
        if line.is_empty() && self.has_late_four_eyes {
            return assert!(got.items.is_empty() && got.reason.is_some(), "nothing fits: {got:?}");
        } else if line.is_empty() {
            return self.judge_empty((bot, holder), lock, got);
        }
        let room = self.room();
        assert!(got.items.len() <= *room.end(), "the limits let out {room:?} items");
        if got.items.is_empty() && *room.start() == 0 {
            self.reach(if self.rate_frees_by().is_some() { "max_rate" } else { "max_locked" });
            return assert_eq!(got.reason, Some(EmptyReason::Limited));
        }
        line.sort_by_key(|(id, item)| (item.priority(), item.ready, *id));
        let bytes: usize = got.items.iter().map(LockedItem::size).sum();
        assert!(bytes < limits::FRAME_BYTES, "the items do not fit a reply");
        let is_full = bytes > limits::FRAME_BYTES * 3 / 4;
        let max = (lock.max as usize).min(if is_full { got.items.len() } else { usize::MAX });
        let max = if is_stopped { 1 } else { max.min(got.items.len().max(*room.start())) };
        let line = Vec::from_iter(line.iter().map(|(id, _)| *id));
        let given = Vec::from_iter(got.items.iter().map(|item| item.id));
        assert_eq!((given.len(), got.reason), (max.min(line.len()), None), "{given:?} of {line:?}");
        match self.knows_the_line() {
            true => assert_eq!(given, line[..given.len()], "the items of a lock"),
            false => self.judge_turns(&line, &given),
        }
        self.count_handout(given.len());
        self.gate.trial = is_stopped.then(|| got.items[0].id);
        self.notice_trial();

        for given in &got.items {
            let (id, token, now) = (given.id, given.token, self.now);
            let lease = lock.lease.unwrap_or_else(|| self.settings_for(id).lease);
            let new = ModelLock {
                bot: bot.clone(),
                run: holder.run,
                ending: None,
                has_late_outcome: false,
                is_started: !lock.reserve,
                token,
                lease,
                began: now,
                ends: now.after(lease),
            };
            self.moving(id, Cause::Bot("lock"), |model| {
                let item = model.item_mut(id);
                assert!(item.locks.iter().all(|lock| lock.token != token), "a token is used again");
                item.state = State::Locked;
                item.locks.push(new);
            });
            assert_eq!(Some(given), self.handed_out(token).as_ref());
        }
        self.locks.insert(request, got.items.iter().map(|item| item.token).collect());
    }

    fn matching<'a>(
        &'a self,
        (bot, holder): Sender,
        lock: &Lock,
        state: State,
    ) -> Vec<(u64, &'a ModelItem)> {
        let is_at_step = |item| self.step_of(item).is_some_and(|it| lock.steps.contains(&it.name));
        let is_barred = |item| self.bars(item, bot).then(|| self.reach("four eyes")).is_some();
        let fits = |&(id, item): &(u64, &'a ModelItem)| {
            item.state == state
                && item.label.as_ref().is_none_or(|label| holder.labels.contains(label))
                && lock.id.is_none_or(|wanted| wanted == id)
                && (lock.key.is_none() || lock.key == item.key)
                && lock.tags.as_ref().is_none_or(|filter| passes_tag_filter(filter, &item.tags))
                && (lock.steps.is_empty() || is_at_step(item))
                && !is_barred(item)
        };
        self.all().filter(fits).collect()
    }

    fn judge_empty(&self, sender: Sender, lock: &Lock, got: &Locked) {
        let (mut later, counts) = (self.matching(sender, lock, State::Deferred), self.counts());
        let held_back = self.held_back();
        later.retain(|(id, _)| !held_back.contains(id));
        // To stay quick, a queue need not work out whether what its groups hold back would match.
        let is_limited = !self.matching(sender, lock, State::Pending).is_empty()
            || got.reason == Some(EmptyReason::Limited) && !held_back.is_empty();
        let reason = match (later.len(), counts.pending + counts.deferred) {
            (1.., _) => EmptyReason::Deferred,
            (0, 1..) if is_limited => EmptyReason::Limited,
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
        let context = Context {
            step: self.step_of(item).map(|step| step.name.clone()),
            earlier: item.flow.earlier.clone(),
            reserved: !lock.is_started,
            approval: item.flow.approval.clone(),
            reports: item.flow.reports.clone(),
            group: item.flow.group.clone(),
            due: item.flow.due,
            parent: item.flow.parent.map(|(_, id)| id),
        };
        Some(LockedItem {
            id: token.item,
            token,
            data: item.data.clone(),
            key: item.key.clone(),
            tags: item.tags.clone(),
            headers: item.headers.clone(),
            priority: item.priority(),
            attempt: item.attempts_used + 1,
            status: item.status.clone(),
            last_failure: item.last_failure.clone().map(Box::new),
            lease_ends: lock.ends.wall,
            context: (context != Context::default()).then(|| context.into()),
        })
    }
}
