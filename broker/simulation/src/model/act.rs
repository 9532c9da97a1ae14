//! What operators and retention do.

use std::collections::BTreeMap;

use botq_engine::Particulars;
use botq_protocol::admin::{RetryFrom, SampleVerdict, SkipReason, Verb};
use botq_protocol::{
    Approval, Cause, Code, Completion, Failure, FailureKind, ReviewKind, Settings, Standing, State,
};

use super::steps::OPERATOR;
use super::{Model, ModelItem, RequestName};

/// How many items changed, and how many were skipped for each reason.
pub type Counted = (u64, BTreeMap<SkipReason, u64>);

/// Said apart from the protocol's table, which `moving` holds it against.
fn applies_to(verb: Verb, standing: Standing) -> bool {
    use Standing::*;
    let is_stuck = matches!(standing, Failed | Manual | Interrupted);
    match verb {
        Verb::Unlock | Verb::Abort => matches!(standing, Reserved | Locked),
        Verb::Fail | Verb::Defer => matches!(standing, Pending | Deferred),
        Verb::Cancel => !matches!(standing, Reserved | Locked | Completed | Cancelled),
        Verb::Retry | Verb::Pass | Verb::Drop => is_stuck,
        Verb::Resolve => is_stuck || standing == Dropped,
        Verb::Approve | Verb::Reject => standing == Approval,
        Verb::Verdict => standing == Sample,
        Verb::Manual | Verb::Reprocess => standing == Failed,
        Verb::Delete => !standing.state().is_open(),
        Verb::Edit | Verb::Erase => standing.state() != State::Locked,
    }
}

impl Model {
    /// `ids` ascend.
    pub fn judge_act(
        &mut self,
        request: RequestName,
        (verb, given): (Verb, &Particulars),
        ids: &[u64],
        answer: Result<Counted, Code>,
    ) {
        if let Some(first) = self.acts.get(&request) {
            return assert_eq!(answer.as_ref(), Ok(&first[0]), "a repeated action");
        }
        if let (Verb::Edit, Err(code)) = (verb, self.check_data(given.data.as_ref())) {
            return assert_eq!(answer, Err(code), "an edit against the schema");
        }
        self.forget_turns();
        let (before, mut expected) = (self.clone(), Counted::default());
        for &id in ids {
            match self.act_on(id, verb, given) {
                Ok(()) => expected.0 += 1,
                Err(reason) if verb == Verb::Retry => {
                    *self = before;
                    self.reach(reason.into());
                    let code = match reason {
                        SkipReason::NotFound => Code::NotFound,
                        SkipReason::Conflict => Code::Conflict,
                        _ => Code::WrongState,
                    };
                    return assert_eq!(answer, Err(code), "a retry of item {id}");
                }
                Err(reason) => *expected.1.entry(reason).or_default() += 1,
            }
        }
        assert_eq!(answer.as_ref(), Ok(&expected), "{verb}");
        expected.1.keys().for_each(|&reason| self.reach(reason.into()));
        self.acts.insert(request, [expected].into());
    }

    fn act_on(&mut self, id: u64, verb: Verb, given: &Particulars) -> Result<(), SkipReason> {
        self.check_item(id, verb, given)?;
        self.check_key(id, verb, given)?;
        let ids = if verb == Verb::Erase { self.with_copies(id) } else { vec![id] };
        ids.iter().try_for_each(|&copy| self.check_item(copy, verb, given))?;
        if verb == Verb::Reprocess {
            self.reprocess(id, given.clone())?;
            if self.kept(id).state == State::Failed {
                self.moving(id, Cause::Person(verb), |_| ());
            }
            return Ok(());
        }
        for id in ids {
            self.moving(id, Cause::Person(verb), |model| model.by_hand(id, verb, given.clone()));
        }
        Ok(())
    }

    fn check_item(&self, id: u64, verb: Verb, given: &Particulars) -> Result<(), SkipReason> {
        let item = self.item(id).ok_or(SkipReason::NotFound)?;
        let reopens = matches!(verb, Verb::Retry | Verb::Pass | Verb::Manual);
        let is_ended_run = item.original().is_some() && !item.state.is_open();
        let is_step_gone = item.flow.step.is_some() && self.place_of_step(item).is_none();
        Err(if !(applies_to(verb, item.standing()) || is_ended_run && verb == Verb::Reprocess) {
            SkipReason::WrongState
        } else if reopens && is_ended_run {
            SkipReason::IsReprocessing
        } else if matches!(verb, Verb::Delete | Verb::Erase) && item.is_delivering() {
            SkipReason::Delivering
        } else if item.is_erased && (reopens || verb == Verb::Reprocess && given.data.is_none()) {
            SkipReason::Erased
        } else if reopens && self.is_being_reprocessed(id) {
            SkipReason::BeingReprocessed
        } else if reopens && is_step_gone && given.from != RetryFrom::First {
            SkipReason::Invalid
        } else {
            return Ok(());
        })
    }

