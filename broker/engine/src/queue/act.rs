//! Operators' actions, a bounded step at a time.

use botq_protocol::admin::{SkipReason, Verb};
use botq_protocol::{Failure, FailureKind, Headers, Refusal, State};

use super::{Queue, check};
use crate::order::Skipped;
use crate::{
    Act, Answer, Change, Error, Fault, Item, Job, KeyHash, Now, Order, Outcome, Part, Place,
    Records, Trail, page_of,
};

/// What is left of one step's work, counted in changes to items.
pub(super) struct Effort {
    left: usize,
    page: u64,
}

impl Effort {
    pub fn of_step() -> Self {
        Self { left: 2048, page: u64::MAX }
    }

    pub fn is_left(&self) -> bool {
        self.left > 0
    }

    pub fn visit(&mut self, id: u64) {
        let is_new_page = std::mem::replace(&mut self.page, page_of(id)) != page_of(id);
        self.left = self.left.saturating_sub(if is_new_page { 128 } else { 1 });
    }

    pub fn handle(&mut self, bytes: usize) {
        self.left = self.left.saturating_sub(1 + bytes / 256);
    }
}

impl Job {
    pub fn start(order: Order) -> Result<Self, Refusal> {
        check::order(&order).map(|()| Self::new(order))
    }
}

impl<R: Records> Queue<R> {
    /// Takes the job one step on. False if it must wait for another retry to end first.
    pub fn act(&mut self, job: &mut Job, now: Now) -> Result<bool, Error> {
        let order = job.order.clone();
        // An earlier sending may have come further, or may even still be at work.
        if let Some(Answer::Act(tally)) = self.recall(order.request, Part::Act, now)?
            && (tally.is_done || tally.after > job.tally.after)
        {
            job.tally = *tally;
        }
        if job.tally.is_done {
            return Ok(true);
        }
        let is_staged = order.verb == Verb::Retry && !order.dry_run;
        if is_staged && !self.go_on_staging(job)? {
            return Ok(false);
        }
        let (mut effort, changed_before) = (Effort::of_step(), job.tally.report.changed);
        while effort.is_left()
            && let Some(id) = job.ids.pop_front()
        {
            if id > job.tally.after {
                effort.visit(id);
                let skipped = self.take_turn(job, id, &mut effort, now)?;
                job.tally.count(id, skipped);
            }
        }
        self.tidy_keys()?;
        job.tally.is_done = job.has_all_ids && job.ids.is_empty();
        if is_staged && job.tally.is_done {
            self.commit_retry(job, now)?;
        }
        if job.tally.is_done || !is_staged && job.tally.report.changed > changed_before {
            self.keep(order.request, Answer::Act(Box::new(job.tally.clone())), now);
        }
        Ok(true)
    }

    fn take_turn(
        &mut self,
        job: &mut Job,
        id: u64,
        effort: &mut Effort,
        now: Now,
    ) -> Result<Option<Skipped>, Error> {
        let skipped = self.obstacle(job, id, effort, now)?;
        let order = &*job.order;
        match (skipped, order.verb) {
            (Some(skipped), _) if order.is_stopped_by(skipped.0) => {
                self.call_off_retry(job);
                return Err(super::retry::refusal(id, skipped).into());
            }
            (Some(skipped), _) => return Ok(Some(skipped)),
            (None, Verb::Erase) => return self.erase(order, id, &mut job.tally, effort, now),
            (None, Verb::Retry | Verb::Resolve | Verb::Drop) if order.dry_run => {
                job.foreseen.insert(id);
            }
            (None, _) if order.dry_run => {}
            (None, Verb::Retry) => self.stage_retry(id),
            (None, Verb::Delete) => self.apply(id, Change::Deleted, now)?,
            (None, _) => self.change_by_hand(order, id, effort, now)?,
        }
        Ok(None)
    }

