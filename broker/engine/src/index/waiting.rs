//! The pending and deferred items, in the order in which they are handed out.

use botq_protocol::Time;

use super::line::Line;
use super::tags::Tags;
use crate::{Item, Place, TagFilter};

/// Reading a candidate's page costs about as much as passing over this many items in line.
const STEPS_PER_CANDIDATE: u64 = 256;

#[derive(Default)]
pub(crate) struct Waiting {
    pub ready: Line,
    pub deferred: Line,
    pub retrying: Line,
    tags: Tags,
}

pub(crate) enum TagMatch {
    /// The first matches in line.
    Ready(Vec<u64>),
    /// All matches, in no useful order: so few that their pages are the quicker way to order them.
    Candidates(Vec<u64>),
    OnlyDeferred {
        next_due: Option<Time>,
        retries_waiting: bool,
    },
}

fn millis(time: Time) -> u64 {
    time.since(Time(0)).0
}

fn earliest(line: &Line) -> Option<Time> {
    line.earliest().map(|group| Time(group.time() as i64))
}

/// The lane and time of an item that waits.
pub(super) fn position(item: &Item) -> Option<(u16, u64)> {
    item.ready().map(|time| (item.priority as u16, millis(time)))
}

impl Waiting {
    /// Whether the item waits and is ready.
    pub fn enter(&mut self, id: u64, item: &Item, now: Time) -> bool {
        let Some((lane, time)) = position(item) else { return false };
        self.tags.insert(id, &item.tags);
        let (line, is_ready) = match item.place {
            Place::Deferred(due) if due > now => (&mut self.deferred, false),
            Place::Retrying(due) if due > now => (&mut self.retrying, false),
            _ => (&mut self.ready, true),
        };
        line.insert(lane, time, id);
        is_ready
    }

    pub fn leave(&mut self, id: u64, item: &Item) {
        let Some((lane, time)) = position(item) else { return };
        self.tags.remove(id, &item.tags);
        let mut lines = [&mut self.ready, &mut self.deferred, &mut self.retrying].into_iter();
        assert!(lines.any(|line| line.remove(lane, time, id)), "item {id} waits but is in no line");
    }

    pub fn is_ready(&self, id: u64, item: &Item) -> bool {
        position(item).is_some_and(|(lane, time)| self.ready.contains(lane, time, id))
    }

    /// Readies a bounded number of the items that are due. True if there were any.
    pub fn ready_due(&mut self, now: Time, most_groups: usize) -> bool {
        let deferred = self.deferred.move_due(millis(now), &mut self.ready, most_groups);
        self.retrying.move_due(millis(now), &mut self.ready, most_groups) || deferred
    }

    pub fn next_due(&self) -> Option<Time> {
        earliest(&self.deferred).into_iter().chain(earliest(&self.retrying)).min()
    }

    pub fn oldest_ready(&self) -> Option<Time> {
        earliest(&self.ready)
    }

    pub fn match_tags(&mut self, filter: &TagFilter, max: usize) -> TagMatch {
        let everything = self.ready.ids().chain(self.deferred.ids()).chain(self.retrying.ids());
        let matches = self.tags.matching(filter, everything);
        let (Some(lowest), Some(highest)) = (matches.min(), matches.max()) else {
            return TagMatch::Candidates(Vec::new());
        };
        let max = max.min(matches.len() as usize);
        let mut steps_left = matches.len().saturating_mul(STEPS_PER_CANDIDATE);
        let mut found = Vec::new();
        for group in self.ready.groups() {
            let mut steps = 1;
            if group.span().end > lowest && group.span().start <= highest {
                found
                    .extend(group.ids().inspect(|_| steps += 1).filter(|&id| matches.contains(id)));
            }
            if found.len() >= max {
                found.truncate(max);
                break;
            }
            let Some(left) = steps_left.checked_sub(steps) else {
                return TagMatch::Candidates(matches.iter().collect());
            };
            steps_left = left;
        }
        if !found.is_empty() {
            return TagMatch::Ready(found);
        }
        if matches.len() <= STEPS_PER_CANDIDATE {
            return TagMatch::Candidates(matches.iter().collect());
        }
        let first_due = |line: &Line| {
            let groups = line.groups().filter(|group| group.ids().any(|id| matches.contains(id)));
            groups.map(|group| Time(group.time() as i64)).min()
        };
        let retry = first_due(&self.retrying);
        let next_due = first_due(&self.deferred).into_iter().chain(retry).min();
        TagMatch::OnlyDeferred { next_due, retries_waiting: retry.is_some() }
    }
}
