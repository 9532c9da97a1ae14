//! What time and restarts do.

use botq_protocol::{Code, Failure, OnExpiry, Span, State, Time, When};

use super::{Clock, Delay, Model};

impl Model {
    pub fn advance(&mut self, now: Clock) {
        self.now = now;
        for id in self.ids(|item| item.state == State::Deferred && item.ready <= now.wall) {
            self.item_mut(id).state = State::Pending;
            self.has_new_work = true;
        }
        let mut ended =
            self.ids(|item| item.running().is_some_and(|it| it.ends.steady <= now.steady));
        // The order decides which stop trips first.
        ended.sort_by_key(|&id| self.items[id as usize - 1].running().map(|lock| lock.ends.steady));
        for id in ended {
            let max_hold = self.settings.max_hold;
            let lock = self.item_mut(id).last_lock();
            let was_too_long = lock.ends.steady >= lock.began.after(max_hold).steady;
            self.lose_lock(id, if was_too_long { "held_too_long" } else { "expired" });
        }
        if self.pause.flatten().is_some_and(|until| until <= now.wall) {
            self.resume();
        }
        self.notice_trial();
    }

    /// Gives how many locks it held.
    pub fn end_run(&mut self, run: u64) -> usize {
        let held = self.ids(|item| item.running().is_some_and(|lock| lock.run == Some(run)));
        held.iter().for_each(|&id| self.lose_lock(id, "abandoned"));
        held.len()
    }

    pub(super) fn lose_lock(&mut self, id: u64, outcome: &'static str) {
        if outcome == "held_too_long" || self.settings.on_expiry == OnExpiry::Review {
            self.item_mut(id).state = State::Review;
        } else if self.items[id as usize - 1].is_on_last_attempt(self.settings.attempts) {
            self.item_mut(id).state = State::Failed;
        } else {
            self.schedule(id, self.now.wall, Delay::Retry);
        }
        let reason = match outcome {
            "held_too_long" => "the lock was held for longer than max_hold",
            "abandoned" => "the run ended while it held the lock",
            _ => "the lease ran out",
        };
        let item = self.item_mut(id);
        item.last_failure = Some(Failure { reason: reason.into(), ..Failure::default() });
        self.end_lock(id, outcome);
    }

    pub fn pause(&mut self, until: Option<When>) -> Result<(), Code> {
        let until = until.map(|when| self.due(when));
        if until.is_some_and(|until| until <= self.now.wall) {
            return Err(Code::Invalid);
        }
        self.pause = Some(until);
        Ok(())
    }

    pub fn resume(&mut self) {
        self.has_new_work |= self.pause.take().is_some();
    }

    /// How long until time alone changes something.
    pub fn next_deadline(&self) -> Option<Span> {
        let trial = self.trial_from().filter(|&from| from > self.now.wall);
        let times = [self.earliest(State::Deferred), self.pause.flatten(), trial];
        let by_wall = times.into_iter().flatten().map(|time: Time| time.since(self.now.wall));
        let locks = self.items.iter().filter_map(|item| item.running());
        by_wall.chain(locks.map(|lock| Span((lock.ends.steady - self.now.steady) as u64))).min()
    }

    /// Only the wall clock carries over a restart, so all is judged by it afresh.
    pub fn restart(&mut self, now: Clock) {
        (self.now, self.has_new_work) = (now, false);
        for id in self.ids(|item| item.delay.is_some()) {
            let item = self.item_mut(id);
            if matches!(item.state, State::Pending | State::Deferred) {
                item.state = if item.ready > now.wall { State::Deferred } else { State::Pending };
            }
        }
        for id in self.ids(|item| item.state == State::Locked) {
            let lock = self.item_mut(id).last_lock();
            let left = lock.ends.wall.since(now.wall);
            let grace = if left == Span::ZERO { Span::minutes(1) } else { Span::seconds(10) };
            lock.ends.steady = now.after(left.max(grace).min(lock.lease)).steady;
            lock.began.steady =
                now.steady - now.wall.min(lock.ends.wall).since(lock.began.wall).0 as i64;
        }
    }
}
