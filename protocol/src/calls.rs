//! The three calls that bots make, and their answers.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{
    Attachments, CompletionKind, Conclusion, Context, Failure, Flow, Headers, Priority, Refusal,
    Span, State, Time, Token, When,
};

crate::archived! {
    /// Adds items to a queue.
    #[derive(Default)]
    pub struct Add {
        pub queue: String,
        pub items: Vec<NewItem>,
        /// Add the good items and name the bad, instead of all or nothing.
        pub partial: bool,
        /// An open batch that the items join.
        pub batch: Option<u32>,
    }

    #[derive(Default)]
    pub struct NewItem {
        #[rkyv(with = crate::item_data::ItemData)]
        pub data: Bytes,
        pub key: Option<String>,
        pub tags: Vec<String>,
        pub headers: Headers,
        pub priority: Priority,
        /// The item is not handed out before this.
        pub defer: Option<When>,
        pub status: Option<String>,
        /// Only a bot that holds this label gets the item.
        pub label: Option<String>,
        pub flow: Option<Box<Flow>>,
    }

    /// What became of one item of an [`Add`].
    #[derive(Serialize, Deserialize)]
    pub enum Added {
        Added(u64),
        /// The item with this id has the same key and data.
        Duplicate(u64),
        /// The item with this id has the same key but other data. Only with `partial`.
        Conflict(u64),
        /// Only with `partial`.
        Refused(Box<Refusal>),
    }

    /// Hands out up to `max` items of one of `queues`.
    pub struct Lock {
        pub queues: Vec<String>,
        pub max: u32,
        /// How long to wait if there is nothing to hand out.
        pub wait: Span,
        /// The `lease` setting of the step or queue if absent.
        pub lease: Option<Span>,
        pub key: Option<String>,
        pub id: Option<u64>,
        /// A tag filter, such as `urgent; -region:*`.
        pub tags: Option<String>,
        /// The caller's run, which counts the outcomes and loses the locks if it ends with them.
        pub run: Option<u64>,
        /// Only items at one of these steps. Any if empty.
        pub steps: Vec<String>,
        /// The locks use no attempt and count no work time until [`Action::Start`]. Until then they
        /// can only be extended, updated, released or deferred, and one that is lost does no harm.
        pub reserve: bool,
    }

    /// The answer to a [`Lock`]: items, or the reason why there are none.
    #[derive(Default)]
    pub struct Locked {
        /// The queue that the items come from.
        pub queue: String,
        pub items: Vec<LockedItem>,
        pub reason: Option<EmptyReason>,
        /// When the next deferred item falls due, if there are no items.
        pub next_due: Option<Time>,
        /// Whether the queue holds items that wait for a retry, if there are no items.
        pub retries_waiting: bool,
    }

    pub struct LockedItem {
        pub id: u64,
        pub token: Token,
        #[rkyv(with = crate::item_data::ItemData)]
        pub data: Bytes,
        pub key: Option<String>,
        pub tags: Vec<String>,
        pub headers: Headers,
        pub priority: Priority,
        /// Counts from 1.
        pub attempt: u32,
        pub status: Option<String>,
        pub last_failure: Option<Box<Failure>>,
        pub lease_ends: Time,
        /// Absent if it would be empty.
        pub context: Option<Box<Context>>,
    }

    /// The holders' calls on any number of locks. Each succeeds or is refused on its own.
    #[derive(Default)]
    pub struct Settle {
        pub items: Vec<(Token, Action)>,
        /// Locks the next items in the same round trip.
        pub next: Option<Lock>,
    }

    /// What the holder of a lock does with it.
    pub enum Action {
        Complete(Completion),
        Fail(Failure),
        Defer(When),
        Release,
        /// A new lease from now; as long as the last one if absent.
        Extend(Option<Span>),
        Update(Box<Update>),
        /// Begins the attempt of a reservation, with a new lease. Does nothing to any other lock.
        Start,
        /// Keeps the lock.
        Attach(Box<Attachments>),
        /// Any outcome, with follow-ups and attachments. [`End`](crate::End) makes it.
        Conclude(Box<Conclusion>),
    }

    #[derive(Default)]
    pub struct Completion {
        pub kind: CompletionKind,
        pub result: Option<Bytes>,
        pub code: Option<String>,
    }

    /// Absent fields stay as they are.
    #[derive(Default)]
    pub struct Update {
        pub status: Option<String>,
        pub data: Option<Bytes>,
        pub tags: Option<Vec<String>>,
        pub priority: Option<Priority>,
    }

    /// The answer to a [`Settle`], in the order asked.
    pub struct Settled {
        pub items: Vec<Result<Receipt, Refusal>>,
        /// A refusal here does not undo the actions.
        pub next: Option<Result<Locked, Refusal>>,
    }

    /// Where an action left the item.
    #[derive(Copy, Serialize, Deserialize, schemars::JsonSchema)]
    pub struct Receipt {
        pub state: State,
        /// When a deferred item returns, or the lease of a locked one ends.
        pub until: Option<Time>,
    }
}

