//! The Rust client's worker, whose items are fetched and answered by Python's own threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use botq_client::{self as client, Error, Failed, Item, Locked, Outcome, Refusal, Summary};
use pyo3::prelude::*;
use tokio::sync::{Mutex as AsyncMutex, mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::action::Action;
use crate::connection::Connection;
use crate::error::OrRaise;
use crate::held::{Delivery, Held};
use crate::run::RunHandle;
use crate::runtime::{Local, runtime, wait};
use crate::time::Span;

/// One item's time in a handler. If it is dropped unanswered, the item fails.
pub struct Turn {
    pub item: Item,
    progress: Mutex<Progress>,
}

struct Progress {
    answer: Option<oneshot::Sender<Outcome>>,
    own: OwnOutcome,
}

/// What the handler has done to end the lock itself.
#[derive(Default)]
enum OwnOutcome {
    #[default]
    None,
    Tried,
    Taken(client::Action, client::Receipt),
}

impl Turn {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn settling(&self) {
        if let own @ OwnOutcome::None = &mut self.progress().own {
            *own = OwnOutcome::Tried;
        }
    }

    pub fn settled(&self, action: client::Action, receipt: client::Receipt) {
        self.progress().own = OwnOutcome::Taken(action, receipt);
    }

    fn finish(&self, verdict: client::Action) {
        let mut progress = self.progress();
        let outcome = match (std::mem::take(&mut progress.own), verdict) {
            (OwnOutcome::Taken(action, receipt), _) => Outcome::Settled(action, receipt),
            (_, client::Action::Fail(failure)) => failure.into(),
            (OwnOutcome::None, client::Action::Complete(completion)) => completion.into(),
            _ => Failed::system("the handler's own outcome did not go through").0.into(),
        };
        // Nobody listens once the worker is abandoned, and the lease then runs out.
        progress.answer.take().map(|answer| answer.send(outcome));
    }
}

struct Working {
    turns: AsyncMutex<mpsc::UnboundedReceiver<(Item, oneshot::Sender<Outcome>)>>,
    task: AsyncMutex<JoinHandle<Option<client::Result<Summary>>>>,
    stop: CancellationToken,
    abandon: CancellationToken,
    _abandon_when_dropped: DropGuard,
}

#[pyclass(frozen, module = "botq._native")]
pub struct Shift {
    connection: Py<Connection>,
    working: Local<Working>,
}

#[pymethods]
impl Shift {
    #[new]
    #[pyo3(signature = (connection, queues, *, concurrency, tags, steps, lease, drain, as_run, run))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        connection: Py<Connection>,
        queues: Vec<String>,
        concurrency: usize,
        tags: Option<String>,
        steps: Vec<String>,
        lease: Option<Span>,
        drain: bool,
        as_run: bool,
        run: Option<PyRef<'_, RunHandle>>,
    ) -> PyResult<Self> {
        let (first, others) =
            queues.split_first().ok_or_else(|| Refusal::invalid("name a queue")).or_raise()?;
        let (stop, abandon) = (CancellationToken::new(), CancellationToken::new());
        let worker = connection.get().0.get()?.worker(first);
        let worker = others.iter().fold(worker, client::Worker::queue);
        let worker = tags.into_iter().fold(worker, client::Worker::tags);
        let worker = steps.into_iter().fold(worker, client::Worker::step);
        let worker = lease.iter().fold(worker, |worker, lease| worker.lease(lease.0));
        let run = run.as_ref().map(|run| run.0.get()).transpose()?;
        let worker = run.into_iter().fold(worker, client::Worker::in_run);
        let worker = worker.concurrency(concurrency).drain(drain).as_run(as_run);
        let worker = worker.shutdown(stop.clone().cancelled_owned());

        let (sender, turns) = mpsc::unbounded_channel();
        let handler = async move |item| {
            let (answer, outcome) = oneshot::channel();
            _ = sender.send((item, answer));
            outcome.await.map_err(|_| Failed::system("the handler ended without an outcome"))
        };
        let (runtime, abandoned) = (runtime()?, abandon.clone());
        let task = runtime.spawn_blocking(move || {
            runtime.block_on(abandoned.run_until_cancelled(worker.run(handler)))
        });
        let _abandon_when_dropped = abandon.clone().drop_guard();
        let working = Working {
            turns: turns.into(),
            task: task.into(),
            stop,
            abandon,
            _abandon_when_dropped,
        };
        Ok(Self { connection, working: Local::new(working) })
    }

    /// Waits for an item. There is none once the worker has ended.
    fn next(&self, py: Python<'_>) -> PyResult<Option<Delivery>> {
        let Working { turns, stop, .. } = self.working.get()?;
        // Even if an item is ready: a signal that has come must stop the worker before it starts.
        py.check_signals()?;
        while let Some((item, answer)) = wait(py, async { Ok(turns.lock().await.recv().await) })? {
            if stop.is_cancelled() {
                _ = answer.send(Outcome::Release);
                continue;
            }
            let (queue, items) = (item.queue.clone(), vec![client::LockedItem::clone(&item)]);
            let progress = Progress { answer: Some(answer), own: OwnOutcome::None }.into();
            let (locked, turn) =
                (Locked { queue, items, ..Locked::default() }, Turn { item, progress });
            return Ok(Some(Delivery::new(self.connection.bind(py), locked, Some(turn))));
        }
        Ok(None)
    }

    /// Reports a completion or a failure, unless the handler has settled the item itself.
    fn finish(&self, item: &Held, verdict: &Action) -> PyResult<()> {
        item.turn.iter().try_for_each(|turn| turn.get().map(|turn| turn.finish(verdict.0.clone())))
    }

    /// Takes no further items, and ends once those in hand are answered.
    fn stop(&self) {
        self.working.here().inspect(|working| working.stop.cancel());
    }

    /// Ends at once, and renews no lease.
    fn abandon(&self) {
        self.stop();
        self.working.here().inspect(|working| working.abandon.cancel());
    }

    /// Waits for the end, once, and gives the summary as JSON.
    fn join(&self, py: Python<'_>) -> PyResult<String> {
        let task = &self.working.get()?.task;
        let summary = wait(py, async {
            (&mut *task.lock().await).await.ok().flatten().unwrap_or(Err(Error::Interrupted))
        })?;
        serde_json::to_string(&summary).map_err(|error| std::io::Error::from(error).into())
    }
}
