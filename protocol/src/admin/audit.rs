//! The audit trail.

use serde_json::{Map, Value};

use super::CallerKind;
use crate::Time;

super::arguments! {
    /// Lists entries, newest first. An admin of some queues gets the entries of those.
    pub struct ListAudit {
        /// The name of a user, token or rule.
        pub actor: Option<String>,
        /// An operation's name such as `queue.delete`, or a noun such as `queue`.
        pub operation: Option<String>,
        pub queue: Option<String>,
        /// `ok`, `unknown`, or the code of a refusal.
        pub outcome: Option<String>,
        /// At or after this time.
        pub since: Option<Time>,
        /// Before this time.
        pub until: Option<Time>,
        /// 100 if absent, and at most 1,000.
        pub limit: Option<u32>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }
}

super::replies! {
    pub struct AuditPage {
        pub entries: Vec<AuditEntry>,
        /// A page can be short, or empty, and still have a next.
        pub next: Option<String>,
    }

    pub struct AuditEntry {
        pub id: u64,
        /// When the call began.
        pub time: Time,
        pub actor: String,
        pub actor_kind: CallerKind,
        pub operation: String,
        pub queue: Option<String>,
        /// `ok`, the code of a refusal, or `unknown` if the call was cut short, as by a crash.
        pub outcome: String,
        /// The arguments that were given. Any that could hold a secret or item data is `"(given)"`.
        pub arguments: Map<String, Value>,
        /// How many items an action changed.
        pub changed: Option<u64>,
    }
}
