//! The calls of a lock's holder.

use botq_protocol::{
    Action, Code, FailureKind, Headers, Receipt, Refusal, Settings, Span, State, Token, Update,
    limits,
};
use rand::Rng;

use super::{Queue, check};
use crate::answers::{from_runs, to_runs};
use crate::index::Lease;
use crate::{
    Answer, Change, Edit, Error, Fault, Hold, Now, Outcome, Part, Place, Records, RequestId,
};

impl<R: Records> Queue<R> {
    pub fn settle(
        &mut self,
        request: RequestId,
        calls: Vec<(Token, Action)>,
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
            receipts.push(match self.settle_one(token, action, now) {
                Ok(receipt) => Ok(receipt),
                Err(Error::Refused(refusal)) => Err(refusal),
                Err(fault) => return Err(fault),
            });
        }
        if needs_answer {
            self.keep(
                request,
                Answer::Settle(to_runs(&receipts, |receipt, _| receipt.clone())),
                now,
            );
        }
        Ok(receipts)
    }

    fn settle_one(&mut self, token: Token, action: Action, now: Now) -> Result<Receipt, Error> {
        check::action(&action)?;
        let id = token.item;
        let Some(hold) = self.live_hold(id, token.secret, now)? else {
            return self.settle_dead(token, action, now);
        };
        let to = match &action {
            Action::Extend(lease) => return self.extend(id, hold, *lease, now),
            Action::Update(update) => return Ok(self.update(id, hold, update, now)?),
            Action::Complete(_) => Place::Completed,
            Action::Fail(failure) => self.place_after_failure(id, failure.kind, now)?,
            Action::Defer(when) => self.place_from(Some(when.resolve(now.wall)?), now),
            _ => Place::Pending(self.records.indexed_item(id)?.place.ready().unwrap_or(now.wall)),
        };
        let outcome = self.outcome_of(id, action)?;
        self.apply(id, Change::Ended { at: now.wall, outcome, to }, now)?;
        Ok(to.receipt())
    }

    /// The lock on `id`, if it has this secret and its lease still runs.
    pub(super) fn live_hold(
        &mut self,
        id: u64,
        secret: u64,
        now: Now,
    ) -> Result<Option<Hold>, Fault> {
        match self.leases.get(id) {
            None => Ok(None),
            Some(lease) if lease.ends <= now.steady => self.expire(id, now).map(|()| None),
            Some(_) => Ok(self.records.indexed_item(id)?.hold.filter(|hold| hold.secret == secret)),
        }
    }

    /// For an action that ends a lock.
    fn outcome_of(&mut self, id: u64, action: Action) -> Result<Outcome, Fault> {
        Ok(match action {
            Action::Complete(done) => {
                let result =
                    done.result.map(|result| self.records.put_blob(id, &result, &Headers::new()));
                Outcome::Completed { kind: done.kind, result: result.transpose()?, code: done.code }
            }
            Action::Fail(failure) => Outcome::Failed(failure),
            Action::Defer(_) => Outcome::Deferred,
            _ => Outcome::Released,
        })
    }

    fn place_after_failure(
        &mut self,
        id: u64,
        kind: FailureKind,
        now: Now,
    ) -> Result<Place, Fault> {
        let item = self.records.indexed_item(id)?;
        let attempt = item.attempt();
        if kind == FailureKind::Business || item.is_on_last_attempt(self.profile.settings.attempts)
        {
            return Ok(Place::Failed);
        }
        Ok(match backoff(&self.profile.settings, attempt, &mut self.random) {
            Span::ZERO => self.place_from(None, now),
            delay => Place::Retrying(now.wall + delay),
        })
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
            return Err(lock_lost(
                id,
                "it was held for longer than max_hold, and is now in review",
            )
            .into());
        }
        let lease = lease.unwrap_or(hold.lease);
        // `max_hold` limits what a renewal adds; it takes nothing from the lease that is running.
        let granted = Span(lease.0.min(hold_left.max(running.ends - now.steady)));
        let ends = now.wall + granted;
        self.apply(id, Change::Renewed { lease, ends, times: 1 }, now)?;
        self.leases.set(id, Lease { ends: now.steady + granted.0, ..running });
        Ok(Receipt { state: State::Locked, until: Some(ends) })
    }

    fn update(&mut self, id: u64, hold: Hold, update: &Update, now: Now) -> Result<Receipt, Fault> {
        let mut body = None;
        if let Some(data) = &update.data {
            let old = self.records.indexed_item(id)?.body;
            let headers = self.records.blob(id, old)?.headers;
            body = Some(self.records.put_blob(id, data, &headers)?);
        }
        let Update { status, tags, priority, .. } = update.clone();
        let edit = Box::new(Edit { status, body, tags, priority });
        self.apply(id, Change::Updated { at: now.wall, edit }, now)?;
        Ok(Receipt { state: State::Locked, until: Some(hold.ends) })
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
        if is_repeat(&action, ended_by) {
            return Ok(to.receipt());
        }
        let is_noted = since_lock
            .any(|change| matches!(change, Change::Late { secret: other, .. } if *other == secret));
        if action.ends_lock() && !is_noted {
            let outcome = self.outcome_of(id, action)?;
            self.records.record(id, Change::Late { at: now.wall, secret, outcome })?;
        }
        Err(lock_lost(id, &format!("it ended as `{}`", ended_by.name())).into())
    }
}

fn is_repeat(action: &Action, outcome: &Outcome) -> bool {
    match (action, outcome) {
        (Action::Complete(done), Outcome::Completed { kind, .. }) => done.kind == *kind,
        (Action::Fail(failure), Outcome::Failed(first)) => failure.kind == first.kind,
        (Action::Defer(_), Outcome::Deferred) | (Action::Release, Outcome::Released) => true,
        _ => false,
    }
}

fn lock_lost(id: u64, why: &str) -> Refusal {
    Refusal::new(Code::LockLost, format!("the lock on item {id} is lost: {why}"))
}

/// Doubles with each attempt, give or take a quarter, and stays between the base and the cap.
fn backoff(settings: &Settings, attempt: u32, random: &mut impl Rng) -> Span {
    let (base, cap) = (settings.backoff.0, settings.backoff_max.0);
    let middle = base.saturating_mul(2_u64.saturating_pow(attempt.saturating_sub(1))).min(cap);
    Span(random.random_range((middle - middle / 4).max(base)..=(middle + middle / 4).min(cap)))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn backoff_doubles_and_stays_between_base_and_cap() {
        let settings = Settings::default();
        let mut random = rand::rngs::StdRng::seed_from_u64(7);
        let cases =
            [(1, 10, 13), (3, 30, 50), (63, 2700, 3600), (64, 2700, 3600), (10_000, 2700, 3600)];
        for (attempt, least, most) in cases {
            let delays: Vec<Span> =
                (0..200).map(|_| backoff(&settings, attempt, &mut random)).collect();
            let allowed = Span::seconds(least)..=Span::seconds(most);
            assert!(delays.iter().all(|delay| allowed.contains(delay)), "attempt {attempt}");
            assert!(
                delays.iter().any(|delay| *delay != delays[0]),
                "no jitter at attempt {attempt}"
            );
        }
    }
}
