//! Finding the next items in line that a lock may have.

use botq_protocol::{EmptyReason, Locked, Refusal, State};
use hashbrown::HashSet;

use super::{Queue, check};
use crate::index::TagMatch;
use crate::{Fault, Item, KeyHash, Place, Records, TagFilter, ids_of, page_of};

/// Up to this many pages with a key are simply all read.
const FEW_PAGES: usize = 2;

/// What narrows a lock. All of it must hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    key: Option<String>,
    id: Option<u64>,
    tags: TagFilter,
}

impl Selector {
    pub fn new(key: Option<String>, id: Option<u64>, tags: Option<&str>) -> Result<Self, Refusal> {
        key.as_deref().map_or(Ok(()), check::key)?;
        Ok(Self { key, id, tags: tags.map(str::parse).transpose()?.unwrap_or_default() })
    }

    fn matches(&self, item: &Item) -> bool {
        (self.key.is_none() || self.key == item.key) && self.tags.matches(&item.tags)
    }
}

/// The ids to hand out, or else the answer that says why there are none.
type Selection = Result<Vec<u64>, Locked>;

fn is_waiting(state: State) -> bool {
    matches!(state, State::Pending | State::Deferred)
}

fn nothing(reason: EmptyReason) -> Locked {
    Locked { reason: Some(reason), ..Locked::default() }
}

impl<R: Records> Queue<R> {
    pub(super) fn select(&mut self, selector: &Selector, max: usize) -> Result<Selection, Fault> {
        if self.profile.paused {
            return Ok(Err(nothing(EmptyReason::Paused)));
        }
        let candidates = if let Some(id) = selector.id {
            Vec::from_iter((1..=self.progress.last_id).contains(&id).then_some(id))
        } else if let Some(key) = &selector.key {
            match self.first_with_common_key(key, selector, max)? {
                ids if ids.is_empty() => self.with_key(key, is_waiting)?,
                ids => return Ok(Ok(ids)),
            }
        } else if !selector.tags.is_empty() {
            match self.waiting.match_tags(&selector.tags, max) {
                TagMatch::Ready(ids) => return Ok(Ok(ids)),
                TagMatch::Candidates(ids) => ids,
                TagMatch::OnlyDeferred { next_due, retries_waiting } => {
                    return Ok(Err(Locked {
                        next_due,
                        retries_waiting,
                        ..nothing(EmptyReason::Deferred)
                    }));
                }
            }
        } else if self.waiting.ready.is_empty() {
            return Ok(Err(self.nothing_ready()));
        } else {
            return Ok(Ok(self.waiting.ready.ids().take(max).collect()));
        };
        self.select_among(candidates, selector, max)
    }

    /// Where many pages hold the key, its first items are found sooner by going down the line.
    /// Empty if the key is not that common, or none of its items is ready.
    fn first_with_common_key(
        &mut self,
        key: &str,
        selector: &Selector,
        max: usize,
    ) -> Result<Vec<u64>, Fault> {
        let pages = self.keys.pages(KeyHash::of(key));
        let pages: HashSet<u64> =
            pages.filter(|&page| self.census.of_page(page).has(is_waiting)).collect();
        let mut ids = Vec::new();
        if pages.len() > FEW_PAGES {
            for id in self.waiting.ready.ids().filter(|&id| pages.contains(&page_of(id))) {
                ids.extend(selector.matches(self.records.indexed_item(id)?).then_some(id));
                if ids.len() == max {
                    break;
                }
            }
        }
        Ok(ids)
    }

    fn select_among(
        &mut self,
        ids: Vec<u64>,
        selector: &Selector,
        max: usize,
    ) -> Result<Selection, Fault> {
        let mut ready = Vec::new();
        let mut deferred = nothing(EmptyReason::Deferred);
        for id in ids {
            let Some(item) = self.records.item(id)?.filter(|item| selector.matches(item)) else {
                continue;
            };
            if self.waiting.is_ready(id, item) {
                ready.push((item.priority, item.ready(), id));
            } else if let Some(due) = item.ready() {
                deferred.next_due = Some(deferred.next_due.map_or(due, |other| other.min(due)));
                deferred.retries_waiting |= matches!(item.place, Place::Retrying(_));
            }
        }
        ready.sort_unstable();
        Ok(if !ready.is_empty() {
            Ok(ready.into_iter().take(max).map(|(.., id)| id).collect())
        } else if deferred.next_due.is_some() {
            Err(deferred)
        } else if self.waiting.ready.is_empty() && self.waiting.next_due().is_none() {
            Err(nothing(EmptyReason::Empty))
        } else {
            Err(nothing(EmptyReason::NoMatch))
        })
    }

    fn nothing_ready(&self) -> Locked {
        let next_due = self.waiting.next_due();
        let reason = if next_due.is_some() { EmptyReason::Deferred } else { EmptyReason::Empty };
        Locked { next_due, retries_waiting: !self.waiting.retrying.is_empty(), ..nothing(reason) }
    }

    /// The ids, ascending, of the items that have `key` and whose stored state is `wanted`. An item
    /// that is certain to be retried counts as pending too.
    pub(super) fn with_key(
        &mut self,
        key: &str,
        wanted: impl Fn(State) -> bool,
    ) -> Result<Vec<u64>, Fault> {
        let is_rolling = self.is_rolling_retry() && wanted(State::Pending);
        let (mut ids, mut failed) = (Vec::new(), Vec::new());
        let may_fit = |state| wanted(state) || is_rolling && state == State::Failed;
        for page in self.keys.pages(KeyHash::of(key)) {
            if self.census.of_page(page).has(may_fit) {
                for (id, slot) in ids_of(page).zip(self.records.page(page)?) {
                    let item = slot.as_ref().filter(|item| item.key.as_deref() == Some(key));
                    match item.map(Item::stored_state) {
                        Some(state) if wanted(state) => ids.push(id),
                        Some(state) if may_fit(state) => failed.push(id),
                        _ => {}
                    }
                }
            }
        }
        ids.extend(failed.into_iter().filter(|&id| self.is_retrying(id)));
        ids.sort_unstable();
        Ok(ids)
    }
}
