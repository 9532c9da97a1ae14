//! Emergency stops.

use std::collections::BTreeSet;

use botq_protocol::admin::StopCounts;
use botq_protocol::{Code, Receipt, Settings, StopCause, Time};

use super::{Model, ModelItem, RequestName};

#[derive(Clone, Default)]
pub struct Gate {
    /// Why and since when it is closed.
    pub stop: Option<(StopCause, Time)>,
    pub trial: Option<u64>,
    /// How often it has closed and opened, and how often a trial opened it.
    pub stops: usize,
    pub reopenings: usize,
    pub trials_passed: u64,
    last_setback: Time,
    was_trial_due: bool,
    lost_locks: u64,
    streak: u64,
    reopened_by: BTreeSet<RequestName>,
}

fn reaches(count: u64, threshold: Option<u32>) -> bool {
    threshold.is_some_and(|threshold| count >= threshold.into())
}

impl Model {
    pub fn stop_counts(&self) -> StopCounts {
        let failures = self.ids(ModelItem::is_system_failure).len() as u64;
        StopCounts { failures, lost_locks: self.gate.lost_locks, streak: self.gate.streak }
    }

    pub fn trial_from(&self) -> Option<Time> {
        let is_waiting = self.gate.stop.is_some() && self.gate.trial.is_none();
        self.settings.reopen_after.filter(|_| is_waiting).map(|span| self.gate.last_setback + span)
    }

    pub(super) fn is_trial_due(&self) -> bool {
        self.trial_from().is_some_and(|from| from <= self.now.wall)
    }

    /// A trial that falls due is work for a waiting lock.
    pub(super) fn notice_trial(&mut self) {
        self.has_new_work |= self.is_trial_due() && !self.gate.was_trial_due;
        self.gate.was_trial_due = self.is_trial_due();
    }

    pub fn configure(&mut self, settings: Settings) -> Result<(), Code> {
        self.check_steps(&settings.steps)?;
        let mut steps = self.settings.steps.iter().zip(&settings.steps);
        self.has_late_four_eyes |= steps.any(|(old, new)| new.four_eyes && !old.four_eyes);
        self.gate.lost_locks *= u64::from(settings.stop_on_lost_locks.is_some());
        self.gate.streak *= u64::from(settings.stop_on_streak.is_some());
        self.settings = settings;
        self.notice_trial();
        self.forget_old_handouts();
        Ok(())
    }

    pub fn reopen(&mut self, request: RequestName) -> Result<(), Code> {
        if self.gate.stop.is_some() && !self.gate.reopened_by.contains(&request) {
            if reaches(self.stop_counts().failures, self.settings.stop_on_failures) {
                return Err(Code::WrongState);
            }
            self.open_gate();
        }
        self.gate.reopened_by.insert(request);
        Ok(())
    }

    fn open_gate(&mut self) {
        let gate = &mut self.gate;
        (gate.stop, gate.trial, gate.lost_locks, gate.streak) = (None, None, 0, 0);
        gate.reopenings += 1;
        self.has_new_work = true;
    }

    /// Records how the item's last lock ended, once it is where that leaves it.
    pub(super) fn end_lock(&mut self, id: u64, outcome: &'static str) -> Receipt {
        let receipt = self.item_mut(id).end_lock(outcome);
        let is_loss = ["expired", "held_too_long", "abandoned"].contains(&outcome);
        let is_success = ["ok", "warning"].contains(&outcome);
        let Settings { stop_on_failures, stop_on_lost_locks, stop_on_streak, .. } = self.settings;
        self.gate.lost_locks += u64::from(is_loss && stop_on_lost_locks.is_some());
        self.gate.streak += u64::from(outcome == "system" && stop_on_streak.is_some());
        self.gate.streak *= u64::from(!is_success && outcome != "business");

        let has_failed = self.item_mut(id).is_system_failure();
        let cause = if has_failed && reaches(self.stop_counts().failures, stop_on_failures) {
            Some(StopCause::StopOnFailures)
        } else if is_loss && reaches(self.gate.lost_locks, stop_on_lost_locks) {
            Some(StopCause::StopOnLostLocks)
        } else {
            let is_streak = outcome == "system" && reaches(self.gate.streak, stop_on_streak);
            is_streak.then_some(StopCause::StopOnStreak)
        };
        if let (None, Some(cause)) = (self.gate.stop, cause) {
            (self.gate.stop, self.gate.last_setback) =
                (Some((cause, self.now.wall)), self.now.wall);
            self.gate.stops += 1;
        }
        if self.gate.trial.take_if(|trial| *trial == id).is_some() {
            if is_success {
                self.gate.trials_passed += 1;
                self.open_gate();
            } else if is_loss || ["system", "business", "aborted"].contains(&outcome) {
                self.gate.last_setback = self.now.wall;
            }
            self.notice_trial();
        }
        receipt
    }
}
