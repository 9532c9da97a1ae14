use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::ReprocessCounts;
use crate::{Settings, SettingsPatch, State, StopCause, Time, When};

macro_rules! settings_operations {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
        pub struct $name {
            pub queue: String,
            #[serde(flatten)]
            #[schemars(schema_with = "crate::schema::settings_patch")]
            pub settings: SettingsPatch,
        }
    )*};
}

settings_operations! {
    /// Makes a queue. If it exists, that is a `conflict` unless it has the given settings.
    CreateQueue
    /// Makes a queue, or changes the given settings of the one that exists.
    PutQueue
    /// Changes the given settings.
    UpdateQueue
}

super::arguments! {
    /// Lists queues by name.
    pub struct ListQueues {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// A queue's settings and counts.
    pub struct GetQueue {
        pub queue: String,
    }

    /// Deletes a queue and its items. Replies with the queue as it was.
    pub struct DeleteQueue {
        pub queue: String,
        /// Even if it has unfinished items.
        #[serde(default)]
        pub force: bool,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Stops locks only.
    pub struct PauseQueue {
        pub queue: String,
        pub until: Option<When>,
    }

    /// Ends a pause.
    pub struct ResumeQueue {
        pub queue: String,
    }

    /// Opens the gate after an emergency stop. Refused while `stop_on_failures` is still reached.
    pub struct ReopenQueue {
        pub queue: String,
    }
}

super::replies! {
    pub struct QueueList {
        pub queues: Vec<QueueInfo>,
        pub next: Option<String>,
    }

    pub struct QueueInfo {
        pub name: String,
        #[serde(flatten)]
        pub settings: Settings,
        pub created: Time,
        pub created_by: String,
        /// When its settings or pause last changed.
        pub changed: Time,
        pub paused: bool,
        pub paused_until: Option<Time>,
        /// Present while an emergency stop keeps its gate closed.
        pub stopped: Option<Stopped>,
        pub stop_counts: StopCounts,
        pub counts: Counts,
        pub reprocessing: ReprocessCounts,
        /// Follow-ups that are stored here, and on their way to other queues.
        pub follow_ups_waiting: u64,
        pub oldest_pending_seconds: f64,
        pub next_due: Option<Time>,
        pub waiting_locks: u64,
        /// Bots that wait on the queue, or lately locked or settled on it.
        pub bots: Vec<BotSeen>,
    }

    /// Why a queue's gate is closed.
    #[derive(PartialEq, Eq)]
    pub struct Stopped {
        pub cause: StopCause,
        /// The cause in words.
        pub message: String,
        pub since: Time,
        /// From when `reopen_after` lets one item through, unless one is out already.
        pub trial_from: Option<Time>,
        /// The item that was let through, while it is locked.
        pub trial_item: Option<u64>,
    }

    /// What the thresholds of the emergency stops are compared with.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct StopCounts {
        /// Items that failed with kind `system`, and are unresolved.
        pub failures: u64,
        /// Counted while `stop_on_lost_locks` is set.
        pub lost_locks: u64,
        /// Counted while `stop_on_streak` is set.
        pub streak: u64,
    }

    pub struct BotSeen {
        pub name: String,
        pub last_seen: Time,
    }

    /// Items by state.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct Counts {
        pub pending: u64,
        pub deferred: u64,
        pub locked: u64,
        pub review: u64,
        pub completed: u64,
        pub failed: u64,
        pub dropped: u64,
        pub cancelled: u64,
    }
}

macro_rules! count_of {
    ($counts:ident, $state:ident, $($borrow:tt)+) => {
        match $state {
            State::Pending => $($borrow)+ $counts.pending,
            State::Deferred => $($borrow)+ $counts.deferred,
            State::Locked => $($borrow)+ $counts.locked,
            State::Review => $($borrow)+ $counts.review,
            State::Completed => $($borrow)+ $counts.completed,
            State::Failed => $($borrow)+ $counts.failed,
            State::Dropped => $($borrow)+ $counts.dropped,
            State::Cancelled => $($borrow)+ $counts.cancelled,
        }
    };
}

impl Index<State> for Counts {
    type Output = u64;

    fn index(&self, state: State) -> &u64 {
        count_of!(self, state, &)
    }
}

impl IndexMut<State> for Counts {
    fn index_mut(&mut self, state: State) -> &mut u64 {
        count_of!(self, state, &mut)
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        State::ALL.iter().for_each(|&state| self[state] += other[state]);
    }
}

impl Counts {
    /// Unfinished items.
    pub fn open(&self) -> u64 {
        let open = State::ALL.iter().filter(|state| state.is_open());
        open.map(|&state| self[state]).fold(0, u64::saturating_add)
    }

    pub fn total(&self) -> u64 {
        State::ALL.iter().map(|&state| self[state]).fold(0, u64::saturating_add)
    }
}
