use botq_protocol::{Action, Code, Failure, FailureKind, Receipt, Span, State, Token, Update};

use super::{Delay, Model, RequestName};

type Answer = Result<Receipt, Code>;

/// As the history names it. `None` for a call that keeps the lock.
fn outcome_name(action: &Action) -> Option<&'static str> {
    match action {
        Action::Complete(completion) => Some(completion.kind.into()),
        Action::Fail(failure) => Some(failure.kind.into()),
        Action::Defer(_) => Some("deferred"),
        Action::Release => Some("released"),
        _ => None,
    }
}

impl Model {
    pub fn judge_settle(
        &mut self,
        request: RequestName,
        calls: &[(Token, Action)],
        got: &[Answer],
    ) {
        if let Some(first) = self.settles.get(&request) {
            // An outcome is recognised by its item's history, which a deletion takes away.
            for ((token, _), (got, first)) in calls.iter().zip(got.iter().zip(first.iter())) {
                assert!(
                    got == first || self.item(token.item).is_none(),
                    "a repeated settle: {got:?}"
                );
            }
            return assert_eq!(got.len(), first.len());
        }
        assert_eq!(got.len(), calls.len());
        for ((token, action), &answer) in calls.iter().zip(got) {
            let running = self.item(token.item).and_then(|item| item.running());
            let expected = match running.is_some_and(|lock| lock.token == *token) {
                true => self.act(token.item, action, answer),
                false => self.act_late(*token, action, answer),
            };
            assert_eq!(answer, expected, "{action:?} on item {}", token.item);
        }
        self.settles.insert(request, got.into());
    }

    fn act(&mut self, id: u64, action: &Action, answer: Answer) -> Answer {
        match action {
            Action::Extend(lease) => return self.extend(id, *lease),
            Action::Update(update) => return Ok(self.update(id, (**update).clone())),
            Action::Complete(completion) => {
                let item = self.item_mut(id);
                (item.state, item.result) = (State::Completed, completion.result.clone());
            }
            Action::Fail(failure) => self.fail(id, failure, answer),
            Action::Defer(when) => self.schedule(id, self.due(*when), Delay::Asked),
            _ => {
                self.has_new_work = true;
                let item = self.item_mut(id);
                (item.state, item.delay) = (State::Pending, None);
            }
        }
        Ok(self.end_lock(id, outcome_name(action).expect("an outcome")))
    }

    fn fail(&mut self, id: u64, failure: &Failure, answer: Answer) {
        let (now, settings) = (self.now.wall, self.settings.clone());
        let item = self.item_mut(id);
        item.last_failure = Some(failure.clone());
        if failure.kind == FailureKind::Business || item.is_on_last_attempt(settings.attempts) {
            item.state = State::Failed;
            return;
        }
        let due = answer.ok().and_then(|receipt| receipt.until).unwrap_or(now);
        let (base, cap) = (settings.backoff.0, settings.backoff_max.0);
        let doubled = (0..item.attempts_used).fold(base, |delay, _| cap.min(delay * 2));
        let delay = due.since(now).0;
        let is_fair = (base..=cap).contains(&delay) && delay.abs_diff(doubled) <= doubled / 4;
        assert!(is_fair, "item {id} backs off for {delay} ms, not about {doubled}");
        self.schedule(id, due, Delay::Retry);
    }

    fn extend(&mut self, id: u64, lease: Option<Span>) -> Answer {
        let (now, max_hold) = (self.now, self.settings.max_hold);
        let lock = self.item_mut(id).last_lock();
        let limit = lock.began.after(max_hold).steady;
        if now.steady >= limit {
            self.lose_lock(id, "held_too_long");
            return Err(Code::LockLost);
        }
        lock.lease = lease.unwrap_or(lock.lease);
        let end = now.after(lock.lease).steady.min(limit.max(lock.ends.steady));
        lock.ends = now.after(Span((end - now.steady) as u64));
        Ok(Receipt { state: State::Locked, until: Some(lock.ends.wall) })
    }

    fn update(&mut self, id: u64, update: Update) -> Receipt {
        let item = self.item_mut(id);
        item.status = update.status.or(item.status.take());
        item.data = update.data.unwrap_or(item.data.clone());
        item.tags = update.tags.unwrap_or(item.tags.clone());
        item.priority = update.priority.unwrap_or(item.priority);
        Receipt { state: State::Locked, until: Some(item.last_lock().ends.wall) }
    }

    fn act_late(&mut self, token: Token, action: &Action, answer: Answer) -> Answer {
        let lost = Err(Code::LockLost);
        let Some(item) = self.item(token.item) else { return lost };
        let Some(index) = item.locks.iter().position(|lock| lock.token == token) else {
            return lost;
        };
        let (lock, name) = (&item.locks[index], outcome_name(action));
        match lock.ending {
            _ if item.is_folded(lock) && answer == lost => lost,
            Some((ended_by, receipt)) if name == Some(ended_by) => Ok(receipt),
            _ => {
                self.item_mut(token.item).locks[index].has_late_outcome |= name.is_some();
                lost
            }
        }
    }
}
