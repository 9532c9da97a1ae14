//! What each of a person's actions does to one item that allows it.

use botq_protocol::admin::{SampleVerdict, Verb};
use botq_protocol::{Completion, Failure, FailureKind, Headers, ReviewKind};

use super::Queue;
use super::act::Effort;
use super::steps::{Terms, has_next_step};
use crate::{
    Act, Change, Fault, KeyHash, Move, Now, Order, Outcome, Particulars, Place, Records, page_of,
};

impl<R: Records> Queue<R> {
    pub(super) fn change_by_hand(
        &mut self,
        order: &Order,
        id: u64,
        effort: &mut Effort,
        now: Now,
    ) -> Result<(), Fault> {
        let (given, item) = (&order.particulars, self.records.indexed_item(id)?);
        let (at, settings) = (now.wall, &self.profile.settings);
        let old_place =
            item.place.ready().filter(|&ready| item.place.due().is_none() || ready <= at);
        let may_repeat = item.is_reserved || Terms::of(settings, item).is_repeatable;
        let has_next_step = has_next_step(settings, item);
        let mut act = Act::new(order.verb, &order.by, &order.comment, at);
        let failure = |otherwise: &str| {
            let reason = given.reason.clone().unwrap_or_else(|| otherwise.into());
            Some(Failure { kind: FailureKind::Business, reason })
        };
        match order.verb {
            Verb::Unlock => {
                let to = match may_repeat {
                    true => self.old_place(id, now)?,
                    false => Place::Review(ReviewKind::Interrupted),
                };
                self.apply(id, Change::Ended { at, outcome: Outcome::Unlocked, to }, now)?;
            }
            Verb::Abort => {
                let (outcome, to) = (Outcome::Aborted, Place::Failed);
                self.apply(id, Change::Ended { at, outcome, to }, now)?;
                act.failure = failure("aborted by hand");
            }
            Verb::Defer => {
                let kept = old_place.filter(|_| given.until <= Some(at)).map(Place::Pending);
                act.to = Some(kept.unwrap_or_else(|| self.place_from(given.until, now)));
            }
            Verb::Pass if has_next_step => {
                effort.handle(given.result.as_ref().map_or(0, |result| result.len()));
                let done = Completion { result: given.result.clone(), ..Completion::default() };
                act.flow =
                    Some(Move::Pass(self.passage(id, done, (order.by.clone(), true))?).into());
                act.to = Some(self.place_from(None, now));
                return self.apply(id, Change::Acted(act), now);
            }
            Verb::Manual => {
                act.flow = Some(Move::HandOver(given.reason.clone()).into());
                act.to = Some(Place::Review(ReviewKind::Manual));
            }
            Verb::Verdict if given.verdict == Some(SampleVerdict::Wrong) => {
                (act.to, act.failure) =
                    (Some(Place::Failed), failure("the sample was judged wrong"));
            }
            Verb::Reject => {
                (act.to, act.failure) = (Some(Place::Dropped), failure("the approval was refused"));
            }
            Verb::Fail => (act.to, act.failure) = (Some(Place::Failed), failure("failed by hand")),
            Verb::Approve => act.to = Some(self.place_from(None, now)),
            Verb::Cancel => act.to = Some(Place::Cancelled),
            Verb::Resolve | Verb::Pass | Verb::Verdict => act.to = Some(Place::Completed),
            Verb::Drop => act.to = Some(Place::Dropped),
            Verb::Edit | Verb::Retry | Verb::Delete | Verb::Erase | Verb::Reprocess => {}
        }
        self.note_edits(id, given, &mut act, effort)?;
        self.apply(id, Change::Acted(act), now)
    }

    fn note_edits(
        &mut self,
        id: u64,
        given: &Particulars,
        act: &mut Act,
        effort: &mut Effort,
    ) -> Result<(), Fault> {
        let item = self.records.indexed_item(id)?;
        let (body, attempts_used) = (item.body, item.attempts_used);
        if let Some(data) = &given.data {
            let old = self.records.blob(id, body)?;
            effort.handle(old.data.len() + data.len());
            act.edit.body = Some(self.records.put_blob(id, data, &old.headers)?);
        }
        if let Some(result) = &given.result {
            effort.handle(result.len());
            act.result = Some(self.records.put_blob(id, result, &Headers::new())?);
        }
        act.key = given.key.clone().map(|key| Some(key).filter(|key| !key.is_empty()));
        if let Some(Some(key)) = &act.key {
            self.keys.insert(KeyHash::of(key), page_of(id));
        }
        (act.edit.status, act.edit.tags) = (given.status.clone(), given.tags.clone());
        act.label = given.label.as_deref().map(|label| (!label.is_empty()).then(|| label.into()));
        act.edit.priority = given.priority;
        act.attempt_limit = given.attempts_left.map(|left| attempts_used.saturating_add(left));
        Ok(())
    }
}
