//! One bot at a time holds a finished batch, to write its report.

use botq_protocol::admin::{BatchInfo, BatchState, Reservation};
use botq_protocol::{Code, Refusal, Span};
use rand::Rng;

use super::{Queue, check};
use crate::index::Lease;
use crate::{Answer, Error, Hold, Now, Part, Records, RequestId};

fn token_of(secret: u64) -> String {
    format!("{secret:016x}")
}

impl<R: Records> Queue<R> {
    pub fn reserve_batch(
        &mut self,
        request: RequestId,
        wanted: Option<u32>,
        lease: Option<Span>,
        bot: &str,
        now: Now,
    ) -> Result<Reservation, Error> {
        if let Some(Answer::Batch { number, secret }) = self.recall(request, Part::Batch, now)? {
            // As with a resent lock, a lease that has ended is left out.
            return Ok(self.reservation(number, secret, now).unwrap_or_default());
        }
        let lease = lease.unwrap_or(self.profile.settings.lease);
        check::lease(lease)?;
        let found = match wanted {
            Some(number) => Some((number, self.batch(number)?.state)),
            None => self.batches_from(0).find(|&(_, state)| state == BatchState::Finished),
        };
        let Some((number, BatchState::Finished)) = found else {
            return Ok(Reservation::default());
        };
        let secret = self.random.random();
        self.change_batch(number, now, |batch| {
            batch.move_to(BatchState::Reserved, Some(bot), now.wall);
        });
        let hold = Hold { secret, since: now.wall, lease, ends: now.wall, run: None };
        self.hold_batch(number, hold, now);
        self.keep(request, Answer::Batch { number, secret }, now);
        Ok(self.reservation(number, secret, now)?)
    }

    fn reservation(&self, number: u32, secret: u64, now: Now) -> Result<Reservation, Refusal> {
        let token = token_of(secret);
        self.batch_hold(number, &token, now)?;
        Ok(Reservation { batch: Some(self.batch_info(number, now)?), token: Some(token) })
    }

    /// Starts the hold's lease from now.
    fn hold_batch(&mut self, number: u32, hold: Hold, now: Now) {
        if let Some(batch) = self.batches.change(number) {
            batch.hold = Some(Hold { ends: now.wall + hold.lease, ..hold });
            self.batches.deadlines.set(number.into(), Lease::ending(now, hold.lease));
        }
    }

    fn batch_hold(&self, number: u32, token: &str, now: Now) -> Result<Hold, Refusal> {
        let batch = self.batch(number)?;
        let lease = self.batches.deadlines.get(number.into());
        let is_running = lease.is_some_and(|lease| lease.ends > now.steady);
        batch.hold.filter(|hold| is_running && token_of(hold.secret) == token).ok_or_else(|| {
            let message =
                format!("the reservation of batch {number} is lost: it is now {}", batch.state);
            Refusal::new(Code::LockLost, message)
        })
    }

    pub fn extend_batch(
        &mut self,
        number: u32,
        token: &str,
        lease: Option<Span>,
        now: Now,
    ) -> Result<BatchInfo, Refusal> {
        lease.map_or(Ok(()), check::lease)?;
        let hold = self.batch_hold(number, token, now)?;
        self.hold_batch(number, Hold { lease: lease.unwrap_or(hold.lease), ..hold }, now);
        self.batch_info(number, now)
    }

    /// Closes the batch, or gives it back as finished.
    pub fn end_reservation(
        &mut self,
        request: RequestId,
        number: u32,
        token: &str,
        to: BatchState,
        now: Now,
    ) -> Result<BatchInfo, Error> {
        let is_resend = self.recall(request, Part::Batch, now)?.is_some();
        let batch = self.batch(number)?;
        let is_repeat = batch.state == to && batch.ended_by.is_some_and(|by| token_of(by) == token);
        if !is_resend && !is_repeat {
            let Hold { secret, .. } = self.batch_hold(number, token, now)?;
            self.change_batch(number, now, |batch| {
                let holder = batch.changed_by.take();
                batch.move_to(to, holder.as_deref(), now.wall);
                batch.ended_by = Some(secret);
            });
            self.keep(request, Answer::Batch { number, secret }, now);
        }
        Ok(self.batch_info(number, now)?)
    }
}
