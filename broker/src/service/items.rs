//! Listing and showing items, from a snapshot.

use std::ops::ControlFlow;

use botq_engine::{page_of, slot_of};
use botq_protocol::admin::{GetItem, ItemInfo, ItemPage, ListItems};
use botq_protocol::{Code, Refusal, limits};

use super::walk::{Found, Visited, Walk};
use super::{Call, Perform, Service, item_info};

const DEFAULT_LIMIT: u32 = 100;

/// A page of a list, as it fills.
#[derive(Default)]
struct Listing {
    limit: usize,
    items: Vec<ItemInfo>,
    bytes: usize,
    is_full: bool,
}

impl Perform<ListItems> for Service {
    async fn perform(&self, _: Call<'_>, list: ListItems) -> Result<ItemPage, Refusal> {
        let limit = list.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        if limit == 0 {
            return Err(Refusal::invalid("limit must be at least 1"));
        }
        Refusal::check_limit("the number of items in one call", limit, limits::ITEMS_PER_CALL)?;
        let queue = self.directory.get(&list.queue)?;
        let mut walk = Walk::new(queue, self.criteria(&list.filter).await?);
        let first = list.cursor.map_or(Ok(1), |cursor| cursor.parse());
        walk.ids.start =
            first.map_err(|_| Refusal::invalid("the cursor is not the `next` of a page"))?;
        let mut listing = Listing { limit, ..Listing::default() };
        while !walk.is_done() && !listing.is_full {
            listing = walk.step(self, listing, Listing::take).await?;
        }
        let next = listing.is_full.then(|| walk.ids.start.to_string());
        Ok(ItemPage { items: listing.items, next })
    }
}

impl Listing {
    fn take(&mut self, found: Found<'_>) -> Visited {
        let Found { id, item, now, reader, mut history } = found;
        let info = item_info::in_brief(reader, id, item, history.read()?, now)?;
        self.bytes += item_info::most_bytes(&info);
        self.is_full = self.items.len() == self.limit || self.bytes > limits::FRAME_BYTES - 1024;
        if self.is_full {
            return Ok(ControlFlow::Break(()));
        }
        self.items.push(info);
        Ok(ControlFlow::Continue(()))
    }
}

impl Perform<GetItem> for Service {
    async fn perform(
        &self,
        _: Call<'_>,
        GetItem { queue, id }: GetItem,
    ) -> Result<ItemInfo, Refusal> {
        let handle = self.directory.get(&queue)?;
        let (number, now) = handle.ask(|actor, now| Ok((actor.queue.number(), now.wall))).await?;
        let info = self.read_queue(number, move |mut reader| {
            let page = reader.page(page_of(id))?;
            let item = page.items().get(slot_of(id)).and_then(Option::as_ref);
            item.map(|item| {
                item_info::in_full(&mut reader, id, item, page.history(slot_of(id))?, now)
            })
            .transpose()
        });
        info.await?.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("the queue {queue:?} has no item {id}"))
        })
    }
}
