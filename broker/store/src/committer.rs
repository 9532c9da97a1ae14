//! Group commit: the one thread that writes, and the only place where anything becomes durable.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::JoinHandle;
use std::time::Instant;

use botq_engine::Fault;
use botq_protocol::admin::Percentiles;
use crossbeam::channel::{self, Receiver, Sender};
use fjall::PersistMode;
use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::disk::{Fjall, fault};
use crate::key::Table;
use crate::{Disk, Linger, Write, row};

/// A commit takes no further work past this size, so that the first in it are not kept waiting.
const COMMIT_BYTES: usize = 16 * 1024 * 1024;

type Done<T> = Box<dyn FnOnce(Result<T, Fault>) + Send>;

enum Job {
    Commit(Vec<Write>, Done<()>),
    Snapshot(Done<Arc<dyn Disk>>),
    Stop,
}

/// Stored with every commit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// Rises with each start, so that a writer that has been replaced can be told from its successor.
    pub epoch: u64,
    /// Counts commits without gaps, across epochs.
    pub number: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct CommitStats {
    pub commits: u64,
    pub micros: Percentiles,
}

struct Shared {
    fault: OnceLock<Fault>,
    /// The last commit's number, and how long commits took.
    timings: Mutex<(u64, Histogram<u64>)>,
}

/// A handle on the committing thread. Work is committed in the order in which it is handed over.
#[derive(Clone)]
pub struct Committer {
    jobs: Sender<Job>,
    shared: Arc<Shared>,
}

impl Committer {
    pub(crate) fn start(
        database: fjall::Database,
        keyspace: fjall::Keyspace,
        last: Position,
    ) -> std::io::Result<(Self, JoinHandle<()>)> {
        let (jobs, waiting) = channel::unbounded();
        let timings = Histogram::new(2).map_err(std::io::Error::other)?;
        let shared = Arc::new(Shared {
            fault: OnceLock::new(),
            timings: Mutex::new((last.number, timings)),
        });
        let position = Position { epoch: last.epoch + 1, ..last };
        let writer = Writer { database, keyspace, position, shared: shared.clone() };
        let thread = std::thread::Builder::new()
            .name("botq-commit".into())
            .spawn(move || writer.run(&waiting))?;
        Ok((Self { jobs, shared }, thread))
    }

    /// Calls `done`, on the committing thread, once `writes` are on disk or never will be.
    pub fn commit(
        &self,
        writes: Vec<Write>,
        done: impl FnOnce(Result<(), Fault>) + Send + 'static,
    ) {
        self.send(Job::Commit(writes, Box::new(done)));
    }

    /// Calls `done` with a view that has all work handed over before. It is taken between
    /// commits, because one taken during a commit could hold half of it.
    pub fn snapshot(&self, done: impl FnOnce(Result<Arc<dyn Disk>, Fault>) + Send + 'static) {
        self.send(Job::Snapshot(Box::new(done)));
    }

    pub(crate) fn stop(&self) {
        self.send(Job::Stop);
    }

    fn send(&self, job: Job) {
        // After a stop the job is dropped, and with it whatever would have carried its answer.
        let _ = self.jobs.send(job);
    }

    /// Why nothing more is written, if that is so.
    pub fn fault(&self) -> Option<&Fault> {
        self.shared.fault.get()
    }

    /// Stops all writes for good: after a failed write or read, memory and disk may disagree.
    pub fn fail(&self, fault: Fault) {
        self.shared.fail(fault);
    }

    pub fn stats(&self) -> CommitStats {
        let (commits, timings) =
            &*self.shared.timings.lock().unwrap_or_else(PoisonError::into_inner);
        let at = |quantile| timings.value_at_quantile(quantile);
        CommitStats {
            commits: *commits,
            micros: Percentiles { p50: at(0.5), p99: at(0.99), max: timings.max() },
        }
    }
}

impl Shared {
    fn fail(&self, fault: Fault) {
        self.fault.get_or_init(|| {
            tracing::error!("the store failed and takes no more writes: {fault}");
            fault
        });
    }

    fn health(&self) -> Result<(), Fault> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }
}

struct Writer {
    database: fjall::Database,
    keyspace: fjall::Keyspace,
    position: Position,
    shared: Arc<Shared>,
}

impl Writer {
    /// Never sleeps to fill a commit: whatever arrived during the last one makes up the next.
    fn run(mut self, jobs: &Receiver<Job>) {
        let (mut writes, mut committed, mut readers) = (Vec::new(), Vec::new(), Vec::new());
        let (mut is_stopping, mut linger) = (false, Linger::default());
        while !is_stopping && let Some(first) = next_job(jobs, &mut linger) {
            let mut size = 0;
            for job in std::iter::once(first).chain(jobs.try_iter()) {
                match job {
                    Job::Commit(more, done) => {
                        size += more.iter().map(Write::size).sum::<usize>();
                        writes.extend(more);
                        committed.push(done);
                    }
                    Job::Snapshot(done) => readers.push(done),
                    Job::Stop => is_stopping = true,
                }
                if size >= COMMIT_BYTES {
                    break;
                }
            }
            let outcome = self.shared.health().and_then(|()| self.commit(&mut writes));
            writes.clear();
            if let Err(fault) = &outcome {
                self.shared.fail(fault.clone());
            }
            committed.drain(..).for_each(|done| done(outcome.clone()));
            readers.drain(..).for_each(|done| done(outcome.clone().map(|()| self.snapshot())));
        }
    }

    fn commit(&mut self, writes: &mut Vec<Write>) -> Result<(), Fault> {
        if writes.is_empty() {
            return Ok(());
        }
        let started = Instant::now();
        self.position.number += 1;
        writes.push(Write::put(Table::Commit.key(&[]), row::compact(&self.position)));
        // All of a batch has one sequence number, so only a key's last write may go in.
        writes.reverse();
        writes.sort_by(|one, other| one.key.cmp(&other.key));
        writes.dedup_by(|one, other| one.key == other.key);

        let mut batch = self.database.batch().durability(Some(PersistMode::SyncData));
        for Write { key, value } in writes.drain(..) {
            match value {
                Some(value) => batch.insert(&self.keyspace, key, value),
                None => batch.remove(&self.keyspace, key),
            }
        }
        batch.commit().map_err(fault)?;

        let (commits, timings) =
            &mut *self.shared.timings.lock().unwrap_or_else(PoisonError::into_inner);
        *commits = self.position.number;
        // It grows to fit, so this fails for no time that a commit could take.
        let _ = timings.record(started.elapsed().as_micros() as u64);
        Ok(())
    }

    fn snapshot(&self) -> Arc<dyn Disk> {
        Arc::new(Fjall {
            keyspace: self.keyspace.clone(),
            snapshot: Some(self.database.snapshot()),
        })
    }
}

fn next_job(jobs: &Receiver<Job>, linger: &mut Linger) -> Option<Job> {
    linger.idle();
    while jobs.is_empty() && linger.is_worthwhile() {
        std::thread::yield_now();
    }
    jobs.recv().ok().inspect(|_| linger.busy())
}
