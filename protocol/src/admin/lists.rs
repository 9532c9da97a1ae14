//! Listing and counting the items that match a filter.

use serde::{Deserialize, Serialize};

use super::{Counts, Filter, ItemInfo};

/// The filter refuses unknown fields for the whole struct.
macro_rules! with_filter {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
        pub struct $name {
            $($fields)*
            #[serde(flatten)]
            pub filter: Filter,
        }
    )*};
}

macro_rules! lists {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* })*) => {with_filter! {$(
        $(#[$doc])*
        $name {
            $($fields)*
            /// 100 if absent. A page holds fewer if they would not fit in a reply, or are slow to find.
            pub limit: Option<u32>,
            /// The `next` of the page before.
            pub cursor: Option<String>,
            /// From the highest id down.
            #[serde(default)]
            pub newest_first: bool,
            /// A row for each attempt.
            #[serde(default)]
            pub attempts: bool,
            /// With each pending item's position.
            #[serde(default)]
            pub positions: bool,
        }
    )*}};
}

lists! {
    /// Lists a queue's items that match, by id.
    ListItems { pub queue: String, }
    /// Lists the items that match in all queues, by queue and then by id.
    ListAllItems {}
}

with_filter! {
    /// Counts a queue's items that match.
    CountItems { pub queue: String, }
    /// Counts the items that match in all queues.
    CountAllItems {}
}

super::replies! {
    pub struct ItemPage {
        pub items: Vec<ItemInfo>,
        /// Absent on the last page only: a page can be short, or even empty, and have a next.
        pub next: Option<String>,
    }

    pub struct ItemCount {
        pub count: u64,
        pub counts: Counts,
    }
}

impl ListItems {
    /// Its queue, and the rest.
    pub fn split(self) -> (String, ListAllItems) {
        let Self { queue, limit, cursor, newest_first, attempts, positions, filter } = self;
        (queue, ListAllItems { limit, cursor, newest_first, attempts, positions, filter })
    }
}

impl From<Counts> for ItemCount {
    fn from(counts: Counts) -> Self {
        Self { count: counts.total(), counts }
    }
}
