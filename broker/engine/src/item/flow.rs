//! The parts of an item, and of its fold, that concern steps, reviews, relatives and its own times.

use std::sync::{Arc, LazyLock};

use botq_protocol::admin::{Relation, SampleVerdict, Verb};
use botq_protocol::{Approval, Cause, Priority, ReviewKind, Standing, State, Time};

use super::Item;
use crate::{Act, Attachment, FlowState, Move, Origin, Passage, Place, Provenance, Stage, Timeout};

const APPROVAL_VOID: &str = "it was changed or returned after it was approved";

static NO_FLOW: LazyLock<FlowState> = LazyLock::new(FlowState::default);

impl Item {
    #[inline]
    pub fn own_flow(&self) -> Option<&FlowState> {
        self.notes.as_ref()?.flow.as_deref()
    }

    pub fn flow(&self) -> &FlowState {
        self.own_flow().unwrap_or_else(|| &NO_FLOW)
    }

    #[inline]
    pub(super) fn own_flow_mut(&mut self) -> Option<&mut FlowState> {
        self.notes.as_mut()?.flow.as_deref_mut()
    }

    pub(super) fn flow_mut(&mut self) -> &mut FlowState {
        self.notes_mut().flow.get_or_insert_default()
    }

    #[inline]
    pub fn step(&self) -> Option<&Arc<str>> {
        Some(&self.own_flow()?.stage.as_ref()?.step)
    }

    /// Whatever its step says.
    pub fn own_priority(&self) -> Priority {
        self.flow().own_priority.unwrap_or(self.priority)
    }

    /// The item that it is a reprocessing of.
    #[inline]
    pub fn original(&self) -> Option<u64> {
        let parent = self.own_flow()?.parent.as_ref()?;
        (parent.relation == Relation::Reprocessing).then_some(parent.id)
    }

    /// The Kafka record that it was made from.
    #[inline]
    pub fn record(&self) -> Option<&Provenance> {
        self.notes.as_ref()?.record.as_deref()
    }

    /// Whether its source failed it.
    pub fn is_rejected(&self) -> bool {
        self.record().is_some_and(|record| record.rejection.is_some())
    }

    /// Its record, for a reprocessing or successor.
    pub(crate) fn record_to_pass_on(&self) -> Option<Box<Provenance>> {
        self.record().map(|record| Provenance { rejection: None, ..record.clone() }.into())
    }

    pub fn standing_at(&self, now: Time) -> Standing {
        match self.place {
            _ if self.is_reserved => Standing::Reserved,
            _ if self.hold.is_some() => Standing::Locked,
            Place::Deferred(due) | Place::Retrying(due) if due > now => Standing::Deferred,
            Place::Pending(_) | Place::Deferred(_) | Place::Retrying(_) => Standing::Pending,
            Place::Review(kind) => kind.into(),
            Place::Completed => Standing::Completed,
            Place::Failed => Standing::Failed,
            Place::Dropped => Standing::Dropped,
            Place::Cancelled => Standing::Cancelled,
        }
    }

    /// Whether it is a reprocessing that has ended. However it did, it can be reprocessed in turn.
    /// It cannot be reopened, or a retry of all that has failed would do one piece of work twice.
    pub fn is_ended_reprocessing(&self) -> bool {
        self.original().is_some() && !self.stored_state().is_open()
    }

    pub fn allows(&self, verb: Verb, now: Time) -> bool {
        match verb {
            Verb::Reprocess if self.is_ended_reprocessing() => true,
            Verb::Retry | Verb::Pass | Verb::Manual if self.is_ended_reprocessing() => false,
            Verb::Retry | Verb::Pass | Verb::Manual if self.is_rejected() => false,
            _ => self.standing_at(now).allows(Cause::Person(verb)),
        }
    }

    /// Whether bots or people still have its work before them. A sample's is done.
    #[inline]
    pub fn is_undone(&self) -> bool {
        self.stored_state().is_open() && self.place != Place::Review(ReviewKind::Sample)
    }

    /// The first of its own times that will change it, as it stands.
    #[inline]
    pub fn next_timeout(&self) -> Option<(Time, Timeout)> {
        let flow = self.own_flow()?;
        let late = flow.due.filter(|_| !flow.is_late && self.is_undone());
        let expires = flow.expires.filter(|_| self.ready().is_some() && flow.done.is_empty());
        let unanswered = flow.answer_by.map(|(at, then)| (at, Timeout::Unanswered(then)));
        let own = [late.map(|at| (at, Timeout::Late)), expires.map(|at| (at, Timeout::Expired))];
        let void = (self.ready().is_some() && self.is_past_void_approval())
            .then(|| (self.place.due().unwrap_or(Time(0)), Timeout::ApprovalVoid(None)));
        own.into_iter().flatten().chain(unanswered).chain(void).min()
    }

