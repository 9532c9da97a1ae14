//! What can happen to an item. These types are stored: add variants only at the end.
//!
//! A change holds decided values, so applying it needs no setting, clock or other item.

use std::borrow::Cow;
use std::sync::Arc;

use botq_protocol::admin::Verb;
use botq_protocol::{
    CompletionKind, Failure, FailureKind, OnApprovalTimeout, Priority, Receipt, ReviewKind, Span,
    State, Time,
};
use serde::{Deserialize, Serialize};

use crate::statistics::Ending;
use crate::{Attachment, BlobId, FlowState, Link, Move, Notes, Origin, Passage, Timeout};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    Added(Arrival),
    Locked {
        at: Time,
        secret: u64,
        lease: Span,
        bot: Arc<str>,
        run: Option<u64>,
        is_reservation: bool,
    },
    /// `times` is above 1 where it stands for earlier renewals of the same lock too.
    Renewed {
        lease: Span,
        ends: Time,
        times: u64,
    },
    /// By the holder of the lock.
    Updated {
        at: Time,
        edit: Box<Edit>,
    },
    /// The end of the lock.
    Ended {
        at: Time,
        outcome: Outcome,
        to: Place,
    },
    /// An outcome sent with a dead token.
    Late {
        at: Time,
        secret: u64,
        outcome: Outcome,
    },
    /// Stands for locks that ended in a deferral or release, and were dropped from the history.
    Folded {
        from: Time,
        to: Time,
        locks: u64,
    },
    /// By a person. An unlock or abort follows the `Ended` of the lock that it took away.
    Acted(Box<Act>),
    /// Empties the item's slot, and ends its history.
    Deleted,
    /// A reservation becomes an attempt, with a new lease.
    Started {
        at: Time,
    },
    /// By the holder of the lock.
    Attached {
        at: Time,
        attachment: Box<Attachment>,
    },
    /// To a child of the item.
    Linked(Box<Link>),
    TimedOut {
        at: Time,
        timeout: Timeout,
    },
}

/// What a person did to an item. Absent fields stay as they are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Act {
    pub at: Time,
    pub verb: Verb,
    pub by: Arc<str>,
    pub comment: Option<String>,
    pub to: Option<Place>,
    pub failure: Option<Failure>,
    pub edit: Edit,
    /// The inner `None` takes the key away.
    pub key: Option<Option<String>>,
    /// The inner `None` takes the label away.
    pub label: Option<Option<Arc<str>>>,
    pub result: Option<BlobId>,
    /// Takes the place of the queue's `attempts`.
    pub attempt_limit: Option<u32>,
    /// For an erasure: the data fields, or none if it took all text.
    pub fields: Vec<String>,
    pub flow: Option<Box<Move>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Arrival {
    pub at: Time,
    pub to: Place,
    pub priority: Priority,
    pub body: BlobId,
    pub key: Option<String>,
    pub tags: Vec<String>,
    pub status: Option<String>,
    pub batch: Option<u32>,
    pub label: Option<Arc<str>>,
    pub origin: Option<Box<Origin>>,
}

/// Absent fields stay as they are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub status: Option<String>,
    pub body: Option<BlobId>,
    pub tags: Option<Vec<String>>,
    pub priority: Option<Priority>,
}

/// How a lock ended.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Completed {
        kind: CompletionKind,
        result: Option<BlobId>,
        code: Option<String>,
    },
    Failed(Failure),
    Deferred,
    Released,
    Expired,
    HeldTooLong,
    Unlocked,
    Aborted,
    /// The run that held it has ended.
    Abandoned,
    /// A step was completed that is not the last.
    Stepped(Box<Passage>),
    /// A reservation was lost, in whichever way.
    Lapsed,
    AskedApproval {
        reason: String,
        answer_by: Option<(Time, OnApprovalTimeout)>,
    },
    Manual(String),
    Returned(Option<String>),
}

/// Where an item is when nobody holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// Since this time, which is its place in line.
    Pending(Time),
    /// Until this time. Falling due is not a change: the item is then pending since this time.
    Deferred(Time),
    /// As `Deferred`, after a failure.
    Retrying(Time),
    Review(ReviewKind),
    Completed,
    Failed,
    Dropped,
    Cancelled,
}

