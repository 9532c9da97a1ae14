//! The calls of a lock's holder.

use botq_protocol::{
    Action, Cause, Code, End, Receipt, Refusal, Span, Standing, State, Token, Update, limits,
};

use super::{Barred, Queue, check};
use crate::answers::{from_runs, to_runs};
use crate::index::Lease;
use crate::{Answer, Change, Edit, Error, Fault, Hold, Now, Outcome, Part, Records, RequestId};

impl<R: Records> Queue<R> {
    pub fn settle(
        &mut self,
        request: RequestId,
        calls: Vec<(Token, Action)>,
        now: Now,
    ) -> Result<Vec<Result<Receipt, Refusal>>, Error> {
        self.settle_unless(request, calls, &Barred::new(), now)
    }

    /// Refuses the outcomes that have follow-ups for a `barred` queue, unless they are repeats.
    pub fn settle_unless(
        &mut self,
        request: RequestId,
        calls: Vec<(Token, Action)>,
        barred: &Barred,
        now: Now,
    ) -> Result<Vec<Result<Receipt, Refusal>>, Error> {
        check::count(calls.len())?;
        if let Some(Answer::Settle(runs)) = self.recall(request, Part::Settle, now)? {
            return Ok(from_runs(&runs, |receipt, _| receipt.clone()));
        }
        // A completion or failure stays in the history, which answers its resends, unless
        // retention takes that away first.
        let is_in_history =
            |(_, action): &(Token, Action)| matches!(action, Action::Complete(_) | Action::Fail(_));
        let keep = self.profile.settings.shortest_keep();
        let needs_answer =
            keep.is_some_and(|keep| keep <= limits::RESEND_AGE) || !calls.iter().all(is_in_history);
        let mut receipts = Vec::with_capacity(calls.len());
        for (token, action) in calls {
            receipts.push(match self.settle_one(token, action, barred, now) {
                Ok(receipt) => Ok(receipt),
                Err(Error::Refused(refusal)) => Err(refusal),
                Err(fault) => return Err(fault),
            });
        }
        // The history has no trace of one that a reservation refused.
        if needs_answer
            || receipts.iter().any(|it| it.as_ref().is_err_and(|why| why.code == Code::WrongState))
        {
            self.keep(
                request,
                Answer::Settle(to_runs(&receipts, |receipt, _| receipt.clone())),
                now,
            );
        }
        Ok(receipts)
    }

    fn settle_one(
        &mut self,
        token: Token,
        action: Action,
        barred: &Barred,
        now: Now,
    ) -> Result<Receipt, Error> {
        check::action(&action)?;
        let id = token.item;
        let Some((hold, is_reserved)) = self.live_hold(id, token.secret, now)? else {
            return self.settle_dead(token, action, now);
        };
        if is_reserved {
            check_reserved(id, &action)?;
        }
        let kept = Receipt { state: State::Locked, until: Some(hold.ends) };
        let end = match action {
            Action::Extend(lease) => return self.extend(id, hold, lease, now),
            Action::Update(update) => return self.update(id, *update, now).map(|()| kept),
            Action::Start if is_reserved => return Ok(self.start(id, hold, now)?),
            Action::Start => return Ok(kept),
            Action::Attach(given) => {
                self.check_attachments(id, &given)?;
                return Ok(self.attach(id, *given, now).map(|()| kept)?);
            }
            Action::Conclude(given) => return self.conclude(id, *given, barred, now),
            Action::Complete(done) => End::Complete(done),
            Action::Fail(failure) => End::Fail(failure),
            Action::Defer(when) => End::Defer(when),
            Action::Release => End::Release,
        };
        self.end(id, end, now)
    }

    fn start(&mut self, id: u64, hold: Hold, now: Now) -> Result<Receipt, Fault> {
        self.apply(id, Change::Started { at: now.wall }, now)?;
        self.leases.set(id, Lease::ending(now, hold.lease));
        Ok(Receipt { state: State::Locked, until: Some(now.wall + hold.lease) })
    }

    /// The lock on `id`, if it has this secret and its lease still runs. True with it if it is a
    /// reservation.
    pub(super) fn live_hold(
        &mut self,
        id: u64,
        secret: u64,
        now: Now,
    ) -> Result<Option<(Hold, bool)>, Fault> {
        match self.leases.get(id) {
            None => Ok(None),
            Some(lease) if lease.ends <= now.steady => self.expire(id, now).map(|()| None),
            Some(_) => {
                let item = self.records.indexed_item(id)?;
                Ok(item
                    .hold
                    .filter(|hold| hold.secret == secret)
                    .map(|hold| (hold, item.is_reserved)))
            }
        }
    }

