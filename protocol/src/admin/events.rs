//! Reading events, and writing those of one's own.

use serde_json::{Map, Value};

use super::Event;
use crate::{Span, Time};

super::arguments! {
    /// Lists the events that the caller may see. All given filters must hold.
    pub struct ListEvents {
        /// An event type; commas mean "or".
        #[serde(rename = "type")]
        pub kind: Option<String>,
        /// The whole name.
        pub queue: Option<String>,
        /// The whole name.
        pub actor: Option<String>,
        /// The whole name or id.
        pub subject: Option<String>,
        /// Part of the actor, the subject or a detail, in any case.
        pub text: Option<String>,
        /// Such as `today`, `last 2 hours` or `>2027-03-01, <today`.
        pub time: Option<String>,
        /// Whose days `time` means. The broker's if absent.
        pub time_zone: Option<String>,
        #[serde(default)]
        pub newest_first: bool,
        /// An event's id, such as the `next` of the page before. The list goes on beyond it.
        pub cursor: Option<String>,
        /// 100 if absent, and at most 1,000.
        pub limit: Option<u32>,
        /// How long to wait if no event matches yet. Not with `newest_first`.
        pub wait: Option<Span>,
    }

    /// Writes an event of the type `custom`.
    pub struct EmitEvent {
        /// The event's subject.
        pub name: String,
        /// Shows the event to those who see this queue.
        pub queue: Option<String>,
        #[serde(default)]
        pub details: Map<String, Value>,
    }

    /// Writes an event of the type `remote_command`, for rules to act on.
    pub struct SendCommand {
        /// The event's subject.
        pub name: String,
        #[serde(default)]
        pub details: Map<String, Value>,
    }
}

super::replies! {
    pub struct EventPage {
        pub events: Vec<Event>,
        /// Present if there is more to search, which can be so after a short page too.
        pub next: Option<String>,
        /// The last id given out. Once `next` is absent, follow with this as the cursor.
        pub latest: u64,
        /// How many events after the cursor had been deleted by retention.
        pub missed: u64,
    }

    pub struct Emitted {
        pub time: Time,
    }
}
