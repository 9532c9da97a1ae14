//! An item is the fold of its changes. Live commands and recovery fold alike.

mod flow;

use std::sync::Arc;

use botq_protocol::admin::{Relation, Verb};
use botq_protocol::{CompletionKind, Failure, FailureKind, Priority, Span, State, Time};

use crate::{Act, Arrival, BlobId, Change, Edit, FlowState, Outcome, Place, Provenance};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// While it is locked: where it was, and where a release puts it back.
    pub place: Place,
    /// When it came to `place`.
    pub moved: Time,
    pub hold: Option<Hold>,
    /// Whether its lock is a reservation that has not been started.
    pub is_reserved: bool,
    /// Whether it is failed, or ever was.
    pub has_failed: bool,
    pub priority: Priority,
    pub attempts_used: u32,
    pub body: BlobId,
    pub original_body: BlobId,
    pub key: Option<String>,
    pub tags: Vec<String>,
    pub batch: Option<u32>,
    notes: Option<Box<Notes>>,
}

/// A lock on an item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Hold {
    pub secret: u64,
    pub since: Time,
    /// The length last asked for.
    pub lease: Span,
    pub ends: Time,
    pub run: Option<u64>,
}

/// What most items never have, kept apart so that they stay small.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Notes {
    pub status: Option<String>,
    /// Only a bot that holds it gets the item.
    pub label: Option<Arc<str>>,
    pub last_failure: Option<Failure>,
    pub completion: CompletionKind,
    pub result: Option<BlobId>,
    pub result_code: Option<String>,
    /// Set by a person, in place of the queue's `attempts`.
    pub attempt_limit: Option<u32>,
    /// Whether a person completed it.
    pub by_hand: bool,
    /// Whether all of its text is erased.
    pub is_erased: bool,
    pub group: Option<Arc<str>>,
    record: Option<Box<Provenance>>,
    flow: Option<Box<FlowState>>,
}

static NO_NOTES: Notes = Notes {
    status: None,
    label: None,
    last_failure: None,
    completion: CompletionKind::Ok,
    result: None,
    result_code: None,
    attempt_limit: None,
    by_hand: false,
    is_erased: false,
    group: None,
    record: None,
    flow: None,
};

impl Item {
    /// Applies `change` to a page's slot. `None` if it does not fit, which is damage.
    #[inline]
    pub fn fold(slot: &mut Option<Self>, change: Change) -> Option<&Option<Self>> {
        let Some(item) = slot else {
            match change {
                Change::Added(arrival) => Self::arrive(slot, arrival),
                Change::Deleted => {}
                _ => return None,
            }
            return Some(slot);
        };
        match change {
            Change::Added(_) => return None,
            Change::Deleted => *slot = None,
            Change::Locked { at, secret, lease, run, bot, is_reservation } => {
                item.hold = Some(Hold { secret, since: at, lease, ends: at + lease, run });
                item.is_reserved = is_reservation;
                if let Some(flow) = item.own_flow_mut().filter(|flow| flow.stage.is_some()) {
                    flow.holder = Some(bot);
                }
            }
            Change::Started { at } => {
                let hold = item.hold?;
                item.hold = Some(Hold { since: at, ends: at + hold.lease, ..hold });
                item.is_reserved = false;
            }
            Change::Attached { attachment, .. } => item.attach(*attachment),
            Change::TimedOut { at, timeout } => item.time_out(timeout, at),
            Change::Linked(link) if link.relation == Relation::Reprocessing => {
                item.flow_mut().is_reprocessed = true;
            }
            Change::Renewed { lease, ends, .. } => {
                item.hold = Some(Hold { lease, ends, ..item.hold? });
            }
            Change::Updated { edit, .. } => item.edit(*edit),
            Change::Ended { at, outcome, to } => item.end_lock(at, outcome, to),
            Change::Acted(act) => item.act(*act),
            Change::Late { .. } | Change::Folded { .. } | Change::Linked(_) => {}
        }
        Some(slot)
    }

    /// Built in its slot, since moving an item costs as much as building it.
    #[inline]
    fn arrive(slot: &mut Option<Self>, arrival: Arrival) {
        let Arrival { at, to, priority, body, key, tags, status, batch, label, origin } = arrival;
        let notes = (status.is_some() || label.is_some())
            .then(|| Box::new(Notes { status, label, ..Notes::default() }));
        let item = slot.insert(Self {
            place: to,
            moved: at,
            hold: None,
            is_reserved: false,
            has_failed: to == Place::Failed,
            priority,
            attempts_used: 0,
            body,
            original_body: body,
            key,
            tags,
            batch,
            notes,
        });
        if let Some(origin) = origin {
            item.begin_from(*origin);
        }
    }

