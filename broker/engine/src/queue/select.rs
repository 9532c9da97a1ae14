//! Finding the next items in line that a lock may have.

use std::sync::Arc;

use botq_protocol::{EmptyReason, Locked, Refusal, State};
use hashbrown::HashSet;

use super::{Queue, check};
use crate::index::{Reach, TagMatch, Track};
use crate::{Fault, Item, KeyHash, Place, Records, TagFilter, ids_of, page_of};

/// Up to this many pages with a key are simply all read.
const FEW_PAGES: usize = 2;
/// How far a lock looks past items that only their pages show to be barred.
const BARRED_PASSED_OVER: usize = 4096;

/// What narrows a lock. All of it must hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    key: Option<String>,
    id: Option<u64>,
    tags: TagFilter,
    pub(super) reach: Reach,
}

impl Selector {
    pub fn new(key: Option<String>, id: Option<u64>, tags: Option<&str>) -> Result<Self, Refusal> {
        key.as_deref().map_or(Ok(()), check::key)?;
        let tags = tags.map(str::parse).transpose()?.unwrap_or_default();
        Ok(Self { key, id, tags, reach: Reach::default() })
    }

    fn matches(&self, item: &Item) -> bool {
        (self.key.is_none() || self.key == item.key)
            && self.tags.matches(&item.tags)
            && self.reach.admits(Track::of(item).as_ref())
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
    pub(super) fn select(
        &mut self,
        selector: &Selector,
        bot: Option<&Arc<str>>,
        max: usize,
    ) -> Result<Selection, Fault> {
        if self.profile.paused {
            return Ok(Err(nothing(EmptyReason::Paused)));
        }
        let (selector, room) = (self.narrow(selector, bot), self.lock_room());
        let found = if self.progress.stop.is_none() {
            self.search_unbarred(&selector, max.min(room).max(1))?
        } else {
            let trial =
                self.is_trial_due.then(|| self.search_unbarred(&selector, 1)).transpose()?;
            trial.and_then(Result::ok).ok_or_else(|| nothing(EmptyReason::Stopped))
        };
        Ok(match found {
            Ok(_) if room == 0 => {
                Err(Locked { next_due: self.rate_frees(), ..nothing(EmptyReason::Limited) })
            }
            found => found,
        })
    }

    /// An item that came to its step before the step had four eyes stands in line for every bot.
    #[inline]
    fn search_unbarred(&mut self, selector: &Selector, max: usize) -> Result<Selection, Fault> {
        let mut ids = match self.search(selector, max)? {
            Ok(ids) if selector.reach.bot.is_some() => ids,
            found => return Ok(found),
        };
        let found = ids.len();
        ids = self.unbarred(ids, &selector.reach, max)?;
        if ids.len() < found {
            let more = self.search(selector, max + BARRED_PASSED_OVER)?.unwrap_or_default();
            ids = self.unbarred(more, &selector.reach, max)?;
        }
        Ok(if ids.is_empty() { Err(nothing(EmptyReason::NoMatch)) } else { Ok(ids) })
    }

    fn unbarred(&mut self, ids: Vec<u64>, reach: &Reach, max: usize) -> Result<Vec<u64>, Fault> {
        let mut kept = Vec::new();
        for id in ids {
            let item = self.records.indexed_item(id)?;
            let doer = item.flow().done.last().filter(|done| !done.by_hand).map(|done| &done.by);
            kept.extend((!reach.bars(item.step(), doer)).then_some(id));
            if kept.len() == max {
                break;
            }
        }
        Ok(kept)
    }

    fn search(&mut self, selector: &Selector, max: usize) -> Result<Selection, Fault> {
        let candidates = if let Some(id) = selector.id {
            Vec::from_iter((1..=self.progress.last_id).contains(&id).then_some(id))
        } else if let Some(key) = &selector.key {
            match self.first_with_common_key(key, selector, max)? {
                ids if ids.is_empty() => self.with_key(key, is_waiting)?,
                ids => return Ok(Ok(ids)),
            }
        } else if !selector.tags.is_empty() {
            match self.waiting.match_tags(&selector.tags, &selector.reach, max) {
                TagMatch::Ready(ids) => return Ok(Ok(ids)),
                TagMatch::Candidates(ids) => ids,
                TagMatch::NoneInLine => return Ok(Err(self.nothing_in_line())),
                TagMatch::OnlyDeferred { next_due, retries_waiting } => {
                    return Ok(Err(Locked {
                        next_due: Some(next_due),
                        retries_waiting,
                        ..nothing(EmptyReason::Deferred)
                    }));
                }
            }
        } else {
            return Ok(self.first_in_line(&selector.reach, max));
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
            let line = self.waiting.within(&selector.reach);
            for id in line.ready_ids().filter(|&id| pages.contains(&page_of(id))) {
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
        let (mut ready, mut has_parked) = (Vec::new(), false);
        let mut deferred = nothing(EmptyReason::Deferred);
        for id in ids {
            let Some(item) = self.records.item(id)?.filter(|item| selector.matches(item)) else {
                continue;
            };
            let position = self.waiting.position(id, item);
            if self.waiting.is_ready(id, item) {
                ready.push((position, id));
            } else if position.is_none() && item.ready().is_some() {
                has_parked = true;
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
        } else if has_parked {
            Err(nothing(EmptyReason::Limited))
        } else {
            Err(self.nothing_to_come())
        })
    }

    fn first_in_line(&self, reach: &Reach, max: usize) -> Selection {
        let line = self.waiting.within(reach);
        let ids: Vec<u64> = line.ready_ids().take(max).collect();
        if !ids.is_empty() {
            return Ok(ids);
        }
        let next_due = Some(line.next_due().ok_or_else(|| self.nothing_in_line())?);
        Err(Locked {
            next_due,
            retries_waiting: line.has_retries(),
            ..nothing(EmptyReason::Deferred)
        })
    }

    /// For a lock that an item may fit which its group holds back.
    fn nothing_in_line(&self) -> Locked {
        match self.waiting.parked() {
            0 => self.nothing_to_come(),
            _ => nothing(EmptyReason::Limited),
        }
    }

    /// For a lock that no waiting item fits.
    fn nothing_to_come(&self) -> Locked {
        match self.waiting.ready() + self.waiting.parked() + self.waiting.later() {
            0 => nothing(EmptyReason::Empty),
            _ => nothing(EmptyReason::NoMatch),
        }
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
