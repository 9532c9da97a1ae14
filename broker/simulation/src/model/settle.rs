use botq_protocol::{
    Action, Cause, Code, Conclusion, End, Receipt, Span, Standing, State, Token, Update,
};

use super::{Model, RequestName};

pub(super) type Answer = Result<Receipt, Code>;

/// As the history names it.
pub(super) fn outcome_name(end: &End) -> &'static str {
    match end {
        End::Complete(completion) | End::Finish(completion) => completion.kind.into(),
        End::Fail(failure) => failure.kind.into(),
        End::Defer(_) => "deferred",
        End::Release => "released",
        End::AskApproval(_) => "asked_approval",
        End::Manual(_) => "manual",
        End::Return(_) => "returned",
    }
}

/// `None` for a call that keeps the lock.
fn conclusion(action: &Action) -> Option<Conclusion> {
    let end = match action.clone() {
        Action::Conclude(conclusion) => return Some(*conclusion),
        Action::Complete(completion) => End::Complete(completion),
        Action::Fail(failure) => End::Fail(failure),
        Action::Defer(when) => End::Defer(when),
        Action::Release => End::Release,
        Action::Extend(_) | Action::Update(_) | Action::Start | Action::Attach(_) => return None,
    };
    Some(Conclusion { end, follow_ups: Vec::new(), attachments: Default::default() })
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
        let (now, is_reserved) = (self.now, self.kept(id).standing() == Standing::Reserved);
        if let Some(given) = conclusion(action) {
            let gives_back = matches!(given.end, End::Release | End::Defer(_));
            if is_reserved && !(gives_back && given.attachments.is_empty()) {
                self.reach("outcome of a reservation");
                return Err(Code::WrongState);
            }
            return self.conclude(id, given, answer);
        }
        match action.clone() {
            Action::Extend(lease) => self.extend(id, lease)?,
            Action::Update(update) => {
                self.check_data(update.data.as_ref())?;
                self.moving(id, Cause::Bot("update"), |model| model.update(id, *update));
            }
            Action::Attach(_) if is_reserved => return Err(Code::WrongState),
            Action::Attach(given) => {
                self.moving(id, Cause::Bot("attach"), |model| model.attach(id, *given));
            }
            Action::Start if is_reserved => self.moving(id, Cause::Bot("start"), |model| {
                let lock = model.item_mut(id).last_lock();
                (lock.is_started, lock.began, lock.ends) = (true, now, now.after(lock.lease));
            }),
            _ => {}
        }
        Ok(Receipt { state: State::Locked, until: Some(self.item_mut(id).last_lock().ends.wall) })
    }

    fn extend(&mut self, id: u64, lease: Option<Span>) -> Result<(), Code> {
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
        self.moving(id, Cause::Bot("extend"), |_| Ok(()))
    }

    fn update(&mut self, id: u64, update: Update) {
        let item = self.item_mut(id);
        item.status = update.status.or(item.status.take());
        item.set_data(update.data);
        item.tags = update.tags.unwrap_or(item.tags.clone());
        item.set_priority(update.priority);
    }

    fn act_late(&mut self, token: Token, action: &Action, answer: Answer) -> Answer {
        let lost = Err(Code::LockLost);
        let Some(item) = self.item(token.item) else { return lost };
        let Some(index) = item.locks.iter().position(|lock| lock.token == token) else {
            return lost;
        };
        let (lock, end) = (&item.locks[index], conclusion(action).map(|given| given.end));
        let name = end.as_ref().map(outcome_name);
        // Finishing is no repeat of a completion that led to the next step.
        let is_further =
            |it: Receipt| it.state == State::Pending && matches!(end, Some(End::Finish(_)));
        match lock.ending {
            _ if item.is_folded(lock) && answer == lost => lost,
            Some((ended_by, receipt)) if name == Some(ended_by) && !is_further(receipt) => {
                Ok(receipt)
            }
            _ => {
                self.item_mut(token.item).locks[index].has_late_outcome |= name.is_some();
                lost
            }
        }
    }
}