    fn edit(&mut self, edit: Edit) {
        if edit.status.is_some() {
            self.notes_mut().status = edit.status;
        }
        if let Some(tags) = edit.tags {
            self.tags = tags;
        }
        if let Some(flow) = self.own_flow_mut() {
            if edit.body.is_some() {
                flow.void_approval();
            }
            flow.own_priority.take_if(|_| edit.priority.is_some());
        }
        self.body = edit.body.unwrap_or(self.body);
        self.priority = edit.priority.unwrap_or(self.priority);
    }

    fn act(&mut self, mut act: Act) {
        if let Some(to) = act.to {
            self.move_to(to, act.at);
        }
        self.act_on_flow(&mut act);
        self.notes_mut().by_hand |= act.resolves();
        if let Some(key) = act.key {
            self.key = key;
        }
        let has_new_data = act.edit.body.is_some();
        self.edit(act.edit);
        let notes = self.notes_mut();
        notes.status.take_if(|status| status.is_empty());
        notes.label = act.label.unwrap_or(notes.label.take());
        notes.last_failure = act.failure.or(notes.last_failure.take());
        notes.result = act.result.or(notes.result);
        notes.attempt_limit = act.attempt_limit.or(notes.attempt_limit);
        notes.is_erased &= !has_new_data;
        notes.is_erased |= act.verb == Verb::Erase && act.fields.is_empty();
    }

    #[inline]
    fn end_lock(&mut self, at: Time, outcome: Outcome, to: Place) {
        self.hold = None;
        self.move_to(to, at);
        let is_attempt = !std::mem::take(&mut self.is_reserved) && outcome.uses_attempt();
        self.attempts_used = self.attempts_used.saturating_add(is_attempt.into());
        match outcome {
            Outcome::Completed { kind: CompletionKind::Ok, result: None, code: None }
                if self.notes.is_none() => {}
            Outcome::Completed { kind, result, code } => {
                let notes = self.notes_mut();
                (notes.completion, notes.result, notes.result_code) = (kind, result, code);
            }
            Outcome::Stepped(passage) => self.pass(*passage),
            Outcome::AskedApproval { reason, answer_by } => {
                let flow = self.flow_mut();
                (flow.review_reason, flow.answer_by) = (Some(reason), answer_by);
                (flow.approval, flow.void_approval) = (None, None);
            }
            Outcome::Manual(reason) => self.flow_mut().review_reason = Some(reason),
            Outcome::Returned(_) => self.flow_mut().is_returned = true,
            other => {
                if let Some(failure) = other.into_failure() {
                    self.notes_mut().last_failure = Some(failure);
                }
            }
        }
    }

    /// Whether it has no notes, and so no label, step or group.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.notes.is_none()
    }

    #[inline]
    pub fn notes(&self) -> &Notes {
        self.notes.as_deref().unwrap_or(&NO_NOTES)
    }

    fn notes_mut(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    /// The state as stored: `deferred` even if the time has come.
    #[inline]
    pub fn stored_state(&self) -> State {
        if self.hold.is_some() { State::Locked } else { self.place.state() }
    }

    pub fn state_at(&self, now: Time) -> State {
        match self.stored_state() {
            State::Deferred if self.place.due() <= Some(now) => State::Pending,
            state => state,
        }
    }

    /// Since when a bot has been at work on it, if one is.
    #[inline]
    pub fn working_since(&self) -> Option<Time> {
        self.hold.filter(|_| !self.is_reserved).map(|hold| hold.since)
    }

    /// When it is ready, if it is pending or deferred.
    #[inline]
    pub fn ready(&self) -> Option<Time> {
        self.place.ready().filter(|_| self.hold.is_none())
    }

    /// When it was completed, failed, dropped or cancelled, if that is its state.
    pub fn finished(&self) -> Option<Time> {
        Some(self.moved).filter(|_| !self.stored_state().is_open())
    }

    /// Whether it is one of those that `stop_on_failures` counts. A reprocessing is counted by
    /// its original.
    #[inline]
    pub fn is_system_failure(&self) -> bool {
        self.place == Place::Failed
            && self.original().is_none()
            && self.notes().last_failure.as_ref().is_some_and(|it| it.kind == FailureKind::System)
    }

    /// Whether the attempt under way is its last, in a queue that allows `attempts`.
    pub fn is_on_last_attempt(&self, attempts: u32) -> bool {
        self.attempt() >= self.notes().attempt_limit.unwrap_or(attempts)
    }

    /// Attempts used, and the one under way.
    pub fn attempt(&self) -> u32 {
        self.attempts_used.saturating_add(self.working_since().is_some().into())
    }
}
