//! A queue, with a file for each kind of transition.

mod act;
mod add;
mod advance;
mod batches;
mod browse;
mod check;
mod configure;
mod erase;
mod events;
mod gate;
mod load;
mod lock;
mod measure;
mod recover;
mod reserve;
mod retain;
mod retry;
mod runs;
mod select;
mod settle;
mod upload;

use std::collections::BTreeSet;

use botq_protocol::admin::{Counts, EventType};
use botq_protocol::{State, Time};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub use browse::Stretch;
pub use events::EventTypes;
pub use lock::Ask;
pub use select::Selector;

use self::advance::Rest;
use self::gate::Signal;
use self::measure::Figures;
use self::retain::Retention;
use self::retry::Retry;
use crate::answers::Answers;
use crate::batch::Batches;
use crate::index::{Census, Keys, Leases, Waiting};
use crate::{
    Answer, Arrival, Change, Error, Fault, Item, KeyHash, Now, PageCounts, Part, Place, Profile,
    Progress, Records, RequestId, page_of,
};

pub struct Queue<R> {
    number: u32,
    profile: Profile,
    progress: Progress,
    records: R,
    waiting: Waiting,
    leases: Leases,
    /// (run, id) of the locks that belong to a run.
    held_by_runs: BTreeSet<(u64, u64)>,
    keys: Keys,
    /// Keys that items have lost, which the index has until they are tidied.
    lost_keys: Vec<(u64, KeyHash)>,
    census: Census,
    figures: Figures,
    retention: Retention,
    retry: Option<Box<Retry>>,
    rest: Rest,
    answers: Answers,
    batches: Batches,
    random: StdRng,
    /// Whether a lock that found nothing might now find something.
    readied: bool,
    /// How many items have failed with kind `system`, and are unresolved.
    system_failures: u64,
    /// Whether the gate is closed, but lets the next lock have one item.
    is_trial_due: bool,
    subscribed: EventTypes,
    /// On the steady clock.
    last_drained: Option<u64>,
}

impl<R: Records> Queue<R> {
    /// A new queue. `seed` decides its tokens, so outside tests it must be secret.
    pub fn create(number: u32, profile: Profile, mut records: R, seed: [u8; 32]) -> Self {
        records.put_profile(&profile);
        let mut queue = Self::resume(number, profile, Progress::default(), records, seed);
        let Profile { created, created_by, .. } = queue.profile.clone();
        queue.announce(queue.own_event(EventType::QueueCreated, created).by(created_by));
        queue
    }

    /// A stored queue, to be given its pages and answers by the `restore_` calls before any command.
    pub fn resume(
        number: u32,
        profile: Profile,
        progress: Progress,
        records: R,
        seed: [u8; 32],
    ) -> Self {
        let mut queue = Self {
            number,
            profile,
            progress,
            records,
            waiting: Waiting::default(),
            leases: Leases::default(),
            held_by_runs: BTreeSet::new(),
            keys: Keys::default(),
            lost_keys: Vec::new(),
            census: Census::default(),
            figures: Figures::default(),
            retention: Retention::default(),
            retry: None,
            rest: Rest::default(),
            answers: Answers::default(),
            batches: Batches::default(),
            random: StdRng::from_seed(seed),
            readied: false,
            system_failures: 0,
            is_trial_due: false,
            subscribed: EventTypes::default(),
            last_drained: None,
        };
        queue.plan_retention();
        queue
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The records, and the progress that must be stored in the same commit as their writes.
    pub fn storage(&mut self) -> (&mut R, &Progress) {
        self.batches.save(&mut self.records);
        (&mut self.records, &self.progress)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            pending: self.waiting.ready(),
            deferred: self.waiting.later(),
            ..self.census.totals()
        }
    }

    /// The pages from `first` on that hold items, with their counts by stored state.
    pub fn pages_from(&self, first: u64) -> impl Iterator<Item = (u64, PageCounts)> {
        self.census.pages_from(first)
    }

    pub fn oldest_pending(&self) -> Option<Time> {
        self.waiting.all().oldest_ready()
    }

    pub fn next_due(&self) -> Option<Time> {
        self.waiting.next_due()
    }

    /// Whether a lock with no filter and every label would get an item.
    pub fn has_work(&self) -> bool {
        let is_open = self.progress.stop.is_none() || self.is_trial_due;
        is_open && !self.profile.paused && self.waiting.ready() > 0
    }

    /// Whether waiting locks are worth trying again since this was last asked.
    pub fn take_readied(&mut self) -> bool {
        std::mem::take(&mut self.readied)
    }

