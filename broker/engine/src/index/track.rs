//! Items that only some locks may have wait apart, so that the other locks never pass over them.
//!
//! To narrow locks in a further way, give [`Track`] a field that [`Track::of`] reads from the item,
//! and let [`Reach::admits`] judge it. A lock's cost grows with its tracks, not with their items.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use botq_protocol::Time;

use super::line::Line;
use crate::{Item, Place};

/// All that decides which locks may have an item. It must follow from the stored item alone.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Track {
    /// First, so that the tracks of one label are neighbours.
    label: Option<Arc<str>>,
    step: Option<Arc<str>>,
    /// The bot that four eyes keep from it.
    barred: Option<Arc<str>>,
}

/// All that decides which tracks a lock may take from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Reach {
    pub labels: BTreeSet<Arc<str>>,
    /// Any if empty.
    pub steps: BTreeSet<Arc<str>>,
    /// Items that came before the queue had steps are at the first.
    pub has_first_step: bool,
    /// Only in a queue with four eyes.
    pub bot: Option<Arc<str>>,
    /// The steps that have four eyes now.
    pub four_eyes: Vec<Arc<str>>,
}

impl Track {
    /// Absent for the main one, of the items that have nothing of the kind.
    #[inline]
    pub fn of(item: &Item) -> Option<Self> {
        let (label, stage) =
            (&item.notes().label, item.own_flow().and_then(|it| it.stage.as_ref()));
        (label.is_some() || stage.is_some()).then(|| Self {
            label: label.clone(),
            step: stage.map(|stage| stage.step.clone()),
            barred: stage.and_then(|stage| stage.barred.clone()),
        })
    }

    fn first_with(label: Option<&Arc<str>>) -> Self {
        Self { label: label.cloned(), ..Self::default() }
    }
}

impl Reach {
    #[inline]
    pub fn admits(&self, track: Option<&Track>) -> bool {
        let step = track.and_then(|track| track.step.as_ref());
        (self.steps.is_empty()
            || step.map_or(self.has_first_step, |step| self.steps.contains(step)))
            && track.is_none_or(|track| {
                track.label.as_ref().is_none_or(|label| self.labels.contains(label))
                    && !self.bars(step, track.barred.as_ref())
            })
    }

    /// Whether four eyes keep an item at `step` from this lock, if `doer` did the step before.
    #[inline]
    pub fn bars(&self, step: Option<&Arc<str>>, doer: Option<&Arc<str>>) -> bool {
        doer.is_some()
            && doer == self.bot.as_ref()
            && step.is_some_and(|step| self.four_eyes.contains(step))
    }
}

/// The waiting items of one track.
#[derive(Default)]
pub(super) struct Lines {
    pub ready: Line,
    pub deferred: Line,
    pub retrying: Line,
}

pub(super) fn millis(time: Time) -> u64 {
    time.since(Time(0)).0
}

pub(super) fn earliest(line: &Line) -> Option<Time> {
    line.earliest().map(|group| Time(group.time() as i64))
}

/// The lane and time of an item that waits.
#[inline]
pub(super) fn position(item: &Item) -> Option<(u16, u64)> {
    item.ready().map(|time| (item.priority as u16, millis(time)))
}

impl Lines {
    /// Whether the item is ready.
    #[inline]
    pub fn insert(&mut self, id: u64, (lane, time): (u16, u64), place: Place, now: Time) -> bool {
        let (line, is_ready) = match place {
            Place::Deferred(due) if due > now => (&mut self.deferred, false),
            Place::Retrying(due) if due > now => (&mut self.retrying, false),
            _ => (&mut self.ready, true),
        };
        line.insert(lane, time, id);
        is_ready
    }

    #[inline]
    pub fn remove(&mut self, id: u64, (lane, time): (u16, u64)) {
        let mut lines = [&mut self.ready, &mut self.deferred, &mut self.retrying].into_iter();
        assert!(lines.any(|line| line.remove(lane, time, id)), "item {id} waits but is in no line");
    }

    pub fn ready_due(&mut self, now: Time, groups_left: &mut usize) {
        self.deferred.move_due(millis(now), &mut self.ready, groups_left);
        self.retrying.move_due(millis(now), &mut self.ready, groups_left);
    }

    pub fn next_due(&self) -> Option<Time> {
        earliest(&self.deferred).into_iter().chain(earliest(&self.retrying)).min()
    }

    /// Those that are not ready.
    pub fn later(&self) -> u64 {
        self.deferred.len() + self.retrying.len()
    }
}

#[derive(Default)]
pub(super) struct Tracks {
    pub main: Lines,
    pub sidings: Sidings,
}

impl Tracks {
    #[inline]
    pub fn change<T>(&mut self, track: Option<Track>, change: impl FnOnce(&mut Lines) -> T) -> T {
        match track {
            None => change(&mut self.main),
            Some(track) => self.sidings.change(track, change),
        }
    }
}

/// The tracks beside the main one that have items, with the sums that every command asks for.
#[derive(Default)]
pub(super) struct Sidings {
    by_track: BTreeMap<Track, Lines>,
    /// Each track's next due time.
    dues: BTreeSet<(Time, Track)>,
    pub ready: u64,
    pub later: u64,
}

impl Sidings {
    pub fn get(&self, track: &Track) -> Option<&Lines> {
        self.by_track.get(track)
    }

    pub fn change<T>(&mut self, track: Track, change: impl FnOnce(&mut Lines) -> T) -> T {
        let lines = self.by_track.entry(track.clone()).or_default();
        let (ready, later, due) = (lines.ready.len(), lines.later(), lines.next_due());
        let outcome = change(lines);
        self.ready = self.ready - ready + lines.ready.len();
        self.later = self.later - later + lines.later();
        if due != lines.next_due() {
            if let Some(due) = due {
                self.dues.remove(&(due, track.clone()));
            }
            self.dues.extend(lines.next_due().map(|due| (due, track.clone())));
        }
        if lines.ready.len() + lines.later() == 0 {
            self.by_track.remove(&track);
        }
        outcome
    }

    pub fn ready_due(&mut self, now: Time, groups_left: &mut usize) {
        while *groups_left > 0
            && let Some((_, track)) = self.dues.first().filter(|(due, _)| *due <= now)
        {
            self.change(track.clone(), |lines| lines.ready_due(now, groups_left));
        }
    }

    pub fn next_due(&self) -> Option<Time> {
        self.dues.first().map(|(due, _)| *due)
    }

    pub fn all(&self) -> impl Iterator<Item = &Lines> {
        self.by_track.values()
    }

    pub fn within(&self, reach: &Reach) -> Vec<&Lines> {
        if self.by_track.is_empty() {
            return Vec::new();
        }
        let labels = [None].into_iter().chain(reach.labels.iter().map(Some));
        let tracks = labels.flat_map(|label| {
            let from_label = self.by_track.range(Track::first_with(label)..);
            from_label.take_while(move |(track, _)| track.label.as_ref() == label)
        });
        tracks.filter(|(track, _)| reach.admits(Some(track))).map(|(_, lines)| lines).collect()
    }
}
