//! Queue-wide state that changes too seldom, or is too large, to be stored with every commit.

use botq_protocol::admin::Totals;
use serde::{Deserialize, Serialize};

use crate::statistics::{Point, Reason, WorkTimes};

/// Stored: add variants only at the end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Sheet {
    Totals(Totals),
    Work(WorkTimes),
    Point(Point),
    Reason(usize, Reason),
}

impl Sheet {
    /// A sheet replaces the one of the same name. Start-up reads them in this order.
    pub fn name(&self) -> [u32; 2] {
        match self {
            Self::Totals(_) => [0, 0],
            Self::Work(_) => [1, 0],
            Self::Point(point) => [2, (point.period as u32) << 16 | point.place().1],
            Self::Reason(place, _) => [3, *place as u32],
        }
    }
}
