//! When the broker could not have heard anybody.

use std::ops::Range;

use botq_protocol::{Span, Time};
use botq_store::{Documents, Write};
use serde::{Deserialize, Serialize};

pub const DOWNTIME: Documents<Downtime> = Documents::new("downtime");
/// After a crash, up to this much of the time before it passes for downtime.
const SAVE_EVERY: Span = Span::minutes(1);
/// Between two looks. The machine was asleep, or its clock was set.
const LONG_GAP: Span = Span::seconds(30);
/// Bots get this long to find the broker again.
const RECONNECT: Span = Span::seconds(5);
const GAPS_KEPT: usize = 64;

#[derive(Default, Serialize, Deserialize)]
pub struct Downtime {
    /// When this was last saved.
    saved: Option<Time>,
    /// In order, without overlaps.
    gaps: Vec<Range<Time>>,
    #[serde(skip)]
    last_look: Option<Time>,
}

impl Downtime {
    /// Notes that the broker is up. Gives a write when one is due.
    pub fn look(&mut self, now: Time) -> Option<Write> {
        let gap_start = match self.last_look.replace(now) {
            Some(last) => Some(last).filter(|&last| now.since(last) > LONG_GAP),
            None => self.saved,
        };
        // Only a clock that was set back leaves gaps in the future.
        self.gaps.retain(|gap| gap.start <= now && gap.end <= now + RECONNECT);
        if let Some(mut start) = gap_start.filter(|&start| start <= now) {
            while let Some(joined) = self.gaps.pop_if(|gap| gap.end >= start) {
                start = start.min(joined.start);
            }
            self.gaps.push(start..now + RECONNECT);
            self.gaps.drain(..self.gaps.len().saturating_sub(GAPS_KEPT));
        }
        let is_fresh = self.saved.is_some_and(|saved| (saved..saved + SAVE_EVERY).contains(&now));
        (gap_start.is_some() || !is_fresh).then(|| {
            self.saved = Some(now);
            DOWNTIME.put("broker", self)
        })
    }

    /// The parts of `time` in which the broker was down.
    pub fn within(&self, time: Range<Time>) -> impl Iterator<Item = Range<Time>> {
        let cut = move |gap: &Range<Time>| gap.start.max(time.start)..gap.end.min(time.end);
        self.gaps.iter().map(cut).filter(|gap| !gap.is_empty())
    }
}
