//! What a queue should do, said as plainly as possible: a list of items, searched in full for
//! every question. It knows the protocol's types, and nothing of the engine or the store.
//!
//! Where the queue is free to choose, as with tokens and jitter, the model checks the choice and
//! adopts it.

mod act;
mod add;
mod conclude;
mod coverage;
mod family;
mod gate;
mod groups;
mod item;
mod limits;
mod lock;
mod settle;
mod steps;
pub mod tags;
mod time;

use std::collections::BTreeMap;
use std::rc::Rc;

use botq_protocol::admin::{Counts, SampleCounts};
use botq_protocol::{Added, Cause, Code, Receipt, Settings, Span, State, Time, Token};
pub use coverage::transition_ends;
pub use family::{BARRED_QUEUE, GONE_QUEUE, OTHER_QUEUE};
pub use gate::Gate;
use item::Delay;
pub use item::{ModelItem, ModelLock};
pub use lock::Holder;

/// A bot, and the number of one of its requests.
pub type RequestName = (usize, u64);
/// Shared, like the items, since the model is copied for every flush.
type FirstAnswers<T> = BTreeMap<RequestName, Rc<[T]>>;

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub wall: Time,
    pub steady: i64,
}

#[derive(Clone)]
pub struct Model {
    pub settings: Settings,
    /// With its end, if it has one.
    pub pause: Option<Option<Time>>,
    pub gate: Gate,
    /// By id, from 1.
    pub items: Vec<Rc<ModelItem>>,
    pub samples: SampleCounts,
    /// Whether an item without a group has become ready, or the queue has opened.
    has_new_work: bool,
    /// Whether a step was given four eyes while items may have been at it. An empty lock may then
    /// give its reason as if those were not barred.
    has_late_four_eyes: bool,
    groups: groups::Groups,
    limits: limits::Limits,
    /// The follow-ups for other queues, oldest first.
    sent: Vec<Rc<family::Sent>>,
    coverage: coverage::Coverage,
    now: Clock,
    /// Nothing joins the line before this time, even if the clock is set back.
    end_of_line: Time,
    adds: FirstAnswers<Added>,
    locks: FirstAnswers<Token>,
    settles: FirstAnswers<Result<Receipt, Code>>,
    acts: FirstAnswers<act::Counted>,
}

impl Clock {
    fn after(self, span: Span) -> Self {
        Self { wall: self.wall + span, steady: self.steady + span.0 as i64 }
    }
}

impl Model {
    pub fn new(settings: Settings, now: Clock) -> Self {
        Self {
            settings,
            pause: None,
            gate: Gate::default(),
            items: Vec::new(),
            samples: SampleCounts::default(),
            has_new_work: false,
            has_late_four_eyes: false,
            groups: Default::default(),
            limits: Default::default(),
            sent: Vec::new(),
            coverage: Default::default(),
            now,
            end_of_line: Time(0),
            adds: BTreeMap::new(),
            locks: BTreeMap::new(),
            settles: BTreeMap::new(),
            acts: BTreeMap::new(),
        }
    }

    pub fn has_answered(&self, request: RequestName) -> bool {
        self.adds.contains_key(&request)
            || self.locks.contains_key(&request)
            || self.acts.contains_key(&request)
            || self.settles.contains_key(&request)
    }

    pub fn item(&self, id: u64) -> Option<&ModelItem> {
        self.items
            .get(id.checked_sub(1)? as usize)
            .map(|item| &**item)
            .filter(|item| !item.is_deleted)
    }

    /// Deleted or not.
    fn kept(&self, id: u64) -> &ModelItem {
        &self.items[id as usize - 1]
    }

    fn item_mut(&mut self, id: u64) -> &mut ModelItem {
        Rc::make_mut(&mut self.items[id as usize - 1])
    }

    fn all(&self) -> impl Iterator<Item = (u64, &ModelItem)> {
        (1..).zip(self.items.iter().map(|item| &**item)).filter(|(_, item)| !item.is_deleted)
    }

    fn ids(&self, wanted: impl Fn(&ModelItem) -> bool) -> Vec<u64> {
        self.all().filter(|(_, item)| wanted(item)).map(|(id, _)| id).collect()
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        self.all().for_each(|(_, item)| counts[item.state] += 1);
        counts
    }

    /// The first ready time of the items in `state`.
    pub fn earliest(&self, state: State) -> Option<Time> {
        self.items.iter().filter(|item| item.state == state).map(|item| item.ready).min()
    }

    /// Whether the places in line are exactly as the model has them.
    pub fn knows_the_line(&self) -> bool {
        !self.groups.are_used
    }

    /// Whether a waiting lock may find what it did not when this was last asked.
    pub fn take_new_work(&mut self) -> bool {
        std::mem::take(&mut self.has_new_work) | self.has_group_moved_up() | self.has_limit_lifted()
    }

    fn note_ready(&mut self, id: u64) {
        self.has_new_work |= self.kept(id).flow.group.is_none();
    }

    /// Into its old place in line.
    fn put_back(&mut self, id: u64) {
        let item = self.item_mut(id);
        (item.state, item.delay) = (State::Pending, None);
        self.note_ready(id);
    }

    /// For an item that was not locked.
    fn requeue(&mut self, id: u64, due: Time) {
        self.forget_empty_line(due);
        self.schedule(id, due, Delay::Asked);
    }

    /// With nobody to overtake, an item that is due joins the line at the present time.
    fn forget_empty_line(&mut self, due: Time) {
        let is_in_line = |state| matches!(state, State::Pending | State::Locked);
        if due <= self.now.wall && !self.items.iter().rev().any(|item| is_in_line(item.state)) {
            self.end_of_line = self.now.wall;
        }
    }

    /// Makes the item wait for `due`, or puts it at the end of the line if that has come.
    fn schedule(&mut self, id: u64, due: Time, delay: Delay) {
        let place = if due > self.now.wall {
            (State::Deferred, due, Some(delay))
        } else {
            self.end_of_line = self.end_of_line.max(self.now.wall);
            self.note_ready(id);
            (State::Pending, self.end_of_line, None)
        };
        let item = self.item_mut(id);
        (item.state, item.ready, item.delay) = place;
    }

    fn due(&self, when: botq_protocol::When) -> Time {
        match when {
            botq_protocol::When::At(time) => time,
            botq_protocol::When::In(span) => self.now.wall + span,
        }
    }
}
