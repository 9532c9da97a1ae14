//! The outcomes with which a holder ends its lock.

use botq_protocol::{
    Attachments, Code, Completion, Conclusion, End, Failure, FailureKind, Receipt, ReviewKind,
    Share, State,
};

use super::settle::{Answer, outcome_name};
use super::{BARRED_QUEUE, Cause, Delay, Model};

impl Model {
    /// All of it takes effect, or none.
    pub(super) fn conclude(&mut self, id: u64, given: Conclusion, answer: Answer) -> Answer {
        let Conclusion { end, follow_ups, attachments } = given;
        if follow_ups.iter().any(|child| child.queue.as_deref() == Some(BARRED_QUEUE)) {
            return Err(Code::Forbidden);
        }
        if let End::Return(given) = &end {
            self.check_data(given.data.as_ref())?;
        }
        self.attach(id, attachments);
        let cause = Cause::Bot(end.name());
        let receipt = self.moving(id, cause, |model| model.end(id, &end, answer));
        if let End::Return(given) = end {
            self.add_successor(id, given);
        }
        follow_ups.into_iter().for_each(|child| self.follow_up(id, child));
        Ok(receipt)
    }

    pub(super) fn attach(&mut self, id: u64, Attachments { reports, signals, files }: Attachments) {
        let flow = &mut self.item_mut(id).flow;
        for report in reports {
            flow.reports.retain(|earlier| earlier.name != report.name);
            flow.reports.push(report);
        }
        flow.signals += signals.len();
        flow.files.extend(files.into_iter().map(|file| file.data));
    }

    fn end(&mut self, id: u64, end: &End, answer: Answer) -> Receipt {
        match end {
            End::Complete(done) if self.next_step_of(self.kept(id)).is_some() => {
                self.schedule(id, self.now.wall, Delay::Asked);
                let receipt = self.end_lock(id, outcome_name(end));
                let bot = self.item_mut(id).last_lock().bot.clone();
                self.go_on(id, &bot, done.clone());
                return receipt;
            }
            End::Complete(done) | End::Finish(done) => self.complete(id, done, answer),
            End::Fail(failure) => self.fail(id, failure, answer),
            End::Defer(when) => self.schedule(id, self.due(*when), Delay::Asked),
            End::Release => self.put_back(id),
            End::AskApproval(_) => {
                self.item_mut(id).flow.void_approval = None;
                self.ask_approval(id);
            }
            End::Manual(_) => self.item_mut(id).send_to_review(ReviewKind::Manual),
            End::Return(_) => {
                let item = self.item_mut(id);
                (item.state, item.flow.is_returned) = (State::Cancelled, true);
            }
        }
        self.end_lock(id, outcome_name(end))
    }

    pub(super) fn ask_approval(&mut self, id: u64) {
        let (settings, now) = (self.settings_for(id), self.now.wall);
        let item = self.item_mut(id);
        item.send_to_review(ReviewKind::Approval);
        item.flow.approval = None;
        item.flow.approvals_asked += 1;
        item.flow.answer_by =
            settings.approval_timeout.map(|span| (now + span, settings.on_approval_timeout));
    }

    fn complete(&mut self, id: u64, done: &Completion, answer: Answer) {
        let is_sampled = match self.settings.sample {
            None | Some(Share(0)) => false,
            Some(Share(Share::WHOLE)) => true,
            Some(_) => answer.is_ok_and(|receipt| receipt.state == State::Review),
        };
        self.samples.taken += u64::from(is_sampled);
        let item = self.item_mut(id);
        (item.state, item.result) = (State::Completed, done.result.clone());
        if is_sampled {
            item.send_to_review(ReviewKind::Sample);
        }
    }

    fn fail(&mut self, id: u64, failure: &Failure, answer: Answer) {
        let (now, settings) = (self.now.wall, self.settings_for(id));
        let item = self.item_mut(id);
        item.last_failure = Some(failure.clone());
        if failure.kind == FailureKind::System && !settings.repeatable {
            return item.send_to_review(ReviewKind::Interrupted);
        }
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
}