    /// An item must not come to hold a key that another does.
    fn check_key(&self, id: u64, verb: Verb, given: &Particulars) -> Result<(), SkipReason> {
        let item = self.kept(id);
        let state = match verb {
            Verb::Retry | Verb::Manual => State::Pending,
            Verb::Pass if self.next_step_of(item).is_some() => State::Pending,
            Verb::Resolve | Verb::Pass => State::Completed,
            Verb::Drop => State::Dropped,
            Verb::Edit => item.state,
            _ => return Ok(()),
        };
        let held = |item: &ModelItem| item.key.clone().filter(|_| self.holds_key(item));
        let key = given.key.clone().or(item.key.clone());
        let wanted = held(&ModelItem { state, key, ..item.clone() });
        let is_new = wanted.is_some() && wanted != held(item);
        match is_new && self.all().any(|(_, other)| other.key == wanted && self.holds_key(other)) {
            true => Err(SkipReason::Conflict),
            false => Ok(()),
        }
    }

    fn by_hand(&mut self, id: u64, verb: Verb, mut given: Particulars) {
        if verb == Verb::Pass && self.next_step_of(self.kept(id)).is_some() {
            self.go_on(id, OPERATOR, Completion { result: given.result, ..Completion::default() });
            return self.requeue(id, self.now.wall);
        }
        if given.data.is_some() && self.kept(id).flow.approval.is_some() {
            self.reach("approval voided by an edit");
        }
        let (now, may_repeat) = (self.now.wall, self.settings_for(id).repeatable);
        let item = self.item_mut(id);
        item.edit(&mut given);
        let is_in_place = item.delay.is_none() || item.ready <= now;
        match verb {
            Verb::Unlock => {
                match may_repeat || item.standing() == Standing::Reserved {
                    true => self.put_back(id),
                    false => item.send_to_review(ReviewKind::Interrupted),
                }
                self.end_lock(id, "unlocked");
            }
            Verb::Abort => {
                item.state = State::Failed;
                self.end_lock(id, "aborted");
            }
            Verb::Defer if is_in_place && given.until <= Some(now) => item.delay = None,
            Verb::Defer => self.requeue(id, given.until.unwrap_or(now)),
            Verb::Retry => self.retry(id, &given),
            Verb::Approve => {
                let step = item.flow.void_approval.take().unwrap_or(item.flow.step.clone());
                item.flow.approval = Some(Approval { by: OPERATOR.into(), at: now, step });
                self.requeue(id, now);
            }
            Verb::Verdict => {
                let is_right = given.verdict == Some(SampleVerdict::Right);
                item.state = if is_right { State::Completed } else { State::Failed };
                item.flow.verdict = given.verdict;
                *(if is_right { &mut self.samples.right } else { &mut self.samples.wrong }) += 1;
            }
            Verb::Manual => item.send_to_review(ReviewKind::Manual),
            Verb::Fail => item.state = State::Failed,
            Verb::Cancel => item.state = State::Cancelled,
            Verb::Resolve | Verb::Pass => item.state = State::Completed,
            Verb::Drop | Verb::Reject => item.state = State::Dropped,
            Verb::Delete => item.is_deleted = true,
            Verb::Erase => item.erase(),
            // As after a restart, a due time is judged afresh by a clock that was set back.
            Verb::Edit if item.state == State::Pending && !is_in_place => {
                item.state = State::Deferred
            }
            Verb::Edit | Verb::Reprocess => {}
        }
    }

    fn retry(&mut self, id: u64, given: &Particulars) {
        let now = self.now.wall;
        let item = self.item_mut(id);
        item.attempt_limit = item.attempt_limit.max(Some(item.attempts_used + 1));
        // A person's word outweighs an expiry that has passed.
        item.flow.expires.take_if(|expires| *expires <= now);
        let is_reset =
            |report: &mut botq_protocol::Report| given.reset_reports.contains(&report.name);
        let has_steps_done = !item.flow.earlier.is_empty();
        if item.flow.reports.extract_if(.., is_reset).count() > 0 {
            self.reach("report reset");
        }
        if has_steps_done {
            let is_first = given.from == RetryFrom::First;
            self.reach(if is_first {
                "retry from the first step"
            } else {
                "retry at a later step"
            });
        }
        if given.from == RetryFrom::First {
            self.start_over(id);
        }
        self.requeue(id, now);
    }

    /// The items that the settings would not keep for ever.
    pub fn covered_by(&self, settings: &Settings) -> Vec<u64> {
        self.ids(|item| match item.state {
            _ if item.is_delivering() => false,
            State::Completed => settings.keep_completed.is_some(),
            State::Dropped | State::Cancelled => settings.keep_failed.is_some(),
            State::Failed => {
                settings.keep_failed.is_some() && settings.keep_failed_covers_unresolved
            }
            _ => false,
        })
    }

    pub fn delete(&mut self, id: u64) {
        self.item_mut(id).is_deleted = true;
    }
}

impl ModelItem {
    /// Takes from `given` what goes into the item's own fields.
    fn edit(&mut self, given: &mut Particulars) {
        let failure = |reason| Failure { kind: FailureKind::Business, reason };
        self.last_failure = given.reason.take().map(failure).or(self.last_failure.take());
        self.status = given.status.take().or(self.status.take());
        self.key = given.key.take().or(self.key.take());
        self.result = given.result.take().or(self.result.take());
        self.tags = given.tags.take().unwrap_or(self.tags.clone());
        self.label = given.label.take().or(self.label.take()).filter(|label| !label.is_empty());
        self.set_priority(given.priority);
        self.set_data(given.data.take());
        let limit = given.attempts_left.map(|left| self.attempts_used + left);
        self.attempt_limit = limit.or(self.attempt_limit);
    }
}
