//! Figures of bounded size, kept up as items change. Each part serves any set of items.

mod course;
mod reasons;
mod recount;
mod spread;
mod tallies;
mod work;

use botq_protocol::admin::{Counts, Rates, Totals, Verb};
use botq_protocol::{CompletionKind, Span};
use serde::{Deserialize, Serialize};

pub use course::{Course, Point};
pub use reasons::{Reason, Reasons};
pub use recount::Recount;
pub use spread::Spread;
pub use tallies::Tallies;
pub(crate) use work::Ending;
pub use work::WorkTimes;

use crate::{Change, Item, Outcome, Place};

/// What changes add up to.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measures {
    pub totals: Totals,
    pub work: WorkTimes,
}

impl Measures {
    /// Counts a change that is about to be applied to `item`.
    #[inline]
    pub fn observe(&mut self, item: Option<&Item>, change: &Change) {
        let totals = &mut self.totals;
        let to = match change {
            Change::Added(_) => return totals.added += 1,
            Change::Deleted => return totals.deleted += 1,
            Change::Ended { at, outcome, to } => {
                totals.locks += 1;
                if let Some(since) = item.and_then(Item::working_since) {
                    let held = at.since(since);
                    totals.worked = Span(totals.worked.0.saturating_add(held.0));
                    self.work.note(outcome, held);
                }
                if let Outcome::Completed { kind, .. } = outcome {
                    totals.completed += 1;
                    totals.warnings += u64::from(*kind == CompletionKind::Warning);
                }
                Some(*to)
            }
            Change::Acted(act) => {
                totals.resolved += u64::from(act.resolves());
                totals.retried += u64::from(act.verb == Verb::Retry);
                totals.erased += u64::from(act.verb == Verb::Erase);
                act.to
            }
            Change::TimedOut { timeout, .. } => timeout.place(),
            _ => return,
        };
        totals.failures += u64::from(change.failure().is_some());
        match to {
            Some(Place::Failed) => totals.failed += 1,
            Some(Place::Dropped) => totals.dropped += 1,
            Some(Place::Cancelled) => totals.cancelled += 1,
            _ => {}
        }
    }
}

/// Until the pending and locked items are finished, at the present pace.
pub(crate) fn seconds_to_clear(counts: Counts, per_minute: &Rates) -> Option<f64> {
    let pace = per_minute.completed + per_minute.failed;
    match counts.pending + counts.locked {
        0 => Some(0.0),
        left => (pace > 0.0).then(|| left as f64 * 60.0 / pace),
    }
}
