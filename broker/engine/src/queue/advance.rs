//! What time alone does to a queue.

use botq_protocol::{OnExpiry, ReviewKind, Span};

use super::Queue;
use super::steps::Terms;
use crate::{Change, Fault, Now, Outcome, Place, Records};

/// Bounds on one step, so that a million deadlines at one instant hold nobody up for long.
const LEASES_PER_STEP: usize = 2000;
const DUE_GROUPS_PER_STEP: usize = 10_000;
const REST: Span = Span::millis(2);

/// The pause between steps of long chores. Without it each waiting command would pay for a step.
#[derive(Default)]
pub(super) enum Rest {
    #[default]
    Over,
    /// A step was the last thing done, and when it ended is not known yet.
    Beginning,
    /// On the steady clock.
    Until(u64),
}

impl<R: Records> Queue<R> {
    /// Does a bounded share of what is due. [`next_wake`](Self::next_wake) is zero if more is.
    pub fn advance(&mut self, now: Now) -> Result<(), Fault> {
        self.readied |= self.waiting.ready_due(now.wall, DUE_GROUPS_PER_STEP);
        for _ in 0..LEASES_PER_STEP {
            match self.leases.first() {
                Some((ends, id)) if ends <= now.steady => self.expire(id, now)?,
                _ => break,
            }
        }
        self.advance_timeouts(now)?;
        self.review_rate(now);
        self.advance_batches(now);
        if self.profile.paused_until.is_some_and(|until| until <= now.wall) {
            self.resume_locks(None, now);
        }
        self.review_gate(now);
        self.do_chores(now)?;
        self.answers.sweep(&mut self.progress, &mut self.records, now.wall)
    }

    /// How long until [`advance`](Self::advance) has something to do.
    pub fn next_wake(&self, now: Now) -> Option<Span> {
        let trial = self.trial_from().filter(|_| !self.is_trial_due);
        let sweep = self.answers.next_sweep(&self.progress);
        let (timeout, rate) = (self.flow.first_timeout().map(|(at, _)| at), self.rate_frees());
        let by_wall = [self.next_due(), self.profile.paused_until, trial, sweep, timeout, rate];
        let by_wall = by_wall.into_iter().flatten().map(|time| time.since(now.wall));
        by_wall
            .chain(self.batches.next_deadline().map(|ends| Span(ends.saturating_sub(now.steady))))
            .chain(self.leases.first().map(|(ends, _)| Span(ends.saturating_sub(now.steady))))
            .chain(self.next_chore(now))
            .min()
    }

    fn next_chore(&self, now: Now) -> Option<Span> {
        let due =
            if self.is_rolling_retry() { Span::ZERO } else { self.retention.next_wake(now)? };
        Some(match self.rest {
            Rest::Until(end) => due.max(Span(end.saturating_sub(now.steady))),
            Rest::Over | Rest::Beginning => due,
        })
    }

    fn do_chores(&mut self, now: Now) -> Result<(), Fault> {
        if matches!(self.rest, Rest::Beginning) {
            self.rest = Rest::Until(now.steady + REST.0);
        } else if self.next_chore(now) == Some(Span::ZERO) {
            self.rest = Rest::Beginning;
            if self.is_rolling_retry() {
                self.roll_retry(now)?;
            }
            if self.retention.next_wake(now) == Some(Span::ZERO) {
                self.retain_step(now)?;
            }
        }
        Ok(())
    }

    /// Ends a lock that its holder did not end in time.
    pub(super) fn expire(&mut self, id: u64, now: Now) -> Result<(), Fault> {
        // If this finishes the item, nothing would mark it late afterwards.
        self.time_out(id, now)?;
        let held_for = self.leases.get(id).map(|lease| lease.held_for(lease.ends.min(now.steady)));
        let is_too_long = held_for >= Some(self.profile.settings.max_hold);
        self.lose_lock(id, if is_too_long { Outcome::HeldTooLong } else { Outcome::Expired }, now)
    }

    /// Ends a bounded number of the locks that a run still holds, as lost. Gives how many, so call
    /// it until that is 0.
    pub fn lose_locks_of(&mut self, run: u64, now: Now) -> Result<usize, Fault> {
        let held = self.held_by_runs.range((run, 0)..=(run, u64::MAX));
        let ids: Vec<u64> = held.take(LEASES_PER_STEP).map(|&(_, id)| id).collect();
        ids.iter().try_for_each(|&id| self.lose_lock(id, Outcome::Abandoned, now))?;
        Ok(ids.len())
    }

    fn lose_lock(&mut self, id: u64, mut outcome: Outcome, now: Now) -> Result<(), Fault> {
        let (settings, item) = (&self.profile.settings, self.records.indexed_item(id)?);
        let terms = Terms::of(settings, item);
        let may_repeat = terms.is_repeatable && settings.on_expiry == OnExpiry::Retry;
        let to = if item.is_reserved {
            outcome = Outcome::Lapsed;
            self.old_place(id, now)?
        } else if outcome == Outcome::HeldTooLong || !may_repeat {
            Place::Review(ReviewKind::Interrupted)
        } else if item.is_on_last_attempt(terms.attempts) {
            Place::Failed
        } else {
            self.place_from(None, now)
        };
        self.apply(id, Change::Ended { at: now.wall, outcome, to }, now)
    }
}
