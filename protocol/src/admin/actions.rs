//! What operators do to items.

use serde::{Deserialize, Deserializer};

use super::Filter;
use crate::json::{self, Raw};
use crate::{Headers, Priority, When};

crate::names! {
    /// An operator's action.
    pub enum Verb {
        Unlock, Abort, Fail, Defer, Cancel, Retry, Resolve, Drop, Edit, Delete, Erase,
        Approve, Reject, Verdict, Manual, Pass, Reprocess,
    }

    /// What a person makes of a sampled item.
    pub enum SampleVerdict { Right, Wrong }

    /// The step at which a retried item goes on.
    #[derive(Default)]
    pub enum RetryFrom { #[default] Failed, First }

    /// Why an action left an item as it was.
    pub enum SkipReason {
        NotFound,
        /// It did not fit the filter when its turn came.
        NoMatch,
        WrongState,
        /// Another item holds the key that it would take.
        Conflict,
        /// A retry that is under way has selected it.
        BeingRetried,
        /// It has no data left for a bot to work on.
        Erased,
        /// It has none of the fields to be erased.
        NoSuchField,
        /// A reprocessing of it, or of its original, is under way.
        BeingReprocessed,
        /// It is a reprocessing that has ended, which can be reprocessed but not reopened.
        IsReprocessing,
        /// Its follow-ups are still on their way.
        Delivering,
        /// The data would not get past the queue's schema or the item's source, or the result would pass a limit.
        Invalid,
        /// Its source failed it, so only a reprocessing can bring it to a bot.
        Rejected,
    }
}

/// What every action has: the items that it concerns, and how it is done.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub queue: String,
    pub ids: Option<Vec<u64>>,
    pub filter: Filter,
    pub all: bool,
    pub dry_run: bool,
    pub comment: Option<String>,
}

/// An operation on a [`Selection`] of items.
pub trait ItemAction: super::Operation<Reply = ActionReport> + Clone {
    /// This action, on other items.
    #[must_use]
    fn on(self, selection: Selection) -> Self;

    fn selection(&self) -> Selection;
}

/// Refuses `null`, which an `Option` would take for absence.
fn listed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u64>>, D::Error> {
    Vec::deserialize(deserializer).map(Some)
}

