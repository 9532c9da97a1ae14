//! The outcomes with which a holder ends its lock. Each refuses before it changes anything.

use std::collections::BTreeMap;

use botq_protocol::admin::EventType;
use botq_protocol::{
    Completion, Conclusion, End, FailureKind, Headers, OnApprovalTimeout, Receipt, Refusal,
    ReviewKind, Settings, Share, Span, Time,
};
use rand::Rng;

use super::steps::{Terms, check_results, has_next_step};
use super::{Queue, events};
use crate::{Change, Error, Fault, Now, Outcome, Place, Records};

/// The queues to which a caller may not add follow-ups, and why.
pub type Barred = BTreeMap<String, Refusal>;

impl<R: Records> Queue<R> {
    pub(super) fn conclude(
        &mut self,
        id: u64,
        Conclusion { end, follow_ups, attachments }: Conclusion,
        barred: &Barred,
        now: Now,
    ) -> Result<Receipt, Error> {
        let parcels = self.pack(id, follow_ups, barred, now)?;
        self.check_attachments(id, &attachments)?;
        let successor = match &end {
            End::Return(given) => Some(self.plan_successor(id, given, now)?),
            _ => None,
        };
        let (outcome, to) = self.decide(id, end, now)?;
        self.attach(id, attachments, now)?;
        // A child can have its parent's key, so it comes second; the queue is not drained between.
        self.is_concluding = true;
        self.apply(id, Change::Ended { at: now.wall, outcome, to }, now)?;
        successor.map_or(Ok(()), |successor| self.add_successor(id, successor, now))?;
        self.send(id, parcels, now)?;
        self.is_concluding = false;
        self.announce_if_drained(now);
        Ok(to.receipt())
    }

    /// For an outcome that brings nothing with it.
    #[inline]
    pub(super) fn end(&mut self, id: u64, end: End, now: Now) -> Result<Receipt, Error> {
        let (outcome, to) = self.decide(id, end, now)?;
        self.apply(id, Change::Ended { at: now.wall, outcome, to }, now)?;
        Ok(to.receipt())
    }

    /// Nothing can be refused after this, which stores the result.
    #[inline]
    fn decide(&mut self, id: u64, end: End, now: Now) -> Result<(Outcome, Place), Error> {
        let to = match end {
            End::Complete(done) if self.goes_on(id)? => return self.complete_step(id, done, now),
            End::Complete(_) | End::Finish(_) => self.place_after_success(),
            End::Fail(ref failure) => self.place_after_failure(id, failure.kind, now)?,
            End::Defer(when) => self.place_from(Some(when.resolve(now.wall)?), now),
            End::Release => self.old_place(id, now)?,
            End::AskApproval(reason) => return Ok(self.ask_approval(id, reason, now)?),
            End::Manual(_) => Place::Review(ReviewKind::Manual),
            End::Return(_) => Place::Cancelled,
        };
        Ok((self.outcome_of(id, end)?, to))
    }

    /// As the holder gave it, whatever comes of it.
    #[inline]
    pub(super) fn outcome_of(&mut self, id: u64, end: End) -> Result<Outcome, Fault> {
        Ok(match end {
            End::Complete(done) | End::Finish(done) => {
                let result =
                    done.result.map(|result| self.records.put_blob(id, &result, &Headers::new()));
                Outcome::Completed { kind: done.kind, result: result.transpose()?, code: done.code }
            }
            End::Fail(failure) => Outcome::Failed(failure),
            End::Defer(_) => Outcome::Deferred,
            End::Release => Outcome::Released,
            End::AskApproval(reason) => Outcome::AskedApproval { reason, answer_by: None },
            End::Manual(reason) => Outcome::Manual(reason),
            End::Return(given) => Outcome::Returned(given.reason),
        })
    }

    #[inline]
    fn goes_on(&mut self, id: u64) -> Result<bool, Fault> {
        let settings = &self.profile.settings;
        Ok(settings.steps.len() > 1 && has_next_step(settings, self.records.indexed_item(id)?))
    }

