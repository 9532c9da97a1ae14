//! Expected against actual, by the hour.

use crate::history::{DAY, HOUR, WEEK};
use crate::{Activity, Mark, Model, SLOT_SECONDS};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hour {
    pub local_seconds: i64,
    /// Attempts in the middle one of the earlier weeks, if any has a say.
    pub expected: Option<u64>,
    /// Absent for an hour that has not ended.
    pub actual: Option<Activity>,
    pub mark: Mark,
}

impl Model {
    /// The last week, as far as it was watched, and the next day.
    pub fn plot(&self) -> Vec<Hour> {
        let (history, end) = (&self.history, self.history.end());
        let number = |position: usize| self.number - end as i64 + position as i64;
        let hour = |start: usize| {
            let window = start..start + HOUR;
            let slots = history.slots.get(window.clone());
            Hour {
                local_seconds: number(start) * SLOT_SECONDS,
                expected: history.weekly(window.clone()),
                actual: slots.map(|_| history.total(window)),
                mark: slots.into_iter().flatten().map(|slot| slot.mark).max().unwrap_or_default(),
            }
        };
        let positions = end.saturating_sub(WEEK)..end + DAY;
        positions.filter(|&start| number(start) % HOUR as i64 == 0).map(hour).collect()
    }
}
