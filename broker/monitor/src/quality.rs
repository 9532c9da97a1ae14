//! How the latest attempts went: how many failed, and how long they took.

use serde::{Deserialize, Serialize};

use crate::Activity;
use crate::cause::{Cause, Finding};
use crate::history::{DAY, HOUR, History, Window, median};
use crate::spread::{Limit, Spread};

/// The latest slot with work is judged alone, and together with up to this many in all.
const SLOTS_POOLED: usize = 8;
/// Enough for a share or a mean.
const ENOUGH_ATTEMPTS: u64 = 30;
/// The logarithm of the odds against so many failures.
const SURPRISE: Limit = Limit { least: 9.0, base: 3.0, margin: 2.0, caution: 0.0 };
/// The logarithm of the slowdown, weighted by the root of the number of attempts.
const SLOWDOWN: Limit = Limit { least: 2.5, base: 1.5, margin: 1.5, caution: 0.0 };
/// Added to both work times, so that jobs of milliseconds do not raise for a hiccup.
const CUSHION_SECONDS: f64 = 0.25;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Quality {
    pub failures: Spread,
    pub work_time: Spread,
}

impl Quality {
    pub fn judge(&mut self, history: &History) -> Option<Finding> {
        history.slots.last().filter(|slot| slot.is_active())?;
        let starts = history.last(DAY).rev().take_while(|&start| history.slots[start].is_usual());
        let starts = starts.filter(|&start| history.slots[start].is_active());
        let starts: Vec<_> = starts.take(SLOTS_POOLED).collect();
        let overall = overall(history, *starts.last()?)?;
        let limits = (self.failures.limit(&SURPRISE), self.work_time.limit(&SLOWDOWN));
        let mut found = None;
        for window in starts.into_iter().map(|start| start..history.end()) {
            let seen = history.total(window.clone());
            // The earlier weeks can only make it look better, and are dear to ask.
            if self.failures.can_ignore(surprise(seen, overall.failure_share()), &SURPRISE)
                && self.work_time.can_ignore(slowdown(seen, overall.mean_seconds()), &SLOWDOWN)
            {
                continue;
            }
            let (usual_share, usual_seconds) = usual(history, &window, overall);
            let (surprise, slowdown) = (surprise(seen, usual_share), slowdown(seen, usual_seconds));
            self.failures.note(surprise);
            self.work_time.note(slowdown);
            let cause = (surprise > limits.0)
                .then_some(Cause::FailureRate { seen, usual_share })
                .or((slowdown > limits.1).then_some(Cause::WorkTime { seen, usual_seconds }));
            found = found.or(cause.map(|cause| Finding { cause, window }));
        }
        found
    }
}

/// The last week before `end`, or all of them if it had too little.
fn overall(history: &History, end: usize) -> Option<Activity> {
    let totals = [end.saturating_sub(8 * DAY), 0].into_iter();
    totals.map(|start| history.usual_total(start..end)).find(|all| all.attempts >= ENOUGH_ATTEMPTS)
}

/// The failure share and the work time: overall, or around this time of the week if that is worse.
fn usual(history: &History, window: &Window, overall: Activity) -> (f64, f64) {
    let weeks = history.earlier_weeks(window.start.saturating_sub(HOUR / 2)..window.end + HOUR / 2);
    let weeks: Vec<_> = weeks.filter(|week| week.attempts > 0).collect();
    let worse = |measure: fn(Activity) -> f64| {
        median(weeks.iter().copied().map(measure)).unwrap_or(0.0).max(measure(overall))
    };
    (worse(Activity::failure_share), worse(Activity::mean_seconds))
}

/// The binomial log-likelihood ratio against a share that is poor but still ordinary.
fn surprise(seen: Activity, usual_share: f64) -> f64 {
    let allowed = (2.0 * usual_share + 0.03).min((1.0 + usual_share) / 2.0);
    let share = seen.failure_share();
    if share <= allowed {
        return 0.0;
    }
    let term = |seen: f64, due: f64| if seen > 0.0 { seen * (seen / due).ln() } else { 0.0 };
    // Past some size, more attempts would only make a small excess look grave.
    seen.attempts.min(200) as f64 * (term(share, allowed) + term(1.0 - share, 1.0 - allowed))
}

fn slowdown(seen: Activity, usual_seconds: f64) -> f64 {
    let ratio = (seen.mean_seconds() + CUSHION_SECONDS) / (usual_seconds + CUSHION_SECONDS);
    (ratio / 1.5).ln() * (seen.attempts.min(ENOUGH_ATTEMPTS) as f64).sqrt()
}

/// The fewest latest slots of an outage that hold enough attempts to tell a recovery by.
pub fn latest(history: &History) -> Activity {
    let mut latest = Activity::default();
    for slot in history.slots.iter().rev().take_while(|slot| !slot.is_usual()) {
        latest = latest + slot.activity;
        if latest.attempts >= ENOUGH_ATTEMPTS {
            break;
        }
    }
    latest
}