    fn complete_step(
        &mut self,
        id: u64,
        done: Completion,
        now: Now,
    ) -> Result<(Outcome, Place), Error> {
        check_results(self.records.indexed_item(id)?, done.result.as_deref())?;
        let by = self.holder(id)?;
        let passage = self.passage(id, done, (by, false))?;
        Ok((Outcome::Stepped(Box::new(passage)), self.place_from(None, now)))
    }

    fn ask_approval(
        &mut self,
        id: u64,
        reason: String,
        now: Now,
    ) -> Result<(Outcome, Place), Fault> {
        let bot = self.holder(id)?;
        let answer_by = self.call_approvers(id, Some(&bot), now)?;
        Ok((Outcome::AskedApproval { reason, answer_by }, Place::Review(ReviewKind::Approval)))
    }

    /// Gives the time that they have, and what happens then.
    pub(super) fn call_approvers(
        &mut self,
        id: u64,
        bot: Option<&str>,
        now: Now,
    ) -> Result<Option<(Time, OnApprovalTimeout)>, Fault> {
        let (settings, item) = (&self.profile.settings, self.records.indexed_item(id)?);
        let timeout = Terms::of(settings, item).approval_timeout;
        let answer_by = timeout.map(|(span, then)| ((now.wall + span).min(Time::MAX), then));
        let step = item.step().map(|step| ("step".into(), step.to_string().into()));
        let event = events::by(self.event(EventType::ApprovalAsked, id, now.wall), bot);
        let mut event = event.with("approvers", settings.approvers.clone());
        event.details.extend(step);
        event.details.extend(answer_by.map(|(at, _)| ("answer_by".into(), at.to_string().into())));
        self.announce(event);
        Ok(answer_by)
    }

    /// Where a lock that cost nothing leaves the item.
    pub(super) fn old_place(&mut self, id: u64, now: Now) -> Result<Place, Fault> {
        Ok(Place::Pending(self.records.indexed_item(id)?.place.ready().unwrap_or(now.wall)))
    }

    #[inline]
    fn place_after_success(&mut self) -> Place {
        match self.profile.settings.sample {
            Some(Share(share)) if self.random.random_range(0..Share::WHOLE) < share => {
                Place::Review(ReviewKind::Sample)
            }
            _ => Place::Completed,
        }
    }

    fn place_after_failure(
        &mut self,
        id: u64,
        kind: FailureKind,
        now: Now,
    ) -> Result<Place, Fault> {
        let item = self.records.indexed_item(id)?;
        let (attempt, terms) = (item.attempt(), Terms::of(&self.profile.settings, item));
        if kind == FailureKind::System && !terms.is_repeatable {
            return Ok(Place::Review(ReviewKind::Interrupted));
        }
        if kind == FailureKind::Business || item.is_on_last_attempt(terms.attempts) {
            return Ok(Place::Failed);
        }
        Ok(match backoff(&self.profile.settings, attempt, &mut self.random) {
            Span::ZERO => self.place_from(None, now),
            delay => Place::Retrying(now.wall + delay),
        })
    }
}

/// Doubles with each attempt, give or take a quarter, and stays between the base and the cap.
fn backoff(settings: &Settings, attempt: u32, random: &mut impl Rng) -> Span {
    let (base, cap) = (settings.backoff.0, settings.backoff_max.0);
    let middle = base.saturating_mul(2_u64.saturating_pow(attempt.saturating_sub(1))).min(cap);
    Span(random.random_range((middle - middle / 4).max(base)..=(middle + middle / 4).min(cap)))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn backoff_doubles_and_stays_between_base_and_cap() {
        let settings = Settings::default();
        let mut random = rand::rngs::StdRng::seed_from_u64(7);
        let cases =
            [(1, 10, 13), (3, 30, 50), (63, 2700, 3600), (64, 2700, 3600), (10_000, 2700, 3600)];
        for (attempt, least, most) in cases {
            let delays: Vec<Span> =
                (0..200).map(|_| backoff(&settings, attempt, &mut random)).collect();
            let allowed = Span::seconds(least)..=Span::seconds(most);
            assert!(delays.iter().all(|delay| allowed.contains(delay)), "attempt {attempt}");
            assert!(
                delays.iter().any(|delay| *delay != delays[0]),
                "no jitter at attempt {attempt}"
            );
        }
    }
}
