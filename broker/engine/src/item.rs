//! An item is the fold of its changes. Live commands and recovery fold alike.

use std::sync::Arc;

use botq_protocol::admin::Verb;
use botq_protocol::{CompletionKind, Failure, FailureKind, Priority, Span, State, Time};

use crate::{Act, Arrival, BlobId, Change, Edit, Outcome, Place};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    /// While it is locked: where it was, and where a release puts it back.
    pub place: Place,
    /// When it came to `place`.
    pub moved: Time,
    pub hold: Option<Hold>,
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
};

impl Item {
    /// Applies `change` to a page's slot. `None` if it does not fit, which is damage.
    pub fn fold(slot: &mut Option<Self>, change: Change) -> Option<&Option<Self>> {
        match (slot.as_mut(), change) {
            (_, Change::Deleted) => *slot = None,
            (None, Change::Added(arrival)) => *slot = Some(Self::new(arrival)),
            (None, _) | (Some(_), Change::Added(_)) => return None,
            (Some(item), Change::Locked { at, secret, lease, run, .. }) => {
                item.hold = Some(Hold { secret, since: at, lease, ends: at + lease, run });
            }
            (Some(item), Change::Renewed { lease, ends, .. }) => {
                item.hold = Some(Hold { lease, ends, ..item.hold? });
            }
            (Some(item), Change::Updated { edit, .. }) => item.edit(*edit),
            (Some(item), Change::Ended { at, outcome, to }) => item.end_lock(at, outcome, to),
            (Some(item), Change::Acted(act)) => item.act(*act),
            (Some(_), Change::Late { .. } | Change::Folded { .. }) => {}
        }
        Some(slot)
    }

    fn new(arrival: Arrival) -> Self {
        let Arrival { at, to, priority, body, key, tags, status, batch, label } = arrival;
        let notes = (status.is_some() || label.is_some())
            .then(|| Box::new(Notes { status, label, ..Notes::default() }));
        Self {
            place: to,
            moved: at,
            hold: None,
            priority,
            attempts_used: 0,
            body,
            original_body: body,
            key,
            tags,
            batch,
            notes,
        }
    }

    fn edit(&mut self, edit: Edit) {
        if edit.status.is_some() {
            self.notes_mut().status = edit.status;
        }
        if let Some(tags) = edit.tags {
            self.tags = tags;
        }
        self.body = edit.body.unwrap_or(self.body);
        self.priority = edit.priority.unwrap_or(self.priority);
    }

    fn act(&mut self, act: Act) {
        if let Some(to) = act.to {
            (self.place, self.moved) = (to, act.at);
        }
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
        notes.by_hand |= act.verb == Verb::Resolve;
        notes.is_erased &= !has_new_data;
        notes.is_erased |= act.verb == Verb::Erase && act.fields.is_empty();
    }

    fn end_lock(&mut self, at: Time, outcome: Outcome, to: Place) {
        self.hold = None;
        (self.place, self.moved) = (to, at);
        self.attempts_used = self.attempts_used.saturating_add(outcome.uses_attempt().into());
        match outcome {
            Outcome::Completed { kind: CompletionKind::Ok, result: None, code: None }
                if self.notes.is_none() => {}
            Outcome::Completed { kind, result, code } => {
                let notes = self.notes_mut();
                (notes.completion, notes.result, notes.result_code) = (kind, result, code);
            }
            other => {
                if let Some(failure) = other.into_failure() {
                    self.notes_mut().last_failure = Some(failure);
                }
            }
        }
    }

    pub fn notes(&self) -> &Notes {
        self.notes.as_deref().unwrap_or(&NO_NOTES)
    }

    fn notes_mut(&mut self) -> &mut Notes {
        self.notes.get_or_insert_default()
    }

    /// The state as stored: `deferred` even if the time has come.
    pub fn stored_state(&self) -> State {
        if self.hold.is_some() { State::Locked } else { self.place.state() }
    }

    pub fn state_at(&self, now: Time) -> State {
        match self.stored_state() {
            State::Deferred if self.place.due() <= Some(now) => State::Pending,
            state => state,
        }
    }

    /// When it is ready, if it is pending or deferred.
    pub fn ready(&self) -> Option<Time> {
        self.place.ready().filter(|_| self.hold.is_none())
    }

    /// When it was completed, failed, dropped or cancelled, if that is its state.
    pub fn finished(&self) -> Option<Time> {
        Some(self.moved).filter(|_| !self.stored_state().is_open())
    }

    /// Whether it is one of those that `stop_on_failures` counts.
    #[inline]
    pub fn is_system_failure(&self) -> bool {
        self.place == Place::Failed
            && self.notes().last_failure.as_ref().is_some_and(|it| it.kind == FailureKind::System)
    }

    /// Whether the attempt under way is its last, in a queue that allows `attempts`.
    pub fn is_on_last_attempt(&self, attempts: u32) -> bool {
        self.attempt() >= self.notes().attempt_limit.unwrap_or(attempts)
    }

    /// Attempts used, and the one under way.
    pub fn attempt(&self) -> u32 {
        self.attempts_used.saturating_add(self.hold.is_some().into())
    }
}