    /// At the approval's own step a bot asks again. The bots of later ones rely on it unseen.
    fn is_past_void_approval(&self) -> bool {
        let void = self.flow().void_approval.as_ref();
        void.is_some_and(|step| step.as_deref() != self.step().map(|own| &**own))
    }

    /// The one way in which its place changes.
    #[inline]
    pub(super) fn move_to(&mut self, to: Place, at: Time) {
        (self.place, self.moved) = (to, at);
        self.has_failed |= to.state() == State::Failed;
        if let Some(flow) = self.own_flow_mut() {
            (flow.review_reason, flow.answer_by) = (None, None);
            flow.verdict.take_if(|_| to.state().is_open());
        }
    }

    pub(super) fn begin_from(&mut self, origin: Origin) {
        let has_flow = origin.has_flow();
        let Origin { group, due, expires, parent, stage, done, void_approval, record } = origin;
        let notes = self.notes_mut();
        (notes.group, notes.record) = (group, record);
        if has_flow {
            let flow = self.flow_mut();
            (flow.due, flow.expires, flow.parent, flow.done) = (due, expires, parent, done);
            flow.void_approval = void_approval;
            self.enter_step(stage);
        }
    }

    fn enter_step(&mut self, stage: Option<Stage>) {
        let (own, given) = (self.own_priority(), stage.as_ref().and_then(|stage| stage.priority));
        (self.priority, self.attempts_used) = (given.unwrap_or(own), 0);
        self.notes_mut().attempt_limit = None;
        let flow = self.flow_mut();
        (flow.stage, flow.own_priority, flow.holder) = (stage, given.map(|_| own), None);
    }

    pub(super) fn pass(&mut self, Passage { done, next }: Passage) {
        self.flow_mut().done.push(done);
        self.notes_mut().last_failure = None;
        self.enter_step(Some(next));
    }

    /// After the act has moved it.
    pub(super) fn act_on_flow(&mut self, act: &mut Act) {
        match act.verb {
            Verb::Approve => {
                let (by, step) = (act.by.to_string(), self.step().map(|step| step.to_string()));
                let flow = self.flow_mut();
                // A renewal keeps the first one's step, since no bot of this one has asked for it.
                let step = flow.void_approval.take().unwrap_or(step);
                flow.approval = Some(Approval { by, at: act.at, step });
            }
            Verb::Verdict => self.flow_mut().verdict = act.verdict(),
            // It would be cancelled at once, against the person's word.
            Verb::Retry if self.flow().expires.is_some_and(|expires| expires <= act.at) => {
                self.flow_mut().expires = None;
            }
            _ => {}
        }
        match act.flow.take().map(|rare| *rare) {
            None => {}
            Some(Move::Pass(passage)) => self.pass(passage),
            Some(Move::HandOver(reason)) => self.flow_mut().review_reason = reason,
            Some(Move::Retry { restart, reset_reports }) => {
                let flow = self.flow_mut();
                flow.reports.retain(|report| !reset_reports.contains(&report.name));
                if let Some(first) = restart {
                    (flow.done, flow.approval, flow.void_approval) = Default::default();
                    self.enter_step(first);
                }
            }
        }
    }

    pub(super) fn attach(&mut self, attachment: Attachment) {
        let flow = self.flow_mut();
        flow.attachments += 1;
        if let Attachment::Report(report) = attachment {
            flow.reports.retain(|other| other.name != report.name);
            flow.reports.push(report);
        }
    }

    pub(super) fn time_out(&mut self, timeout: Timeout, at: Time) {
        if let Some(to) = timeout.place() {
            self.move_to(to, at);
        }
        match timeout {
            Timeout::Late => self.flow_mut().is_late = true,
            Timeout::Expired => self.flow_mut().is_expired = true,
            Timeout::Unanswered(_) => self.notes_mut().last_failure = timeout.failure(),
            Timeout::ApprovalVoid(answer_by) => {
                let flow = self.flow_mut();
                // A shortened history may lack the update that did this.
                flow.void_approval();
                (flow.review_reason, flow.answer_by) = (Some(APPROVAL_VOID.into()), answer_by);
            }
        }
    }
}

impl Act {
    pub fn verdict(&self) -> Option<SampleVerdict> {
        match (self.verb, self.to) {
            (Verb::Verdict, Some(Place::Completed)) => Some(SampleVerdict::Right),
            (Verb::Verdict, _) => Some(SampleVerdict::Wrong),
            _ => None,
        }
    }

    /// Whether it completes the item by hand.
    pub fn resolves(&self) -> bool {
        self.to == Some(Place::Completed) && self.verb != Verb::Verdict
    }
}