impl Change {
    /// The failure that this change gives its item.
    #[inline]
    pub fn failure(&self) -> Option<Cow<'_, Failure>> {
        match self {
            Self::Ended { outcome, .. } => outcome.failure(),
            Self::Acted(act) => act.failure.as_ref().map(Cow::Borrowed),
            Self::TimedOut { timeout, .. } => timeout.failure().map(Cow::Owned),
            _ => None,
        }
    }

    /// Whether the item no longer has its key after this change.
    #[inline]
    pub(crate) fn ends_key(&self) -> bool {
        matches!(self, Self::Deleted) || matches!(self, Self::Acted(act) if act.key.is_some())
    }

    /// The blobs that this change keeps alive.
    pub fn blobs(&self) -> impl Iterator<Item = BlobId> + use<> {
        let mut earlier = Vec::new();
        let blobs = match self {
            Self::Added(arrival) => {
                if let Some(origin) = &arrival.origin {
                    earlier.extend(origin.done.iter().flat_map(|done| done.result));
                }
                [Some(arrival.body), None]
            }
            Self::Updated { edit, .. } => [edit.body, None],
            Self::Ended { outcome, .. } | Self::Late { outcome, .. } => match outcome {
                Outcome::Completed { result, .. } => [*result, None],
                Outcome::Stepped(passage) => [passage.done.result, None],
                _ => [None; 2],
            },
            Self::Acted(act) => {
                if let Some(Move::Pass(passage)) = act.flow.as_deref() {
                    earlier.extend(passage.done.result);
                }
                [act.edit.body, act.result]
            }
            Self::Attached { attachment, .. } => match **attachment {
                Attachment::File { body, .. } => [body, None],
                Attachment::Report(_) | Attachment::Signal(_) => [None; 2],
            },
            Self::Linked(link) => [link.data, None],
            Self::Locked { .. } | Self::Renewed { .. } | Self::Folded { .. } => [None; 2],
            Self::Deleted | Self::Started { .. } | Self::TimedOut { .. } => [None; 2],
        };
        blobs.into_iter().flatten().chain(earlier)
    }

    /// Roughly, the memory that it adds to its item besides its text.
    #[inline]
    pub fn weight(&self) -> usize {
        let Self::Added(Arrival { origin: Some(origin), .. }) = self else { return 0 };
        let record = origin.record.as_deref().map_or(0, size_of_val);
        size_of::<Notes>() + record + if origin.has_flow() { size_of::<FlowState>() } else { 0 }
    }
}

impl Outcome {
    pub fn uses_attempt(&self) -> bool {
        !self.is_idle() && !matches!(self, Self::AskedApproval { .. })
    }

    /// Whether it leaves no mark on the item but its place.
    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Deferred | Self::Released | Self::Unlocked | Self::Lapsed)
    }

    /// Whether the lock ended for want of a word from its holder.
    #[inline]
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::Expired | Self::HeldTooLong | Self::Abandoned)
    }

    pub fn name(&self) -> &'static str {
        Ending::of(self).into()
    }

    /// What the next holder is told went wrong.
    #[inline]
    pub fn failure(&self) -> Option<Cow<'_, Failure>> {
        let system = |reason: &str| {
            Some(Cow::Owned(Failure { reason: reason.into(), ..Failure::default() }))
        };
        match self {
            Self::Failed(failure) => Some(Cow::Borrowed(failure)),
            Self::Expired => system("the lease ran out"),
            Self::HeldTooLong => system("the lock was held for longer than max_hold"),
            Self::Abandoned => system("the run ended while it held the lock"),
            Self::Completed { .. } | Self::Deferred | Self::Released => None,
            Self::Unlocked | Self::Aborted | Self::Stepped(_) | Self::Lapsed => None,
            Self::AskedApproval { .. } | Self::Manual(_) | Self::Returned(_) => None,
        }
    }

    pub fn into_failure(self) -> Option<Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            other => other.failure().map(Cow::into_owned),
        }
    }
}

impl Timeout {
    pub fn failure(self) -> Option<Failure> {
        matches!(self, Self::Unanswered(_)).then(|| Failure {
            kind: FailureKind::Business,
            reason: "nobody answered the request for approval in time".into(),
        })
    }
}

impl Place {
    /// The state as stored: `deferred` even if the time has come.
    pub fn state(self) -> State {
        match self {
            Self::Pending(_) => State::Pending,
            Self::Deferred(_) | Self::Retrying(_) => State::Deferred,
            Self::Review(_) => State::Review,
            Self::Completed => State::Completed,
            Self::Failed => State::Failed,
            Self::Dropped => State::Dropped,
            Self::Cancelled => State::Cancelled,
        }
    }

    /// When a deferred item falls due.
    pub fn due(self) -> Option<Time> {
        match self {
            Self::Deferred(time) | Self::Retrying(time) => Some(time),
            _ => None,
        }
    }

    /// When a pending or deferred item is ready.
    pub fn ready(self) -> Option<Time> {
        match self {
            Self::Pending(time) => Some(time),
            _ => self.due(),
        }
    }

    pub fn receipt(self) -> Receipt {
        Receipt { state: self.state(), until: self.due() }
    }
}
