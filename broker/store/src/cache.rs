//! The pages that one queue has in memory.

use botq_engine::Fault;
use hashbrown::HashMap;

use crate::{Budget, Charge, Page};

/// A busy queue keeps this many pages, however many the others hold.
const FEWEST_PAGES: usize = 8;

pub(crate) struct PageCache {
    /// The page used last, apart from the others: a call on many items asks for it again and again.
    open: Option<(u64, Box<Cached>)>,
    pages: HashMap<u64, Box<Cached>>,
    budget: Budget,
    uses: u64,
    /// Spares a search on every load while most pages are pinned.
    next_eviction_at: usize,
}

pub(crate) struct Cached {
    pub page: Page,
    /// The last flush with changes to it. Until that is on disk, this is the only copy.
    pub flush: u64,
    last_use: u64,
    charge: Charge,
}

impl Cached {
    pub fn recharge(&mut self) {
        self.charge.set(self.page.size());
    }
}

impl PageCache {
    pub fn new(budget: Budget) -> Self {
        Self { open: None, pages: HashMap::new(), budget, uses: 0, next_eviction_at: FEWEST_PAGES }
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_none() && self.pages.is_empty()
    }

    pub fn peek(&self, number: u64) -> Option<&Page> {
        let open = self.open.as_ref().filter(|(open, _)| *open == number).map(|(_, cached)| cached);
        open.or_else(|| self.pages.get(&number)).map(|cached| &cached.page)
    }

    #[inline]
    pub fn get(
        &mut self,
        number: u64,
        durable: u64,
        load: impl FnOnce() -> Result<Page, Fault>,
    ) -> Result<&mut Cached, Fault> {
        if self.open.as_ref().is_none_or(|(open, _)| *open != number) {
            self.turn_to(number, durable, load)?;
        }
        Ok(&mut self.open.as_mut().expect("the page has just been opened").1)
    }

    #[inline(never)]
    fn turn_to(
        &mut self,
        number: u64,
        durable: u64,
        load: impl FnOnce() -> Result<Page, Fault>,
    ) -> Result<(), Fault> {
        self.close();
        let mut cached = match self.pages.remove(&number) {
            Some(cached) => cached,
            None => {
                let page = load()?;
                let charge = self.budget.charge(page.size());
                Box::new(Cached { page, flush: 0, last_use: 0, charge })
            }
        };
        if self.pages.len() >= self.next_eviction_at && self.budget.left() == 0 {
            self.evict_older_half(durable);
        }
        self.uses += 1;
        cached.last_use = self.uses;
        self.open = Some((number, cached));
        Ok(())
    }

    fn close(&mut self) {
        if let Some((number, cached)) = self.open.take() {
            self.pages.insert(number, cached);
        }
    }

    #[cold]
    fn evict_older_half(&mut self, durable: u64) {
        let mut uses: Vec<u64> = self.pages.values().map(|cached| cached.last_use).collect();
        let middle = *uses.select_nth_unstable(self.pages.len() / 2).1;
        self.pages.retain(|_, cached| cached.flush > durable || cached.last_use >= middle);
        self.next_eviction_at = FEWEST_PAGES.max(self.pages.len() * 5 / 4);
    }

    /// Drops a page that nobody is likely to read soon.
    pub fn evict(&mut self, number: u64, durable: u64) {
        self.close();
        if self.pages.get(&number).is_some_and(|cached| cached.flush <= durable) {
            self.pages.remove(&number);
        }
    }

    pub fn evict_all(&mut self, durable: u64) {
        self.close();
        self.pages.retain(|_, cached| cached.flush > durable);
        self.pages.shrink_to_fit();
        self.next_eviction_at = FEWEST_PAGES;
    }
}
