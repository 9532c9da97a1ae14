//! Operators' actions, a bounded step at a time.

use botq_protocol::admin::{RetryFrom, SkipReason, Verb};
use botq_protocol::{Cause, Refusal};

use super::steps::{check_results, has_next_step, steps_from};
use super::{Queue, check};
use crate::order::Skipped;
use crate::{Answer, Change, Error, Fault, Item, Job, Now, Order, Part, Records, Trail, page_of};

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
        if let (Verb::Edit, Some(data), 0) = (order.verb, &order.particulars.data, job.tally.after)
        {
            self.check_data(data)?;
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
        let order = &*job.order.clone();
        match (skipped, order.verb) {
            (Some(skipped), _) if order.is_stopped_by(skipped.0) => {
                self.call_off_retry(job);
                return Err(super::retry::refusal(id, skipped).into());
            }
            (Some(skipped), _) => return Ok(Some(skipped)),
            (None, Verb::Erase) => return self.erase(job, id, effort, now),
            (None, Verb::Reprocess) => return self.reprocess(job, id, effort, now),
            (None, Verb::Retry | Verb::Resolve | Verb::Drop | Verb::Pass | Verb::Manual)
                if order.dry_run =>
            {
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
        if let Some(skipped) = self.own_obstacle(order, id, &item, now) {
            return Ok(Some(skipped));
        }
        if let Some(seen) = &order.particulars.data_sha256 {
            let data = self.records.blob(id, item.body)?.data;
            effort.handle(data.len());
            if !seen.eq_ignore_ascii_case(&crate::data_digest(&data)) {
                return skip(SkipReason::Conflict, "its data has changed since you saw it");
            }
        }
        let (unique, goes_on) =
            (self.profile.settings.unique, has_next_step(&self.profile.settings, &item));
        if let Some(key) = order.key_to_take(&item, goes_on, |state| unique.holds_key(state)) {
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

    /// What stands in the way in the item itself, or in what is under way for it.
    pub(super) fn own_obstacle(
        &self,
        order: &Order,
        id: u64,
        item: &Item,
        now: Now,
    ) -> Option<Skipped> {
        let skip = |reason, message: &str| Some(Skipped(reason, message.into()));
        let (verb, given, settings) = (order.verb, &order.particulars, &self.profile.settings);
        let standing = item.standing_at(now.wall);
        if !item.allows(verb, now.wall) {
            return match standing.allows(Cause::Person(verb)) {
                true if item.is_rejected() => {
                    skip(SkipReason::Rejected, "its source failed it; reprocess it instead")
                }
                true => skip(
                    SkipReason::IsReprocessing,
                    "it is a reprocessing that has ended; reprocess it instead",
                ),
                false => skip(SkipReason::WrongState, &standing.explain(Cause::Person(verb))),
            };
        }
        if self.is_retrying(id) {
            return skip(SkipReason::BeingRetried, "a retry is under way; try again once it ends");
        }
        if matches!(verb, Verb::Delete | Verb::Erase) && self.post.awaits(id) {
            return skip(
                SkipReason::Delivering,
                "its follow-ups are on their way; try again shortly",
            );
        }
        let reopens = matches!(verb, Verb::Retry | Verb::Pass | Verb::Manual);
        if item.notes().is_erased && (reopens || verb == Verb::Reprocess && given.data.is_none()) {
            return skip(SkipReason::Erased, "its data is erased");
        }
        if let Some(run) = self.flow.reprocessing_of(id).filter(|_| reopens) {
            return skip(
                SkipReason::BeingReprocessed,
                &format!("it is being reprocessed as item {run}"),
            );
        }
        let is_step_gone = item.step().is_some() && steps_from(settings, item).is_empty();
        if reopens && is_step_gone && given.from != RetryFrom::First {
            return skip(
                SkipReason::Invalid,
                "the queue no longer has its step; retry it from the first",
            );
        }
        let is_passed_on = verb == Verb::Pass && has_next_step(settings, item);
        let too_large = is_passed_on.then(|| check_results(item, given.result.as_deref()).err());
        too_large.flatten().map(|why| Skipped(SkipReason::Invalid, why.message))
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
}
