//! The unfinished items of each group. Only its first stands in line, and only while none is
//! locked; the others are parked. Moving one up reads no page.
//!
//! Groups take turns in rounds. All that move up during a round get one place in line, behind what
//! was ready when it began, so a round goes by id and reads each page once.

use std::collections::BTreeMap;

use botq_protocol::Time;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::Track;
use super::track::{Lines, Tracks, millis};
use crate::{Item, Place};

/// Two names that share it would take turns as one group, which breaks no promise of either.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct GroupHash(u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Pending,
    Deferred,
    Retrying,
    Locked,
    Review,
}

#[derive(Clone, Copy)]
struct Member {
    /// When it is ready.
    time: u64,
    /// Its number among the known tracks.
    track: u32,
    lane: u16,
    condition: Condition,
}

#[derive(Default)]
struct Group {
    members: BTreeMap<u64, Member>,
    /// The member whose turn it is or last was, or 0.
    front: u64,
    /// The earliest place in line that the front may have, and the one that it has or last had.
    turn: u64,
    time: u64,
    is_in_line: bool,
    is_locked: bool,
}

#[derive(Default)]
pub(super) struct Groups {
    all: HashMap<GroupHash, Group>,
    pub parked: Lines,
    /// The place in line of those that move up now.
    round: u64,
    /// Of members, the main one apart, which is 0. They are forgotten with the last group.
    tracks: Vec<Track>,
    track_numbers: BTreeMap<Track, u32>,
}

impl GroupHash {
    #[inline]
    pub fn of(item: &Item) -> Option<Self> {
        Some(Self(xxhash_rust::xxh3::xxh3_64(item.notes().group.as_ref()?.as_bytes())))
    }
}

impl Member {
    fn waits(self) -> bool {
        !matches!(self.condition, Condition::Locked | Condition::Review)
    }

    fn place(self) -> Place {
        let time = Time(self.time as i64);
        match self.condition {
            Condition::Deferred => Place::Deferred(time),
            Condition::Retrying => Place::Retrying(time),
            _ => Place::Pending(time),
        }
    }

    fn track(self, known: &[Track]) -> Option<Track> {
        self.track.checked_sub(1).map(|index| known[index as usize].clone())
    }
}

impl Groups {
    /// To be followed by [`enter`](Self::enter), with the item as it then is.
    pub fn leave(&mut self, hash: GroupHash, id: u64, lines: &mut Tracks) {
        let Some(group) = self.all.get_mut(&hash) else { return };
        let Some(member) = group.members.remove(&id) else { return };
        if member.condition == Condition::Locked {
            group.is_locked = false;
        } else if group.is_in_line && group.front == id {
            group.is_in_line = false;
            lines.change(member.track(&self.tracks), |it| it.remove(id, (member.lane, group.time)));
        } else if member.waits() {
            self.parked.remove(id, (member.lane, member.time));
        }
    }

    /// Whether that made an item of the group ready. `last_ready` is the latest place given out.
    pub fn enter(
        &mut self,
        (hash, id): (GroupHash, u64),
        item: &Item,
        lines: &mut Tracks,
        (now, last_ready): (Time, &mut Time),
    ) -> bool {
        if item.is_undone() {
            let member = self.member(item);
            let group = self.all.entry(hash).or_default();
            group.members.insert(id, member);
            group.is_locked |= member.condition == Condition::Locked;
            if member.waits() {
                self.parked.insert(id, (member.lane, member.time), item.place, now);
            }
        }
        self.line_up(hash, lines, now, last_ready)
    }

    fn member(&mut self, item: &Item) -> Member {
        let condition = match item.place {
            _ if item.hold.is_some() => Condition::Locked,
            Place::Pending(_) => Condition::Pending,
            Place::Deferred(_) => Condition::Deferred,
            Place::Retrying(_) => Condition::Retrying,
            _ => Condition::Review,
        };
        let track = Track::of(item).map_or(0, |track| {
            *self.track_numbers.entry(track).or_insert_with_key(|track| {
                self.tracks.push(track.clone());
                self.tracks.len() as u32
            })
        });
        Member {
            time: item.ready().map_or(0, millis),
            track,
            lane: item.priority as u16,
            condition,
        }
    }

    /// Puts the member in line that belongs there, if one does.
    fn line_up(
        &mut self,
        hash: GroupHash,
        lines: &mut Tracks,
        now: Time,
        last_ready: &mut Time,
    ) -> bool {
        let Entry::Occupied(entry) = self.all.entry(hash) else { return false };
        let Some((&id, &member)) = entry.get().members.first_key_value() else {
            entry.remove();
            if self.all.is_empty() {
                *self = Self::default();
            }
            return false;
        };
        let group = entry.into_mut();
        let may_go = member.waits() && !group.is_locked;
        if group.is_in_line && may_go && group.front == id {
            return false;
        }
        if std::mem::take(&mut group.is_in_line) {
            let (id, old) = (group.front, group.members[&group.front]);
            lines.change(old.track(&self.tracks), |it| it.remove(id, (old.lane, group.time)));
            self.parked.insert(id, (old.lane, old.time), old.place(), now);
        }
        if !may_go {
            return false;
        }
        if group.front != id {
            group.turn = 0;
            if group.front != 0 && !group.members.contains_key(&group.front) {
                let latest = millis(now.max(*last_ready));
                if group.time >= self.round || self.round > latest {
                    self.round = latest.max(group.time + 1);
                }
                *last_ready = (*last_ready).max(Time(self.round as i64));
                group.turn = self.round;
            }
        }
        let is_ready = member.place().due().is_none_or(|due| due <= now);
        group.time = if is_ready { member.time.max(group.turn) } else { member.time };
        (group.front, group.is_in_line) = (id, true);
        self.parked.remove(id, (member.lane, member.time));
        let position = (member.lane, group.time);
        lines.change(member.track(&self.tracks), |it| it.insert(id, position, member.place(), now))
    }

    /// The member's lane and time, unless it is parked or does not wait.
    pub fn position(&self, hash: GroupHash, id: u64) -> Option<(u16, u64)> {
        let group = self.all.get(&hash).filter(|group| group.is_in_line && group.front == id)?;
        Some((group.members.get(&id)?.lane, group.time))
    }
}
