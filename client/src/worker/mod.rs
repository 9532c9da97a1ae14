//! A loop that locks items, hands each to a handler, and reports what came of it.

mod item;
mod leases;
mod outcome;
mod report;
mod shift;

use botq_protocol::{Lock, Refusal, Span};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt};

pub use item::Item;
pub use outcome::{Failed, Outcome};
pub use report::Summary;

use crate::{Client, Error, Result, Run, StopSignals};

/// Made by [`Client::worker`], and started with [`run`](Self::run).
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    client: Client,
    lock: Lock,
    concurrency: usize,
    prefetch: usize,
    drain: bool,
    shutdown: Option<BoxFuture<'static, ()>>,
    as_run: bool,
    run: Option<Run>,
}

impl Worker {
    pub(crate) fn new(client: Client, queue: String) -> Self {
        let lock = Lock::new(queue).lease(shift::DEFAULT_LEASE);
        Self {
            client,
            lock,
            concurrency: 1,
            prefetch: 0,
            drain: false,
            shutdown: None,
            as_run: false,
            run: None,
        }
    }

    /// Works on this queue too. The queues' priorities decide between them.
    pub fn queue(mut self, queue: impl Into<String>) -> Self {
        self.lock.queues.push(queue.into());
        self
    }

    /// How many items are handled at a time; 1 by default.
    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.concurrency = concurrency;
        self
    }

    /// How many further items are held ready; none by default. They are reservations, and each is
    /// started as its handler is, so those that were only fetched lose no attempt in a crash.
    pub fn prefetch(mut self, count: usize) -> Self {
        (self.prefetch, self.lock.reserve) = (count, count > 0);
        self
    }

    fn slots(&self) -> usize {
        self.concurrency.saturating_add(self.prefetch)
    }

    /// Takes only items that match a tag filter, such as `urgent; -region:*`.
    pub fn tags(mut self, filter: impl Into<String>) -> Self {
        self.lock = self.lock.tags(filter);
        self
    }

    /// Takes only items at this step, or at any other that is named in this way.
    pub fn step(mut self, step: impl Into<String>) -> Self {
        self.lock = self.lock.step(step);
        self
    }

    /// How soon the items return if this process dies; 60 s by default. Renewed while they run.
    pub fn lease(mut self, lease: impl Into<Span>) -> Self {
        self.lock = self.lock.lease(lease);
        self
    }

    /// Ends once nothing is pending or awaits a retry, and with [`Error::Halted`] if the queue is
    /// paused or stopped.
    pub fn drain(mut self, drain: bool) -> Self {
        self.drain = drain;
        self
    }

    /// Stops when `shutdown` finishes. The worker then leaves the process's signals alone.
    pub fn shutdown(mut self, shutdown: impl Future<Output = ()> + Send + 'static) -> Self {
        self.shutdown = Some(Box::pin(shutdown));
        self
    }

    /// Records the work as a run, which the worker starts and ends, and which an operator can ask
    /// to stop. A draining one that finds nothing removes its run. In a program that an agent has
    /// started, a worker does this by itself.
    pub fn as_run(mut self, as_run: bool) -> Self {
        self.as_run = as_run;
        self
    }

    /// Takes part in a run that the caller has started, and will end.
    pub fn in_run(mut self, run: &Run) -> Self {
        self.run = Some(run.clone());
        self
    }

    /// Works until it is drained or told to stop, by default with Ctrl-C or SIGTERM. Stopping
    /// waits for running handlers, unless a second signal comes.
    ///
    /// `Ok(())` completes the item, and an [`Outcome`] says more. An error or a panic fails it.
    /// Handlers share this future's task, so they may borrow, and must not block: hand such work
    /// to `tokio::task::spawn_blocking`, or use [`blocking`](crate::blocking).
    pub async fn run<T: Into<Outcome>>(
        mut self,
        handler: impl AsyncFn(Item) -> Result<T, Failed>,
    ) -> Result<Summary> {
        if self.concurrency == 0 {
            return Err(Refusal::invalid("a worker's concurrency must be at least 1").into());
        }
        let stops = match self.shutdown.take() {
            Some(shutdown) => stream::once(shutdown).boxed(),
            None => {
                let deaf = |error| Error::Config(format!("cannot listen for signals: {error}"));
                let next = async |mut signals: StopSignals| Some((signals.next().await, signals));
                stream::unfold(StopSignals::listen().map_err(deaf)?, next).boxed()
            }
        };
        let mut own_run = None;
        if self.run.is_none() && (self.as_run || Run::requested()?.is_some()) {
            own_run = Some(self.client.start_run(Some(&self.lock.queues[0])).await?);
            self.run.clone_from(&own_run);
        }
        self.lock.run = self.run.as_ref().map(Run::id);
        let drain = self.drain;
        let worked = shift::work(self, stops, |item| outcome::of(&handler, item)).await;
        match own_run {
            Some(run) => run.conclude(worked, drain).await,
            None => worked,
        }
    }
}