crate::names! {
    /// Why a lock handed out nothing.
    pub enum EmptyReason { Empty, Deferred, NoMatch, Paused, Stopped, Limited, Disabled }
}

impl Added {
    /// The id of the item that holds this data, if there is one.
    pub fn id(&self) -> Option<u64> {
        match self {
            Self::Added(id) | Self::Duplicate(id) => Some(*id),
            Self::Conflict(_) | Self::Refused(_) => None,
        }
    }

    /// What is wrong with the item, if it is bad.
    pub fn refusal(&self) -> Option<Refusal> {
        match self {
            Self::Added(_) | Self::Duplicate(_) => None,
            Self::Conflict(id) => {
                let message = format!("item {id} has this key with other data; use another key");
                Some(Refusal::new(crate::Code::Conflict, message))
            }
            Self::Refused(refusal) => Some((**refusal).clone()),
        }
    }
}

impl NewItem {
    pub fn new(data: impl Into<Bytes>) -> Self {
        Self { data: data.into(), ..Self::default() }
    }

    pub fn json(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::to_vec(value).map(Self::new)
    }

    #[must_use]
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    #[must_use]
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    #[must_use]
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub fn priority(mut self, priority: Priority) -> Self {
        self.priority = priority;
        self
    }

    #[must_use]
    pub fn defer(mut self, when: impl Into<When>) -> Self {
        self.defer = Some(when.into());
        self
    }
}

impl Lock {
    /// One item of `queue`, without waiting.
    pub fn new(queue: impl Into<String>) -> Self {
        Self::any([queue])
    }

    /// One item of whichever of `queues` comes first, without waiting.
    pub fn any(queues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let queues = queues.into_iter().map(Into::into).collect();
        Self {
            queues,
            max: 1,
            wait: Span::ZERO,
            lease: None,
            key: None,
            id: None,
            tags: None,
            run: None,
            steps: Vec::new(),
            reserve: false,
        }
    }

    #[must_use]
    pub fn max(mut self, max: u32) -> Self {
        self.max = max;
        self
    }

    #[must_use]
    pub fn wait(mut self, wait: impl Into<Span>) -> Self {
        self.wait = wait.into();
        self
    }

    #[must_use]
    pub fn lease(mut self, lease: impl Into<Span>) -> Self {
        self.lease = Some(lease.into());
        self
    }

    #[must_use]
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    #[must_use]
    pub fn id(mut self, id: u64) -> Self {
        self.id = Some(id);
        self
    }

    #[must_use]
    pub fn tags(mut self, filter: impl Into<String>) -> Self {
        self.tags = Some(filter.into());
        self
    }

    #[must_use]
    pub fn run(mut self, run: u64) -> Self {
        self.run = Some(run);
        self
    }

    /// Adds to the steps that it is for.
    #[must_use]
    pub fn step(mut self, step: impl Into<String>) -> Self {
        self.steps.push(step.into());
        self
    }

    #[must_use]
    pub fn reserve(mut self) -> Self {
        self.reserve = true;
        self
    }
}

impl LockedItem {
    /// No less than the bytes that it takes in a frame.
    #[inline]
    pub fn size(&self) -> usize {
        let text = |text: &String| text.len() + 16;
        let reason = self.last_failure.as_ref().map(|failure| &failure.reason);
        168 + self.data.len()
            + [self.key.as_ref(), self.status.as_ref(), reason]
                .into_iter()
                .flatten()
                .map(text)
                .sum::<usize>()
            + self.tags.iter().map(text).sum::<usize>()
            + self.headers.iter().map(|(name, value)| text(name) + text(value)).sum::<usize>()
            + self.context.as_ref().map_or(0, |context| context.size())
    }
}

impl Action {
    /// Completes as `ok`, with no result.
    pub fn complete() -> Self {
        Self::Complete(Completion::default())
    }

    /// Whether this is an outcome, as against a call that keeps the lock.
    pub fn ends_lock(&self) -> bool {
        !matches!(self, Self::Extend(_) | Self::Update(_) | Self::Start | Self::Attach(_))
    }
}
