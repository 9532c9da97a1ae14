//! Emergency stops. The gate closes as the failure is applied, so no command comes in between.

use botq_protocol::admin::{EventType, StopCounts, Stopped};
use botq_protocol::{Code, FailureKind, Refusal, StopCause, Time};

use super::Queue;
use crate::{Answer, Change, Error, Now, Outcome, Part, Records, RequestId, Stop};

/// What the end of a lock says about the state of things.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signal {
    Success,
    SystemFailure,
    BusinessFailure,
    Loss,
    Abort,
    /// The item was given back, or handed on, with no word on whether the work succeeds.
    Nothing,
}

impl Signal {
    #[inline]
    pub fn of(change: &Change) -> Option<Self> {
        let Change::Ended { outcome, .. } = change else { return None };
        Some(match outcome {
            Outcome::Completed { .. } | Outcome::Stepped(_) => Self::Success,
            Outcome::Failed(failure) if failure.kind == FailureKind::System => Self::SystemFailure,
            Outcome::Failed(_) => Self::BusinessFailure,
            Outcome::Expired | Outcome::HeldTooLong | Outcome::Abandoned => Self::Loss,
            Outcome::Aborted => Self::Abort,
            Outcome::Deferred | Outcome::Released | Outcome::Unlocked => Self::Nothing,
            Outcome::Lapsed | Outcome::AskedApproval { .. } => Self::Nothing,
            Outcome::Manual(_) | Outcome::Returned(_) => Self::Nothing,
        })
    }
}

fn describe(cause: StopCause, count: u64) -> String {
    let what = match cause {
        StopCause::StopOnFailures => "unresolved system failures",
        StopCause::StopOnLostLocks => "lost locks",
        StopCause::StopOnStreak => "system failures in a row",
    };
    format!("the number of {what} reached {count} ({cause})")
}

impl<R: Records> Queue<R> {
    pub fn stop_counts(&self) -> StopCounts {
        let (lost_locks, streak) = (self.progress.lost_locks, self.progress.streak);
        StopCounts { failures: self.system_failures, lost_locks, streak }
    }

    pub fn stopped(&self) -> Option<Stopped> {
        let Stop { cause, count, since, trial: trial_item, .. } = self.progress.stop?;
        let (message, trial_from) = (describe(cause, count), self.trial_from());
        Some(Stopped { cause, message, since, trial_from, trial_item })
    }

    /// Does nothing to a gate that is open.
    pub fn reopen(&mut self, request: RequestId, by: &str, now: Now) -> Result<(), Error> {
        // A resend must not undo a later stop.
        if self.recall(request, Part::Reopen, now)?.is_some() {
            return Ok(());
        }
        if self.progress.stop.is_some() {
            let failures = self.system_failures;
            if let Some(most) = self.threshold_reached(StopCause::StopOnFailures, failures) {
                let message = format!(
                    "the queue {:?} stays stopped: its unresolved system failures ({failures}) are \
                     at or above stop_on_failures ({most}); retry, resolve or drop some of them \
                     (--state failed --kind system), or raise the setting",
                    self.profile.name
                );
                return Err(Refusal::new(Code::WrongState, message).into());
            }
            self.open_gate(Some(by), now);
        }
        self.keep(request, Answer::Reopen, now);
        Ok(())
    }

    fn threshold_reached(&self, cause: StopCause, count: u64) -> Option<u64> {
        self.profile.settings.threshold(cause).filter(|&threshold| count >= threshold)
    }

    /// After the lock on item `id` has ended. `has_failed` if that made it a system failure.
    #[inline]
    pub(super) fn heed(&mut self, signal: Signal, id: u64, has_failed: bool, now: Now) {
        match signal {
            Signal::Success | Signal::BusinessFailure => self.progress.streak = 0,
            Signal::SystemFailure | Signal::Loss => self.count_trouble(signal, has_failed, now),
            Signal::Abort | Signal::Nothing => {}
        }
        if let Some(stop) = self.progress.stop.as_mut().filter(|stop| stop.trial == Some(id)) {
            stop.trial = None;
            match signal {
                Signal::Success => self.open_gate(None, now),
                Signal::Nothing => {}
                _ => stop.waits_from = now.wall,
            }
            self.review_gate(now);
        }
    }

    fn count_trouble(&mut self, signal: Signal, has_failed: bool, now: Now) {
        if has_failed {
            self.stop_if_reached(StopCause::StopOnFailures, self.system_failures, now);
        }
        let (cause, count) = match signal {
            Signal::Loss => (StopCause::StopOnLostLocks, &mut self.progress.lost_locks),
            _ => (StopCause::StopOnStreak, &mut self.progress.streak),
        };
        if self.profile.settings.threshold(cause).is_some() {
            *count = count.saturating_add(1);
            let count = *count;
            self.stop_if_reached(cause, count, now);
        }
    }

    fn stop_if_reached(&mut self, cause: StopCause, count: u64, now: Now) {
        if self.progress.stop.is_some() || self.threshold_reached(cause, count).is_none() {
            return;
        }
        let (since, waits_from) = (now.wall, now.wall);
        self.progress.stop = Some(Stop { cause, count, since, waits_from, trial: None });
        let message = format!("the queue has stopped: {}", describe(cause, count));
        let event = self.own_event(EventType::QueueStopped, now.wall).with("count", count);
        self.announce(event.with("code", cause.to_string()).with("message", message));
    }

    /// By a person, or else by a trial.
    fn open_gate(&mut self, by: Option<&str>, now: Now) {
        (self.progress.stop, self.progress.lost_locks, self.progress.streak) = (None, 0, 0);
        (self.readied, self.is_trial_due) = (true, false);
        let event =
            self.own_event(EventType::QueueReopened, now.wall).with("by_trial", by.is_none());
        self.announce(super::events::by(event, by));
    }

    /// After a lock has handed out `id`, which through a closed gate is its only item.
    #[inline]
    pub(super) fn begin_trial(&mut self, id: u64, now: Now) {
        if let Some(stop) = &mut self.progress.stop {
            stop.trial = Some(id);
            self.review_gate(now);
        }
    }

    #[inline]
    pub(super) fn trial_from(&self) -> Option<Time> {
        let stop = self.progress.stop.as_ref().filter(|stop| stop.trial.is_none())?;
        Some(stop.waits_from + self.profile.settings.reopen_after?)
    }

    /// After time has passed, or the stop or the settings have changed.
    #[inline]
    pub(super) fn review_gate(&mut self, now: Now) {
        let is_due = self.trial_from().is_some_and(|from| from <= now.wall);
        self.readied |= is_due && !self.is_trial_due;
        self.is_trial_due = is_due;
    }

    /// A stop that is turned on again must not trip on what was counted long ago.
    pub(super) fn forget_unwatched_counts(&mut self) {
        if self.profile.settings.stop_on_lost_locks.is_none() {
            self.progress.lost_locks = 0;
        }
        if self.profile.settings.stop_on_streak.is_none() {
            self.progress.streak = 0;
        }
    }
}
