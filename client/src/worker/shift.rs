//! A worker from its start to its end.
//!
//! There are `concurrency` and `prefetch` slots. Each is free, promised to a lock under way, or taken
//! by an item until its outcome is answered, so only a reservation ever waits for a handler.

use std::collections::VecDeque;
use std::time::Duration;

use botq_protocol::EmptyReason::{Deferred, Disabled, Empty, NoMatch, Paused, Stopped};
use botq_protocol::{Action, Lock, Locked, Span, Token, limits};
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::{BoxStream, FuturesUnordered};
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::leases::Leases;
use super::report::{self, Report};
use super::{Item, Outcome, Summary, Worker};
use crate::connection::action_bytes;
use crate::{Error, Result, Run};

pub(super) const DEFAULT_LEASE: Span = Span::seconds(60);
/// The broker keeps this client's later answers while a lock waits, so waits are not long.
const WAIT: Span = Span::seconds(30);
/// Short, since nothing wakes a wait when another bot takes the last retry.
const DRAIN_WAIT: Span = Span::seconds(1);
/// The least time between empty locks, should the broker answer without waiting.
const EMPTY_PAUSE: Duration = Duration::from_millis(100);
/// Outcomes that are ready together share a call up to this size; a larger one goes alone.
const REPORT_BYTES: usize = 1024 * 1024;

enum Event {
    Fetched(Result<Locked>),
    Reported(Report),
}

/// The one lock under way that may wait.
struct Fetch {
    slots: usize,
    begins: Instant,
    stop: CancellationToken,
}

struct Shift {
    worker: Worker,
    leases: Leases,
    free: usize,
    /// Given to a handler, with no answer to their outcome yet.
    under_way: usize,
    /// Locked, and waiting for a handler.
    fetched: VecDeque<Item>,
    /// Handled, and about to be reported.
    finished: VecDeque<(Token, Action)>,
    calls: FuturesUnordered<BoxFuture<'static, Event>>,
    fetch: Option<Fetch>,
    /// When the next lock may be sent, if the last one found nothing.
    pause: Option<Instant>,
    stopping: bool,
    error: Option<Error>,
    summary: Summary,
}

pub(super) async fn work<F: Future<Output = Outcome>>(
    worker: Worker,
    stops: BoxStream<'static, ()>,
    handle: impl Fn(Item) -> F,
) -> Result<Summary> {
    let run = worker.run.clone();
    let asked_to_stop = OptionFuture::from(run.as_ref().map(Run::stop_requested)).fuse();
    let mut asked_to_stop = std::pin::pin!(asked_to_stop);
    let mut shift = Shift::new(worker);
    let mut running = FuturesUnordered::new();
    let mut told_to_stop = false;
    let mut stops = stops.fuse();
    loop {
        while shift.has_room()
            && let Some(item) = shift.fetched.pop_front()
        {
            let token = item.token;
            shift.under_way += 1;
            running.push(handle(item).map(move |outcome| (token, outcome)));
        }
        shift.make_calls();
        if running.is_empty() && shift.calls.is_empty() {
            // A run that is asked to stop is refused items before it has heard why.
            if let (Some(Error::Halted(Disabled)), Some(run)) = (&shift.error, &run)
                && run.must_stop().await
            {
                shift.error = None;
            }
            return shift.error.take().map_or(Ok(shift.summary), Err);
        }
        tokio::select! {
            biased;
            Some(()) = stops.next() => {
                if std::mem::replace(&mut told_to_stop, true) {
                    return Err(Error::Interrupted);
                }
                shift.stop();
            }
            Some(()) = &mut asked_to_stop => shift.stop(),
            Some(event) = shift.calls.next() => shift.take(event),
            Some(first) = running.next() => {
                let others = std::iter::from_fn(|| running.next().now_or_never().flatten());
                for (token, outcome) in std::iter::once(first).chain(others) {
                    shift.finish(token, outcome)?;
                }
            }
        }
    }
}

impl Shift {
    fn new(worker: Worker) -> Self {
        Self {
            leases: Leases::new(worker.client.clone(), worker.lock.lease.unwrap_or(DEFAULT_LEASE)),
            free: worker.slots(),
            under_way: 0,
            worker,
            fetched: VecDeque::new(),
            finished: VecDeque::new(),
            calls: FuturesUnordered::new(),
            fetch: None,
            pause: None,
            stopping: false,
            error: None,
            summary: Summary::default(),
        }
    }

    fn stop(&mut self) {
        self.stopping = true;
        self.fetch.iter().for_each(|fetch| fetch.stop.cancel());
        for item in self.fetched.drain(..) {
            self.leases.forget(item.token);
            self.finished.push_back((item.token, Action::Release));
        }
    }

    /// An item whose outcome is unanswered still counts, so that the next cannot take it along in a
    /// crash.
    fn has_room(&self) -> bool {
        self.under_way < self.worker.concurrency
    }

