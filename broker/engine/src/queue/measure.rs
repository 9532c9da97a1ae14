//! A queue's statistics. Each commit stores the few figures of the current minute, with the
//! progress; the others are stored only when those are moved into them.

use botq_protocol::admin::{Period, Statistics, Totals};
use botq_protocol::{Failure, Time};

use super::Queue;
use crate::statistics::{Course, Measures, Reasons, Tallies};
use crate::{Now, Records, Sheet};

/// Keeps the progress row small.
const RECENT_CELLS: usize = 16;

/// All but what [`Progress`](crate::Progress) has.
#[derive(Default)]
pub(super) struct Figures {
    pub earlier: Measures,
    pub course: Course,
    pub reasons: Reasons,
    pub tallies: Tallies,
    /// Whether they differ from their sheet.
    pub has_new_tallies: bool,
    /// The sum of the times at which work began on the locked items.
    pub held_since: i128,
}

impl<R: Records> Queue<R> {
    /// To be called before anything is counted in `progress.recent`.
    #[inline]
    pub(super) fn make_room_for_measures(&mut self, now: Time) {
        let minute = |time| Course::number(Period::Minute, time);
        if minute(now) != minute(self.progress.recent_since) {
            self.close_minute(now);
        }
        if self.progress.recent.work.cells() >= RECENT_CELLS {
            self.figures.earlier.work.absorb(&mut self.progress.recent.work);
            self.records.put_sheet(&Sheet::Work(self.figures.earlier.work.clone()));
        }
    }

    #[cold]
    fn close_minute(&mut self, now: Time) {
        let since = std::mem::replace(&mut self.progress.recent_since, now);
        let totals = std::mem::take(&mut self.progress.recent.totals);
        if totals != Totals::default() {
            self.figures.earlier.totals += totals;
            self.records.put_sheet(&Sheet::Totals(self.figures.earlier.totals));
            for point in self.figures.course.add(since, totals, self.counts()) {
                self.records.put_sheet(&Sheet::Point(point));
            }
        }
    }

    pub(super) fn group_failure(&mut self, failure: &Failure, now: Time) {
        let (place, reason) = self.figures.reasons.note(failure, now);
        self.records.put_sheet(&Sheet::Reason(place, reason.clone()));
    }

    /// The running totals, which are cheap enough to sample.
    pub fn totals(&self) -> Totals {
        let mut totals = self.figures.earlier.totals;
        totals += self.progress.recent.totals;
        totals
    }

    pub fn statistics(&self, period: Period, now: Now) -> Statistics {
        let (counts, mut recent) = (self.counts(), self.progress.recent.clone());
        let (mut all, mut course) = (self.figures.earlier.clone(), self.figures.course.clone());
        all.totals = self.totals();
        all.work.absorb(&mut recent.work);
        if recent.totals != Totals::default() {
            course.add(self.progress.recent_since, recent.totals, counts);
        }
        let per_minute = course.rates(now.wall);
        let seconds_to_clear = crate::statistics::seconds_to_clear(counts, &per_minute);
        let at_work = counts.locked - self.flow.reserved;
        let held = i128::from(now.wall.0) * i128::from(at_work) - self.figures.held_since;
        let oldest_pending = self.oldest_pending().map(|ready| now.wall.since(ready));
        let failures = self.figures.reasons.report();
        let grouped = failures.iter().map(|group| group.count).fold(0, u64::saturating_add);
        Statistics {
            counts,
            totals: all.totals,
            work: all.work.report(),
            held_seconds: held.max(0) as f64 / 1000.0,
            oldest_pending_seconds: oldest_pending.unwrap_or_default().as_seconds(),
            per_minute,
            seconds_to_clear,
            failures,
            other_failures: all.totals.failures.saturating_sub(grouped),
            course: course.report(period, now.wall),
            ..self.figures.tallies.clone().report(Statistics::default())
        }
    }
}
