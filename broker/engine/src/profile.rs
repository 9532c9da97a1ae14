//! A queue's own stored state, as against that of its items.

use botq_protocol::{Settings, StopCause, Time};
use serde::{Deserialize, Serialize};

use crate::statistics::Measures;

/// What people set. It changes seldom.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    pub name: String,
    pub settings: Settings,
    pub created: Time,
    pub created_by: String,
    pub changed: Time,
    pub paused: bool,
    pub paused_until: Option<Time>,
}

impl Profile {
    pub fn new(name: String, settings: Settings, created_by: String, now: Time) -> Self {
        Self {
            name,
            settings,
            created: now,
            created_by,
            changed: now,
            paused: false,
            paused_until: None,
        }
    }
}

/// What work moves on. It is stored with the changes that move it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    pub last_id: u64,
    /// The latest place in line given out, which a clock set back must not undercut.
    pub last_ready: Time,
    /// The first and last day that has keyed answers.
    pub keyed_days: Option<(u32, u32)>,
    /// What no sheet has counted yet.
    pub recent: Measures,
    /// The totals in `recent` are those from this time to the end of its minute.
    pub recent_since: Time,
    pub last_batch: u32,
    pub last_import: u32,
    /// Counted while `stop_on_lost_locks` is set.
    pub lost_locks: u64,
    /// Counted while `stop_on_streak` is set.
    pub streak: u64,
    pub stop: Option<Stop>,
    /// Of the runs that are under way.
    pub runs: std::collections::BTreeMap<u64, botq_protocol::admin::RunCounts>,
    pub last_parcel: u64,
    /// The locks that still count towards `max_rate`, oldest first.
    pub bursts: Vec<Burst>,
}

/// Locks that came close together. They all count until a span after the last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Burst {
    pub first: Time,
    pub last: Time,
    pub locks: u32,
}

/// A closed gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub cause: StopCause,
    /// What the cause's count had come to.
    pub count: u64,
    pub since: Time,
    /// `reopen_after` counts from here: the stop itself, or the last trial that went wrong.
    pub waits_from: Time,
    /// The item that was let through, while it is locked.
    pub trial: Option<u64>,
}
