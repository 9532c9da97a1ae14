//! A queue, with a file for each kind of transition.

mod act;
mod add;
mod advance;
mod apply;
mod attach;
mod batches;
mod browse;
mod by_hand;
pub(crate) mod check;
mod conclude;
mod configure;
mod erase;
mod events;
mod feeds;
mod follow_up;
mod gate;
mod ingest;
mod limit;
mod load;
mod lock;
mod measure;
mod probe;
mod recover;
mod reprocess;
mod reserve;
mod retain;
mod retry;
mod runs;
mod scrub;
mod select;
mod settle;
mod steps;
mod succeed;
mod timeout;
mod upload;

use std::collections::BTreeSet;

use botq_protocol::admin::{Counts, EventType};
use botq_protocol::{Refusal, Time};
use rand::SeedableRng;
use rand::rngs::StdRng;

pub use browse::Stretch;
pub use conclude::Barred;
pub use events::EventTypes;
pub use feeds::no_source;
pub use lock::Ask;
pub use probe::{ItemError, Probe};
pub use select::Selector;

use self::advance::Rest;
use self::feeds::Feeds;
use self::follow_up::Post;
use self::measure::Figures;
use self::retain::Retention;
use self::retry::Retry;
use crate::answers::Answers;
use crate::batch::Batches;
use crate::index::{Census, FlowIndex, Keys, Leases, Waiting};
use crate::schema::Schema;
use crate::{
    Answer, Error, Fault, KeyHash, Now, Originals, PageCounts, Part, Place, Profile, Progress,
    Records, RequestId, Sheet,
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
    probe: Probe,
    errors: Vec<ItemError>,
    retention: Retention,
    retry: Option<Box<Retry>>,
    rest: Rest,
    answers: Answers,
    batches: Batches,
    flow: FlowIndex,
    originals: Originals,
    post: Post,
    feeds: Feeds,
    /// A stored schema that no longer compiles refuses all data, rather than letting any pass.
    schema: Result<Option<Box<Schema>>, Refusal>,
    /// Whether an outcome is being applied that may still add items.
    is_concluding: bool,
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
            schema: Schema::of(&profile.settings),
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
            probe: Probe::default(),
            errors: Vec::new(),
            retention: Retention::default(),
            retry: None,
            rest: Rest::default(),
            answers: Answers::default(),
            batches: Batches::default(),
            flow: FlowIndex::default(),
            originals: Originals::default(),
            post: Post::default(),
            feeds: Feeds::default(),
            is_concluding: false,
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
        self.feeds.save(&mut self.records);
        if std::mem::take(&mut self.figures.has_new_tallies) {
            self.records.put_sheet(&Sheet::Tallies(self.figures.tallies.clone()));
        }
        (&mut self.records, &self.progress)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            pending: self.waiting.ready() + self.waiting.parked(),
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
        is_open && !self.profile.paused && self.waiting.ready() > 0 && self.lock_room() > 0
    }

    /// Whether waiting locks are worth trying again since this was last asked.
    pub fn take_readied(&mut self) -> bool {
        std::mem::take(&mut self.readied)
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
        let is_alone =
            self.waiting.ready() + self.waiting.parked() == 0 && self.leases.first().is_none();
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
