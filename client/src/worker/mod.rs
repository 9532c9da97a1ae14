//! A loop that locks items, hands each to a handler, and reports what came of it.

mod item;
mod leases;
mod outcome;
mod report;
mod shift;
mod signals;

use botq_protocol::{Lock, Refusal, Span};
use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt};

pub use item::Item;
pub use outcome::{Failed, Outcome};
pub use report::Summary;

use crate::{Client, Error, Result};

/// Made by [`Client::worker`], and started with [`run`](Self::run).
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    client: Client,
    lock: Lock,
    concurrency: usize,
    drain: bool,
    shutdown: Option<BoxFuture<'static, ()>>,
}

impl Worker {
    pub(crate) fn new(client: Client, queue: String) -> Self {
        let lock = Lock::new(queue).lease(shift::DEFAULT_LEASE);
        Self { client, lock, concurrency: 1, drain: false, shutdown: None }
    }

    /// Works on this queue too. The queues' priorities decide between them.
    pub fn queue(mut self, queue: impl Into<String>) -> Self {
        self.lock.queues.push(queue.into());
        self
    }

    /// How many items are handled at a time; 1 by default. No more than this are ever locked.
    pub fn concurrency(mut self, concurrency: usize) -> Self {
        self.concurrency = concurrency;
        self
    }

    /// Takes only items that match a tag filter, such as `urgent; -region:*`.
    pub fn tags(mut self, filter: impl Into<String>) -> Self {
        self.lock = self.lock.tags(filter);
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
            None => signals::stops()
                .map_err(|error| Error::Config(format!("cannot listen for signals: {error}")))?,
        };
        shift::work(self, stops, |item| outcome::of(&handler, item)).await
    }
}
