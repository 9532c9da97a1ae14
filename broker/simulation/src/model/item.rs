//! All that the model knows of one item.

use std::sync::Arc;

use botq_protocol::admin::{Relation, SampleVerdict};
use botq_protocol::{
    Approval, EarlierStep, Failure, FailureKind, Headers, OnApprovalTimeout, Priority, Receipt,
    Report, ReviewKind, Span, Standing, State, Time, Token,
};
use bytes::Bytes;

use super::Clock;
use super::family::Child;

#[derive(Debug, Clone)]
pub struct ModelItem {
    pub state: State,
    pub data: Bytes,
    pub original_data: Bytes,
    pub key: Option<String>,
    pub tags: Vec<String>,
    pub label: Option<String>,
    pub headers: Headers,
    pub own_priority: Priority,
    pub status: Option<String>,
    pub attempts_used: u32,
    pub last_failure: Option<Failure>,
    pub result: Option<Bytes>,
    pub is_deleted: bool,
    pub(super) is_erased: bool,
    pub(super) attempt_limit: Option<u32>,
    /// Oldest first; the last is running if the item is locked.
    pub locks: Vec<ModelLock>,
    /// When it became ready, or will.
    pub(super) ready: Time,
    /// Why it had to wait for `ready`, if it did.
    pub(super) delay: Option<Delay>,
    pub flow: ModelFlow,
}

/// What a new, plain item has none of.
#[derive(Debug, Clone, Default)]
pub struct ModelFlow {
    /// Absent if the queue had no steps when the item came.
    pub step: Option<String>,
    /// As its step had it when the item came there.
    pub(super) step_priority: Option<Priority>,
    /// Whether the item's own priority has been set since, and so outweighs the step's.
    pub(super) has_new_priority: bool,
    pub earlier: Vec<EarlierStep>,
    /// Of its last review.
    pub(super) review: Option<ReviewKind>,
    /// Of its last request for approval.
    pub(super) answer_by: Option<(Time, OnApprovalTimeout)>,
    pub approval: Option<Approval>,
    /// The step of an approval that must be given again.
    pub(super) void_approval: Option<Option<String>>,
    pub verdict: Option<SampleVerdict>,
    pub reports: Vec<Report>,
    pub signals: usize,
    pub approvals_asked: usize,
    pub files: Vec<Bytes>,
    pub group: Option<String>,
    pub due: Option<Time>,
    pub expires: Option<Time>,
    pub is_late: bool,
    pub is_expired: bool,
    pub is_returned: bool,
    pub(super) has_failed: bool,
    pub parent: Option<(Relation, u64)>,
    pub children: Vec<Child>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Delay {
    Asked,
    Retry,
}

#[derive(Debug, Clone)]
pub struct ModelLock {
    pub bot: Arc<str>,
    pub run: Option<u64>,
    /// The outcome's name, and its answer.
    pub ending: Option<(&'static str, Receipt)>,
    pub has_late_outcome: bool,
    /// False for a reservation, until its holder starts it.
    pub is_started: bool,
    pub(super) token: Token,
    pub(super) lease: Span,
    pub(super) began: Clock,
    pub(super) ends: Clock,
}

impl ModelItem {
    pub fn priority(&self) -> Priority {
        self.flow.step_priority.filter(|_| !self.flow.has_new_priority).unwrap_or(self.own_priority)
    }

    pub fn standing(&self) -> Standing {
        match self.state {
            State::Pending => Standing::Pending,
            State::Deferred => Standing::Deferred,
            State::Locked if self.running().is_some_and(|lock| lock.is_started) => Standing::Locked,
            State::Locked => Standing::Reserved,
            State::Review => self.flow.review.expect("a review has a kind").into(),
            State::Completed => Standing::Completed,
            State::Failed => Standing::Failed,
            State::Dropped => Standing::Dropped,
            State::Cancelled => Standing::Cancelled,
        }
    }

    /// Whether its work is still to be done. That of a sample is only to be judged.
    pub(super) fn is_unfinished(&self) -> bool {
        self.state.is_open() && self.standing() != Standing::Sample
    }

