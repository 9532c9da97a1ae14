//! One item's changes without the text that an erasure takes.

use std::collections::BTreeMap;

use botq_protocol::{Failure, Headers, Report, Signal};

use super::Queue;
use crate::redact::{ERASED, Eraser};
use crate::{
    Act, Attachment, BlobId, Change, Done, Edit, Fault, Link, Move, Origin, Outcome, Records, Sheet,
};

pub(super) struct Scrub<'a, R> {
    queue: &'a mut Queue<R>,
    id: u64,
    eraser: Eraser<'a>,
    /// What stands for each blob of data. Where all is erased, one stands for them all.
    blobs: BTreeMap<Option<BlobId>, BlobId>,
}

impl<'a, R: Records> Scrub<'a, R> {
    pub fn new(queue: &'a mut Queue<R>, id: u64, eraser: Eraser<'a>) -> Self {
        Self { queue, id, eraser, blobs: BTreeMap::new() }
    }

    /// Names every field, so that a new one cannot be overlooked here.
    pub fn change(&mut self, mut change: Change) -> Result<Change, Fault> {
        match &mut change {
            Change::Added(arrival) => {
                // The label stays: it is a name from the broker's configuration, and guards the item.
                #[rustfmt::skip]
                let crate::Arrival {
                    body, key, tags, status, origin,
                    at: _, to: _, priority: _, batch: _, label: _,
                } = &mut *arrival;
                *body = self.data(*body)?;
                key.take_if(|key| self.eraser.finds(key));
                tags.retain(|tag| !self.eraser.finds(tag));
                self.note(status);
                if let Some(origin) = origin {
                    #[rustfmt::skip]
                    let Origin {
                        group, done,
                        due: _, expires: _, parent: _, stage: _, void_approval: _, record: _,
                    } = &mut **origin;
                    group.take_if(|group| self.eraser.finds(group));
                    done.iter_mut().try_for_each(|done| self.done(done))?;
                }
            }
            Change::Updated { edit, at: _ } => self.edit(edit)?,
            Change::Ended { outcome, .. } | Change::Late { outcome, .. } => match outcome {
                Outcome::Completed { result, code, kind: _ } => {
                    self.result(result)?;
                    self.note(code);
                }
                Outcome::Failed(failure) => self.failure(failure),
                Outcome::Stepped(passage) => self.done(&mut passage.done)?,
                Outcome::AskedApproval { reason, answer_by: _ } | Outcome::Manual(reason) => {
                    self.eraser.redact(reason);
                }
                Outcome::Returned(reason) => self.note(reason),
                Outcome::Deferred | Outcome::Released | Outcome::Expired | Outcome::Lapsed => {}
                Outcome::HeldTooLong
                | Outcome::Unlocked
                | Outcome::Aborted
                | Outcome::Abandoned => {}
            },
            Change::Acted(act) => {
                #[rustfmt::skip]
                let Act {
                    comment, failure, edit, key, result, flow,
                    at: _, verb: _, by: _, to: _, attempt_limit: _, fields: _, label: _,
                } = &mut **act;
                self.note(comment);
                failure.iter_mut().for_each(|failure| self.failure(failure));
                self.edit(edit)?;
                key.as_mut().and_then(|key| key.take_if(|key| self.eraser.finds(key)));
                self.result(result)?;
                match flow.as_deref_mut() {
                    Some(Move::Pass(passage)) => self.done(&mut passage.done)?,
                    Some(Move::HandOver(reason)) => self.note(reason),
                    Some(Move::Retry { restart: _, reset_reports: _ }) | None => {}
                }
            }
            // The names of reports and signals stay: they are a program's words, as labels are.
            Change::Attached { attachment, at: _ } => match &mut **attachment {
                Attachment::Report(Report { value: text, name: _ })
                | Attachment::Signal(Signal { message: text, name: _ }) => self.note(text),
                // Nobody can tell whether a screenshot shows a field, so every erasure takes it.
                Attachment::File { name, body, bytes: _ } => (*name, *body) = (ERASED.into(), None),
            },
            Change::Linked(link) => {
                let Link { key, data, at: _, relation: _, queue: _, parcel: _, reception: _ } =
                    &mut **link;
                key.take_if(|key| self.eraser.finds(key));
                self.result(data)?;
            }
            Change::Locked { .. } | Change::Renewed { .. } | Change::Started { .. } => {}
            Change::Folded { .. } | Change::Deleted | Change::TimedOut { .. } => {}
        }
        Ok(change)
    }

    fn done(&mut self, done: &mut Done) -> Result<(), Fault> {
        let Done { result, code, step: _, by: _, by_hand: _, kind: _, result_bytes: _ } = done;
        self.note(code);
        self.result(result)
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
