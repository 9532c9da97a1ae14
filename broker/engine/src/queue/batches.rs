//! Opening, sealing, showing and deleting batches.

use botq_protocol::admin::{BatchInfo, BatchState, Counts, EventType};
use botq_protocol::{Code, Refusal, limits};

use super::Queue;
use super::recover::lease_after_restart;
use crate::{Answer, Batch, BatchWrite, Error, Now, Part, Records, RequestId};

const DEADLINES_PER_STEP: usize = 16;

impl<R: Records> Queue<R> {
    pub fn open_batch(
        &mut self,
        request: RequestId,
        name: String,
        by: &str,
        now: Now,
    ) -> Result<BatchInfo, Error> {
        if let Some(Answer::Batch { number, .. }) = self.recall(request, Part::Batch, now)? {
            return Ok(self.batch_info(number, now)?);
        }
        let number = self.make_batch(name, by, None, now)?;
        self.keep(request, Answer::Batch { number, secret: 0 }, now);
        Ok(self.batch_info(number, now)?)
    }

    pub(super) fn make_batch(
        &mut self,
        name: String,
        by: &str,
        import: Option<u32>,
        now: Now,
    ) -> Result<u32, Refusal> {
        Refusal::check_limit("the name's size in bytes", name.len(), limits::KEY_BYTES)?;
        let kept = self.batches.all.len() + 1;
        Refusal::check_limit("the number of batches in this queue", kept, limits::BATCHES)?;
        let number = next_number(&mut self.progress.last_batch, "batches")?;
        let batch = Batch {
            name,
            created: now.wall,
            created_by: by.into(),
            import,
            state: BatchState::Pending,
            changed: now.wall,
            changed_by: None,
            comment: None,
            sealed: false,
            counts: Counts::default(),
            ids: None,
            hold: None,
            ended_by: None,
        };
        self.records.write_batch(BatchWrite::Batch(number, Some(&batch)));
        self.batches.all.insert(number, batch);
        self.announce_batch(EventType::BatchOpened, number, Some(by), now);
        Ok(number)
    }

    pub fn batch(&self, number: u32) -> Result<&Batch, Refusal> {
        self.batches.all.get(&number).ok_or_else(|| self.no_batch(number))
    }

    fn no_batch(&self, number: u32) -> Refusal {
        let message = format!("the queue {:?} has no batch {number}", self.profile.name);
        Refusal::new(Code::NotFound, message)
    }

    /// Whether there is or was such a batch.
    pub(super) fn has_made_batch(&self, number: u32) -> bool {
        (1..=self.progress.last_batch).contains(&number)
    }

    /// Refuses a number that no batch of this queue has ever had.
    pub fn check_batches(&self, numbers: &[u32]) -> Result<(), Refusal> {
        let unknown = numbers.iter().find(|&&number| !self.has_made_batch(number));
        unknown.map_or(Ok(()), |&number| Err(self.no_batch(number)))
    }

    /// The numbers and states of the batches from `first` on.
    pub fn batches_from(&self, first: u32) -> impl Iterator<Item = (u32, BatchState)> {
        self.batches.all.range(first..).map(|(&number, batch)| (number, batch.state))
    }

    pub fn batch_info(&self, number: u32, now: Now) -> Result<BatchInfo, Refusal> {
        let batch = self.batch(number)?.clone();
        let import = batch.import.and_then(|import| self.batches.imports.get(&import));
        Ok(BatchInfo {
            batch: number,
            name: batch.name,
            state: batch.state,
            sealed: batch.sealed,
            counts: self.batches.counts_at(number, batch.counts, now.wall),
            created: batch.created,
            created_by: batch.created_by,
            changed: batch.changed,
            changed_by: batch.changed_by,
            comment: batch.comment,
            lease_ends: batch.hold.map(|hold| hold.ends),
            import: batch.import,
            has_file: import.is_some_and(|import| !import.is_erased),
        })
    }

    /// The batch, unless an import is still filling it.
    pub fn loaded_batch(&self, number: u32) -> Result<&Batch, Refusal> {
        let batch = self.batch(number)?;
        if batch.import.is_some() && !batch.sealed {
            let message = format!("batch {number} is still being imported; wait for that to end");
            return Err(Refusal::new(Code::WrongState, message));
        }
        Ok(batch)
    }

    pub(super) fn check_fillable(&self, number: u32) -> Result<(), Refusal> {
        if self.loaded_batch(number)?.sealed {
            let message = format!("batch {number} is sealed; open another");
            return Err(Refusal::new(Code::WrongState, message));
        }
        Ok(())
    }

    pub fn seal_batch(&mut self, number: u32, by: &str, now: Now) -> Result<BatchInfo, Refusal> {
        if !self.loaded_batch(number)?.sealed {
            self.seal(number, by, now);
        }
        self.batch_info(number, now)
    }

    pub(super) fn seal(&mut self, number: u32, by: &str, now: Now) {
        self.announce_batch(EventType::BatchSealed, number, Some(by), now);
        self.change_batch(number, now, |batch| {
            batch.sealed = true;
            batch.finish_if_done(now.wall);
        });
    }

