//! Visiting the items of a queue that match a filter: the one way in which lists, counts, exports
//! and bulk actions find their items. It reads snapshots, off the actor's thread, in short steps.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use botq_engine::{Change, Criteria, Fault, Item, Stretch, Trail, ids_of, slot_of};
use botq_protocol::{Refusal, Time};
use botq_store::{Page, Reader};

use super::Service;
use crate::actors::{QueueHandle, stopping};

/// A step ends after this many pages or this long, and other readers get a turn.
const PAGES_PER_STEP: usize = 256;
const STEP_TIME: Duration = Duration::from_millis(20);

/// From a visitor. After `Break` the step ends, and the next one offers the same item again.
pub type Visited = Result<ControlFlow<()>, Fault>;

/// Ends at the last item that the queue had at its first step, so producers cannot prolong it.
pub struct Walk {
    pub queue: QueueHandle,
    pub criteria: Arc<Criteria>,
    /// Those still to be looked at. Narrow it to start from a cursor.
    pub ids: Range<u64>,
    pub newest_first: bool,
    /// Leaves the filters on attempts to the visitor, who judges each attempt by itself.
    pub by_attempt: bool,
    has_begun: bool,
}

/// An item that matches.
pub struct Found<'a> {
    pub id: u64,
    pub item: &'a Item,
    pub now: Time,
    pub reader: &'a mut Reader,
    /// Decoded only if asked for.
    pub history: History<'a>,
}

pub struct History<'a> {
    page: &'a Page,
    of_page: &'a mut Vec<Vec<Change>>,
    slot: usize,
}

impl History<'_> {
    pub fn read(&mut self) -> Result<&[Change], Fault> {
        if self.of_page.is_empty() {
            *self.of_page = self.page.histories()?;
        }
        Ok(&self.of_page[self.slot])
    }
}

impl Walk {
    /// By id. [`Service::criteria`] makes the criteria from a filter.
    pub fn new(queue: QueueHandle, criteria: Arc<Criteria>) -> Self {
        let ids = 1..u64::MAX;
        Self { queue, criteria, ids, newest_first: false, by_attempt: false, has_begun: false }
    }

    pub fn is_done(&self) -> bool {
        self.ids.is_empty()
    }

    /// Shows the next matches, if this step finds any, to `visit`, which gathers into `state`.
    pub async fn step<S, F>(&mut self, service: &Service, state: S, visit: F) -> Result<S, Refusal>
    where
        S: Send + 'static,
        F: FnMut(&mut S, Found<'_>) -> Visited + Send + 'static,
    {
        if service.stop.is_cancelled() {
            return Err(stopping());
        }
        // Long walks share their turns and their rests, so that many cost the bots no more than one,
        // and a walk of a single step waits for none of them.
        let is_long = std::mem::replace(&mut self.has_begun, true);
        let _turn = if is_long { service.long_walks.acquire().await.ok() } else { None };
        let commits = || service.store.committer().stats().commits;
        let commits_before = is_long.then(commits);

        let (mut step, pages) = self.plan().await?;
        if pages.is_empty() {
            self.ids.start = self.ids.end;
            return Ok(state);
        }
        let reading = service.read_queue(self.queue.number(), move |reader| {
            let (started, mut state, mut visit) = (Instant::now(), state, visit);
            let mut visit = |found: Found<'_>| visit(&mut state, found);
            step.read(reader, &pages, started, &mut visit)?;
            Ok((state, step.ids, started.elapsed()))
        });
        let (state, took);
        (state, self.ids, took) = reading.await?;
        if commits_before.is_some_and(|before| commits() != before) {
            tokio::time::sleep(took).await;
        }
        Ok(state)
    }

    async fn plan(&self) -> Result<(Step, Vec<u64>), Refusal> {
        let (criteria, ids) = (self.criteria.clone(), self.ids.clone());
        let Self { newest_first, by_attempt, .. } = *self;
        let plan = self.queue.ask(move |actor, now| {
            let ids = ids.start.max(1)..ids.end.min(actor.queue.last_id() + 1);
            let stretch = Stretch { ids: ids.clone(), newest_first, most_pages: PAGES_PER_STEP };
            let pages = actor.queue.pages_to_search(&criteria, &stretch, now.wall);
            let (now, scratch) = (now.wall, Vec::new());
            Ok((Step { criteria, ids, newest_first, by_attempt, now, scratch }, pages))
        });
        plan.await
    }
}

/// The part of a walk that runs on a reader's thread.
struct Step {
    criteria: Arc<Criteria>,
    ids: Range<u64>,
    newest_first: bool,
    by_attempt: bool,
    now: Time,
    scratch: Vec<u8>,
}

type Visit<'a> = &'a mut dyn FnMut(Found<'_>) -> Visited;

impl Step {
    fn read(
        &mut self,
        mut reader: Reader,
        pages: &[u64],
        started: Instant,
        visit: Visit,
    ) -> Result<(), Fault> {
        for (index, &page) in pages.iter().enumerate() {
            if index > 0 && started.elapsed() > STEP_TIME {
                return Ok(());
            }
            if self.may_hold_text(&reader, page)?
                && self.read_page(&mut reader, page, visit)?.is_break()
            {
                return Ok(());
            }
            match self.newest_first {
                true => self.ids.end = ids_of(page).start,
                false => self.ids.start = ids_of(page).end,
            }
        }
        if pages.len() < PAGES_PER_STEP {
            self.ids.start = self.ids.end;
        }
        Ok(())
    }

    /// Most pages do not, and their items are then never decoded.
    fn may_hold_text(&mut self, reader: &Reader, page: u64) -> Result<bool, Fault> {
        self.criteria.needles().next().map_or(Ok(true), |text| {
            reader.any_data(page, |data| text.is_in_data(data, &mut self.scratch))
        })
    }

    fn read_page(&mut self, reader: &mut Reader, number: u64, visit: Visit) -> Visited {
        let (page, mut histories) = (reader.page(number)?, Vec::new());
        let on_page = ids_of(number);
        let mut ids = on_page.start.max(self.ids.start)..on_page.end.min(self.ids.end);
        while let Some(id) = if self.newest_first { ids.next_back() } else { ids.next() } {
            let slot = slot_of(id);
            let Some(Some(item)) = page.items().get(slot) else { continue };
            let history = History { page: &page, of_page: &mut histories, slot };
            let mut found = Found { id, item, now: self.now, reader, history };
            if self.admits(&mut found)? && visit(found)?.is_break() {
                match self.newest_first {
                    true => self.ids.end = id + 1,
                    false => self.ids.start = id,
                }
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn admits(&mut self, found: &mut Found<'_>) -> Result<bool, Fault> {
        let Self { criteria, scratch, .. } = self;
        let Found { id, item, now, .. } = *found;
        if !criteria.admits_item(id, item, now, scratch) {
            return Ok(false);
        }
        if !self.by_attempt {
            let history = if criteria.reads_history() { found.history.read()? } else { &[] };
            if !criteria.admits_trail(&Trail::of(item, history, now), scratch) {
                return Ok(false);
            }
        }
        for text in criteria.texts() {
            let mut is_in =
                |blob| found.reader.with_data(id, blob, |data| text.is_in_data(data, scratch));
            if !(is_in(item.body)? || item.notes().result.map_or(Ok(false), is_in)?) {
                return Ok(false);
            }
        }
        Ok(!criteria.reads_fields()
            || found.reader.with_data(id, item.body, |data| criteria.admits_data(data, scratch))?)
    }
}
