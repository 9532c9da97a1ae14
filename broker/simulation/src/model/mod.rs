//! What a queue should do, said as plainly as possible: a list of items, searched in full for
//! every question. It knows the protocol's types, and nothing of the engine or the store.
//!
//! Where the queue is free to choose, as with tokens and jitter, the model checks the choice and
//! adopts it.

mod act;
mod add;
mod gate;
mod lock;
mod settle;
pub mod tags;
mod time;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use botq_protocol::admin::Counts;
use botq_protocol::{
    Added, Code, Failure, FailureKind, Headers, Priority, Receipt, Settings, Span, State, Time,
    Token,
};
use bytes::Bytes;
pub use gate::Gate;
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
    pub has_new_work: bool,
    now: Clock,
    /// Nothing joins the line before this time, even if the clock is set back.
    end_of_line: Time,
    adds: FirstAnswers<Added>,
    locks: FirstAnswers<Token>,
    settles: FirstAnswers<Result<Receipt, Code>>,
    acts: FirstAnswers<(u64, u64)>,
}

#[derive(Debug, Clone)]
pub struct ModelItem {
    pub state: State,
    pub data: Bytes,
    pub original_data: Bytes,
    pub key: Option<String>,
    pub tags: Vec<String>,
    pub label: Option<String>,
    pub headers: Headers,
    pub priority: Priority,
    pub status: Option<String>,
    pub attempts_used: u32,
    pub last_failure: Option<Failure>,
    pub result: Option<Bytes>,
    pub is_deleted: bool,
    is_erased: bool,
    attempt_limit: Option<u32>,
    /// Oldest first; the last is running if the item is locked.
    pub locks: Vec<ModelLock>,
    /// When it became ready, or will.
    ready: Time,
    /// Why it had to wait for `ready`, if it did.
    delay: Option<Delay>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Delay {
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
    token: Token,
    lease: Span,
    began: Clock,
    ends: Clock,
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
            has_new_work: false,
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
            self.has_new_work = true;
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

impl ModelItem {
    fn is_system_failure(&self) -> bool {
        let kind = self.last_failure.as_ref().map(|failure| failure.kind);
        (self.state, kind) == (State::Failed, Some(FailureKind::System))
    }

    fn running(&self) -> Option<&ModelLock> {
        self.locks.last().filter(|_| self.state == State::Locked)
    }

    fn is_on_last_attempt(&self, attempts: u32) -> bool {
        self.attempts_used + 1 >= self.attempt_limit.unwrap_or(attempts)
    }

    fn last_lock(&mut self) -> &mut ModelLock {
        self.locks.last_mut().expect("it has been locked")
    }

    /// Records how the last lock ended, once the item is where that leaves it.
    fn end_lock(&mut self, outcome: &'static str) -> Receipt {
        let until = (self.state == State::Deferred).then_some(self.ready);
        let receipt = Receipt { state: self.state, until };
        self.last_lock().ending = Some((outcome, receipt));
        self.attempts_used += u32::from(!self.last_lock().was_idle());
        receipt
    }

    /// Of the locks that used no attempt, the history need keep only the first and the last eight.
    pub fn is_folded(&self, lock: &ModelLock) -> bool {
        let idle = Vec::from_iter(self.locks.iter().filter(|lock| lock.was_idle()));
        let place = idle.iter().position(|other| other.token == lock.token);
        place.is_some_and(|place| place > 0 && place + 8 < idle.len())
    }
}

impl ModelLock {
    fn was_idle(&self) -> bool {
        matches!(self.ending, Some(("deferred" | "released" | "unlocked", _)))
    }
}
