//! The same client for programs without an async runtime.
//!
//! It keeps one background thread for the connection and for renewing leases. Like any blocking
//! call, none of this may be used from inside an async task.

use std::fs::File;
use std::ops::Deref;
use std::panic::resume_unwind;
use std::sync::Arc;

use botq_protocol::admin::{
    Export, ImportInfo, LogLevel, Operation, RunAdvice, RunFile, RunInfo, StartImport,
};
use botq_protocol::{
    Added, Attachments, Completion, Failure, Lock, Locked, NewItem, Receipt, Refusal, Settle,
    Settled, Span, Token, Update, When,
};
use bytes::Bytes;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::CancellationToken;

use crate::{Config, Error, Failed, Outcome, Result, Summary};

/// A blocking [`Client`](crate::Client). Clones share the connection, across threads too.
#[derive(Debug, Clone)]
pub struct Client {
    inner: crate::Client,
    runtime: Arc<Runtime>,
}

/// Declares methods that wait for the method of the same name on `$inner`.
macro_rules! blocking {
    ($inner:literal: $(fn $name:ident($($argument:ident: $type:ty),*) -> $reply:ty;)*) => {$(
        #[doc = concat!("See [`", stringify!($name), "`](", $inner, "::", stringify!($name), ").")]
        pub fn $name(&self, $($argument: $type),*) -> $reply {
            self.runtime.block_on(self.inner.$name($($argument),*))
        }
    )*};
}

impl Client {
    pub fn connect(config: Config) -> Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime
            .map_err(|error| Error::Config(format!("cannot start the client's thread: {error}")))?;
        let inner = runtime.block_on(crate::Client::connect(config))?;
        Ok(Self { inner, runtime: Arc::new(runtime) })
    }

    pub fn from_env() -> Result<Self> {
        Self::connect(Config::from_env()?)
    }

    /// See [`patient`](crate::Client::patient).
    #[must_use]
    pub fn patient(&self) -> Self {
        Self { inner: self.inner.patient(), ..self.clone() }
    }

    blocking! { "crate::Client":
        fn add(queue: impl Into<String>, item: NewItem) -> Result<Added>;
        fn add_many(queue: impl Into<String>, items: Vec<NewItem>) -> Result<Vec<Added>>;
        fn add_partial(queue: impl Into<String>, items: Vec<NewItem>) -> Result<Vec<Added>>;
        fn add_to_batch(queue: impl Into<String>, batch: u32, items: Vec<NewItem>) -> Result<Vec<Added>>;
        fn lock(lock: Lock) -> Result<Locked>;
        fn settle(settle: Settle) -> Result<Settled>;
        fn complete(token: Token) -> Result<Receipt>;
        fn complete_with(token: Token, completion: Completion) -> Result<Receipt>;
        fn complete_many(tokens: impl IntoIterator<Item = Token>)
            -> Result<Vec<Result<Receipt, Refusal>>>;
        fn fail(token: Token, failure: Failure) -> Result<Receipt>;
        fn defer(token: Token, until: impl Into<When>) -> Result<Receipt>;
        fn release(token: Token) -> Result<Receipt>;
        fn extend(token: Token, lease: Option<Span>) -> Result<Receipt>;
        fn update(token: Token, update: Update) -> Result<Receipt>;
        fn start(token: Token) -> Result<Receipt>;
        fn attach(token: Token, attachments: Attachments) -> Result<Receipt>;
        fn conclude(token: Token, outcome: impl Into<Outcome>) -> Result<Receipt>;
        fn ok_to_run(queue: Option<&str>) -> Result<RunAdvice>;
        fn close() -> ();
    }

    /// See [`call`](crate::Client::call).
    pub fn call<O: Operation>(&self, operation: O) -> Result<O::Reply> {
        self.runtime.block_on(self.inner.call(operation))
    }

    /// See [`import`](crate::Client::import).
    pub fn import(&self, start: StartImport, file: File) -> Result<ImportInfo> {
        self.runtime.block_on(self.inner.import(start, tokio::fs::File::from_std(file)))
    }

    /// See [`export`](crate::Client::export).
    pub fn export(&self, export: impl Export, output: File) -> Result<u64> {
        self.runtime.block_on(self.inner.export(export, tokio::fs::File::from_std(output)))
    }

    /// See [`start_run`](crate::Client::start_run). The run must not outlive the client.
    pub fn start_run(&self, queue: Option<&str>) -> Result<Run> {
        let inner = self.runtime.block_on(self.inner.start_run(queue))?;
        Ok(Run { inner, runtime: self.runtime.handle().clone() })
    }

    pub fn worker(&self, queue: impl Into<String>) -> Worker {
        Worker { inner: self.inner.worker(queue), runtime: self.runtime.clone() }
    }
}

