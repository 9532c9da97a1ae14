//! Group commit: the one thread that writes, and the only place where anything becomes durable.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use botq_engine::Fault;
use botq_protocol::Span;
use botq_protocol::admin::Percentiles;
use hdrhistogram::Histogram;

use crate::linger::Linger;
use crate::space::Gauge;
use crate::sync::channel::{self, Receiver, RecvTimeoutError, Sender};
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{Mutex, MutexGuard, OnceLock};
use crate::{Disk, Write};

/// A commit takes no further work past this size, so that the first in it are not kept waiting.
const COMMIT_BYTES: usize = 16 * 1024 * 1024;
/// How often the watchdog looks at the commit under way, and at the free space.
const TICK: Duration = Duration::from_millis(250);

type Done<T> = Box<dyn FnOnce(Result<T, Fault>) + Send>;

/// What the committing thread does to the disk.
pub(crate) trait Medium: Send + 'static {
    /// The last commit's number.
    fn commits(&self) -> u64;

    fn write_synced(&mut self, writes: &mut Vec<Write>) -> Result<(), Fault>;

    /// Records how far the synced writes have got.
    fn write_mark(&mut self) -> Result<(), Fault>;

    /// Only for a mark whose commit succeeded.
    fn sync_mark(&mut self) -> std::io::Result<()>;

    fn snapshot(&self) -> Arc<dyn Disk>;
}

enum Job {
    Commit(Vec<Write>, Done<()>),
    Snapshot(Done<Arc<dyn Disk>>),
    Stop,
}

/// Those who wait for the commit under way. Whoever takes them, the committer or the watchdog,
/// answers them.
#[derive(Default)]
struct Turn {
    committed: Vec<Done<()>>,
    readers: Vec<Done<Arc<dyn Disk>>>,
    is_stopping: bool,
    /// Counted, not timed, so that a process that was suspended does not blame the disk.
    ticks: u32,
}

/// How the committing thread ended.
pub(crate) enum Ending {
    Stopped,
    /// It is still inside a commit, and may never return.
    Hung,
}

#[derive(Debug, Clone, Copy)]
pub struct CommitStats {
    pub commits: u64,
    pub micros: Percentiles,
}

struct Shared {
    fault: OnceLock<Fault>,
    turn: Mutex<Option<Turn>>,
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
    /// A commit that takes longer than `timeout` is a fault.
    pub(crate) fn start(
        writer: impl Medium,
        gauge: Arc<Gauge>,
        timeout: Duration,
    ) -> std::io::Result<(Self, JoinHandle<Ending>)> {
        let (jobs, waiting) = channel::unbounded();
        let timings = Histogram::new(2).map_err(std::io::Error::other)?;
        let shared = Arc::new(Shared {
            fault: OnceLock::new(),
            turn: Mutex::default(),
            timings: Mutex::new((writer.commits(), timings)),
        });
        let (alive, ended) = channel::bounded::<()>(0);
        let (watched, to_refuse) = (shared.clone(), waiting.clone());
        let committer = Self { jobs, shared: shared.clone() };
        thread::Builder::new().name("botq-commit".into()).spawn(move || {
            let _alive = alive;
            shared.run(writer, &waiting);
        })?;
        let watchdog = thread::Builder::new()
            .name("botq-watchdog".into())
            .spawn(move || watched.watch(&ended, &to_refuse, &gauge, timeout))?;
        Ok((committer, watchdog))
    }

    /// Calls `done`, on the committing thread, once `writes` are on disk or never will be.
    pub fn commit(
        &self,
        writes: Vec<Write>,
        done: impl FnOnce(Result<(), Fault>) + Send + 'static,
    ) {
        self.send(Job::Commit(writes, Box::new(done)));
    }

