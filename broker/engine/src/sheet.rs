//! Queue-wide state that changes too seldom, or is too large, to be stored with every commit.

use std::sync::Arc;

use botq_protocol::admin::{PassedOver, RetryFrom, Totals};
use serde::{Deserialize, Serialize};

use crate::statistics::{Point, Reason, Tallies, WorkTimes};
use crate::{Feed, Inbox};

/// Stored: add variants only at the end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Sheet {
    Totals(Totals),
    Work(WorkTimes),
    Point(Point),
    Reason(usize, Reason),
    /// The retry that is being rolled forward, if one is.
    Retry(Option<StoredRetry>),
    /// The last id that it has made pending.
    RetryCursor(u64),
    /// By the number of the queue that the follow-ups come from.
    Inbox(u32, Inbox),
    Tallies(Tallies),
    /// By its slot.
    Feed(u32, Box<Feed>),
    /// By the slot of the source, and the block's place in its ring.
    PassedOver(u32, u8, Vec<PassedOver>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredRetry {
    /// A roaring bitmap in its portable form.
    pub ids: Vec<u8>,
    pub terms: RetryTerms,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RetryTerms {
    pub by: Arc<str>,
    pub comment: Option<String>,
    pub from: RetryFrom,
    pub reset_reports: Vec<String>,
}

impl Sheet {
    /// A sheet replaces the one of the same name. Start-up reads them in this order.
    pub fn name(&self) -> [u32; 2] {
        match self {
            Self::Totals(_) => [0, 0],
            Self::Work(_) => [1, 0],
            Self::Point(point) => [2, (point.period as u32) << 16 | point.place().1],
            Self::Reason(place, _) => [3, *place as u32],
            Self::Retry(_) => [4, 0],
            Self::RetryCursor(_) => [4, 1],
            Self::Inbox(source, _) => [5, *source],
            Self::Tallies(_) => [6, 0],
            Self::Feed(slot, _) => [7, *slot],
            Self::PassedOver(slot, place, _) => [8, slot << 8 | u32::from(*place)],
        }
    }
}
