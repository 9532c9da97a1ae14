//! Batches: finite loads inside a queue, each ending in one report.

use super::{Counts, Period};
use crate::{Span, Time};

crate::names! {
    #[derive(Default)]
    pub enum BatchState {
        /// Work on it has not begun.
        #[default]
        Pending,
        InProcess,
        /// Sealed, with nothing pending, deferred, locked or in review.
        Finished,
        /// One bot holds it, to write the report.
        Reserved,
        Closed,
    }
}

super::arguments! {
    /// Makes an empty batch, which adds that name it then fill.
    pub struct OpenBatch {
        pub queue: String,
        #[serde(default)]
        pub name: String,
    }

    /// Ends the filling of a batch, so that it can finish.
    pub struct SealBatch {
        pub queue: String,
        pub batch: u32,
    }

    /// Lists batches, oldest first.
    pub struct ListBatches {
        pub queue: String,
        pub state: Option<BatchState>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// One batch, with its counts.
    pub struct GetBatch {
        pub queue: String,
        pub batch: u32,
    }

    /// A batch's statistics, recounted from the items that it still has.
    pub struct GetBatchStatistics {
        pub queue: String,
        pub batch: u32,
        /// `minute` if absent.
        pub period: Option<Period>,
    }

    /// Takes a finished batch under a lease, to write its report.
    pub struct ReserveBatch {
        pub queue: String,
        /// The oldest finished one if absent.
        pub batch: Option<u32>,
        /// The queue's `lease` setting if absent.
        pub lease: Option<Span>,
    }

    /// Starts a new lease on a reserved batch.
    pub struct ExtendBatch {
        pub queue: String,
        pub batch: u32,
        pub token: String,
        /// As long as the last one if absent.
        pub lease: Option<Span>,
    }

    /// Gives a reserved batch back, for another bot to report on.
    pub struct ReleaseBatch {
        pub queue: String,
        pub batch: u32,
        pub token: String,
    }

    /// Says that a reserved batch's report is written.
    pub struct CloseBatch {
        pub queue: String,
        pub batch: u32,
        pub token: String,
    }

    /// Sets a batch's state by hand, which ends any reservation. `finished` and `closed` seal it.
    pub struct SetBatchState {
        pub queue: String,
        pub batch: u32,
        pub state: BatchState,
        pub comment: Option<String>,
    }

    /// Deletes a batch that has no unfinished items, and its file. The items stay.
    pub struct DeleteBatch {
        pub queue: String,
        pub batch: u32,
        #[serde(default)]
        pub dry_run: bool,
    }
}

super::replies! {
    pub struct BatchInfo {
        pub batch: u32,
        /// For an import, the file's name.
        pub name: String,
        pub state: BatchState,
        pub sealed: bool,
        pub counts: Counts,
        pub created: Time,
        pub created_by: String,
        /// When its state last changed.
        pub changed: Time,
        /// The bot or person that changed it, unless its items or a lease's end did.
        pub changed_by: Option<String>,
        pub comment: Option<String>,
        pub lease_ends: Option<Time>,
        /// The import that made it.
        pub import: Option<u32>,
        /// Whether the imported file is still kept.
        pub has_file: bool,
    }

    pub struct BatchList {
        pub batches: Vec<BatchInfo>,
        pub next: Option<String>,
    }

    /// Both fields are absent if no batch is finished.
    #[derive(Default)]
    pub struct Reservation {
        pub batch: Option<BatchInfo>,
        pub token: Option<String>,
    }
}
