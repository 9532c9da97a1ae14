//! The stored parts of steps, reviews, relatives and attachments, and what they fold to.

use std::sync::Arc;

use botq_protocol::admin::{Relation, SampleVerdict};
use botq_protocol::{
    Approval, CompletionKind, OnApprovalTimeout, Priority, Report, ReviewKind, Signal, Time,
};
use serde::{Deserialize, Serialize};

use crate::{BlobId, Place, Provenance};

/// What an item needs only if it is more than plain.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FlowState {
    /// Absent if the queue had no steps when the item came. It then counts as at the first.
    pub stage: Option<Stage>,
    /// While its step's priority stands in for it.
    pub own_priority: Option<Priority>,
    /// Who holds it or last did, while it has a stage.
    pub holder: Option<Arc<str>>,
    pub done: Vec<Done>,
    pub due: Option<Time>,
    pub is_late: bool,
    pub expires: Option<Time>,
    pub is_expired: bool,
    pub is_returned: bool,
    /// These two hold only while it is in the review that they came with.
    pub review_reason: Option<String>,
    pub answer_by: Option<(Time, OnApprovalTimeout)>,
    pub approval: Option<Approval>,
    /// The step of an approval that no longer holds. No other step goes to a bot until it is renewed.
    pub void_approval: Option<Option<String>>,
    pub verdict: Option<SampleVerdict>,
    pub parent: Option<Parent>,
    pub is_reprocessed: bool,
    pub reports: Vec<Report>,
    pub attachments: usize,
}

/// A step, as it was decided when the item came to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub step: Arc<str>,
    pub priority: Option<Priority>,
    /// The bot that four eyes keep from it.
    pub barred: Option<Arc<str>>,
}

/// A step that an item has behind it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Done {
    pub step: Arc<str>,
    pub by: Arc<str>,
    pub by_hand: bool,
    pub kind: CompletionKind,
    pub result: Option<BlobId>,
    pub result_bytes: u32,
    pub code: Option<String>,
}

/// From one step to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    pub done: Done,
    pub next: Stage,
}

/// The rare parts of an [`Arrival`](crate::Arrival).
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub group: Option<Arc<str>>,
    pub due: Option<Time>,
    pub expires: Option<Time>,
    pub parent: Option<Parent>,
    pub stage: Option<Stage>,
    /// These two are a successor's, from the item that was returned.
    pub done: Vec<Done>,
    pub void_approval: Option<Option<String>>,
    pub record: Option<Box<Provenance>>,
}

/// The rare parts of an [`Act`](crate::Act).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Move {
    Pass(Passage),
    Retry {
        /// If it starts over: the first step, where the queue has any.
        restart: Option<Option<Stage>>,
        reset_reports: Vec<String>,
    },
    HandOver(Option<String>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parent {
    pub relation: Relation,
    pub queue: Arc<str>,
    pub id: u64,
}

/// From a parent to a child. That of a parcel is recorded twice: when it is sent, and with its fate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub at: Time,
    pub relation: Relation,
    pub queue: Arc<str>,
    pub parcel: Option<u64>,
    pub reception: Option<Reception>,
    /// Of a child that was refused, and so exists nowhere else.
    pub key: Option<String>,
    pub data: Option<BlobId>,
}

/// What a queue made of a child.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reception {
    Added(u64),
    Duplicate(u64),
    /// The reason quotes none of the child's values, since no erasure looks in the other queue.
    Refused(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Attachment {
    Report(Report),
    Signal(Signal),
    /// Without a body once it is erased.
    File {
        name: String,
        body: Option<BlobId>,
        bytes: u64,
    },
}

/// One of an item's own times has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Timeout {
    Late,
    Expired,
    Unanswered(OnApprovalTimeout),
    /// Its turn, with an approval that is void. With the end of the new wait, once that is decided.
    ApprovalVoid(Option<(Time, OnApprovalTimeout)>),
}

impl FlowState {
    pub(crate) fn void_approval(&mut self) {
        if let Some(approval) = self.approval.take() {
            self.void_approval = Some(approval.step);
        }
    }
}

impl Origin {
    /// Whether it says more than the group.
    pub(crate) fn has_flow(&self) -> bool {
        self.due.is_some()
            || self.expires.is_some()
            || self.parent.is_some()
            || self.stage.is_some()
    }
}

impl Timeout {
    /// Where it puts the item, if it moves it.
    pub fn place(self) -> Option<Place> {
        match self {
            Self::Late => None,
            Self::Expired => Some(Place::Cancelled),
            Self::Unanswered(OnApprovalTimeout::Fail) => Some(Place::Failed),
            Self::Unanswered(OnApprovalTimeout::Drop) => Some(Place::Dropped),
            Self::ApprovalVoid(_) => Some(Place::Review(ReviewKind::Approval)),
        }
    }
}

impl Reception {
    pub fn id(&self) -> Option<u64> {
        match *self {
            Self::Added(id) | Self::Duplicate(id) => Some(id),
            Self::Refused(_) => None,
        }
    }
}

impl Link {
    /// To a child that has just been added.
    pub(crate) fn to(relation: Relation, queue: &str, id: u64, at: Time) -> Box<Self> {
        let (queue, reception) = (queue.into(), Some(Reception::Added(id)));
        Box::new(Self { at, relation, queue, parcel: None, reception, key: None, data: None })
    }

    pub fn refusal(&self) -> Option<&str> {
        match &self.reception {
            Some(Reception::Refused(reason)) => Some(reason),
            _ => None,
        }
    }
}
