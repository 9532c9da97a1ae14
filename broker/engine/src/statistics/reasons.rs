//! The most frequent reasons of failures, in a fixed number of groups.

use std::cmp::Reverse;

use botq_protocol::admin::FailureGroup;
use botq_protocol::{Failure, FailureKind, Time};
use serde::{Deserialize, Serialize};

use crate::redact::ERASED;

const GROUPS: usize = 50;
const LABEL_CHARACTERS: usize = 160;
/// Shorter numbers are mostly codes, such as 404, which tell reasons apart.
const DIGITS_OF_AN_ID: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    kind: FailureKind,
    /// Of the label. It stays after an erasure, so that the count goes on.
    hash: u32,
    label: String,
    count: u64,
    /// The count, and the weight of the group whose place it took. That lets a reason which turns
    /// frequent hold its place amid any number of rare ones.
    weight: u64,
    last: Time,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reasons(Vec<Reason>);

/// Programs end their error output with the line that matters.
fn label(reason: &str) -> String {
    let line = reason.trim().lines().next_back().unwrap_or_default().trim_start();
    let letters: Vec<char> = line.chars().take(4 * LABEL_CHARACTERS).collect();
    let runs = letters.chunk_by(|one, other| one.is_ascii_digit() && other.is_ascii_digit());
    let runs = runs.flat_map(|run| if run.len() < DIGITS_OF_AN_ID { run } else { &['#'] });
    runs.take(LABEL_CHARACTERS).collect()
}

fn hash(label: &str) -> u32 {
    xxhash_rust::xxh3::xxh3_64(label.as_bytes()) as u32
}

impl Reasons {
    /// Counts a failure. Gives the group that changed, and its place.
    pub fn note(&mut self, failure: &Failure, at: Time) -> (usize, &Reason) {
        let (label, kind) = (label(&failure.reason), failure.kind);
        let hash = hash(&label);
        let known = self.0.iter().position(|group| (group.hash, group.kind) == (hash, kind));
        let lightest = || (0..self.0.len()).min_by_key(|&place| self.0[place].weight);
        let place = known.or_else(|| lightest().filter(|_| self.0.len() == GROUPS));
        let count = known.map_or(0, |place| self.0[place].count) + 1;
        let weight = place.map_or(0, |place| self.0[place].weight) + 1;
        let place = place.unwrap_or(self.0.len());
        self.put(place, Reason { kind, hash, label, count, weight, last: at });
        (place, &self.0[place])
    }

    /// Takes the text from this failure's group, until another item fails for the same reason.
    pub fn erase(&mut self, failure: &Failure) -> Option<(usize, &Reason)> {
        let name = (hash(&label(&failure.reason)), failure.kind);
        let place = self.0.iter().position(|group| (group.hash, group.kind) == name)?;
        self.0[place].label = ERASED.into();
        Some((place, &self.0[place]))
    }

    /// New places must come in ascending order.
    pub fn put(&mut self, place: usize, reason: Reason) {
        match self.0.get_mut(place) {
            Some(group) => *group = reason,
            None => self.0.push(reason),
        }
    }

    pub fn report(&self) -> Vec<FailureGroup> {
        let groups = self.0.iter().cloned().map(|Reason { kind, label, count, last, .. }| {
            FailureGroup { kind, reason: label, count, last }
        });
        let mut groups: Vec<_> = groups.collect();
        groups.sort_by_key(|group| Reverse((group.count, group.last)));
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_that_turns_frequent_is_found_amid_rare_ones() {
        let mut reasons = Reasons::default();
        let mut note = |reason: String| {
            reasons.note(&Failure { reason, ..Failure::default() }, Time(0));
        };
        (0..GROUPS * 3).for_each(|number| note(format!("old {}", number % GROUPS)));
        for number in 0..2000 {
            note(format!("rare {} {}", number / 100, number % 100));
            note(format!("trace\n  error 503 for invoice {}\n", 10_000 + number));
        }
        let groups = reasons.report();
        assert_eq!(groups.len(), GROUPS);
        assert_eq!((&*groups[0].reason, groups[0].count), ("error 503 for invoice #", 2000));
    }
}
