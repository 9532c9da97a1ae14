//! Listing and showing items, from a snapshot.

use botq_engine::{Fault, Item, TagFilter, ids_of, page_of, slot_of};
use botq_protocol::admin::{GetItem, ItemInfo, ItemPage, ListItems};
use botq_protocol::{Code, Refusal, State, Time, limits};
use botq_store::Reader;

use super::{Call, Perform, Service, item_info};

const DEFAULT_LIMIT: u32 = 100;
/// Read from one snapshot, before other readers get a turn.
const PAGES_PER_STEP: usize = 256;

/// A page of a list, as it fills.
struct Listing {
    state: Option<State>,
    tags: TagFilter,
    limit: usize,
    /// The last id that has been looked at.
    after: u64,
    items: Vec<ItemInfo>,
    bytes: usize,
    /// Whether a match was found that is left for the next page.
    has_more: bool,
}

impl Perform<ListItems> for Service {
    async fn perform(&self, _: Call<'_>, list: ListItems) -> Result<ItemPage, Refusal> {
        let queue = self.directory.get(&list.queue)?;
        let mut listing = Listing::new(list)?;
        loop {
            let (state, first) = (listing.state, page_of(listing.after.saturating_add(1)));
            // A deferred item that has fallen due is pending, though it is still stored as deferred.
            let may_match = move |stored| {
                state.is_none_or(|state| {
                    state == stored || (state, stored) == (State::Pending, State::Deferred)
                })
            };
            let pages = queue.ask(move |actor, now| {
                let pages =
                    actor.queue.pages_from(first).filter(|(_, counts)| counts.has(may_match));
                Ok((pages.map(|(page, _)| page).take(PAGES_PER_STEP).collect::<Vec<_>>(), now.wall))
            });
            let ((pages, now), number) = (pages.await?, queue.number());
            let is_last_step = pages.len() < PAGES_PER_STEP;
            listing =
                self.read(move |disk| listing.fill(Reader::new(disk, number), &pages, now)).await?;
            if listing.has_more || is_last_step {
                let next = listing.has_more.then(|| listing.after.to_string());
                return Ok(ItemPage { items: listing.items, next });
            }
        }
    }
}

impl Listing {
    fn new(list: ListItems) -> Result<Self, Refusal> {
        let limit = list.limit.unwrap_or(DEFAULT_LIMIT) as usize;
        if limit == 0 {
            return Err(Refusal::invalid("limit must be at least 1"));
        }
        Refusal::check_limit("the number of items in one call", limit, limits::ITEMS_PER_CALL)?;
        let after = list.cursor.map_or(Ok(0), |cursor| cursor.parse());
        let after =
            after.map_err(|_| Refusal::invalid("the cursor is not the `next` of a page"))?;
        let tags = list.tags.unwrap_or_default().parse()?;
        Ok(Self {
            state: list.state,
            tags,
            limit,
            after,
            items: Vec::new(),
            bytes: 0,
            has_more: false,
        })
    }

    fn matches(&self, item: &Item, now: Time) -> bool {
        self.state.is_none_or(|state| state == item.state_at(now)) && self.tags.matches(&item.tags)
    }

    fn fill(mut self, mut reader: Reader, pages: &[u64], now: Time) -> Result<Self, Fault> {
        for &number in pages {
            let page = reader.page(number)?;
            let mut histories = Vec::new();
            for (id, slot) in ids_of(number).zip(page.items()) {
                let Some(item) =
                    slot.as_ref().filter(|item| id > self.after && self.matches(item, now))
                else {
                    continue;
                };
                if histories.is_empty() {
                    histories = page.histories()?;
                }
                let info =
                    item_info::in_brief(&mut reader, id, item, &histories[slot_of(id)], now)?;
                self.bytes += item_info::most_bytes(&info);
                self.has_more =
                    self.items.len() == self.limit || self.bytes > limits::FRAME_BYTES - 1024;
                if self.has_more {
                    return Ok(self);
                }
                self.after = id;
                self.items.push(info);
            }
            self.after = self.after.max(ids_of(number).end - 1);
        }
        Ok(self)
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
        let info = self.read(move |disk| {
            let mut reader = Reader::new(disk, number);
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