    pub(super) fn send_to_review(&mut self, kind: ReviewKind) {
        (self.state, self.flow.review) = (State::Review, Some(kind));
    }

    /// A bot can leave an empty status. Once a person has acted on the item, that is none.
    pub(super) fn tidy_status(&mut self) {
        self.status.take_if(|status| status.is_empty());
    }

    pub(super) fn set_priority(&mut self, priority: Option<Priority>) {
        if let Some(priority) = priority {
            (self.own_priority, self.flow.has_new_priority) = (priority, true);
        }
    }

    /// An approval holds only for the data that the approver saw.
    pub(super) fn set_data(&mut self, data: Option<Bytes>) {
        if let Some(data) = data {
            (self.data, self.is_erased) = (data, false);
            self.flow.void_approval = self.flow.approval_to_renew();
            self.flow.approval = None;
        }
    }

    /// A reprocessing is the same piece of work as its original, which is counted already.
    pub(super) fn is_system_failure(&self) -> bool {
        let kind = self.last_failure.as_ref().map(|failure| failure.kind);
        (self.state, kind, self.original()) == (State::Failed, Some(FailureKind::System), None)
    }

    pub(super) fn running(&self) -> Option<&ModelLock> {
        self.locks.last().filter(|_| self.state == State::Locked)
    }

    pub(super) fn is_on_last_attempt(&self, attempts: u32) -> bool {
        self.attempts_used + 1 >= self.attempt_limit.unwrap_or(attempts)
    }

    pub(super) fn last_lock(&mut self) -> &mut ModelLock {
        self.locks.last_mut().expect("it has been locked")
    }

    /// Records how the last lock ended, once the item is where that leaves it.
    pub(super) fn end_lock(&mut self, outcome: &'static str) -> Receipt {
        let until = (self.state == State::Deferred).then_some(self.ready);
        let (receipt, lock) = (Receipt { state: self.state, until }, self.last_lock());
        lock.ending = Some((outcome, receipt));
        let is_free = ["deferred", "released", "unlocked", "asked_approval"].contains(&outcome);
        self.attempts_used += u32::from(lock.is_started && !is_free);
        receipt
    }

    /// Of the idle locks, the history need keep only the first and the last eight.
    pub fn is_folded(&self, lock: &ModelLock) -> bool {
        let idle = Vec::from_iter(self.locks.iter().filter(|lock| lock.was_idle()));
        let place = idle.iter().position(|other| other.token == lock.token);
        place.is_some_and(|place| place > 0 && place + 8 < idle.len())
    }

    pub(super) fn erase(&mut self) {
        (self.data, self.original_data) = ("null".into(), "null".into());
        (self.key, self.tags, self.headers, self.status, self.result) = Default::default();
        (self.flow.group, self.flow.files) = Default::default();
        self.flow.reports.iter_mut().for_each(|report| report.value = None);
        self.flow.earlier.iter_mut().for_each(|step| (step.result, step.code) = (None, None));
        self.is_erased = true;
        if self.state.is_open() {
            self.state = State::Cancelled;
        }
        let is_brokers = |reason: &str| {
            ["the lease", "the lock", "the run", "nobody"].iter().any(|it| reason.starts_with(it))
        };
        if let Some(failure) = self.last_failure.as_mut().filter(|it| !is_brokers(&it.reason)) {
            failure.reason = "[erased]".into();
        }
    }
}

impl ModelFlow {
    pub(super) fn approval_to_renew(&self) -> Option<Option<String>> {
        self.approval.clone().map(|approval| approval.step).or(self.void_approval.clone())
    }
}

impl ModelLock {
    /// Whether it only put the item back. One that was interrupted may have done the work.
    fn was_idle(&self) -> bool {
        self.ending.is_some_and(|(outcome, receipt)| {
            ["deferred", "released", "unlocked", "lapsed"].contains(&outcome)
                && receipt.state != State::Review
        })
    }
}