    /// The one way in which an item changes or is deleted: the record and the indexes move together.
    fn apply(&mut self, id: u64, change: Change, now: Now) -> Result<(), Fault> {
        self.make_room_for_measures(now.wall);
        if let Some(failure) = change.failure() {
            self.group_failure(&failure, now.wall);
        }
        if let (Some(_), Change::Added(Arrival { key: Some(key), .. })) = (&self.retry, &change) {
            self.note_key_taken(id, key)?;
        }
        if !self.subscribed.is_empty() {
            self.announce_change(id, &change)?;
        }
        let (page, signal) = (page_of(id), Signal::of(&change));
        let old = match change {
            Change::Added(_) => None,
            _ => Some(self.records.indexed_item(id)?),
        };
        self.progress.recent.observe(old, &change);
        let (before, batch) = (old.map(Item::stored_state), old.and_then(|old| old.batch));
        if let Some(old) = old {
            self.waiting.leave(id, old);
            self.batches.leave(old);
            self.figures.held_since -= held_since(old);
            self.system_failures -= u64::from(old.is_system_failure());
            if let Some(run) = run_of(old) {
                self.held_by_runs.remove(&(run, id));
                self.progress.count_for_run(run, &change);
            }
            if change.ends_key() {
                self.lost_keys.extend(old.key.as_deref().map(|key| (page, KeyHash::of(key))));
            }
        }
        let item = self.records.record(id, change)?;
        self.census.shift(page, before, item);
        let Some(item) = item else {
            self.note_deleted_from(batch, now);
            return Ok(());
        };
        let finished_batch = self.batches.enter(id, item, before, now);
        self.readied |= self.waiting.enter(id, item, now.wall);
        self.figures.held_since += held_since(item);
        self.held_by_runs.extend(run_of(item).map(|run| (run, id)));
        let (after, is_system_failure) = (item.stored_state(), item.is_system_failure());
        self.system_failures += u64::from(is_system_failure);
        if before == Some(State::Locked) && item.hold.is_none() {
            self.leases.remove(id);
        }
        if let Some(keep) = self.profile.settings.keep(after) {
            self.retention.expect(item.moved + keep);
        }
        if let Some(signal) = signal {
            self.heed(signal, id, is_system_failure, now);
        }
        if let Some(number) = finished_batch {
            self.announce_batch(EventType::BatchFinished, number, None, now);
        }
        if before.is_some_and(is_work) && !is_work(after) {
            self.announce_if_drained(now);
        }
        Ok(())
    }

    /// Takes lost keys from the index, unless a neighbour on the page has the same.
    fn tidy_keys(&mut self) -> Result<(), Fault> {
        for lost in std::mem::take(&mut self.lost_keys).chunk_by(|one, other| one.0 == other.0) {
            let page = lost[0].0;
            lost.iter().for_each(|&(_, hash)| self.keys.remove(hash, page));
            let kept = self.records.page(page)?.iter().flatten().flat_map(|item| &item.key);
            kept.for_each(|key| self.keys.insert(KeyHash::of(key), page));
        }
        Ok(())
    }

    /// Where an item goes that is to be ready at `due`, or now.
    fn place_from(&mut self, due: Option<Time>, now: Now) -> Place {
        if let Some(due) = due.filter(|&due| due > now.wall) {
            return Place::Deferred(due);
        }
        // With nobody to overtake, a time from a clock that was once far ahead can be forgotten.
        let is_alone = self.waiting.ready() == 0 && self.leases.first().is_none();
        if is_alone || now.wall > self.progress.last_ready {
            self.progress.last_ready = now.wall;
        }
        Place::Pending(self.progress.last_ready)
    }

    fn recall(
        &mut self,
        request: RequestId,
        part: Part,
        now: Now,
    ) -> Result<Option<Answer>, Error> {
        self.answers.recall(request, part, &self.progress, &mut self.records, now.wall)
    }

    fn keep(&mut self, request: RequestId, answer: Answer, now: Now) {
        self.answers.keep(request, answer, &mut self.progress, &mut self.records, now.wall);
    }
}

/// Whether an item in this state is for bots to finish.
#[inline]
fn is_work(state: State) -> bool {
    matches!(state, State::Pending | State::Deferred | State::Locked)
}

#[inline]
fn run_of(item: &Item) -> Option<u64> {
    item.hold?.run
}

#[inline]
fn held_since(item: &Item) -> i128 {
    item.hold.map_or(0, |hold| hold.since.0.into())
}
