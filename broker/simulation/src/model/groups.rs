//! Groups: one item at a time, by id, and in turns.

use std::collections::{BTreeMap, BTreeSet};

use botq_protocol::State;

use super::{Model, ModelItem};

/// Turns go in rounds. An item may just miss one, and share its place in line with the next.
const MOST_TURNS_AHEAD: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Groups {
    /// How groups take turns is the queue's choice, and moves the places in line of all items. So
    /// once there is a group, only priorities and fairness are judged.
    pub are_used: bool,
    /// The grouped items that could be handed out, when that was last asked.
    available: BTreeSet<u64>,
    /// An item that locks have passed over, and the group of each new item that they took instead.
    passed_over: Option<(u64, Vec<String>)>,
}

impl Model {
    /// The items that must wait for another of their group.
    pub(super) fn held_back(&self) -> BTreeSet<u64> {
        let mut groups = BTreeMap::<&str, Vec<(u64, State)>>::new();
        for (id, item) in self.all().filter(|(_, item)| item.flow.group.is_some()) {
            if let Some(group) = item.flow.group.as_ref().filter(|_| item.is_unfinished()) {
                groups.entry(group).or_default().push((id, item.state));
            }
        }
        let waiting = groups.values().flat_map(|members| {
            let is_busy = members.iter().any(|(_, state)| *state == State::Locked);
            members.iter().skip(usize::from(!is_busy)).map(|(id, _)| *id)
        });
        waiting.collect()
    }

    /// Whether a grouped item can be handed out that could not when this was last asked.
    pub(super) fn has_group_moved_up(&mut self) -> bool {
        if !self.groups.are_used {
            return false;
        }
        let pending = self.ids(|item| item.state == State::Pending && item.flow.group.is_some());
        let available = &BTreeSet::from_iter(pending) - &self.held_back();
        let before = std::mem::replace(&mut self.groups.available, available);
        let has_moved_up = !self.groups.available.is_subset(&before);
        self.groups
            .passed_over
            .take_if(|(id, _)| before.contains(id) != self.groups.available.contains(id));
        has_moved_up
    }

    /// `line` is all that the lock could have had, sorted.
    pub(super) fn judge_turns(&mut self, line: &[u64], given: &[u64]) {
        let priorities =
            |ids: &[u64]| Vec::from_iter(ids.iter().map(|&id| self.kept(id).priority()));
        assert_eq!(priorities(given), priorities(&line[..given.len()]), "of items {given:?}");
        assert!(given.iter().all(|id| line.contains(id)), "{given:?} are not among {line:?}");
        let Some(&first_left) = line.iter().find(|id| !given.contains(id)) else { return };
        let watched = self.groups.passed_over.take().filter(|(id, _)| line.contains(id));
        let (id, mut ahead) = watched.unwrap_or((first_left, Vec::new()));
        if given.contains(&id) {
            return;
        }
        let is_new_turn = |item: &&ModelItem| {
            item.locks.is_empty() && item.priority() == self.kept(id).priority()
        };
        for group in
            given.iter().map(|&it| self.kept(it)).filter(is_new_turn).flat_map(|it| &it.flow.group)
        {
            ahead.push(group.clone());
            let turns = ahead.iter().filter(|other| *other == group).count();
            assert!(turns <= MOST_TURNS_AHEAD, "group {group} has {turns} turns before item {id}");
        }
        self.groups.passed_over = Some((id, ahead));
    }

    /// For when the line may have been rearranged.
    pub(super) fn forget_turns(&mut self) {
        self.groups.passed_over = None;
    }
}