    /// For a change after which nobody holds the batch.
    pub(super) fn change_batch(&mut self, number: u32, now: Now, change: impl FnOnce(&mut Batch)) {
        let Some(batch) = self.batches.change(number) else { return };
        let (held_items, before) = (batch.holds_items(), batch.state);
        change(batch);
        let (after, by) = (batch.state, batch.changed_by.clone());
        let freed = batch.ids.filter(|_| held_items && !batch.holds_items());
        self.retain_again(freed);
        self.batches.set_deadline(number, now);
        let kind = match after {
            _ if after == before => return,
            BatchState::Finished if before != BatchState::Reserved => EventType::BatchFinished,
            BatchState::Closed => EventType::BatchClosed,
            _ => return,
        };
        self.announce_batch(kind, number, by.as_deref(), now);
    }

    pub fn set_batch_state(
        &mut self,
        request: RequestId,
        number: u32,
        state: BatchState,
        (by, comment): (&str, Option<String>),
        now: Now,
    ) -> Result<BatchInfo, Error> {
        if self.recall(request, Part::Batch, now)?.is_none() {
            let was_sealed = self.loaded_batch(number)?.sealed;
            let size = comment.as_ref().map_or(0, String::len);
            Refusal::check_limit("the comment's size in bytes", size, limits::TEXT_BYTES)?;
            if state == BatchState::Reserved {
                let message = "only a bot can reserve a batch; set it to finished for one to do so";
                return Err(Refusal::invalid(message).into());
            }
            if !was_sealed && state >= BatchState::Finished {
                self.announce_batch(EventType::BatchSealed, number, Some(by), now);
            }
            self.change_batch(number, now, |batch| {
                batch.move_to(state, Some(by), now.wall);
                batch.comment = comment;
                batch.sealed |= state >= BatchState::Finished;
            });
            self.keep(request, Answer::Batch { number, secret: 0 }, now);
        }
        Ok(self.batch_info(number, now)?)
    }

    /// Whether the batch is deleted, as against only fit to be.
    pub fn delete_batch(
        &mut self,
        request: RequestId,
        number: u32,
        dry_run: bool,
        now: Now,
    ) -> Result<bool, Error> {
        if self.recall(request, Part::Batch, now)?.is_some() {
            return Ok(true);
        }
        let unfinished = self.loaded_batch(number)?.counts.open();
        if unfinished > 0 {
            let message = format!(
                "batch {number} has unfinished items ({unfinished}); let them finish, or cancel them"
            );
            return Err(Refusal::new(Code::WrongState, message).into());
        }
        if !dry_run {
            self.remove_batch(number);
            self.keep(request, Answer::Batch { number, secret: 0 }, now);
        }
        Ok(!dry_run)
    }

    fn remove_batch(&mut self, number: u32) {
        if let Some(batch) = self.batches.all.remove(&number) {
            self.retain_again(
                batch.ids.filter(|_| batch.holds_items() && batch.counts.total() > 0),
            );
            if let Some(import) = batch.import {
                self.remove_import(import);
            }
        }
        self.batches.deadlines.remove(number.into());
        self.records.write_batch(BatchWrite::Batch(number, None));
    }

    /// After one of the batch's items has left it for good. With the last goes the batch itself.
    pub(super) fn note_deleted_from(&mut self, batch: Option<u32>, now: Now) {
        let found = batch.and_then(|number| self.batches.all.get_key_value(&number));
        let Some((&number, batch)) = found else { return };
        if batch.sealed && batch.counts.total() == 0 {
            match (batch.hold, batch.import) {
                (None, _) => self.remove_batch(number),
                (Some(_), Some(import)) => self.erase_file(import, now),
                (Some(_), None) => {}
            }
        }
    }

    /// Ends the reservations that ran out, and drops what has been left unused.
    #[inline]
    pub(super) fn advance_batches(&mut self, now: Now) {
        let due = |first: Option<(u64, u64)>| {
            first.filter(|&(ends, _)| ends <= now.steady).map(|(_, number)| number as u32)
        };
        for _ in 0..DEADLINES_PER_STEP {
            if let Some(import) = due(self.batches.expiries.first()) {
                self.remove_import(import);
            } else if let Some(number) = due(self.batches.deadlines.first()) {
                match self.batch(number).is_ok_and(|batch| batch.hold.is_some()) {
                    true => self.change_batch(number, now, |batch| {
                        batch.move_to(BatchState::Finished, None, now.wall);
                    }),
                    false => self.remove_batch(number),
                }
            } else {
                return;
            }
        }
    }

    pub fn restore_batch(&mut self, number: u32, batch: Batch, now: Now) {
        let hold = batch.hold;
        self.batches.all.insert(number, batch);
        match hold {
            Some(hold) => self.batches.deadlines.set(number.into(), lease_after_restart(hold, now)),
            None => self.batches.set_deadline(number, now),
        }
    }
}

pub(super) fn next_number(last: &mut u32, what: &str) -> Result<u32, Refusal> {
    Refusal::check_limit(&format!("the number of {what} ever made here"), *last, u32::MAX - 2)?;
    *last += 1;
    Ok(*last)
}
