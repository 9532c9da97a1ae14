//! What time and restarts do.

use botq_protocol::{
    Cause, Code, Failure, FailureKind, OnApprovalTimeout, OnExpiry, ReviewKind, Span, Standing,
    State, Time, When,
};

use super::{Clock, Delay, Model, ModelItem};

/// What an item's own times do to it. Of two at one instant, the earlier here comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Deadline {
    Due,
    Expires,
    Unanswered(OnApprovalTimeout),
    ApprovalVoid,
}

impl ModelItem {
    fn next_deadline(&self) -> Option<(Time, Deadline)> {
        let (flow, is_waiting) =
            (&self.flow, matches!(self.state, State::Pending | State::Deferred));
        let due = flow.due.filter(|_| self.is_unfinished() && !flow.is_late);
        let expires = flow.expires.filter(|_| is_waiting && flow.earlier.is_empty());
        let answer_by = flow.answer_by.filter(|_| self.standing() == Standing::Approval);
        let own = due.map(|at| (at, Deadline::Due)).into_iter();
        let own = own.chain(expires.map(|at| (at, Deadline::Expires)));
        let is_void = flow.void_approval.as_ref().is_some_and(|step| *step != flow.step);
        let turn = if self.delay.is_some() { self.ready } else { Time(0) };
        let own = own.chain((is_waiting && is_void).then_some((turn, Deadline::ApprovalVoid)));
        own.chain(answer_by.map(|(at, then)| (at, Deadline::Unanswered(then)))).min()
    }

    fn has_deadlines(&self) -> bool {
        self.flow.void_approval.is_some()
            || self.flow.due.is_some()
            || self.flow.expires.is_some()
            || self.flow.answer_by.is_some()
    }
}

impl Model {
    pub fn advance(&mut self, now: Clock) {
        if now.wall < self.now.wall {
            self.forget_turns();
        }
        self.now = now;
        for id in self.ids(|item| item.state == State::Deferred && item.ready <= now.wall) {
            self.moving(id, Cause::Broker("ready"), |model| {
                model.item_mut(id).state = State::Pending
            });
            self.note_ready(id);
        }
        // An item is late even if its lock is lost before the queue looks at the clock.
        for id in self.ids(|item| item.state == State::Locked && item.has_deadlines()) {
            self.meet_deadlines(id);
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
        self.ids(ModelItem::has_deadlines).into_iter().for_each(|id| self.meet_deadlines(id));
        self.forget_old_handouts();
        if self.pause.flatten().is_some_and(|until| until <= now.wall) {
            self.resume();
        }
        self.notice_trial();
    }

    fn meet_deadlines(&mut self, id: u64) {
        while let Some((_, deadline)) =
            self.kept(id).next_deadline().filter(|it| it.0 <= self.now.wall)
        {
            match deadline {
                Deadline::Due => {
                    self.item_mut(id).flow.is_late = true;
                    self.reach("late");
                }
                Deadline::Expires => self.moving(id, Cause::Broker("expires"), |model| {
                    let item = model.item_mut(id);
                    (item.state, item.flow.is_expired) = (State::Cancelled, true);
                }),
                Deadline::ApprovalVoid => {
                    self.moving(id, Cause::Broker("approval void"), |model| model.ask_approval(id));
                }
                Deadline::Unanswered(then) => {
                    self.moving(id, Cause::Broker("unanswered"), |model| {
                        let (item, is_final) =
                            (model.item_mut(id), then == OnApprovalTimeout::Drop);
                        item.state = if is_final { State::Dropped } else { State::Failed };
                        let reason = "nobody answered the request for approval in time".into();
                        item.last_failure = Some(Failure { kind: FailureKind::Business, reason });
                    })
                }
            }
        }
    }

    /// Whether a clock that is set back to `time` would undo the falling due of a pending item.
    pub fn has_fallen_due_after(&self, time: Time) -> bool {
        self.all()
            .any(|(_, it)| it.state == State::Pending && it.delay.is_some() && it.ready > time)
    }

    /// Gives how many locks it held.
    pub fn end_run(&mut self, run: u64) -> usize {
        let held = self.ids(|item| item.running().is_some_and(|lock| lock.run == Some(run)));
        held.iter().for_each(|&id| self.lose_lock(id, "abandoned"));
        held.len()
    }

    pub(super) fn lose_lock(&mut self, id: u64, outcome: &'static str) {
        if self.kept(id).standing() == Standing::Locked {
            return self
                .moving(id, Cause::Broker("lock lost"), |model| model.lose_attempt(id, outcome));
        }
        self.moving(id, Cause::Broker("reservation lost"), |model| {
            model.put_back(id);
            model.end_lock(id, "lapsed");
        });
    }

    fn lose_attempt(&mut self, id: u64, outcome: &'static str) {
        let settings = self.settings_for(id);
        if outcome == "held_too_long"
            || settings.on_expiry == OnExpiry::Review
            || !settings.repeatable
        {
            self.item_mut(id).send_to_review(ReviewKind::Interrupted);
        } else if self.kept(id).is_on_last_attempt(settings.attempts) {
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
        let own = self.all().filter(|(_, item)| item.has_deadlines());
        let own = own.filter_map(|(_, item)| Some(item.next_deadline()?.0)).min();
        let times = [
            self.earliest(State::Deferred),
            self.pause.flatten(),
            trial,
            self.rate_frees_by(),
            own,
        ];
        let by_wall = times.into_iter().flatten().map(|time: Time| time.since(self.now.wall));
        let locks = self.items.iter().filter_map(|item| item.running());
        by_wall.chain(locks.map(|lock| Span((lock.ends.steady - self.now.steady) as u64))).min()
    }

    /// Only the wall clock carries over a restart, so all is judged by it afresh.
    pub fn restart(&mut self, now: Clock) {
        self.now = now;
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
        // No lock waits yet, and nobody remembers whose turn it was.
        self.take_new_work();
        self.forget_turns();
    }
}