/// A [`Worker`](crate::Worker) whose handlers each have a thread, and may block it.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    inner: crate::Worker,
    runtime: Arc<Runtime>,
}

macro_rules! options {
    ($($name:ident: $type:ty),*) => {$(
        #[doc = concat!("See [`", stringify!($name), "`](crate::Worker::", stringify!($name), ").")]
        pub fn $name(self, $name: $type) -> Self {
            Self { inner: self.inner.$name($name), ..self }
        }
    )*};
}

impl Worker {
    options! {
        queue: impl Into<String>, concurrency: usize, tags: impl Into<String>,
        lease: impl Into<Span>, drain: bool, as_run: bool, in_run: &crate::Run,
        step: impl Into<String>, prefetch: usize
    }

    /// Stops when `stop` is raised. The worker then leaves the process's signals alone.
    pub fn shutdown(self, stop: &Stop) -> Self {
        Self { inner: self.inner.shutdown(stop.0.clone().cancelled_owned()), ..self }
    }

    /// See [`run`](crate::Worker::run). Leases are renewed while handlers block.
    pub fn run<T: Into<Outcome>>(
        self,
        handler: impl Fn(Item) -> Result<T, Failed> + Send + Sync + 'static,
    ) -> Result<Summary> {
        let handler = Arc::new(handler);
        self.runtime.block_on(self.inner.run(async |inner| {
            let (handler, item) = (handler.clone(), Item { inner, runtime: Handle::current() });
            let handled = tokio::task::spawn_blocking(move || handler(item).map(T::into)).await;
            handled.unwrap_or_else(|error| match error.try_into_panic() {
                Ok(panic) => resume_unwind(panic),
                Err(_never_started) => Ok(Outcome::Release),
            })
        }))
    }
}

/// Tells workers to stop, from any thread.
#[derive(Debug, Clone, Default)]
pub struct Stop(CancellationToken);

impl Stop {
    pub fn raise(&self) {
        self.0.cancel();
    }
}

/// An [`Item`](crate::Item) whose calls block.
#[derive(Debug, Clone)]
pub struct Item {
    inner: crate::Item,
    runtime: Handle,
}

impl Item {
    blocking! { "crate::Item":
        fn checkpoint(status: impl Into<String>) -> Result<Receipt>;
        fn update(update: Update) -> Result<Receipt>;
        fn report(name: impl Into<String>, value: impl Into<String>) -> Result<Receipt>;
        fn signal(name: impl Into<String>, message: impl Into<String>) -> Result<Receipt>;
        fn file(name: impl Into<String>, data: impl Into<Bytes>) -> Result<Receipt>;
        fn lost() -> ();
    }

    /// The run that it counts for.
    pub fn run(&self) -> Option<Run> {
        Some(Run { inner: self.inner.run.clone()?, runtime: self.runtime.clone() })
    }
}

impl Deref for Item {
    type Target = crate::Item;

    fn deref(&self) -> &crate::Item {
        &self.inner
    }
}

/// A [`Run`](crate::Run) whose calls block.
#[derive(Debug, Clone)]
pub struct Run {
    inner: crate::Run,
    runtime: Handle,
}

impl Run {
    blocking! { "crate::Run":
        fn log(level: LogLevel, text: impl Into<String>) -> Result<()>;
        fn stop_requested() -> ();
        fn end() -> Result<RunInfo>;
        fn fail(error: impl Into<String>) -> Result<RunInfo>;
        fn needless() -> Result<()>;
    }

    /// See [`attach`](crate::Run::attach).
    pub fn attach(&self, name: &str, file: File) -> Result<RunFile> {
        self.runtime.block_on(self.inner.attach(name, tokio::fs::File::from_std(file)))
    }
}

impl Deref for Run {
    type Target = crate::Run;

    fn deref(&self) -> &crate::Run {
        &self.inner
    }
}
