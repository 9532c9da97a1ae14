//! Lists and counts of the items that match a filter, in one queue or in all.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use botq_engine::{Criteria, Ranking};
use botq_protocol::admin::{
    CountAllItems, CountItems, Counts, ItemCount, ItemPage, ListAllItems, ListItems,
};
use botq_protocol::{Code, Refusal, State, limits};

use super::cursor::Cursor;
use super::listing::Listing;
use super::walk::Walk;
use super::{Call, Caller, Perform, Service};
use crate::actors::QueueHandle;

const DEFAULT_LIMIT: u32 = 100;
/// After this long a page goes out as it is, so that no proxy or caller gives up on a search.
const PAGE_TIME: Duration = Duration::from_secs(5);

impl Perform<ListItems> for Service {
    async fn perform(&self, call: Call<'_>, list: ListItems) -> Result<ItemPage, Refusal> {
        let (queue, list) = list.split();
        self.list_items(call.caller, Some(self.directory.get(&queue)?), list).await
    }
}

impl Perform<ListAllItems> for Service {
    async fn perform(&self, call: Call<'_>, list: ListAllItems) -> Result<ItemPage, Refusal> {
        self.list_items(call.caller, None, list).await
    }
}

impl Perform<CountItems> for Service {
    async fn perform(&self, _: Call<'_>, count: CountItems) -> Result<ItemCount, Refusal> {
        let queue = self.directory.get(&count.queue)?;
        let criteria = self.criteria_in(&queue, &count.filter).await?;
        Ok(self.count_items(queue, criteria).await?.into())
    }
}

impl Perform<CountAllItems> for Service {
    async fn perform(&self, call: Call<'_>, count: CountAllItems) -> Result<ItemCount, Refusal> {
        let criteria = self.criteria(&count.filter).await?;
        let (mut counts, mut next) = (Counts::default(), self.queue_after(call.caller, None));
        while let Some(queue) = next {
            next = self.queue_after(call.caller, Some(queue.name()));
            counts += unless_deleted(self.count_items(queue, criteria.clone()).await)?;
        }
        Ok(counts.into())
    }
}

pub(super) fn page_size(limit: Option<u32>) -> Result<usize, Refusal> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        0 => Err(Refusal::invalid("limit must be at least 1")),
        limit => Ok(limit as usize),
    }
}

/// A queue that is deleted while all are being read has nothing more to give.
fn unless_deleted<T: Default>(outcome: Result<T, Refusal>) -> Result<T, Refusal> {
    outcome.or_else(|why| if why.code == Code::UnknownQueue { Ok(T::default()) } else { Err(why) })
}

impl Service {
    fn queue_after(&self, caller: &Caller, name: Option<&str>) -> Option<QueueHandle> {
        self.directory.list_visible(name, 1, caller.sight()).pop()
    }

    async fn count_items(
        &self,
        queue: QueueHandle,
        criteria: Arc<Criteria>,
    ) -> Result<Counts, Refusal> {
        if criteria.is_by_state() {
            let mut counts = queue.ask(|actor, _| Ok(actor.queue.counts())).await?;
            let unwanted = State::ALL.iter().filter(|&&state| !criteria.allows_state(state));
            unwanted.for_each(|&state| counts[state] = 0);
            return Ok(counts);
        }
        let (mut walk, mut counts) = (Walk::new(queue, criteria), Counts::default());
        while !walk.is_done() {
            let step = walk.step(self, counts, |counts, found| {
                counts[found.item.state_at(found.now)] += 1;
                Ok(ControlFlow::Continue(()))
            });
            counts = step.await?;
        }
        Ok(counts)
    }

    /// Of the `only` queue, or else of all that the caller sees, by name.
    async fn list_items(
        &self,
        caller: &Caller,
        only: Option<QueueHandle>,
        list: ListAllItems,
    ) -> Result<ItemPage, Refusal> {
        let limit = page_size(list.limit)?;
        Refusal::check_limit("the number of items in one call", limit, limits::ITEMS_PER_CALL)?;
        let cursor = list.cursor.as_deref().map(|text| Cursor::read(text, list.newest_first));
        let (mut cursor, spans_all) = (cursor.transpose()?, only.is_none());
        let criteria = match &only {
            Some(queue) => self.criteria_in(queue, &list.filter).await?,
            None => self.criteria(&list.filter).await?,
        };
        let mut next = match (only, &cursor) {
            (Some(queue), Some(cursor)) => {
                cursor.check_queue(queue.name()).map(|()| Some(queue))?
            }
            (Some(queue), None) => Some(queue),
            (None, Some(Cursor { queue, .. })) => {
                let same = self.directory.find(queue).filter(caller.sight());
                same.or_else(|| self.queue_after(caller, Some(queue)))
            }
            (None, None) => self.queue_after(caller, None),
        };
        let mut listing = Listing::new(criteria, &list, limit);
        let deadline = Instant::now() + PAGE_TIME;
        while let Some(queue) = next {
            let start = cursor.take().filter(|cursor| cursor.queue == queue.name());
            let start = start.unwrap_or_else(|| Cursor::first(queue.name(), list.newest_first));
            let listed = listing.items.len();
            if Instant::now() < deadline {
                let read = self.list_queue(&queue, &mut listing, start, deadline).await;
                cursor = if spans_all { unless_deleted(read)? } else { read? };
            } else {
                cursor = Some(start);
            }
            if spans_all {
                let own = listing.items[listed..].iter_mut();
                own.for_each(|item| item.queue = Some(queue.name().into()));
            }
            let goes_on = spans_all && cursor.is_none();
            next = goes_on.then(|| self.queue_after(caller, Some(queue.name()))).flatten();
        }
        Ok(ItemPage { items: listing.items, next: cursor.map(|cursor| cursor.to_string()) })
    }

    /// Adds one queue's rows, and tells where to go on if it has more.
    async fn list_queue(
        &self,
        queue: &QueueHandle,
        listing: &mut Listing,
        start: Cursor,
        deadline: Instant,
    ) -> Result<Option<Cursor>, Refusal> {
        let mut walk = Walk::new(queue.clone(), listing.criteria.clone());
        (walk.ids, walk.newest_first) = (start.ids(), start.newest_first);
        walk.by_attempt = listing.by_attempt;
        // The step gets a part of its own, so that a refusal loses none of the rows before it.
        let mut part = listing.part(&start);
        loop {
            part = walk.step(self, part, Listing::take).await?;
            if walk.is_done() || part.is_full || Instant::now() >= deadline {
                break;
            }
        }
        if let Some(ranking) = part.ranking.take() {
            let ranking = rank(queue, ranking).await?;
            part.items.iter_mut().for_each(|item| item.position = ranking.position(item.id));
        }
        let rest = (!walk.is_done()).then(|| start.moved_to(&walk.ids, part.resume));
        listing.join(part);
        Ok(rest)
    }
}

/// In steps, between which the actor serves its bots.
async fn rank(queue: &QueueHandle, mut ranking: Ranking) -> Result<Ranking, Refusal> {
    while !ranking.is_done() {
        let step = queue.ask(|actor, _| {
            actor.queue.rank(&mut ranking);
            Ok(ranking)
        });
        ranking = step.await?;
    }
    Ok(ranking)
}
