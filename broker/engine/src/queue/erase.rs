//! Erasure: an item's history is recorded afresh without the text, and the store drops the old.

use std::collections::BTreeMap;

use botq_protocol::admin::SkipReason;
use botq_protocol::{Failure, Headers};

use super::Queue;
use super::act::Effort;
use crate::order::{Skipped, Tally};
use crate::redact::{Eraser, Fields};
use crate::{Act, BlobId, Change, Edit, Error, Fault, Now, Order, Outcome, Place, Records, Sheet};

impl<R: Records> Queue<R> {
    pub(super) fn erase(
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
        let mut scrub = Scrub { queue: self, id, eraser, blobs: BTreeMap::new() };
        let history = history.into_iter().map(|change| scrub.change(change));
        let history = history.collect::<Result<Vec<_>, _>>()?;
        act.key = None;
        for change in [Change::Deleted].into_iter().chain(history).chain([Change::Acted(act)]) {
            self.records.record(id, change)?;
        }
        Ok(None)
    }
}

struct Scrub<'a, R> {
    queue: &'a mut Queue<R>,
    id: u64,
    eraser: Eraser<'a>,
    /// What stands for each blob of data. Where all is erased, one stands for them all.
    blobs: BTreeMap<Option<BlobId>, BlobId>,
}

impl<R: Records> Scrub<'_, R> {
    /// Names every field, so that a new one cannot be overlooked here.
    fn change(&mut self, mut change: Change) -> Result<Change, Fault> {
        match &mut change {
            Change::Added(arrival) => {
                // The label stays: it is a name from the broker's configuration, and guards the item.
                #[rustfmt::skip]
                let crate::Arrival {
                    body, key, tags, status,
                    at: _, to: _, priority: _, batch: _, label: _,
                } = &mut *arrival;
                *body = self.data(*body)?;
                key.take_if(|key| self.eraser.finds(key));
                tags.retain(|tag| !self.eraser.finds(tag));
                self.note(status);
            }
            Change::Updated { edit, at: _ } => self.edit(edit)?,
            Change::Ended { outcome, .. } | Change::Late { outcome, .. } => match outcome {
                Outcome::Completed { result, code, kind: _ } => {
                    self.result(result)?;
                    self.note(code);
                }
                Outcome::Failed(failure) => self.failure(failure),
                Outcome::Deferred | Outcome::Released | Outcome::Expired => {}
                Outcome::HeldTooLong
                | Outcome::Unlocked
                | Outcome::Aborted
                | Outcome::Abandoned => {}
            },
            Change::Acted(act) => {
                #[rustfmt::skip]
                let Act {
                    comment, failure, edit, key, result,
                    at: _, verb: _, by: _, to: _, attempt_limit: _, fields: _, label: _,
                } = &mut **act;
                self.note(comment);
                failure.iter_mut().for_each(|failure| self.failure(failure));
                self.edit(edit)?;
                key.as_mut().and_then(|key| key.take_if(|key| self.eraser.finds(key)));
                self.result(result)?;
            }
            Change::Locked { .. } | Change::Renewed { .. } => {}
            Change::Folded { .. } | Change::Deleted => {}
        }
        Ok(change)
    }

    fn edit(&mut self, Edit { status, body, tags, priority: _ }: &mut Edit) -> Result<(), Fault> {
        self.note(status);
        *body = body.map(|body| self.data(body)).transpose()?;
        tags.iter_mut().for_each(|tags| tags.retain(|tag| !self.eraser.finds(tag)));
        Ok(())
    }

    fn note(&self, text: &mut Option<String>) {
        match self.eraser {
            Eraser::All => *text = None,
            Eraser::Fields(..) => text.iter_mut().for_each(|text| _ = self.eraser.redact(text)),
        }
    }

    fn failure(&mut self, failure: &mut Failure) {
        let old = failure.clone();
        if self.eraser.redact(&mut failure.reason)
            && let Some((place, group)) = self.queue.figures.reasons.erase(&old)
        {
            self.queue.records.put_sheet(&Sheet::Reason(place, group.clone()));
        }
    }

    fn data(&mut self, old: BlobId) -> Result<BlobId, Fault> {
        let name = Some(old).filter(|_| !matches!(self.eraser, Eraser::All));
        if let Some(&new) = self.blobs.get(&name) {
            return Ok(new);
        }
        let records = &mut self.queue.records;
        let new = match name {
            None => records.put_blob(self.id, b"null", &Headers::new())?,
            Some(_) => {
                let mut blob = records.blob(self.id, old)?;
                blob.headers.iter_mut().for_each(|(_, value)| _ = self.eraser.redact(value));
                records.put_blob(self.id, &self.eraser.data(&blob.data), &blob.headers)?
            }
        };
        self.blobs.insert(name, new);
        Ok(new)
    }

    fn result(&mut self, result: &mut Option<BlobId>) -> Result<(), Fault> {
        if let (Some(old), Eraser::Fields(..)) = (result.take(), &self.eraser) {
            let records = &mut self.queue.records;
            let old = records.blob(self.id, old)?;
            *result =
                Some(records.put_blob(self.id, &self.eraser.result(&old.data), &old.headers)?);
        }
        Ok(())
    }
}
