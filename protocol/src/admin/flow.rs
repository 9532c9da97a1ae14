//! An item's steps, relatives and files, as people see them.

use super::ItemInfo;
use crate::json::{self, Raw};
use crate::{CompletionKind, Time};

crate::names! {
    /// What a child is to its parent.
    pub enum Relation {
        FollowUp,
        /// Of an item that was returned.
        Successor,
        /// A further run of a failed original.
        Reprocessing,
    }

    /// How far a child has come.
    pub enum Delivery {
        /// It is stored, and on its way to another queue.
        Waiting,
        Added,
        /// Its queue had an item with the same key and data, which the link leads to.
        Duplicate,
        Refused,
    }
}

super::arguments! {
    /// One of the files that bots have attached to an item.
    pub struct ReadItemFile {
        pub queue: String,
        pub id: u64,
        /// Its number among the item's `files`.
        pub file: u32,
    }
}

super::replies! {
    pub struct ItemFile {
        pub name: String,
        pub data_base64: String,
    }

    #[derive(PartialEq, Eq)]
    pub struct FileInfo {
        /// Counts from 1.
        pub file: u32,
        pub name: String,
        pub bytes: u64,
        pub at: Time,
        pub step: Option<String>,
        pub attempt: u32,
    }

    /// A step that an item has behind it. The last step's result is the item's own.
    pub struct StepInfo {
        pub step: String,
        /// The bot that did it, or the person who passed it.
        pub by: String,
        pub by_hand: bool,
        pub kind: CompletionKind,
        #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub result: Option<Raw>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub result_base64: Option<String>,
        pub result_code: Option<String>,
    }

    #[derive(PartialEq, Eq)]
    pub struct ParentInfo {
        pub relation: Relation,
        /// Absent if the caller may not see that queue.
        pub queue: Option<String>,
        pub id: u64,
    }

    pub struct ChildInfo {
        pub relation: Relation,
        /// Absent if the caller may not see that queue.
        pub queue: Option<String>,
        pub delivery: Delivery,
        /// Unless it is waiting or refused.
        pub id: Option<u64>,
        pub at: Time,
        /// Why it was refused.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reason: Option<String>,
        /// Of a child that was refused, as its data is.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        #[serde(default, deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub data: Option<Raw>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub data_base64: Option<String>,
    }

    /// Among the items that are kept. An original is any item that is not itself a reprocessing.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct ReprocessCounts {
        /// Originals that are failed, or once were.
        pub failed: u64,
        /// Those of them that have been reprocessed, however often.
        pub reprocessed: u64,
        /// Those of them that are failed now.
        pub unresolved: u64,
    }

    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct SampleCounts {
        /// Items that were sent to review.
        pub taken: u64,
        pub right: u64,
        pub wrong: u64,
    }
}

impl ItemInfo {
    /// The children of one kind that have become items.
    pub fn child_ids(&self, relation: Relation) -> impl Iterator<Item = u64> {
        self.children.iter().filter(move |child| child.relation == relation).flat_map(|it| it.id)
    }
}
