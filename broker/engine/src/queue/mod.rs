//! A queue, with a file for each kind of transition.

mod act;
mod add;
mod advance;
mod batches;
mod browse;
mod check;
mod configure;
mod erase;
mod load;
mod lock;
mod measure;
mod recover;
mod reserve;
mod retain;
mod retry;
mod select;
mod settle;
mod upload;

use botq_protocol::admin::Counts;
use botq_protocol::{State, Time};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub use browse::Stretch;
pub use lock::Ask;
pub use select::Selector;

use self::advance::Rest;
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
}

impl<R: Records> Queue<R> {
    /// A new queue. `seed` decides its tokens, so outside tests it must be secret.
    pub fn create(number: u32, profile: Profile, mut records: R, seed: [u8; 32]) -> Self {
        records.put_profile(&profile);
        Self::resume(number, profile, Progress::default(), records, seed)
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
        let Waiting { ready, deferred, retrying, .. } = &self.waiting;
        Counts {
            pending: ready.len(),
            deferred: deferred.len() + retrying.len(),
            ..self.census.totals()
        }
    }

    /// The pages from `first` on that hold items, with their counts by stored state.
    pub fn pages_from(&self, first: u64) -> impl Iterator<Item = (u64, PageCounts)> {
        self.census.pages_from(first)
    }

    pub fn oldest_pending(&self) -> Option<Time> {
        self.waiting.oldest_ready()
    }

    pub fn next_due(&self) -> Option<Time> {
        self.waiting.next_due()
    }

    /// Whether a lock with no filter would get an item.
    pub fn has_work(&self) -> bool {
        !self.profile.paused && !self.waiting.ready.is_empty()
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
        let page = page_of(id);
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
        self.batches.enter(id, item, before, now);
        self.readied |= self.waiting.enter(id, item, now.wall);
        self.figures.held_since += held_since(item);
        if before == Some(State::Locked) && item.hold.is_none() {
            self.leases.remove(id);
        }
        if let Some(keep) = self.profile.settings.keep(item.stored_state()) {
            self.retention.expect(item.moved + keep);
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
        let is_alone = self.waiting.ready.is_empty() && self.leases.first().is_none();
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

#[inline]
fn held_since(item: &Item) -> i128 {
    item.hold.map_or(0, |hold| hold.since.0.into())
}
