//! A retry is all or nothing, at any size.
//!
//! Its items are first staged: checked, and from then on left alone by other actions and by
//! retention. Producers are not held up, so an add that takes a staged item's key spoils the retry.
//! One record then makes it certain. From there its items count as holding their keys, and are
//! made pending in steps, from a stored cursor.

use std::sync::{Arc, Weak};

use botq_protocol::admin::{RetryFrom, SkipReason, Verb};
use botq_protocol::{Code, Refusal, State, Unique};
use roaring::RoaringTreemap;

use super::Queue;
use super::act::Effort;
use crate::order::Skipped;
use crate::sheet::{RetryTerms, StoredRetry};
use crate::{Act, Change, Fault, Job, Move, Now, Order, Records, Sheet, ids_of};

pub(super) struct Retry {
    /// Those that are still to be made pending.
    ids: RoaringTreemap,
    stage: Stage,
}

enum Stage {
    /// It lapses with its job, which owns the order.
    Staging {
        order: Weak<Order>,
        spoiled: Option<Refusal>,
    },
    Certain(RetryTerms),
}

pub(super) fn refusal(id: u64, Skipped(reason, why): Skipped) -> Refusal {
    let (code, advice) = match reason {
        SkipReason::NotFound => (Code::NotFound, "leave it out"),
        SkipReason::Conflict => (Code::Conflict, "leave it out, or edit its key"),
        SkipReason::WrongState => (
            Code::WrongState,
            "only failed, interrupted and manual items can be, so try --state failed",
        ),
        _ => (Code::WrongState, "leave it out"),
    };
    Refusal::new(code, format!("nothing was retried because of item {id}: {why}; {advice}"))
}

impl Retry {
    fn is_live(&self) -> bool {
        !matches!(&self.stage, Stage::Staging { order, .. } if order.strong_count() == 0)
    }

    fn is_staged_by(&self, job: &Job) -> bool {
        matches!(&self.stage, Stage::Staging { order, .. } if order.as_ptr() == Arc::as_ptr(&job.order))
    }
}

impl<R: Records> Queue<R> {
    fn live_retry(&self) -> Option<&Retry> {
        self.retry.as_deref().filter(|retry| retry.is_live())
    }

    pub(super) fn is_retrying(&self, id: u64) -> bool {
        self.live_retry().is_some_and(|retry| retry.ids.contains(id))
    }

    pub(super) fn is_retrying_in(&self, page: u64) -> bool {
        self.live_retry().is_some_and(|retry| ids_of(page).any(|id| retry.ids.contains(id)))
    }

    /// Whether a retry is certain, and has items left to make pending.
    #[inline]
    pub fn is_rolling_retry(&self) -> bool {
        self.retry.as_ref().is_some_and(|retry| matches!(retry.stage, Stage::Certain(_)))
    }

    /// False while another retry is under way.
    pub(super) fn go_on_staging(&mut self, job: &Job) -> Result<bool, Refusal> {
        let Some(retry) = self.live_retry() else {
            let stage = Stage::Staging { order: Arc::downgrade(&job.order), spoiled: None };
            self.retry = Some(Box::new(Retry { ids: RoaringTreemap::new(), stage }));
            return Ok(true);
        };
        if retry.is_staged_by(job)
            && let Stage::Staging { spoiled: Some(refusal), .. } = &retry.stage
        {
            let refusal = refusal.clone();
            self.retry = None;
            return Err(refusal);
        }
        Ok(retry.is_staged_by(job))
    }

    pub(super) fn stage_retry(&mut self, id: u64) {
        if let Some(retry) = &mut self.retry {
            retry.ids.insert(id);
        }
    }

    pub(super) fn call_off_retry(&mut self, job: &Job) {
        self.retry.take_if(|retry| retry.is_staged_by(job));
    }

