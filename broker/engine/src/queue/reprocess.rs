//! Running a failed item again, as a new item that links straight to the original.

use botq_protocol::admin::{Relation, ReprocessCounts, SkipReason, Verb};
use botq_protocol::{NewItem, State};

use super::Queue;
use super::act::Effort;
use crate::order::Skipped;
use crate::{
    Act, Change, Done, Error, Fault, Job, Link, Now, Origin, Parent, Place, Records, history,
};

impl<R: Records> Queue<R> {
    pub fn reprocess_counts(&self) -> ReprocessCounts {
        self.originals.counts()
    }

    /// `id` is the original, or an earlier reprocessing of it.
    pub(super) fn reprocess(
        &mut self,
        job: &mut Job,
        id: u64,
        effort: &mut Effort,
        now: Now,
    ) -> Result<Option<Skipped>, Error> {
        let order = job.order.clone();
        let original = self.records.indexed_item(id)?.original().unwrap_or(id);
        let (mut item, given) = (self.copy_of(id)?, order.particulars.clone());
        item.data = given.data.unwrap_or(item.data);
        item.headers = given.headers.unwrap_or(item.headers);
        item.key = given.key.or(item.key).filter(|key| !key.is_empty());
        effort.handle(1024 + item.data.len());
        self.check_ids(1)?;
        if let Some(skipped) = self.reprocessing_obstacle(job, id, original, &item)? {
            return Ok(Some(skipped));
        }
        if order.named.is_none()
            && let Some(why) = self.repeated_work(id, original)?
        {
            let message = format!("{why}; to run it again all the same, name it by its id");
            return Ok(Some(Skipped(SkipReason::WrongState, message)));
        }
        if order.dry_run {
            job.foreseen.insert(original);
            return Ok(None);
        }
        let (run, queue) = (self.progress.last_id + 1, self.profile.name.as_str().into());
        let parent = Some(Parent { relation: Relation::Reprocessing, queue, id: original });
        let record = self.records.indexed_item(id)?.record_to_pass_on();
        let origin = Origin { parent, record, ..Origin::default() };
        self.insert_from(run, item, (Some(&order.by), None), Some(origin.into()), now)?;
        let act = Act::new(Verb::Reprocess, &order.by, &order.comment, now.wall);
        self.apply(run, Change::Acted(act.clone()), now)?;
        if self.records.item(original)?.is_some() {
            self.apply(original, Change::Acted(act), now)?;
            let link = Link::to(Relation::Reprocessing, &self.profile.name, run, now.wall);
            self.apply(original, Change::Linked(link), now)?;
        }
        job.tally.note_added(run);
        Ok(None)
    }

    /// Why a run of `id` might do a second time what must be done once. A filter is no word for that.
    fn repeated_work(&mut self, id: u64, original: u64) -> Result<Option<String>, Fault> {
        if !self.records.item(original)?.is_some_and(|it| it.place == Place::Failed) {
            return Ok(Some(format!("its original, item {original}, is no longer failed")));
        }
        let changes = self.records.history(original)?;
        let links = history::links(&changes).into_iter();
        let runs = links.filter(|link| link.relation == Relation::Reprocessing);
        let settings = &self.profile.settings;
        let is_repeatable = |done: &&Done| {
            let step = settings.steps.iter().find(|step| *step.name == *done.step);
            step.and_then(|step| step.repeatable).unwrap_or(settings.repeatable)
        };
        for run in runs.filter_map(|link| link.reception.as_ref()?.id()).chain([id, original]) {
            let mut done = self.records.item(run)?.into_iter().flat_map(|it| &it.flow().done);
            if let Some(Done { step, .. }) = done.find(|done| !is_repeatable(done)) {
                return Ok(Some(format!("item {run} has done {step:?}, which is not repeatable")));
            }
        }
        Ok(None)
    }

    fn reprocessing_obstacle(
        &mut self,
        job: &Job,
        id: u64,
        original: u64,
        item: &NewItem,
    ) -> Result<Option<Skipped>, Fault> {
        let skip = |reason, message| Ok(Some(Skipped(reason, message)));
        if self.flow.reprocessing_of(original).is_some() || job.foreseen.contains(original) {
            return skip(
                SkipReason::BeingReprocessed,
                format!("item {original} is being reprocessed already"),
            );
        }
        let is_open = self.records.item(original)?.is_some_and(|it| it.stored_state().is_open());
        if is_open || self.is_retrying(original) {
            return skip(
                SkipReason::BeingRetried,
                format!("its original, item {original}, is under way again"),
            );
        }
        if let Some(skipped) = self.source_obstacle(id, item, &job.order.particulars)? {
            return Ok(Some(skipped));
        }
        if let Err(why) = self.check_data(&item.data) {
            return skip(SkipReason::Invalid, why.message);
        }
        let is_record = self.records.indexed_item(id)?.record().is_some();
        let Some(key) = item.key.as_ref().filter(|_| !is_record) else { return Ok(None) };
        let unique = self.profile.settings.unique;
        for other in self.with_key(key, |_| true)? {
            let is_coming = job.foreseen.contains(other) || self.is_retrying(other);
            let holder = self.records.indexed_item(other)?;
            let state = if is_coming { State::Pending } else { holder.stored_state() };
            if holder.original().unwrap_or(other) != original && unique.holds_key(state) {
                return skip(SkipReason::Conflict, format!("item {other} holds the key"));
            }
        }
        Ok(None)
    }

    /// After its reprocessing `run` has been completed.
    #[cold]
    pub(super) fn resolve_original(
        &mut self,
        original: u64,
        run: u64,
        now: Now,
    ) -> Result<(), Fault> {
        let is_failed = self.records.item(original)?.is_some_and(|it| it.place == Place::Failed);
        if is_failed && !self.is_retrying(original) {
            let comment = Some(format!("reprocessed as item {run}"));
            let mut act = Act::new(Verb::Resolve, &"botq".into(), &comment, now.wall);
            act.to = Some(Place::Completed);
            self.apply(original, Change::Acted(act), now)?;
        }
        Ok(())
    }
}
