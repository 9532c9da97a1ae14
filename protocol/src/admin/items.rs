use bytes::Bytes;

use super::{ChildInfo, FileInfo, ParentInfo, RecordInfo, SampleVerdict, StepInfo, Verb};
use crate::json::{self, Raw};
use crate::{Approval, Failure, Headers, Priority, Refusal, Report, State, Time};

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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub batch: Option<u32>,
        /// The step that it is at, or ended at.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub step: Option<String>,
        /// Whether its lock is a reservation that has not been started.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub reserved: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub group: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub record: Option<RecordInfo>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub due: Option<Time>,
        /// Whether it was unfinished at its `due` time.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub late: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub expires: Option<Time>,
        /// Whether `expires` cancelled it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub expired: bool,
        /// Whether a bot cancelled it in favour of a successor.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub returned: bool,
        /// What it waits for in review, in the words of whoever sent it there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub review_reason: Option<String>,
        /// When its wait for approval runs out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub answer_by: Option<Time>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub approval: Option<Approval>,
        /// If it was sampled, and has been judged.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub verdict: Option<SampleVerdict>,
        /// Whether it is an original that has been reprocessed.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub reprocessed: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub reports: Vec<Report>,
        /// The actions that its state allows. Not in lists, as none of the following are.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub allowed: Vec<Verb>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub earlier_steps: Vec<StepInfo>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub parent: Option<ParentInfo>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub children: Vec<ChildInfo>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub files: Vec<FileInfo>,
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
        /// `added`, `attempt`, `reservation` (one never started), `updated`, `late_outcome`,
        /// `folded`, `report`, `signal`, `file`, `late`, `expired`, `approval_void`, `unanswered`,
        /// `follow_up_refused`, or the name of an action.
        pub event: String,
        pub at: Time,
        /// The bot or person.
        pub by: Option<String>,
        /// The run that held the lock.
        pub run: Option<u64>,
        pub attempt: Option<u32>,
        pub ended: Option<Time>,
        /// `ok`, `warning`, `system`, `business`, `deferred`, `released`, `expired`,
        /// `held_too_long`, `abandoned`, `unlocked`, `aborted`, `lapsed` (a reservation),
        /// `asked_approval`, `manual` or `returned`. Of a verdict, `right` or `wrong`.
        pub outcome: Option<String>,
        /// The reason given, a report's value, a signal's message, or what was changed.
        pub reason: Option<String>,
        /// An attempt's renewals, or how many locks a `folded` entry stands for.
        pub count: Option<u64>,
        /// What the person said of their action.
        pub comment: Option<String>,
        /// The step that the item was at.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub step: Option<String>,
        /// Of a report, signal or file.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub name: Option<String>,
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