    pub(super) fn spoil_retry(&mut self, refusal: Refusal) {
        if let Some(Stage::Staging { spoiled, .. }) =
            self.retry.as_mut().map(|retry| &mut retry.stage)
        {
            spoiled.get_or_insert(refusal);
        }
    }

    /// Before item `id` is added with `key`, while there is a retry.
    #[cold]
    pub(super) fn note_key_taken(&mut self, id: u64, key: &str) -> Result<(), Fault> {
        self.retry.take_if(|retry| !retry.is_live());
        if self.profile.settings.unique != Unique::Never && !self.is_rolling_retry() {
            let failed = self.with_key(key, |state| state == State::Failed)?;
            for staged in failed {
                if !self.is_retrying(staged)
                    || self.records.indexed_item(staged)?.record().is_some()
                {
                    continue;
                }
                let why = format!("item {id} has just been added with its key");
                self.spoil_retry(refusal(staged, Skipped(SkipReason::Conflict, why)));
                break;
            }
        }
        Ok(())
    }

    /// Most retries end in their first step, and need no record.
    pub(super) fn commit_retry(&mut self, job: &Job, now: Now) -> Result<(), Fault> {
        let Order { by, comment, particulars: given, .. } = (*job.order).clone();
        let terms =
            RetryTerms { by, comment, from: given.from, reset_reports: given.reset_reports };
        if let Some(retry) = &mut self.retry {
            retry.stage = Stage::Certain(terms.clone());
        }
        self.roll_retry(now)?;
        if let Some(retry) = &self.retry {
            let mut ids = Vec::with_capacity(retry.ids.serialized_size());
            retry.ids.serialize_into(&mut ids).map_err(|why| Fault(why.to_string()))?;
            let stored = StoredRetry { ids, terms };
            self.records.put_sheet(&Sheet::Retry(Some(stored)));
        }
        Ok(())
    }

    pub(super) fn roll_retry(&mut self, now: Now) -> Result<(), Fault> {
        let Some(mut retry) = self.retry.take() else { return Ok(()) };
        let (mut effort, mut last) = (Effort::of_step(), 0);
        if let Stage::Certain(RetryTerms { by, comment, from, reset_reports }) = &retry.stage {
            let mut ids = retry.ids.iter();
            while effort.is_left()
                && let Some(id) = ids.next()
            {
                effort.visit(id);
                let mut act = Act::new(Verb::Retry, by, comment, now.wall);
                let restart = (*from == RetryFrom::First).then(|| self.first_stage());
                let item = self.records.indexed_item(id)?;
                // More than one, if an edit has left it more. One that starts over has them all.
                let limit =
                    item.notes().attempt_limit.max(Some(item.attempts_used.saturating_add(1)));
                act.attempt_limit = limit.filter(|_| restart.is_none());
                if restart.is_some() || !reset_reports.is_empty() {
                    act.flow =
                        Some(Move::Retry { restart, reset_reports: reset_reports.clone() }.into());
                }
                act.to = Some(self.place_from(None, now));
                self.apply(id, Change::Acted(act), now)?;
                last = id;
            }
        }
        retry.ids.remove_range(..=last);
        if retry.ids.is_empty() {
            self.records.put_sheet(&Sheet::Retry(None));
        } else {
            self.records.put_sheet(&Sheet::RetryCursor(last));
            self.retry = Some(retry);
        }
        Ok(())
    }

    pub(super) fn restore_retry(&mut self, stored: StoredRetry) -> Result<(), Fault> {
        let ids = RoaringTreemap::deserialize_from(&stored.ids[..])
            .map_err(|why| Fault(format!("the record of a retry is damaged: {why}")))?;
        let stage = Stage::Certain(stored.terms);
        self.retry = Some(Box::new(Retry { ids, stage }));
        Ok(())
    }

    pub(super) fn restore_retry_cursor(&mut self, last: u64) {
        if let Some(retry) = &mut self.retry {
            retry.ids.remove_range(..=last);
        }
    }
}
