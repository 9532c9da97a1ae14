//! Adding and settling.

use std::collections::{BTreeMap, BTreeSet};

use botq_engine::{Barred, RequestId};
use botq_protocol::admin::Role;
use botq_protocol::{Action, Add, Added, Code, Receipt, Refusal, Settle, Settled, Token, limits};
use botq_store::Charge;
use futures_util::TryFutureExt;

use super::monitors::work_between;
use super::{Caller, Envelope, Service};
use crate::actors::QueueHandle;

const EXPLAINED_TARGETS: usize = 4;

type Receipts = Vec<Result<Receipt, Refusal>>;

impl Service {
    pub async fn add(
        &self,
        caller: &Caller,
        envelope: Envelope,
        add: Add,
    ) -> Result<Vec<Added>, Refusal> {
        let queue = self.queue_for(caller, ("add", Role::Bot), &add.queue)?;
        envelope.check_age()?;
        let (Add { queue: _, items, partial, batch }, request) = (add, envelope.request);
        let room = self.check_disk();
        // The charge travels with the items until their commit, even if the caller leaves.
        let (charge, by) = (envelope.charge, caller.bot.clone());
        let draft = self.audit_work(caller, "item.add", queue.name());
        let pulse = self.hear_if_bot(caller).inspect(|pulse| pulse.note_queue(queue.number()));
        let added = queue.ask(move |actor, now| {
            let added = match room {
                Ok(()) => actor.queue.add_to(request, Some(&by), batch, items, partial, now)?,
                Err(disk_full) => actor.queue.recall_add(request, now)?.ok_or(disk_full)?,
            };
            Ok((added, charge))
        });
        let added = added.await.map(|(added, _charge)| added);
        if let (Some(pulse), Ok(_)) = (pulse, &added) {
            pulse.note_progress();
        }
        if let Some(draft) = draft {
            draft.close(&added.as_ref().map(drop).map_err(Refusal::clone)).await;
        }
        added
    }

    /// The charge stands for the next items until they are sent.
    pub async fn settle(
        &self,
        caller: &Caller,
        mut envelope: Envelope,
        settle: Settle,
    ) -> Result<(Settled, Option<Charge>), Refusal> {
        envelope.check_age()?;
        Refusal::check_limit(
            "the number of items in one call",
            settle.items.len(),
            limits::ITEMS_PER_CALL,
        )?;
        let is_work = |(_, action): &(Token, Action)| {
            !matches!(
                action,
                Action::Defer(_) | Action::Release | Action::Extend(_) | Action::Start
            )
        };
        let first_work = settle.items.iter().position(is_work);
        let receipts =
            self.send_to_queues(caller, envelope.request, settle.items, envelope.charge.take())?;
        let pulse = self.hear(caller).ok();
        let receipts = receipts.inspect_ok(|receipts| {
            if let Some(pulse) = pulse.filter(|_| first_work.is_some_and(|at| receipts[at].is_ok()))
            {
                pulse.note_progress();
            }
        });
        let Some(next) = settle.next else {
            return Ok((Settled { items: receipts.await?, next: None }, None));
        };
        // Asked at once, so that the outcomes and the next lock share a commit.
        let (items, next) = tokio::join!(receipts, Box::pin(self.lock(caller, envelope, next)));
        let (next, charge) =
            next.map_or_else(|refusal| (Err(refusal), None), |(next, charge)| (Ok(next), charge));
        Ok((Settled { items: items?, next: Some(next) }, charge))
    }

    /// The engine refuses these only with a live lock, so that a resend still gets its first answer.
    fn barred_targets(&self, caller: &Caller, calls: &[(Token, Action)]) -> Barred {
        let follow_ups = calls.iter().flat_map(|(_, action)| match action {
            Action::Conclude(conclusion) => &conclusion.follow_ups[..],
            _ => &[],
        });
        let targets: BTreeSet<_> = follow_ups.flat_map(|follow_up| &follow_up.queue).collect();
        let mut barred = Barred::new();
        for name in targets {
            // Looking for the nearest name is dear, so only a few refusals get one.
            let refusal = match barred.len() >= EXPLAINED_TARGETS
                && !(self.directory.find(name).is_some() && caller.sees(name))
            {
                true => {
                    Some(Refusal::new(Code::UnknownQueue, format!("there is no queue {name:.128}")))
                }
                false => self.queue_for(caller, ("add", Role::Bot), name).err(),
            };
            barred.extend(refusal.map(|refusal| (name.clone(), refusal)));
        }
        barred
    }

    /// Sends each queue its share of `calls` at once. The future puts the receipts back in order.
    fn send_to_queues(
        &self,
        caller: &Caller,
        request: RequestId,
        calls: Vec<(Token, Action)>,
        mut charge: Option<Charge>,
    ) -> Result<impl Future<Output = Result<Receipts, Refusal>> + use<>, Refusal> {
        let find = self.queues_to_settle(caller)?;
        let order: Vec<u32> = calls.iter().map(|(token, _)| token.queue).collect();
        let mut shares = BTreeMap::<u32, Vec<_>>::new();
        match order.split_first() {
            Some((&first, rest)) if rest.iter().all(|&queue| queue == first) => {
                drop(shares.insert(first, calls))
            }
            _ => calls
                .into_iter()
                .for_each(|call| shares.entry(call.0.queue).or_default().push(call)),
        }
        // All are checked before any is sent, so that a refusal changes nothing.
        let shares = shares.into_iter().map(|(number, calls)| Ok((number, find(number)?, calls)));
        let shares = shares.collect::<Result<Vec<_>, Refusal>>()?;
        let send = |(number, queue, calls): (u32, Option<QueueHandle>, Vec<_>)| {
            let (bot, queue, charge) = (caller.bot.clone(), queue?, charge.take());
            let pulse = caller.pulse.get().or_else(|| self.hear(caller).ok()).cloned();
            let barred = self.barred_targets(caller, &calls);
            let awaited = queue.ask(move |actor, now| {
                actor.note_bot(&bot, now);
                let before = actor.queue.totals();
                let receipts = actor.queue.settle_unless(request, calls, &barred, now)?;
                if let Some(pulse) = pulse {
                    pulse.note_work(work_between(&before, &actor.queue.totals()));
                }
                Ok((receipts, charge))
            });
            Some((number, awaited))
        };
        let asked: Vec<_> = shares.into_iter().filter_map(send).collect();
        Ok(async move {
            let mut answers = BTreeMap::new();
            for (number, awaited) in asked {
                match awaited.await.map(|(receipts, _charge)| receipts) {
                    Ok(receipts) if receipts.len() == order.len() => return Ok(receipts),
                    Ok(receipts) => drop(answers.insert(number, receipts.into_iter())),
                    Err(refusal) if refusal.code == Code::UnknownQueue => {}
                    Err(refusal) => return Err(refusal),
                }
            }
            let no_queue =
                || Err(Refusal::new(Code::LockLost, "the lock is lost: its queue does not exist"));
            let receipt =
                |queue| answers.get_mut(queue).and_then(Iterator::next).unwrap_or_else(no_queue);
            Ok(order.iter().map(receipt).collect())
        })
    }
}
