//! Figures about a queue, or a part of one.

use std::collections::BTreeMap;

use super::{Counts, SampleCounts};
use crate::{FailureKind, Span, Time};

crate::names! {
    /// The length of a point in the course of the figures.
    #[derive(Default)]
    pub enum Period { #[default] Minute, Hour, Day }
}

super::arguments! {
    /// A queue's statistics. They take as long for a large queue as for a small one.
    pub struct GetStatistics {
        pub queue: String,
        /// `minute` if absent.
        pub period: Option<Period>,
    }
}

super::replies! {
    #[derive(Default)]
    pub struct Statistics {
        /// The items that are kept now.
        pub counts: Counts,
        /// Since the beginning. Deleting and erasing take nothing from them.
        pub totals: Totals,
        /// How long locks lasted, by their outcome.
        pub work: BTreeMap<String, WorkTime>,
        /// How long the locked items have been held so far, together.
        pub held_seconds: f64,
        pub oldest_pending_seconds: f64,
        pub per_minute: Rates,
        /// Until the pending and locked items are finished. Absent if none has finished lately.
        pub seconds_to_clear: Option<f64>,
        /// Failed attempts, and failures by hand. The most frequent first.
        pub failures: Vec<FailureGroup>,
        /// Those whose reasons were too rare to keep a group.
        pub other_failures: u64,
        /// How many items have been given a report of each name, less those that a retry reset.
        pub reports: BTreeMap<String, u64>,
        /// Those whose names came after the first 256.
        pub other_reports: u64,
        pub samples: SampleCounts,
        /// Follow-ups of these items that their queues did not take.
        pub refused_follow_ups: u64,
        /// Oldest first, without the periods in which nothing happened.
        pub course: Vec<CoursePoint>,
    }

    /// How often each thing has happened. An item that fails, is retried and fails again counts twice.
    #[derive(Copy, Default, PartialEq, Eq)]
    pub struct Totals {
        pub added: u64,
        /// By bots, with or without a warning.
        pub completed: u64,
        pub warnings: u64,
        /// Completed by hand.
        pub resolved: u64,
        pub failed: u64,
        pub dropped: u64,
        pub cancelled: u64,
        /// By hand.
        pub retried: u64,
        /// By hand or by retention.
        pub deleted: u64,
        pub erased: u64,
        /// Attempts that failed, whether or not the item did, and failures by hand.
        pub failures: u64,
        /// Locks that have ended.
        pub locks: u64,
        /// How long those lasted, together.
        pub worked: Span,
    }

    /// The mean is exact; the others are within an eighth.
    pub struct WorkTime {
        pub count: u64,
        pub mean_seconds: f64,
        pub p50_seconds: f64,
        pub p90_seconds: f64,
        pub p99_seconds: f64,
    }

    /// Over the last five minutes, or since work began if that was later.
    #[derive(Default)]
    pub struct Rates {
        pub added: f64,
        pub completed: f64,
        pub failed: f64,
    }

    pub struct FailureGroup {
        pub kind: FailureKind,
        /// The reason's last line, with `#` for each number of four digits or more.
        pub reason: String,
        pub count: u64,
        pub last: Time,
    }

    #[derive(Copy, PartialEq, Eq)]
    pub struct CoursePoint {
        /// Days start at midnight UTC.
        pub start: Time,
        pub totals: Totals,
        /// At its end.
        pub counts: Counts,
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        macro_rules! add {
            ($($field:ident)*) => {
                let worked = Span(self.worked.0.saturating_add(other.worked.0));
                *self = Self { worked, $($field: self.$field.saturating_add(other.$field)),* };
            };
        }
        add!(added completed warnings resolved failed dropped cancelled retried deleted erased failures locks);
    }
}

impl Period {
    pub fn length(self) -> Span {
        match self {
            Self::Minute => Span::minutes(1),
            Self::Hour => Span::hours(1),
            Self::Day => Span::days(1),
        }
    }
}
