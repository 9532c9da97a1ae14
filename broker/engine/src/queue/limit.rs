//! `max_locked` and `max_rate`.

use botq_protocol::Time;

use super::Queue;
use crate::{Burst, Now, Records};

/// Locks that are closer than this part of the span share a burst, which bounds the progress row.
const BURSTS_PER_SPAN: u64 = 64;

impl<R: Records> Queue<R> {
    /// How many items the limits let out now.
    #[inline]
    pub(super) fn lock_room(&self) -> usize {
        let locked = |most: u32| u64::from(most).saturating_sub(self.census.totals().locked);
        let by_locked = self.profile.settings.max_locked.map_or(u64::MAX, locked);
        usize::try_from(by_locked.min(self.rate_room())).unwrap_or(usize::MAX)
    }

    #[inline]
    fn rate_room(&self) -> u64 {
        let Some(rate) = self.profile.settings.max_rate else { return u64::MAX };
        let used = self.progress.bursts.iter().map(|burst| u64::from(burst.locks)).sum();
        u64::from(rate.count).saturating_sub(used)
    }

    /// When the oldest locks stop counting, if the rate is used up.
    #[inline]
    pub(super) fn rate_frees(&self) -> Option<Time> {
        let (rate, oldest) = (self.profile.settings.max_rate?, self.progress.bursts.first()?);
        (self.rate_room() == 0).then(|| oldest.last + rate.per)
    }

    #[inline]
    pub(super) fn count_locks(&mut self, locks: usize, now: Now) {
        let Some(rate) = self.profile.settings.max_rate else { return };
        let (locks, bursts) = (locks as u32, &mut self.progress.bursts);
        match bursts.last_mut() {
            Some(burst) if now.wall.since(burst.first).0 <= rate.per.0 / BURSTS_PER_SPAN => {
                (burst.last, burst.locks) = (now.wall, burst.locks.saturating_add(locks));
            }
            _ => bursts.push(Burst { first: now.wall, last: now.wall, locks }),
        }
    }

    /// Forgets the locks that no longer count.
    #[inline]
    pub(super) fn review_rate(&mut self, now: Now) {
        let (rate, before) = (self.profile.settings.max_rate, self.progress.bursts.len());
        self.progress.bursts.retain_mut(|burst| {
            // A clock that was set back must not prolong the wait.
            (burst.first, burst.last) = (burst.first.min(now.wall), burst.last.min(now.wall));
            rate.is_some_and(|rate| burst.last + rate.per > now.wall)
        });
        self.readied |= self.progress.bursts.len() < before;
    }
}
