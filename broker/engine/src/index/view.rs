//! Some of a queue's tracks, seen as one.

use botq_protocol::Time;

use super::line::{Group, merged};
use super::track::{Lines, earliest};

pub(crate) struct View<'a> {
    pub(super) main: Option<&'a Lines>,
    pub(super) sidings: Vec<&'a Lines>,
}

impl View<'_> {
    pub(super) fn tracks(&self) -> impl Iterator<Item = &Lines> {
        self.main.into_iter().chain(self.sidings.iter().copied())
    }

    pub(super) fn ready_from(&self, key: u128) -> impl Iterator<Item = Group> {
        let sidings = self.sidings.iter().map(|lines| &lines.ready);
        merged(self.main.map(|lines| &lines.ready), sidings, key)
    }

    /// In the order in which they are handed out.
    pub fn ready_ids(&self) -> impl Iterator<Item = u64> {
        self.ready_from(0).flat_map(Group::ids)
    }

    /// Those that are not ready, in no order.
    pub fn later_ids(&self) -> impl Iterator<Item = u64> {
        self.tracks().flat_map(|lines| lines.deferred.ids().chain(lines.retrying.ids()))
    }

    pub fn oldest_ready(&self) -> Option<Time> {
        self.tracks().filter_map(|lines| earliest(&lines.ready)).min()
    }

    pub fn next_due(&self) -> Option<Time> {
        self.tracks().filter_map(Lines::next_due).min()
    }

    pub fn has_retries(&self) -> bool {
        self.tracks().any(|lines| !lines.retrying.is_empty())
    }
}
