//! One page of a list of items, as it fills.

use std::ops::ControlFlow;
use std::sync::Arc;

use botq_engine::{Criteria, Ranking, Trail, history};
use botq_protocol::admin::{HistoryEntry, ItemInfo, ListAllItems};
use botq_protocol::{Failure, State, limits};

use super::cursor::Cursor;
use super::item_info;
use super::walk::{Found, Visited};

pub struct Listing {
    pub criteria: Arc<Criteria>,
    pub by_attempt: bool,
    newest_first: bool,
    /// What there is still room for.
    rows: usize,
    bytes: usize,
    pub items: Vec<ItemInfo>,
    /// Whether a row was found that is left for the next page.
    pub is_full: bool,
    /// An item whose rows span two pages, and the first of its attempts on the later one.
    pub resume: Option<(u64, usize)>,
    /// The pending items among the rows, if their positions are wanted.
    pub ranking: Option<Ranking>,
}

impl Listing {
    pub fn new(criteria: Arc<Criteria>, list: &ListAllItems, rows: usize) -> Self {
        Self {
            criteria,
            by_attempt: list.attempts,
            newest_first: list.newest_first,
            rows,
            bytes: limits::FRAME_BYTES - 4096,
            items: Vec::new(),
            is_full: false,
            resume: None,
            ranking: list.positions.then(Ranking::default),
        }
    }

    /// For one queue's rows, with the room that is left.
    pub fn part(&self, start: &Cursor) -> Self {
        Self {
            criteria: self.criteria.clone(),
            items: Vec::new(),
            resume: start.attempt.map(|attempt| (start.id, attempt)),
            ranking: self.ranking.as_ref().map(|_| Ranking::default()),
            ..*self
        }
    }

    pub fn join(&mut self, mut part: Self) {
        (self.rows, self.bytes) = (part.rows, part.bytes);
        self.items.append(&mut part.items);
    }

    pub fn take(&mut self, found: Found<'_>) -> Visited {
        let Found { id, item, now, reader, mut history } = found;
        let changes = history.read()?;
        let mut brief = || item_info::in_brief(reader, id, item, changes, now);
        let listed = self.items.len();
        if self.by_attempt {
            let mut attempts = history::describe(changes.to_vec());
            attempts.retain(|entry| entry.event == "attempt");
            let (whole, mut scratch) = (Trail::of(item, changes, now), Vec::new());
            for index in self.indexes(id, attempts.len()) {
                let entry = attempts.get(index);
                let trail = entry.map_or(whole, |entry| whole.of_attempt(entry, now));
                if self.criteria.admits_trail(&trail, &mut scratch)
                    && !self.push(narrow(brief()?, &trail, entry))
                {
                    self.resume = Some((id, index));
                    break;
                }
            }
        } else {
            self.push(brief()?);
        }
        let is_in_line = self.items.len() > listed && item.state_at(now) == State::Pending;
        if let Some(ranking) = self.ranking.as_mut().filter(|_| is_in_line) {
            ranking.add(id, item);
        }
        Ok(if self.is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    /// Of the attempts still to be listed. An item that has none gets one row all the same.
    fn indexes(&self, id: u64, attempts: usize) -> Vec<usize> {
        let last = attempts.saturating_sub(1);
        let from = self.resume.filter(|(of, _)| *of == id).map(|(_, index)| index);
        match self.newest_first {
            true => (0..=from.unwrap_or(last).min(last)).rev().collect(),
            false => (from.unwrap_or(0)..=last).collect(),
        }
    }

    /// Whether there was room.
    fn push(&mut self, row: ItemInfo) -> bool {
        let entries = row.history.iter().flat_map(|entry| entry.reason.iter().chain(&entry.by));
        let text = entries.map(|text| 6 * text.len()).sum::<usize>() + 6 * limits::NAME_BYTES;
        let left = self.bytes.checked_sub(item_info::most_bytes(&row) + text);
        match self.rows.checked_sub(1).zip(left) {
            Some(left) => {
                (self.rows, self.bytes) = left;
                self.items.push(row);
            }
            None => self.is_full = true,
        }
        !self.is_full
    }
}

/// The item's row, with the fields that describe work set to those of one attempt.
fn narrow(item: ItemInfo, trail: &Trail, entry: Option<&HistoryEntry>) -> ItemInfo {
    let Some(entry) = entry else { return item };
    let failure = |(kind, reason): (&str, &str)| {
        Some(Failure { kind: kind.parse().ok()?, reason: reason.into() })
    };
    ItemInfo {
        attempt: trail.attempt,
        kind: trail.kind.map(Into::into),
        last_failure: trail.kind.zip(trail.reason).and_then(failure),
        bot: entry.by.clone(),
        worked_seconds: trail.worked.as_seconds(),
        started: trail.started,
        finished: trail.finished,
        history: vec![entry.clone()],
        ..item
    }
}