    /// Blocks until `writes` are on disk.
    pub fn commit_and_wait(&self, writes: Vec<Write>) -> Result<(), Fault> {
        let (tell, told) = channel::bounded(1);
        self.commit(writes, move |outcome| drop(tell.send(outcome)));
        told.recv().unwrap_or_else(|_| Err(Fault("the store has stopped".into())))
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
        let (commits, timings) = &*lock(&self.shared.timings);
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
            if !fault.is_deposed() {
                tracing::error!("the store failed and takes no more writes: {fault}");
            }
            fault
        });
    }

    fn health(&self) -> Result<(), Fault> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    /// Never sleeps to fill a commit: whatever arrived during the last one makes up the next.
    fn run(&self, mut writer: impl Medium, jobs: &Receiver<Job>) {
        let (mut writes, mut turn) = (Vec::new(), Turn::default());
        let mut linger = Linger::default();
        while !turn.is_stopping
            && let Some(first) = next_job(jobs, &mut linger)
        {
            linger.busy(turn.gather(first, jobs, &mut writes));
            *lock(&self.turn) = Some(turn);
            let outcome = self.health().and_then(|()| self.commit(&mut writer, &mut writes));
            writes.clear();
            let Some(still_ours) = lock(&self.turn).take() else { return };
            turn = still_ours;
            if let Err(fault) = &outcome {
                self.fail(fault.clone());
            }
            turn.committed.drain(..).for_each(|done| done(outcome.clone()));
            turn.readers
                .drain(..)
                .for_each(|done| done(outcome.clone().map(|()| writer.snapshot())));
        }
        if self.health().is_ok()
            && let Err(error) = writer.sync_mark()
        {
            tracing::warn!("cannot sync the mark: {error}");
        }
    }

    fn commit(&self, writer: &mut impl Medium, writes: &mut Vec<Write>) -> Result<(), Fault> {
        if writes.is_empty() {
            return Ok(());
        }
        let started = Instant::now();
        writer.write_synced(writes)?;
        writer.write_mark()?;
        let (commits, timings) = &mut *lock(&self.timings);
        *commits = writer.commits();
        // It grows to fit, so this fails for no time that a commit could take.
        let _ = timings.record(started.elapsed().as_micros() as u64);
        Ok(())
    }

    /// fjall waits for ever for a disk that does not answer, or for a flush that has failed. The
    /// watchdog then takes the committer's place, and refuses all work.
    fn watch(
        &self,
        ended: &Receiver<()>,
        jobs: &Receiver<Job>,
        gauge: &Gauge,
        timeout: Duration,
    ) -> Ending {
        let mut turn = loop {
            if ended.recv_timeout(TICK) != Err(RecvTimeoutError::Timeout) {
                return Ending::Stopped;
            }
            let is_overdue = |turn: &mut Turn| {
                turn.ticks += 1;
                TICK * (turn.ticks - 1) >= timeout
            };
            if let Some(turn) = lock(&self.turn).take_if(is_overdue) {
                break turn;
            }
            gauge.measure();
        };
        let fault = Fault(format!(
            "a commit has not finished within {}; the disk hangs, or is full or failing",
            Span::from(timeout)
        ));
        self.fail(fault.clone());
        loop {
            turn.committed.drain(..).for_each(|done| done(Err(fault.clone())));
            turn.readers.drain(..).for_each(|done| done(Err(fault.clone())));
            match (!turn.is_stopping).then(|| jobs.recv()) {
                Some(Ok(first)) => _ = turn.gather(first, jobs, &mut Vec::new()),
                _ => return Ending::Hung,
            }
        }
    }
}

impl Turn {
    /// Takes all the work that there is, up to a commit's size, and gives its size in bytes.
    fn gather(&mut self, first: Job, jobs: &Receiver<Job>, writes: &mut Vec<Write>) -> usize {
        self.ticks = 0;
        let mut size = 0;
        for job in std::iter::once(first).chain(jobs.try_iter()) {
            match job {
                Job::Commit(more, done) => {
                    size += more.iter().map(Write::size).sum::<usize>();
                    writes.extend(more);
                    self.committed.push(done);
                }
                Job::Snapshot(done) => self.readers.push(done),
                Job::Stop => self.is_stopping = true,
            }
            if size >= COMMIT_BYTES {
                break;
            }
        }
        size
    }
}

fn next_job(jobs: &Receiver<Job>, linger: &mut Linger) -> Option<Job> {
    linger.idle();
    while jobs.is_empty() && linger.is_worthwhile() {
        thread::yield_now();
    }
    jobs.recv().ok()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
