//! Opening, showing and reserving batches.

use std::ops::ControlFlow;

use botq_engine::statistics::Recount;
use botq_protocol::admin::*;
use botq_protocol::{Refusal, Time};

use super::walk::{Found, Walk};
use super::{Call, Perform, Service};

const BATCHES_PER_PAGE: usize = 200;

/// For the lists whose cursor is the first number of the next page.
pub(super) fn number_in(cursor: Option<String>) -> Result<u32, Refusal> {
    let number = cursor.map_or(Ok(0), |cursor| cursor.parse());
    number.map_err(|_| Refusal::invalid("the cursor is not the `next` of a page"))
}

impl Perform<OpenBatch> for Service {
    async fn perform(&self, call: Call<'_>, open: OpenBatch) -> Result<BatchInfo, Refusal> {
        let (request, by) = (call.request, call.caller.name().to_owned());
        let queue = self.directory.get(&open.queue)?;
        queue.ask(move |actor, now| actor.queue.open_batch(request, open.name, &by, now)).await
    }
}

impl Perform<SealBatch> for Service {
    async fn perform(&self, call: Call<'_>, seal: SealBatch) -> Result<BatchInfo, Refusal> {
        let (queue, by) = (self.directory.get(&seal.queue)?, call.caller.name().to_owned());
        queue.ask(move |actor, now| Ok(actor.queue.seal_batch(seal.batch, &by, now)?)).await
    }
}

impl Perform<GetBatch> for Service {
    async fn perform(&self, _: Call<'_>, get: GetBatch) -> Result<BatchInfo, Refusal> {
        let queue = self.directory.get(&get.queue)?;
        queue.ask(move |actor, now| Ok(actor.queue.batch_info(get.batch, now)?)).await
    }
}

impl Perform<ListBatches> for Service {
    async fn perform(&self, _: Call<'_>, list: ListBatches) -> Result<BatchList, Refusal> {
        let (queue, first) = (self.directory.get(&list.queue)?, number_in(list.cursor)?);
        let page = queue.ask(move |actor, now| {
            let is_wanted = |state| list.state.is_none_or(|wanted| wanted == state);
            let mut found = actor.queue.batches_from(first).filter(|&(_, state)| is_wanted(state));
            let page = found.by_ref().take(BATCHES_PER_PAGE);
            let batches = page.map(|(number, _)| actor.queue.batch_info(number, now));
            let batches = batches.collect::<Result<_, _>>()?;
            Ok(BatchList { batches, next: found.next().map(|(number, _)| number.to_string()) })
        });
        page.await
    }
}

impl Perform<GetBatchStatistics> for Service {
    async fn perform(&self, _: Call<'_>, get: GetBatchStatistics) -> Result<Statistics, Refusal> {
        let queue = self.directory.get(&get.queue)?;
        let ids = queue.ask(move |actor, _| Ok(actor.queue.batch(get.batch)?.ids)).await?;
        let filter = Filter::default().with("batch", get.batch.to_string())?;
        let (mut walk, mut recount) =
            (Walk::new(queue, self.criteria(&filter).await?), Recount::default());
        walk.ids = ids.map_or(0..0, |(first, last)| first..last + 1);
        while !walk.is_done() {
            let note = |recount: &mut Recount, mut found: Found<'_>| {
                recount.note(found.item, found.history.read()?, found.now);
                Ok(ControlFlow::Continue(()))
            };
            recount = walk.step(self, recount, note).await?;
        }
        Ok(recount.report(get.period.unwrap_or_default(), Time::now()))
    }
}

impl Perform<ReserveBatch> for Service {
    async fn perform(&self, call: Call<'_>, reserve: ReserveBatch) -> Result<Reservation, Refusal> {
        let ReserveBatch { queue, batch, lease } = reserve;
        let (request, bot) = (call.request, call.caller.bot.clone());
        let queue = self.directory.get(&queue)?;
        queue
            .ask(move |actor, now| actor.queue.reserve_batch(request, batch, lease, &bot, now))
            .await
    }
}

impl Perform<ExtendBatch> for Service {
    async fn perform(&self, _: Call<'_>, extend: ExtendBatch) -> Result<BatchInfo, Refusal> {
        let ExtendBatch { queue, batch, token, lease } = extend;
        let queue = self.directory.get(&queue)?;
        queue.ask(move |actor, now| Ok(actor.queue.extend_batch(batch, &token, lease, now)?)).await
    }
}

impl Service {
    async fn end_reservation(
        &self,
        Call { request, .. }: Call<'_>,
        CloseBatch { queue, batch, token }: CloseBatch,
        to: BatchState,
    ) -> Result<BatchInfo, Refusal> {
        let queue = self.directory.get(&queue)?;
        queue
            .ask(move |actor, now| actor.queue.end_reservation(request, batch, &token, to, now))
            .await
    }
}

impl Perform<ReleaseBatch> for Service {
    async fn perform(&self, call: Call<'_>, release: ReleaseBatch) -> Result<BatchInfo, Refusal> {
        let ReleaseBatch { queue, batch, token } = release;
        self.end_reservation(call, CloseBatch { queue, batch, token }, BatchState::Finished).await
    }
}

impl Perform<CloseBatch> for Service {
    async fn perform(&self, call: Call<'_>, close: CloseBatch) -> Result<BatchInfo, Refusal> {
        self.end_reservation(call, close, BatchState::Closed).await
    }
}

impl Perform<SetBatchState> for Service {
    async fn perform(&self, call: Call<'_>, set: SetBatchState) -> Result<BatchInfo, Refusal> {
        let SetBatchState { queue, batch, state, comment } = set;
        let (request, by) = (call.request, call.caller.name().to_owned());
        let set = self.directory.get(&queue)?.ask(move |actor, now| {
            actor.queue.set_batch_state(request, batch, state, (&by, comment), now)
        });
        set.await
    }
}

impl Perform<DeleteBatch> for Service {
    async fn perform(&self, call: Call<'_>, delete: DeleteBatch) -> Result<Discarded, Refusal> {
        let (DeleteBatch { queue, batch, dry_run }, request) = (delete, call.request);
        let queue = self.directory.get(&queue)?;
        let deleted =
            queue.ask(move |actor, now| actor.queue.delete_batch(request, batch, dry_run, now));
        Ok(Discarded { deleted: deleted.await? })
    }
}
