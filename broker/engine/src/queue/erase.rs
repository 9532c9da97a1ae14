//! Erasure: an item's history is recorded afresh without the text, and the store drops the old.

use botq_protocol::admin::{Relation, SkipReason};

use super::Queue;
use super::act::Effort;
use super::scrub::Scrub;
use crate::order::{Skipped, Tally};
use crate::redact::{Eraser, Fields, as_json};
use crate::{Act, Change, Error, Job, Now, Order, Place, Records, history};

impl<R: Records> Queue<R> {
    /// With the item go its copies: its reprocessings and successors, and theirs.
    pub(super) fn erase(
        &mut self,
        job: &mut Job,
        id: u64,
        effort: &mut Effort,
        now: Now,
    ) -> Result<Option<Skipped>, Error> {
        if job.foreseen.contains(id) {
            return Ok(None);
        }
        if job.order.particulars.fields.is_some() && self.is_malformed(id)? {
            let why = "its record is not JSON, so no field can be taken out; erase all of it";
            return Ok(Some(Skipped(SkipReason::Invalid, why.into())));
        }
        let (order, mut family, mut next) = (job.order.clone(), vec![id], 0);
        while let Some(&member) = family.get(next) {
            next += 1;
            let changes = self.records.history(member)?;
            let links = history::links(&changes).into_iter();
            let copies = links.filter(|link| link.relation != Relation::FollowUp);
            for copy in copies.filter_map(|link| link.reception.as_ref()?.id()) {
                let Some(item) = self.records.item(copy)?.cloned() else { continue };
                if let Some(Skipped(reason, why)) = self.own_obstacle(&order, copy, &item, now) {
                    return Ok(Some(Skipped(
                        reason,
                        format!("item {copy} is a copy of it, and {why}"),
                    )));
                }
                family.push(copy);
            }
        }
        let mut outcomes = Vec::new();
        for member in family {
            let skipped = self.erase_one(&order, member, &mut job.tally, effort, now)?;
            job.foreseen.extend((member != id && skipped.is_none()).then_some(member));
            outcomes.push(skipped);
        }
        Ok(outcomes.into_iter().reduce(|first, other| other.and(first)).flatten())
    }

    /// A corrected copy or edit has the fields, so their erasure would seem to succeed, while the
    /// record that a source rejected kept the same text.
    fn is_malformed(&mut self, id: u64) -> Result<bool, Error> {
        let item = self.records.indexed_item(id)?;
        let Some(body) = item.is_rejected().then_some(item.original_body) else { return Ok(false) };
        let data = self.records.blob(id, body)?.data;
        Ok(!data.is_empty() && as_json(&data).is_none())
    }

    fn erase_one(
        &mut self,
        order: &Order,
        id: u64,
        tally: &mut Tally,
        effort: &mut Effort,
        now: Now,
    ) -> Result<Option<Skipped>, Error> {
        effort.handle(1024);
        let history = self.records.history(id)?;
        let eraser = match &order.particulars.fields {
            None => Eraser::All,
            Some(names) => {
                let mut fields = Fields::new(names);
                for blob in history.iter().flat_map(Change::blobs) {
                    let data = self.records.blob(id, blob)?.data;
                    effort.handle(8 * data.len());
                    fields.look_in(&data);
                }
                let Some(eraser) = fields.into_eraser() else {
                    let why = "neither its data nor its result has such a field";
                    return Ok(Some(Skipped(SkipReason::NoSuchField, why.into())));
                };
                eraser
            }
        };
        let batches = self.erase_files_of(id, order.dry_run, now)?;
        batches.into_iter().for_each(|batch| tally.note_file_of(batch));
        if order.dry_run {
            return Ok(None);
        }

        let item = self.records.indexed_item(id)?;
        let mut act = Act::new(order.verb, &order.by, &order.comment, now.wall);
        act.fields = order.particulars.fields.clone().unwrap_or_default();
        act.to = item.stored_state().is_open().then_some(Place::Cancelled);
        act.key = item.key.as_ref().filter(|key| eraser.finds(key)).map(|_| None);
        self.apply(id, Change::Acted(act.clone()), now)?;

        // The item is finished now, and ends as it is but for its text, so no index is touched.
        let mut scrub = Scrub::new(self, id, eraser);
        let history = history.into_iter().map(|change| scrub.change(change));
        let history = history.collect::<Result<Vec<_>, _>>()?;
        act.key = None;
        for change in [Change::Deleted].into_iter().chain(history).chain([Change::Acted(act)]) {
            self.records.record(id, change)?;
        }
        Ok(None)
    }
}
