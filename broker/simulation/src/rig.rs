//! One real queue on a disk in memory, with the clock and the commits in the caller's hands.

use std::collections::VecDeque;
use std::sync::Arc;

use botq_engine::{Error, Job, Now, Order, Profile, Progress, Queue, RequestId};
use botq_protocol::admin::{ActionReport, Event, Verb};
use botq_protocol::{Settings, Span, Time};
use botq_store::key::Table;
use botq_store::{
    Budget, Disk, Flush, MemoryDisk, QueueStore, Reader, StoredQueue, recover_queues, row,
};

const NUMBER: u32 = 7;
/// 2027-01-01T00:00:00Z
const START: Time = Time(1_798_761_600_000);

pub struct Rig {
    pub queue: StoredQueue,
    pub disk: Arc<MemoryDisk>,
    pub now: Now,
    /// How often a page's rows were replaced.
    pub rewrites: u64,
    /// Those that are committed, oldest first. Numbering them is left to the real committer.
    pub events: Vec<Event>,
    in_flight: VecDeque<Flush>,
    cache: Budget,
    starts: u64,
}

/// Each start has randomness of its own.
fn seed(start: u64) -> [u8; 32] {
    std::array::from_fn(|index| start.to_le_bytes()[index % 8])
}

impl Rig {
    /// A new queue, already on disk.
    pub fn new(settings: Settings, cache_bytes: usize) -> Self {
        Self::named("work", settings, cache_bytes)
    }

    pub fn named(name: &str, settings: Settings, cache_bytes: usize) -> Self {
        let (disk, cache) = (Arc::new(MemoryDisk::default()), Budget::new(cache_bytes));
        let records = QueueStore::new(disk.clone(), NUMBER, Progress::default(), cache.clone());
        let profile = Profile::new(name.into(), settings, "admin".into(), START);
        let mut rig = Self {
            queue: Queue::create(NUMBER, profile, records, seed(0)),
            disk,
            now: Now { wall: START, steady: 0 },
            rewrites: 0,
            events: Vec::new(),
            in_flight: VecDeque::new(),
            cache,
            starts: 0,
        };
        rig.sync();
        rig
    }

    pub fn store(&mut self) -> &mut QueueStore {
        self.queue.storage().0
    }

    /// Reads what is committed.
    pub fn reader(&self) -> Reader {
        Reader::new(self.disk.clone(), NUMBER)
    }

    pub fn pass(&mut self, span: Span) {
        self.now = Now { wall: self.now.wall + span, steady: self.now.steady + span.0 };
        self.advance();
    }

    /// Sets the wall clock, in no time at all.
    pub fn step_clock(&mut self, millis: i64) {
        self.now.wall.0 += millis;
        self.advance();
    }

    /// Wakes the queue for as long as it asks to be woken at once.
    pub fn advance(&mut self) {
        for _ in 0..1000 {
            self.queue.advance(self.now).expect("no fault");
            if self.queue.next_wake(self.now) != Some(Span::ZERO) {
                return;
            }
        }
        panic!("the queue asks to be woken without end");
    }

    /// An operator's order for as many items, named by their ids.
    pub fn order(verb: Verb, items: usize) -> Order {
        Order {
            request: RequestId::Anonymous,
            verb,
            particulars: Default::default(),
            by: "operator".into(),
            comment: None,
            criteria: Default::default(),
            named: Some(items),
            dry_run: false,
        }
    }

    /// Takes a job that has all of its ids to its end.
    pub fn finish(&mut self, job: &mut Job) -> Result<ActionReport, Error> {
        while !job.tally().is_done {
            assert!(self.queue.act(job, self.now)?, "another retry is under way");
        }
        Ok(job.tally().report.clone())
    }

    /// Seals the changes so far. They are lost in a crash until they are committed.
    pub fn flush(&mut self) -> Option<u64> {
        let (store, progress) = self.queue.storage();
        let flush = store.flush(progress).expect("no fault")?;
        let drops_changes = |write: &botq_store::Write| {
            write.value.is_none() && write.key[0] == Table::Changes as u8
        };
        self.rewrites += u64::from(flush.writes.iter().any(drops_changes));
        self.in_flight.push_back(flush);
        self.in_flight.back().map(|flush| flush.number)
    }

    /// Puts the oldest flush on disk, without the queue knowing yet.
    pub fn commit(&mut self) -> Option<u64> {
        let Flush { number, mut writes } = self.in_flight.pop_front()?;
        for write in writes.extract_if(.., |write| write.key[0] == Table::Event as u8) {
            self.events.push(row::from_json(&write.value.expect("a row")).expect("an event"));
        }
        self.disk.commit(writes);
        Some(number)
    }

    /// Puts everything on disk, and tells the queue.
    pub fn sync(&mut self) {
        self.flush();
        while let Some(number) = self.commit() {
            self.store().mark_durable(number);
        }
    }

    /// Loses all that is not committed, and starts again after `downtime`.
    pub fn crash(&mut self, downtime: Span) {
        self.in_flight.clear();
        self.starts += 1;
        self.now = Now { wall: self.now.wall + downtime, steady: 0 };
        let disk: Arc<dyn Disk> = self.disk.clone();
        let queues = recover_queues(&disk, &self.cache, self.now, || seed(self.starts));
        self.queue = queues.expect("no fault").pop().expect("the queue is stored");
    }
}