    fn extend(
        &mut self,
        id: u64,
        hold: Hold,
        lease: Option<Span>,
        now: Now,
    ) -> Result<Receipt, Error> {
        let running = self.leases.get(id).unwrap_or(Lease { since: 0, ends: 0 });
        let hold_left =
            self.profile.settings.max_hold.0.saturating_sub(running.held_for(now.steady).0);
        if hold_left == 0 {
            self.expire(id, now)?;
            let state = self.records.indexed_item(id)?.state_at(now.wall);
            let state = if state == State::Review { "in review" } else { state.into() };
            let why = format!("it was held for longer than max_hold, and is now {state}");
            return Err(lock_lost(id, &why).into());
        }
        let lease = lease.unwrap_or(hold.lease);
        // `max_hold` limits what a renewal adds; it takes nothing from the lease that is running.
        let granted = Span(lease.0.min(hold_left.max(running.ends - now.steady)));
        let ends = now.wall + granted;
        self.apply(id, Change::Renewed { lease, ends, times: 1 }, now)?;
        self.leases.set(id, Lease { ends: now.steady + granted.0, ..running });
        Ok(Receipt { state: State::Locked, until: Some(ends) })
    }

    fn update(&mut self, id: u64, update: Update, now: Now) -> Result<(), Error> {
        let mut body = None;
        if let Some(data) = &update.data {
            self.check_data(data)?;
            let old = self.records.indexed_item(id)?.body;
            let headers = self.records.blob(id, old)?.headers;
            body = Some(self.records.put_blob(id, data, &headers)?);
        }
        let Update { status, tags, priority, .. } = update;
        let edit = Box::new(Edit { status, body, tags, priority });
        Ok(self.apply(id, Change::Updated { at: now.wall, edit }, now)?)
    }

    /// Repeating the outcome that ended the lock gets its first answer; all else is refused.
    fn settle_dead(&mut self, token: Token, action: Action, now: Now) -> Result<Receipt, Error> {
        let Token { item: id, secret, .. } = token;
        let history = match (1..=self.progress.last_id).contains(&id) {
            true => self.records.history(id)?,
            false => Vec::new(),
        };
        let is_its_lock = |change: &&Change| matches!(change, Change::Locked { secret: other, .. } if *other == secret);
        let mut since_lock = history.iter().skip_while(|change| !is_its_lock(change));
        let Some((ended_by, to)) = since_lock.find_map(|change| match change {
            Change::Ended { outcome, to, .. } => Some((outcome, to)),
            _ => None,
        }) else {
            return Err(lock_lost(id, "no lock with this token is known").into());
        };
        let end = into_end(action);
        if end.as_ref().is_some_and(|end| is_repeat(end, ended_by)) {
            return Ok(to.receipt());
        }
        let is_noted = since_lock
            .any(|change| matches!(change, Change::Late { secret: other, .. } if *other == secret));
        if let Some(end) = end.filter(|_| !is_noted) {
            let outcome = self.outcome_of(id, end)?;
            self.records.record(id, Change::Late { at: now.wall, secret, outcome })?;
        }
        Err(lock_lost(id, &format!("it ended as `{}`", ended_by.name())).into())
    }
}

fn into_end(action: Action) -> Option<End> {
    match action {
        Action::Complete(done) => Some(End::Complete(done)),
        Action::Fail(failure) => Some(End::Fail(failure)),
        Action::Defer(when) => Some(End::Defer(when)),
        Action::Release => Some(End::Release),
        Action::Conclude(given) => Some(given.end),
        Action::Extend(_) | Action::Update(_) | Action::Start | Action::Attach(_) => None,
    }
}

fn is_repeat(end: &End, outcome: &Outcome) -> bool {
    match (end, outcome) {
        (End::Complete(done) | End::Finish(done), Outcome::Completed { kind, .. }) => {
            done.kind == *kind
        }
        (End::Complete(done), Outcome::Stepped(passage)) => done.kind == passage.done.kind,
        (End::Fail(failure), Outcome::Failed(first)) => failure.kind == first.kind,
        (End::Defer(_), Outcome::Deferred) | (End::Release, Outcome::Released) => true,
        (End::AskApproval(_), Outcome::AskedApproval { .. }) => true,
        (End::Manual(_), Outcome::Manual(_)) | (End::Return(_), Outcome::Returned(_)) => true,
        _ => false,
    }
}

/// Refuses what a reservation does not allow.
fn check_reserved(id: u64, action: &Action) -> Result<(), Refusal> {
    let call = match action {
        Action::Complete(_) => "complete",
        Action::Fail(_) => "fail",
        Action::Defer(_) => "defer",
        Action::Release => "release",
        Action::Extend(_) => "extend",
        Action::Update(_) => "update",
        Action::Start => "start",
        Action::Conclude(given) if given.attachments.is_empty() => given.end.name(),
        Action::Attach(_) | Action::Conclude(_) => "attach",
    };
    if Standing::Reserved.allows(Cause::Bot(call)) {
        return Ok(());
    }
    let why = Standing::Reserved.explain(Cause::Bot(call));
    Err(Refusal::new(Code::WrongState, format!("{call} is not allowed on item {id}: {why}")))
}

fn lock_lost(id: u64, why: &str) -> Refusal {
    Refusal::new(Code::LockLost, format!("the lock on item {id} is lost: {why}"))
}
