//! An ordered set of (lane, time, id).

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BinaryHeap};

pub(super) const BLOCK_IDS: u64 = u64::BITS as u64;
const TIME_BITS: u32 = 48;

/// Ids that share a lane and a time mostly come from one call, so they share an entry: one bit each.
#[derive(Default)]
pub(crate) struct Line {
    groups: BTreeMap<u128, u64>,
    len: u64,
}

/// Up to 64 neighbouring ids with one lane and time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Group {
    pub key: u128,
    bits: u64,
}

pub(super) fn key(lane: u16, time: u64, id: u64) -> u128 {
    let time = time.min((1 << TIME_BITS) - 1);
    u128::from(u64::from(lane) << TIME_BITS | time) << 64 | u128::from(id / BLOCK_IDS)
}

pub(super) fn bit(id: u64) -> u64 {
    1 << (id % BLOCK_IDS)
}

/// The groups from `key` on, as if the lines were one. With no `others` it allocates nothing.
pub(super) fn merged<'a>(
    first: Option<&'a Line>,
    others: impl Iterator<Item = &'a Line>,
    key: u128,
) -> impl Iterator<Item = Group> {
    let mut first = first.into_iter().flat_map(move |line| line.groups_from(key)).peekable();
    let mut others: Vec<_> = others.map(|line| line.groups_from(key)).collect();
    let heads = others.iter_mut().enumerate();
    let mut heads: BinaryHeap<_> =
        heads.filter_map(|(index, groups)| Some(Reverse((groups.next()?, index)))).collect();
    std::iter::from_fn(move || {
        let Some(&Reverse((other, _))) = heads.peek() else { return first.next() };
        let mut group = first.next_if(|own| own.key <= other.key).unwrap_or(other);
        while let Some(&Reverse((head, index))) = heads.peek().filter(|it| it.0.0.key == group.key)
        {
            heads.pop();
            heads.extend(others[index].next().map(|next| Reverse((next, index))));
            group.bits |= head.bits;
        }
        Some(group)
    })
}

impl Group {
    fn new((&key, &bits): (&u128, &u64)) -> Self {
        Self { key, bits }
    }

    fn lane(self) -> u16 {
        (self.key >> (64 + TIME_BITS)) as u16
    }

    pub fn time(self) -> u64 {
        (self.key >> 64) as u64 & ((1 << TIME_BITS) - 1)
    }

    pub fn len(self) -> u64 {
        self.bits.count_ones().into()
    }

    /// The ids that it could hold.
    pub fn span(self) -> std::ops::Range<u64> {
        let first = self.key as u64 * BLOCK_IDS;
        first..first + BLOCK_IDS
    }

    pub fn ids(self) -> impl Iterator<Item = u64> {
        let rest = |bits: &u64| Some(bits & (bits - 1)).filter(|&rest| rest != 0);
        let first = self.span().start;
        std::iter::successors(Some(self.bits), rest)
            .map(move |bits| first + u64::from(bits.trailing_zeros()))
    }
}

impl Line {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn insert(&mut self, lane: u16, time: u64, id: u64) {
        self.insert_group(Group { key: key(lane, time, id), bits: bit(id) });
    }

    fn insert_group(&mut self, group: Group) {
        let bits = self.groups.entry(group.key).or_default();
        self.len += u64::from((group.bits & !*bits).count_ones());
        *bits |= group.bits;
    }

    pub fn contains(&self, lane: u16, time: u64, id: u64) -> bool {
        self.groups.get(&key(lane, time, id)).is_some_and(|bits| bits & bit(id) != 0)
    }

    /// Whether it was there.
    pub fn remove(&mut self, lane: u16, time: u64, id: u64) -> bool {
        match self.groups.entry(key(lane, time, id)) {
            Entry::Occupied(entry) if *entry.get() == bit(id) => drop(entry.remove()),
            Entry::Occupied(entry) if entry.get() & bit(id) != 0 => *entry.into_mut() &= !bit(id),
            _ => return false,
        }
        self.len -= 1;
        true
    }

    pub fn groups(&self) -> impl Iterator<Item = Group> {
        self.groups.iter().map(Group::new)
    }

    pub fn groups_from(&self, key: u128) -> impl Iterator<Item = Group> {
        self.groups.range(key..).map(Group::new)
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        self.groups().flat_map(Group::ids)
    }

    /// The group with the earliest time in any lane.
    pub fn earliest(&self) -> Option<Group> {
        let next_lane = |head: &Group| {
            self.groups.range(key(head.lane().checked_add(1)?, 0, 0)..).next().map(Group::new)
        };
        std::iter::successors(self.groups().next(), next_lane).min_by_key(|head| head.time())
    }

    /// Moves groups whose time is `now` or earlier into `other`, taking one from `left` for each.
    pub fn move_due(&mut self, now: u64, other: &mut Self, left: &mut usize) {
        while *left > 0
            && let Some(group) = self.earliest().filter(|group| group.time() <= now)
        {
            *left -= 1;
            self.groups.remove(&group.key);
            self.len -= group.len();
            other.insert_group(group);
        }
    }
}
