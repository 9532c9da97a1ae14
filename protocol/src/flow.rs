//! The rarer parts of the bots' calls. Each travels in one box, so that plain calls stay small.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Action, Completion, CompletionKind, Failure, NewItem, Time, When};

crate::archived! {
    /// When a new item may run, beside its priority and deferral.
    #[derive(Default)]
    pub struct Flow {
        /// Items of one group run one at a time, by id. One that is deferred or waits for a person
        /// holds up those behind it; one that is finished or sampled does not.
        pub group: Option<String>,
        /// If it is unfinished then, it is marked late and an event is raised.
        pub due: Option<When>,
        /// From then on it is cancelled whenever it is pending or deferred with no step done.
        pub expires: Option<When>,
    }

    /// What a holder is told of an item that is more than plain.
    #[derive(Default)]
    pub struct Context {
        /// The step to be done, in a queue that has steps.
        pub step: Option<String>,
        /// The steps before it, in order.
        pub earlier: Vec<EarlierStep>,
        /// Whether the lock is a reservation, which waits for [`Action::Start`].
        pub reserved: bool,
        /// It lasts through later steps, until the data is changed or the item starts over.
        pub approval: Option<Approval>,
        pub reports: Vec<Report>,
        pub group: Option<String>,
        pub due: Option<Time>,
        /// The id of the item that it follows up, succeeds or reprocesses, in that item's queue.
        pub parent: Option<u64>,
    }

    pub struct EarlierStep {
        pub step: String,
        /// The bot that did it, or the person who passed it.
        pub by: String,
        pub kind: CompletionKind,
        pub result: Option<Bytes>,
        pub code: Option<String>,
    }

    #[derive(Serialize, Deserialize, schemars::JsonSchema)]
    pub struct Approval {
        pub by: String,
        pub at: Time,
        /// The step that asked for it.
        pub step: Option<String>,
    }

    /// An outcome, with what else takes effect in the same commit. All of it does, or none.
    pub struct Conclusion {
        pub end: End,
        pub follow_ups: Vec<FollowUp>,
        pub attachments: Attachments,
    }

    /// Every way in which a holder can end its lock.
    pub enum End {
        /// Readies the next step, if there is one.
        Complete(Completion),
        Fail(Failure),
        Defer(When),
        Release,
        /// Completes the item, and skips its further steps.
        Finish(Completion),
        /// With a reason for the approvers. It uses no attempt. Approved, the item is pending at
        /// the same step, and its next holder finds [`Context::approval`].
        AskApproval(String),
        /// Hands the item to a person, with a reason.
        Manual(String),
        Return(Return),
    }

    /// Cancels the item as returned, and adds its successor: a deferred copy at the same step, with
    /// fresh attempts. An approval must be given again.
    pub struct Return {
        pub until: When,
        pub reason: Option<String>,
        /// In place of the item's data.
        pub data: Option<Bytes>,
    }

    /// A child item. The outcome is refused if its queue does not exist, or the bot may not add
    /// there. If the queue refuses the child or is deleted first, the parent keeps and shows it.
    pub struct FollowUp {
        /// The parent's own if absent.
        pub queue: Option<String>,
        pub item: NewItem,
    }

    #[derive(Default)]
    pub struct Attachments {
        pub reports: Vec<Report>,
        pub signals: Vec<Signal>,
        pub files: Vec<File>,
    }

    /// An item has one report of each name, the latest. Statistics count the items with each name.
    #[derive(Serialize, Deserialize, schemars::JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Report {
        pub name: String,
        pub value: Option<String>,
    }

    /// Raises the event `item_signal` with the name. The message stays in the item's history, where
    /// an erasure reaches it.
    #[derive(Serialize, Deserialize, schemars::JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Signal {
        pub name: String,
        pub message: Option<String>,
    }

    pub struct File {
        pub name: String,
        pub data: Bytes,
    }
}

impl Attachments {
    pub fn len(&self) -> usize {
        self.reports.len() + self.signals.len() + self.files.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Context {
    /// No less than the bytes that it takes in a frame.
    pub fn size(&self) -> usize {
        let results = self.earlier.iter().flat_map(|step| &step.result).map(Bytes::len);
        let values = self.reports.iter().flat_map(|report| &report.value).map(String::len);
        let names = 512 * (self.earlier.len() + self.reports.len() + 1);
        names + self.group.as_ref().map_or(0, String::len) + results.chain(values).sum::<usize>()
    }
}

impl End {
    /// The name of the call.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Complete(_) => "complete",
            Self::Fail(_) => "fail",
            Self::Defer(_) => "defer",
            Self::Release => "release",
            Self::Finish(_) => "finish",
            Self::AskApproval(_) => "ask_approval",
            Self::Manual(_) => "manual",
            Self::Return(_) => "return",
        }
    }

    /// In the smallest form that can carry it.
    pub fn with(self, follow_ups: Vec<FollowUp>, attachments: Attachments) -> Action {
        match (self, follow_ups.is_empty() && attachments.is_empty()) {
            (Self::Complete(completion), true) => Action::Complete(completion),
            (Self::Fail(failure), true) => Action::Fail(failure),
            (Self::Defer(when), true) => Action::Defer(when),
            (Self::Release, true) => Action::Release,
            (end, _) => Action::Conclude(Box::new(Conclusion { end, follow_ups, attachments })),
        }
    }
}

impl From<End> for Action {
    fn from(end: End) -> Self {
        end.with(Vec::new(), Attachments::default())
    }
}

impl NewItem {
    #[must_use]
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.flow.get_or_insert_default().group = Some(group.into());
        self
    }

    #[must_use]
    pub fn due(mut self, when: impl Into<When>) -> Self {
        self.flow.get_or_insert_default().due = Some(when.into());
        self
    }

    #[must_use]
    pub fn expires(mut self, when: impl Into<When>) -> Self {
        self.flow.get_or_insert_default().expires = Some(when.into());
        self
    }
}

impl Flow {
    /// For [`NewItem::flow`]: nothing, unless it says something.
    pub fn boxed(self) -> Option<Box<Self>> {
        (self != Self::default()).then(|| Box::new(self))
    }
}
