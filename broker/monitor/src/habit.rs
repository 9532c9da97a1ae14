//! Work that has moved. The weeks take a while to show a new schedule, so the last days are asked too.

use crate::Mark;
use crate::history::{DAY, HOUR, History, WEEK, Window};

/// How far from its old time work is looked for.
pub const REACH: usize = 6 * HOUR;
const LONGEST_SHIFT: usize = 13 * HOUR;

impl History {
    /// As [`weekly`](Self::weekly), but less where the last days did less.
    pub fn expected(&self, window: Window) -> Option<u64> {
        let weekly = self.weekly(window.clone())?;
        if weekly == 0 {
            return Some(0);
        }
        let (mut usual, mut lately) = (0_u64, 0_u64);
        for stretch in self.stretches(&window) {
            let weekly = self.weekly(stretch.clone()).unwrap_or(0);
            usual = usual.saturating_add(weekly);
            lately = lately.saturating_add(self.lately(&stretch, weekly).unwrap_or(weekly));
        }
        Some(if lately < usual { lately.min(weekly) } else { weekly })
    }

    /// By how many slots the work before `end` began early. It may end that much early too.
    pub fn head_start(&self, end: usize) -> usize {
        let mut before = end.saturating_sub(LONGEST_SHIFT)..end;
        let Some(began) = before.find(|&position| self.slots[position].is_active()) else {
            return 0;
        };
        let is_due = |&early: &usize| {
            self.weekly(began.saturating_sub(2 * HOUR)..began + 1 + early) > Some(0)
        };
        (0..=REACH).find(is_due).unwrap_or(0)
    }

    /// The parts of `window` around the work of earlier weeks. Taken whole, a window that spans a
    /// weekend would be like none of the last days.
    fn stretches(&self, window: &Window) -> Vec<Window> {
        let was_active = |&position: &usize| {
            let earlier = self.lags(position).filter_map(|lag| position.checked_sub(lag));
            earlier.filter_map(|earlier| self.slots.get(earlier)).any(|slot| slot.is_active())
        };
        let active: Vec<_> = window.clone().filter(was_active).collect();
        let around = |run: &[usize]| {
            run[0].saturating_sub(REACH).max(window.start)
                ..(run[run.len() - 1] + REACH).min(window.end)
        };
        active.chunk_by(|one, next| next - one <= 2 * REACH).map(around).collect()
    }

    /// If the last two days that should have been about as busy at this time both did under half of
    /// their work: `weekly`, cut as on the better of them.
    fn lately(&self, stretch: &Window, weekly: u64) -> Option<u64> {
        let lags = (DAY..=3 * WEEK).step_by(DAY).filter(|&lag| weekly > 0 && lag >= stretch.len());
        let days = lags.map_while(|lag| Some(stretch.start.checked_sub(lag)?..stretch.end - lag));
        let owed = |then: &Window| {
            let around = then.start.saturating_sub(HOUR)..then.end + HOUR;
            self.weekly(around).unwrap_or(0).min(weekly)
        };
        let mut alike = days.filter(|then| {
            owed(then) >= weekly.div_ceil(4)
                && self.slots[then.clone()].iter().all(|slot| slot.mark != Mark::Excused)
        });
        let last = alike.next()?;
        // One long outage is not two days' habit.
        let before = alike.find(|then| {
            let between = &self.slots[then.end.min(last.start) - 1..=last.start];
            between.iter().any(|slot| slot.mark != Mark::Outage || slot.is_active())
        })?;
        let share = |then: Window| self.total(then.clone()).attempts as f64 / owed(&then) as f64;
        match share(last).max(share(before)) {
            share if share > 0.5 => None,
            // A trace is the edge of the work at its new time.
            share if share < 0.2 => Some(0),
            share => Some((weekly as f64 * share) as u64),
        }
    }
}