/// The shared fields are spelt out in each action, since a flattened struct cannot refuse others.
macro_rules! actions {
    ($($(#[$doc:meta])* $name:ident { $($fields:tt)* })*) => {$(
        super::arguments! {
            $(#[$doc])*
            #[serde(default)]
            pub struct $name {
                pub queue: String,
                /// An empty list is refused, since leaving it out would select more.
                #[serde(deserialize_with = "listed", skip_serializing_if = "Option::is_none")]
                #[schemars(with = "Vec<u64>")]
                pub ids: Option<Vec<u64>>,
                /// With `ids`, it narrows them.
                pub filter: Filter,
                /// Needed where there are neither ids nor a filter.
                pub all: bool,
                /// Reports what would happen, and changes nothing.
                pub dry_run: bool,
                /// For the items' histories.
                pub comment: Option<String>,
                $($fields)*
            }
        }

        impl ItemAction for $name {
            fn on(mut self, selection: Selection) -> Self {
                let Selection { queue, ids, filter, all, dry_run, comment } = selection;
                (self.queue, self.ids, self.filter) = (queue, ids, filter);
                (self.all, self.dry_run, self.comment) = (all, dry_run, comment);
                self
            }

            fn selection(&self) -> Selection {
                let Self { queue, ids, filter, all, dry_run, comment, .. } = self.clone();
                Selection { queue, ids, filter, all, dry_run, comment }
            }
        }
    )*};
}

actions! {
    /// Makes locked items pending, in their old places, without using an attempt.
    UnlockItems {}

    /// Fails locked items. They are not retried.
    AbortItems {
        pub reason: Option<String>,
    }

    /// Fails pending and deferred items. They are not retried.
    FailItems {
        /// Required.
        pub reason: Option<String>,
    }

    /// Sets or changes when pending and deferred items are ready.
    DeferItems {
        /// Required. A time that has passed makes them pending.
        pub until: Option<When>,
    }

    /// Withdraws pending, deferred, review, failed and dropped items.
    CancelItems {}

    /// Gives failed, interrupted and manual items one more attempt: all of the selection, or none.
    RetryItems {
        /// `failed` if absent. `first` forgets the earlier steps' results, and any approval.
        pub from: Option<RetryFrom>,
        /// The names of reports to take from the items, and from the statistics.
        pub reset_reports: Vec<String>,
    }

    /// Makes items that wait for approval pending again, as approved.
    ApproveItems {
        /// The SHA-256, in hex, of the data that the approver saw. An item with other data is skipped.
        pub data_sha256: Option<String>,
    }

    /// Drops items that wait for approval.
    RejectItems {
        pub reason: Option<String>,
    }

    /// Completes sampled items as right, or fails them as wrong.
    JudgeItems {
        /// Required.
        pub verdict: Option<SampleVerdict>,
        /// What is wrong.
        pub reason: Option<String>,
    }

    /// Moves failed items to review, as manual work.
    HandOverItems {
        pub reason: Option<String>,
    }

    /// Takes the step of failed, interrupted and manual items as done. After the last, they are completed.
    PassItems {
        #[serde(deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub result: Option<Raw>,
        pub result_base64: Option<String>,
    }

    /// Runs failed items, or ended reprocessings of them, again as new items that start at the
    /// first step. Absent fields are copied.
    ReprocessItems {
        /// For one item, named by its id. An empty key leaves the key out, for any number.
        pub key: Option<String>,
        #[serde(deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub data: Option<Raw>,
        pub data_base64: Option<String>,
        /// Replaces all of the headers.
        #[serde(with = "json::optional_headers", skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Option<json::headers::Object>")]
        pub headers: Option<Headers>,
    }

    /// Completes failed, dropped, interrupted and manual items by hand.
    ResolveItems {
        #[serde(deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub result: Option<Raw>,
        pub result_base64: Option<String>,
    }

    /// Gives up failed, interrupted and manual items for good.
    DropItems {}

    /// Changes items that are not locked. Absent fields stay as they are.
    EditItems {
        /// For one item, named by its id. An empty key takes the key away, from any number.
        pub key: Option<String>,
        /// An empty status takes the status away.
        pub status: Option<String>,
        pub priority: Option<Priority>,
        /// Replaces all of the tags.
        pub tags: Option<Vec<String>>,
        /// An empty label takes the label away.
        pub label: Option<String>,
        #[serde(deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub data: Option<Raw>,
        pub data_base64: Option<String>,
        #[serde(deserialize_with = "json::present", skip_serializing_if = "Option::is_none")]
        pub result: Option<Raw>,
        pub result_base64: Option<String>,
        pub attempts_left: Option<u32>,
    }

    /// Deletes completed, failed, dropped and cancelled items.
    DeleteItems {}

    /// Removes the users' text from items that are not locked, and cancels the unfinished ones.
    EraseItems {
        /// Only these fields of the data, such as `name` or `customer.email`. All text if absent.
        pub fields: Option<Vec<String>>,
    }
}

super::replies! {
    /// What an action did, or in a dry run would do.
    #[derive(PartialEq, Eq)]
    pub struct ActionReport {
        pub action: Verb,
        pub dry_run: bool,
        pub changed: u64,
        /// The first 100.
        pub changed_ids: Vec<u64>,
        pub skipped: u64,
        pub skips: Vec<Skip>,
        /// The first 100 batches whose imported files an erasure deleted.
        pub deleted_batch_files: Vec<u32>,
        /// The first 100 items that a reprocessing added, in the order of `changed_ids`.
        pub added_ids: Vec<u64>,
    }

    /// The items that were skipped for one reason.
    #[derive(PartialEq, Eq)]
    pub struct Skip {
        pub reason: SkipReason,
        pub count: u64,
        /// The first 10.
        pub examples: Vec<SkippedItem>,
    }

    #[derive(PartialEq, Eq)]
    pub struct SkippedItem {
        pub id: u64,
        pub message: String,
    }
}
