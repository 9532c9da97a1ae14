use bytes::Bytes;

use crate::json::{self, Raw};
use crate::{Failure, Headers, Priority, Refusal, State, Time};

super::arguments! {
    /// One item, with its history.
    pub struct GetItem {
        pub queue: String,
        pub id: u64,
    }
}

super::replies! {
    pub struct ItemInfo {
        /// In a list that spans all queues.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub queue: Option<String>,
        pub id: u64,
        pub key: Option<String>,
        pub state: State,
        /// A pending item's place in line, where 1 is next, in a list that asks for it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub position: Option<u64>,
        /// Of its completion, failure or review.
        pub kind: Option<String>,
        pub priority: Priority,
        pub tags: Vec<String>,
        /// Only a bot that holds it gets the item.
        pub label: Option<String>,
        #[serde(with = "json::headers")]
        #[schemars(with = "json::headers::Object")]
        pub headers: Headers,
        pub status: Option<String>,
        /// Attempts used, and the one under way.
        pub attempt: u32,
        /// Its tries in all, if a person has set them apart from the queue's `attempts`.
        pub attempt_limit: Option<u32>,
        /// Whether a person completed it.
        pub by_hand: bool,
        /// Whether all of its text is erased.
        pub erased: bool,
        #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub data: Option<Raw>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub data_base64: Option<String>,
        #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub result: Option<Raw>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub result_base64: Option<String>,
        pub result_code: Option<String>,
        pub last_failure: Option<Failure>,
        /// Who holds it, or last did.
        pub bot: Option<String>,
        /// The time under lock, over all attempts.
        pub worked_seconds: f64,
        pub added: Time,
        /// When it was last locked.
        pub started: Option<Time>,
        pub finished: Option<Time>,
        pub deferred_until: Option<Time>,
        pub lease_ends: Option<Time>,
        /// The data as added, if it has been changed since. Not in lists.
        #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub original_data: Option<Raw>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub original_data_base64: Option<String>,
        /// Oldest first. Not in lists, except that a row for an attempt has that one entry.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub history: Vec<HistoryEntry>,
    }

    /// One lock from start to end, or one other thing that happened to an item.
    pub struct HistoryEntry {
        /// `added`, `attempt`, `updated`, `late_outcome`, `folded`, or the name of an action.
        pub event: String,
        pub at: Time,
        /// The bot or person.
        pub by: Option<String>,
        /// The run that held the lock.
        pub run: Option<u64>,
        pub attempt: Option<u32>,
        pub ended: Option<Time>,
        /// `ok`, `warning`, `system`, `business`, `deferred`, `released`, `expired`,
        /// `held_too_long`, `abandoned`, `unlocked` or `aborted`.
        pub outcome: Option<String>,
        /// A failure's reason, or what was changed.
        pub reason: Option<String>,
        /// An attempt's renewals, or how many locks a `folded` entry stands for.
        pub count: Option<u64>,
        /// What the person said of their action.
        pub comment: Option<String>,
    }
}

impl ItemInfo {
    pub fn data_bytes(&self) -> Result<Bytes, Refusal> {
        let data = json::extract("data", self.data.as_deref(), self.data_base64.as_deref())?;
        Ok(data.unwrap_or_default())
    }

    pub fn result_bytes(&self) -> Result<Option<Bytes>, Refusal> {
        json::extract("result", self.result.as_deref(), self.result_base64.as_deref())
    }
}
