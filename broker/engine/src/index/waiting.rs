//! The pending and deferred items, in the order in which they are handed out.

use botq_protocol::Time;

use super::line::Line;
use super::tags::Tags;
use super::track::{Lines, Sidings, position};
use super::{Reach, Track, View};
use crate::{Item, TagFilter};

/// Reading a candidate's page costs about as much as passing over this many items in line.
const STEPS_PER_CANDIDATE: u64 = 256;

#[derive(Default)]
pub(crate) struct Waiting {
    main: Lines,
    sidings: Sidings,
    tags: Tags,
}

pub(crate) enum TagMatch {
    /// The first matches in line.
    Ready(Vec<u64>),
    /// All matches, within reach or not, in no useful order: so few that their pages are the quicker way to order them.
    Candidates(Vec<u64>),
    OnlyDeferred {
        next_due: Time,
        retries_waiting: bool,
    },
}

fn view<'a>(main: &'a Lines, sidings: &'a Sidings, reach: &Reach) -> View<'a> {
    View { main: reach.admits(&Track::default()).then_some(main), sidings: sidings.within(reach) }
}

impl Waiting {
    /// Whether the item waits and is ready.
    pub fn enter(&mut self, id: u64, item: &Item, now: Time) -> bool {
        let Some(position) = position(item) else { return false };
        self.tags.insert(id, &item.tags);
        self.change(item, |lines| lines.insert(id, position, item.place, now))
    }

    pub fn leave(&mut self, id: u64, item: &Item) {
        let Some(position) = position(item) else { return };
        self.tags.remove(id, &item.tags);
        self.change(item, |lines| lines.remove(id, position));
    }

    #[inline]
    fn change<T>(&mut self, item: &Item, change: impl FnOnce(&mut Lines) -> T) -> T {
        match Track::of(item) {
            track if track.is_main() => change(&mut self.main),
            track => self.sidings.change(track, change),
        }
    }

    pub fn is_ready(&self, id: u64, item: &Item) -> bool {
        let track = Track::of(item);
        let lines = if track.is_main() { Some(&self.main) } else { self.sidings.get(&track) };
        lines
            .zip(position(item))
            .is_some_and(|(it, (lane, time))| it.ready.contains(lane, time, id))
    }

    /// Readies a bounded number of the items that are due. True if there were any.
    pub fn ready_due(&mut self, now: Time, most_groups: usize) -> bool {
        let (mut for_main, mut for_sidings) = (most_groups, most_groups);
        self.main.ready_due(now, &mut for_main);
        self.sidings.ready_due(now, &mut for_sidings);
        for_main.min(for_sidings) < most_groups
    }

    pub fn next_due(&self) -> Option<Time> {
        self.main.next_due().into_iter().chain(self.sidings.next_due()).min()
    }

    /// How many items are ready.
    #[inline]
    pub fn ready(&self) -> u64 {
        self.main.ready.len() + self.sidings.ready
    }

    /// How many are not.
    pub fn later(&self) -> u64 {
        self.main.later() + self.sidings.later
    }

    pub fn all(&self) -> View<'_> {
        View { main: Some(&self.main), sidings: self.sidings.all().collect() }
    }

    pub fn within(&self, reach: &Reach) -> View<'_> {
        view(&self.main, &self.sidings, reach)
    }

    pub fn match_tags(&mut self, filter: &TagFilter, reach: &Reach, max: usize) -> TagMatch {
        let lines = [&self.main].into_iter().chain(self.sidings.all());
        let lines = lines.flat_map(|lines| [&lines.ready, &lines.deferred, &lines.retrying]);
        let matches = self.tags.matching(filter, lines.flat_map(Line::ids));
        let view = view(&self.main, &self.sidings, reach);
        let (Some(lowest), Some(highest)) = (matches.min(), matches.max()) else {
            return TagMatch::Candidates(Vec::new());
        };
        let max = max.min(matches.len() as usize);
        let mut steps_left = matches.len().saturating_mul(STEPS_PER_CANDIDATE);
        let mut found = Vec::new();
        for group in view.ready_from(0) {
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
        let retry = view.tracks().filter_map(|lines| first_due(&lines.retrying)).min();
        let dues = view.tracks().filter_map(|lines| first_due(&lines.deferred));
        let Some(next_due) = dues.chain(retry).min() else {
            return TagMatch::Candidates(Vec::new());
        };
        TagMatch::OnlyDeferred { next_due, retries_waiting: retry.is_some() }
    }
}
