//! Locking, on one queue or on several.

use std::sync::Arc;

use botq_engine::Ask;
use botq_protocol::admin::Role;
use botq_protocol::{EmptyReason, Lock, Locked, LockedItem, Refusal, Span, limits};
use botq_store::Charge;
use futures_util::future::select_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::bots::Pulse;
use super::{Caller, Envelope, Service};
use crate::actors::{Grant, QueueHandle, stopping};

/// The charge stands for the items until they are sent.
type Charged = (Locked, Option<Charge>);

struct Locking<'a> {
    caller: &'a Caller,
    pulse: &'a Pulse,
    first: QueueHandle,
    others: Vec<QueueHandle>,
    ask: Arc<Ask>,
    stop: Option<CancellationToken>,
}

impl Service {
    /// The rarer ways are boxed, since every call's future is as large as the largest way.
    pub async fn lock(
        &self,
        caller: &Caller,
        envelope: Envelope,
        lock: Lock,
    ) -> Result<Charged, Refusal> {
        envelope.check_age()?;
        let what = "the number of queues in one lock";
        Refusal::check_limit(what, lock.queues.len(), limits::QUEUES_PER_LOCK)?;
        if lock.wait > Span::ZERO {
            return Box::pin(self.lock_or_wait(caller, envelope, &lock)).await;
        }
        let locking = self.prepare_lock(caller, &envelope, &lock).await?;
        locking.run(Span::ZERO, envelope.age.is_some()).await
    }

    async fn prepare_lock<'a>(
        &self,
        caller: &'a Caller,
        envelope: &Envelope,
        lock: &Lock,
    ) -> Result<Locking<'a>, Refusal> {
        let find = |name: &String| self.queue_for(caller, ("lock", Role::Bot), name);
        let no_queue = || Refusal::invalid("name at least one queue to lock from");
        let (first, others) = lock.queues.split_first().ok_or_else(no_queue)?;
        let (first, labels) = (find(first)?, caller.labels()?);
        let others = others.iter().map(find).collect::<Result<_, _>>()?;
        // Only now, or a bot that is locked out would still seem to be at work.
        let pulse = self.hear(caller)?;
        let mut ask = Ask::new(envelope.request, caller.bot.clone(), lock)?.with_labels(&labels);
        ask.permit = Some(self.permit_for(caller, pulse, lock).await?);
        let stop = envelope.stop_waiting.clone();
        Ok(Locking { caller, pulse, first, others, ask: Arc::new(ask), stop })
    }

    async fn lock_or_wait(
        &self,
        caller: &Caller,
        mut envelope: Envelope,
        lock: &Lock,
    ) -> Result<Charged, Refusal> {
        envelope.charge = None;
        let started = Instant::now();
        let (mut wait, mut is_resend) = (lock.wait, envelope.age.is_some());
        let answer = loop {
            let (changes, labels) = (caller.changes(), caller.labels());
            let locking = self.prepare_lock(caller, &envelope, lock).await?;
            let _wait = locking.pulse.begin_wait();
            let is_barred =
                |name: &String| self.queue_for(caller, ("lock", Role::Bot), name).is_err();
            let is_outdated = || caller.labels() != labels || lock.queues.iter().any(is_barred);
            // With other rights it starts again, and is refused if they no longer do.
            tokio::select! {
                biased;
                () = changes.until(|| is_outdated().then_some(())) => {}
                answer = locking.run(wait, is_resend) => break answer?,
            }
            let waited = Span::from(started.elapsed());
            (wait, is_resend) = (Span(lock.wait.0.saturating_sub(waited.0)), true);
        };
        if answer.0.reason.is_some() {
            // The stop cut the wait short; the client goes on with it once the broker is back.
            if self.stop.is_cancelled() {
                return Err(stopping());
            }
            // Work may have come to another leader meanwhile.
            self.confirm_lead().await?;
        }
        Ok(answer)
    }
}

impl Locking<'_> {
    async fn run(&self, wait: Span, is_resend: bool) -> Result<Charged, Refusal> {
        match self.others.is_empty() {
            true => self.on_one(&self.first, wait).await,
            false => Box::pin(self.on_several(wait, is_resend)).await,
        }
    }

    async fn on_one(&self, queue: &QueueHandle, mut wait: Span) -> Result<Charged, Refusal> {
        let room = &self.caller.room;
        self.pulse.note_queue(queue.number());
        let deadline = (wait > Span::ZERO).then(|| Instant::now() + wait.into());
        loop {
            match queue.lock(self.ask.clone(), room.clone(), wait, self.stop.as_ref()).await? {
                Grant::Answered(locked, charge) => return Ok((locked, charge)),
                Grant::NoRoom => Box::pin(room.available_for_any()).await,
            }
            wait = deadline
                .map_or(Span::ZERO, |deadline| deadline.duration_since(Instant::now()).into());
        }
    }

    /// Asks one queue at a time, so that no two hand out items for the same request.
    async fn on_several(&self, wait: Span, is_resend: bool) -> Result<Charged, Refusal> {
        let mut queues = Vec::from_iter([&self.first].into_iter().chain(&self.others).cloned());
        let deadline = Instant::now() + wait.into();
        let stop = self.stop.clone().unwrap_or_default();
        loop {
            // Each time, because the first sending may still be waiting on a dead connection.
            if is_resend && let Some(first_answer) = self.recall(&queues).await? {
                return Ok(first_answer);
            }
            queues.sort_by_cached_key(QueueHandle::rank);
            // Made before asking, so that work that arrives in between is not missed.
            let readied = select_all(queues.iter().map(|queue| Box::pin(queue.readied())));
            let mut nothing = None;
            for queue in &queues {
                let (locked, charge) = self.on_one(queue, Span::ZERO).await?;
                if locked.reason.is_none() {
                    queue.take_turn();
                    return Ok((locked, charge));
                }
                nothing = Some(most_hopeful(nothing, locked));
            }
            let is_woken = Instant::now() < deadline
                && matches!(
                    stop.run_until_cancelled(tokio::time::timeout_at(deadline, readied)).await,
                    Some(Ok(_))
                );
            if !is_woken {
                return Ok((nothing.unwrap_or_default(), None));
            }
        }
    }

    /// The first answer may have come from any of the queues, whichever would be first now.
    async fn recall(&self, queues: &[QueueHandle]) -> Result<Option<Charged>, Refusal> {
        let (request, room) = (self.ask.request, &self.caller.room);
        for queue in queues {
            room.available_for_any().await;
            if let Some(locked) =
                queue.ask(move |actor, now| actor.queue.recall_lock(request, now)).await?
            {
                let charge = room.charge(locked.items.iter().map(LockedItem::size).sum());
                return Ok(Some((locked, Some(charge))));
            }
        }
        Ok(None)
    }
}

/// Of two empty answers, the one that says most about work to come. `empty` only if both are.
fn most_hopeful(one: Option<Locked>, other: Locked) -> Locked {
    let Some(one) = one else { return other };
    let next_due = one.next_due.into_iter().chain(other.next_due).min();
    let retries_waiting = one.retries_waiting || other.retries_waiting;
    let rank = |locked: &Locked| match locked.reason {
        Some(EmptyReason::Deferred) if retries_waiting => 0,
        Some(EmptyReason::Deferred) => 2,
        Some(EmptyReason::NoMatch) => 3,
        Some(EmptyReason::Empty) | None => 4,
        Some(_) => 1,
    };
    Locked { next_due, retries_waiting, ..std::cmp::min_by_key(one, other, rank) }
}