    fn give_up(&mut self, error: Error) {
        self.error.get_or_insert(error);
        self.stop();
    }

    fn finish(&mut self, token: Token, outcome: Outcome) -> Result<()> {
        self.leases.forget(token);
        if let Outcome::Settled(action, receipt) = outcome {
            self.free += 1;
            self.under_way = self.under_way.saturating_sub(1);
            return self.summary.count(&action, Ok(receipt));
        }
        self.finished.push_back((token, outcome.into()));
        Ok(())
    }

    fn make_calls(&mut self) {
        while !self.finished.is_empty() {
            self.report();
        }
        if self.free == 0 || self.stopping {
            return;
        }
        match &self.fetch {
            None => self.fetch(),
            // The last handler has finished, so the queue may be drained: ask afresh.
            Some(fetch) if self.worker.drain && self.is_all(fetch.slots + self.free) => {
                fetch.stop.cancel();
            }
            Some(_) => {}
        }
    }

    fn is_all(&self, slots: usize) -> bool {
        slots == self.worker.slots()
    }

    fn lock(&self, slots: usize) -> Lock {
        self.worker.lock.clone().max(slots.min(limits::ITEMS_PER_CALL) as u32)
    }

    fn fetch(&mut self) {
        let wait = match (self.worker.drain, self.pause) {
            (false, _) => WAIT,
            (true, Some(_)) => DRAIN_WAIT,
            // Not zero, since only a wait can be stopped during an outage.
            (true, None) => Span::millis(1),
        };
        let (slots, now) = (std::mem::take(&mut self.free), Instant::now());
        let (lock, client) = (self.lock(slots).wait(wait), self.worker.client.clone());
        let (begins, stop) = (self.pause.take().unwrap_or(now).max(now), CancellationToken::new());
        self.fetch = Some(Fetch { slots, begins, stop: stop.clone() });
        self.calls.push(Box::pin(async move {
            if begins > now && stop.run_until_cancelled(sleep_until(begins)).await.is_none() {
                return Event::Fetched(Ok(Locked::default()));
            }
            Event::Fetched(client.lock_until(lock, stop.cancelled()).await)
        }));
    }

    fn report(&mut self) {
        let sizes = self.finished.iter().scan(0, |bytes, (_, action)| {
            *bytes += action_bytes(action);
            Some(*bytes)
        });
        let count = sizes.take_while(|&bytes| bytes <= REPORT_BYTES).count().max(1);
        let outcomes = self.finished.drain(..count).collect();
        // While a lock waits, there is nothing for a second one to find.
        let next = (!self.stopping && self.fetch.is_none()).then(|| self.lock(count));
        let report = report::send(self.worker.client.clone(), outcomes, next);
        self.calls.push(Box::pin(report.map(Event::Reported)));
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Fetched(locked) => {
                let Some(fetch) = self.fetch.take() else { return };
                self.free += fetch.slots;
                match locked {
                    Ok(locked) if locked.items.is_empty() => self.found_nothing(&locked, &fetch),
                    Ok(locked) => self.start(locked),
                    Err(error) => self.give_up(error),
                }
            }
            Event::Reported(Report { answers, next }) => {
                self.free += answers.len();
                // While stopping, some answers are for items that no handler had.
                self.under_way = self.under_way.saturating_sub(answers.len());
                for (action, answer) in answers {
                    if let Err(error) = self.summary.count(&action, answer) {
                        self.give_up(error);
                    }
                }
                self.start(next.unwrap_or_default());
            }
        }
    }

    fn found_nothing(&mut self, locked: &Locked, fetch: &Fetch) {
        // A handler that ran beside the lock may since have failed its item, to be retried.
        let conclusive = self.is_all(fetch.slots);
        let busy = !self.is_all(self.free);
        if !fetch.stop.is_cancelled() && (conclusive || busy) {
            self.pause = Some(fetch.begins + EMPTY_PAUSE);
        }
        match locked.reason.filter(|_| self.worker.drain && !self.stopping) {
            Some(reason @ (Paused | Stopped | Disabled)) => self.give_up(Error::Halted(reason)),
            Some(Empty | Deferred | NoMatch) if conclusive && !locked.retries_waiting => {
                self.stop()
            }
            _ => {}
        }
    }

    fn start(&mut self, Locked { queue, items, .. }: Locked) {
        for locked in items {
            self.pause = None;
            self.free = self.free.saturating_sub(1);
            if self.stopping {
                self.finished.push_back((locked.token, Action::Release));
            } else {
                let (client, lost) = (self.worker.client.clone(), self.leases.keep(&locked));
                let run = self.worker.run.clone();
                self.fetched.push_back(Item { queue: queue.clone(), run, locked, client, lost });
            }
        }
    }
}
