//! The pending and deferred items, in the order in which they are handed out.

use botq_protocol::Time;

use super::groups::{GroupHash, Groups};
use super::line::Line;
use super::tags::Tags;
use super::track::{Tracks, position};
use super::{Ranking, Reach, Track, View};
use crate::{Item, TagFilter};

/// Reading a candidate's page costs about as much as passing over this many items in line.
const STEPS_PER_CANDIDATE: u64 = 256;

#[derive(Default)]
pub(crate) struct Waiting {
    tracks: Tracks,
    groups: Groups,
    tags: Tags,
}

pub(crate) enum TagMatch {
    /// The first matches in line.
    Ready(Vec<u64>),
    /// All matches, within reach or not, in no useful order: so few that their pages are the quicker way to order them.
    Candidates(Vec<u64>),
    /// Items match, but are out of reach or parked.
    NoneInLine,
    OnlyDeferred {
        next_due: Time,
        retries_waiting: bool,
    },
}

fn view<'a>(tracks: &'a Tracks, reach: &Reach) -> View<'a> {
    View { main: reach.admits(None).then_some(&tracks.main), sidings: tracks.sidings.within(reach) }
}

impl Waiting {
    /// Whether that made it ready, or another item of its group.
    #[inline]
    pub fn enter(&mut self, id: u64, item: &Item, now: Time, last_ready: &mut Time) -> bool {
        let position = position(item).inspect(|_| self.tags.insert(id, &item.tags));
        if let Some(group) = GroupHash::of(item) {
            return self.groups.enter((group, id), item, &mut self.tracks, (now, last_ready));
        }
        position.is_some_and(|position| {
            self.tracks.change(Track::of(item), |lines| lines.insert(id, position, item.place, now))
        })
    }

    #[inline]
    pub fn leave(&mut self, id: u64, item: &Item) {
        let position = position(item).inspect(|_| self.tags.remove(id, &item.tags));
        if let Some(group) = GroupHash::of(item) {
            self.groups.leave(group, id, &mut self.tracks);
        } else if let Some(position) = position {
            self.tracks.change(Track::of(item), |lines| lines.remove(id, position));
        }
    }

    /// Its lane and time, if it waits and its group does not hold it back.
    pub fn position(&self, id: u64, item: &Item) -> Option<(u16, u64)> {
        GroupHash::of(item).map_or_else(|| position(item), |group| self.groups.position(group, id))
    }

    pub fn is_ready(&self, id: u64, item: &Item) -> bool {
        let lines =
            Track::of(item).map_or(Some(&self.tracks.main), |it| self.tracks.sidings.get(&it));
        let found = lines.zip(self.position(id, item));
        found.is_some_and(|(lines, (lane, time))| lines.ready.contains(lane, time, id))
    }

    /// Readies a bounded number of the items that are due. True if there were any.
    pub fn ready_due(&mut self, now: Time, most_groups: usize) -> bool {
        let [mut for_main, mut for_sidings, mut for_parked] = [most_groups; 3];
        self.tracks.main.ready_due(now, &mut for_main);
        self.tracks.sidings.ready_due(now, &mut for_sidings);
        if self.groups.parked.later() > 0 {
            self.groups.parked.ready_due(now, &mut for_parked);
        }
        for_main.min(for_sidings) < most_groups
    }

    pub fn next_due(&self) -> Option<Time> {
        let Tracks { main, sidings } = &self.tracks;
        [main.next_due(), sidings.next_due(), self.groups.parked.next_due()]
            .into_iter()
            .flatten()
            .min()
    }

    /// How many items are ready, and in line.
    #[inline]
    pub fn ready(&self) -> u64 {
        self.tracks.main.ready.len() + self.tracks.sidings.ready
    }

    /// How many are ready, but for their groups.
    #[inline]
    pub fn parked(&self) -> u64 {
        self.groups.parked.ready.len()
    }

    /// How many are not ready.
    pub fn later(&self) -> u64 {
        self.tracks.main.later() + self.tracks.sidings.later + self.groups.parked.later()
    }

    /// With those that are parked.
    pub fn all(&self) -> View<'_> {
        let mut all = self.in_line();
        all.sidings.push(&self.groups.parked);
        all
    }

    fn in_line(&self) -> View<'_> {
        View { main: Some(&self.tracks.main), sidings: self.tracks.sidings.all().collect() }
    }

    pub fn within(&self, reach: &Reach) -> View<'_> {
        view(&self.tracks, reach)
    }

    pub fn rank(&self, ranking: &mut Ranking) {
        ranking.count_on(&self.in_line(), &self.groups);
    }

    pub fn match_tags(&mut self, filter: &TagFilter, reach: &Reach, max: usize) -> TagMatch {
        let lines =
            [&self.tracks.main, &self.groups.parked].into_iter().chain(self.tracks.sidings.all());
        let lines = lines.flat_map(|lines| [&lines.ready, &lines.deferred, &lines.retrying]);
        let matches = self.tags.matching(filter, lines.flat_map(Line::ids));
        let view = view(&self.tracks, reach);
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
            return TagMatch::NoneInLine;
        };
        TagMatch::OnlyDeferred { next_due, retries_waiting: retry.is_some() }
    }
}