    /// Why the order cannot be carried out on this item now, if it cannot.
    fn obstacle(
        &mut self,
        job: &Job,
        id: u64,
        effort: &mut Effort,
        now: Now,
    ) -> Result<Option<Skipped>, Fault> {
        let order = &*job.order;
        let skip = |reason, message: &str| Ok(Some(Skipped(reason, message.into())));
        let Some(item) = self.records.item(id)?.cloned() else {
            return match order.named {
                Some(_) => skip(SkipReason::NotFound, "there is no such item"),
                None => skip(SkipReason::NoMatch, "it has just been deleted"),
            };
        };
        if !self.fits(order, id, &item, effort, now)? {
            return skip(SkipReason::NoMatch, "it does not fit the filter");
        }
        if !order.applies_to(&item) {
            return match item.state_at(now.wall) {
                State::Review => skip(SkipReason::WrongState, "it is in review"),
                state => skip(SkipReason::WrongState, &format!("it is {state}")),
            };
        }
        if self.is_retrying(id) {
            return skip(SkipReason::BeingRetried, "a retry is under way; try again once it ends");
        }
        if order.verb == Verb::Retry && item.notes().is_erased {
            return skip(SkipReason::Erased, "its data is erased");
        }
        let unique = self.profile.settings.unique;
        if let Some(key) = order.key_to_take(&item, |state| unique.holds_key(state)) {
            for other in self.with_key(key, |_| true)?.into_iter().filter(|&other| other != id) {
                effort.visit(other);
                if unique.holds_key(self.records.indexed_item(other)?.stored_state()) {
                    return skip(SkipReason::Conflict, &format!("item {other} holds the key"));
                }
                if job.foreseen.contains(other) || self.is_retrying(other) {
                    return skip(
                        SkipReason::Conflict,
                        &format!("item {other} takes the key first"),
                    );
                }
            }
        }
        Ok(None)
    }

    fn fits(
        &mut self,
        order: &Order,
        id: u64,
        item: &Item,
        effort: &mut Effort,
        now: Now,
    ) -> Result<bool, Fault> {
        let (criteria, scratch) = (&order.criteria, &mut Vec::new());
        if !criteria.admits_item(id, item, now.wall, scratch) {
            return Ok(false);
        }
        let mut history = Vec::new();
        if criteria.reads_history() {
            effort.handle(1024);
            history = self.records.history(id)?;
        }
        if !criteria.admits_trail(&Trail::of(item, &history, now.wall), scratch) {
            return Ok(false);
        }
        for text in criteria.texts() {
            let mut is_in = |blob| {
                let data = self.records.blob(id, blob)?.data;
                effort.handle(data.len());
                Ok(text.is_in_data(&data, scratch))
            };
            if !(is_in(item.body)? || item.notes().result.map_or(Ok(false), is_in)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn change_by_hand(
        &mut self,
        order: &Order,
        id: u64,
        effort: &mut Effort,
        now: Now,
    ) -> Result<(), Fault> {
        let (given, item) = (&order.particulars, self.records.indexed_item(id)?);
        let (body, attempts_used) = (item.body, item.attempts_used);
        let old_place =
            item.place.ready().filter(|&ready| item.place.due().is_none() || ready <= now.wall);
        let mut act = Act::new(order.verb, &order.by, &order.comment, now.wall);
        let at = now.wall;
        match order.verb {
            Verb::Unlock => {
                let to = Place::Pending(item.place.ready().unwrap_or(at));
                self.apply(id, Change::Ended { at, outcome: Outcome::Unlocked, to }, now)?;
            }
            Verb::Abort => {
                let (outcome, to) = (Outcome::Aborted, Place::Failed);
                self.apply(id, Change::Ended { at, outcome, to }, now)?;
            }
            Verb::Defer => {
                let kept = old_place.filter(|_| given.until <= Some(at)).map(Place::Pending);
                act.to = Some(kept.unwrap_or_else(|| self.place_from(given.until, now)));
            }
            Verb::Fail => act.to = Some(Place::Failed),
            Verb::Cancel => act.to = Some(Place::Cancelled),
            Verb::Resolve => act.to = Some(Place::Completed),
            Verb::Drop => act.to = Some(Place::Dropped),
            _ => {}
        }
        if matches!(order.verb, Verb::Abort | Verb::Fail) {
            let reason = given.reason.clone().unwrap_or_else(|| "aborted by hand".into());
            act.failure = Some(Failure { kind: FailureKind::Business, reason });
        }
        if let Some(data) = &given.data {
            let old = self.records.blob(id, body)?;
            effort.handle(old.data.len() + data.len());
            act.edit.body = Some(self.records.put_blob(id, data, &old.headers)?);
        }
        if let Some(result) = &given.result {
            effort.handle(result.len());
            act.result = Some(self.records.put_blob(id, result, &Headers::new())?);
        }
        act.key = given.key.clone().map(|key| Some(key).filter(|key| !key.is_empty()));
        if let Some(Some(key)) = &act.key {
            self.keys.insert(KeyHash::of(key), page_of(id));
        }
        (act.edit.status, act.edit.tags) = (given.status.clone(), given.tags.clone());
        act.label = given.label.as_deref().map(|label| (!label.is_empty()).then(|| label.into()));
        act.edit.priority = given.priority;
        act.attempt_limit = given.attempts_left.map(|left| attempts_used.saturating_add(left));
        self.apply(id, Change::Acted(act), now)
    }
}
