//! Follow-ups, successors and reprocessings.

use std::rc::Rc;

use botq_engine::Particulars;
use botq_protocol::admin::{Delivery, Relation, ReprocessCounts, SkipReason};
use botq_protocol::{Added, Cause, Flow, FollowUp, NewItem, Return, State, When};

use super::{Model, ModelItem};

/// The second queue. Nobody works there, and its keys are taken for ever.
pub const OTHER_QUEUE: &str = "other";
/// One that is deleted before any follow-up gets there.
pub const GONE_QUEUE: &str = "gone";
/// One to which no bot may add.
pub const BARRED_QUEUE: &str = "barred";

/// How far a child has come, and its id once it has one.
pub type Fate = (Delivery, Option<u64>);
const REFUSED: Fate = (Delivery::Refused, None);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Child {
    pub relation: Relation,
    pub fate: Fate,
}

/// A follow-up for another queue.
#[derive(Debug)]
pub struct Sent {
    pub parent: u64,
    /// Among the parent's children.
    place: usize,
    pub item: NewItem,
    /// What its queue must make of it.
    pub fate: Fate,
}

impl ModelItem {
    /// Of a reprocessing.
    pub(super) fn original(&self) -> Option<u64> {
        self.flow.parent.filter(|(relation, _)| *relation == Relation::Reprocessing).map(|it| it.1)
    }

    pub fn is_reprocessed(&self) -> bool {
        self.flow.children.iter().any(|child| child.relation == Relation::Reprocessing)
    }

    pub(super) fn is_delivering(&self) -> bool {
        self.flow.children.iter().any(|child| child.fate.0 == Delivery::Waiting)
    }

    fn copy(&self) -> NewItem {
        let Self { data, key, tags, headers, label, flow, own_priority: priority, .. } =
            self.clone();
        let flow = Flow { group: flow.group, ..Flow::default() }.boxed();
        NewItem { data, key, tags, headers, label, priority, flow, ..NewItem::default() }
    }
}

impl Model {
    pub(super) fn follow_up(&mut self, parent: u64, FollowUp { queue, item }: FollowUp) {
        let fate = match queue.as_deref() {
            Some(queue @ (OTHER_QUEUE | GONE_QUEUE)) => {
                let fate = if queue == GONE_QUEUE { REFUSED } else { self.fate_elsewhere(&item) };
                let place = self.kept(parent).flow.children.len();
                self.sent.push(Rc::new(Sent { parent, place, item, fate }));
                (Delivery::Waiting, None)
            }
            _ => {
                let mut namesakes = self.ids(|other| other.key.is_some() && other.key == item.key);
                match self.add_one(&item, &mut namesakes) {
                    Ok(Added::Added(id)) => return self.adopt(parent, Relation::FollowUp, id),
                    Ok(Added::Duplicate(id)) => (Delivery::Duplicate, Some(id)),
                    _ => REFUSED,
                }
            }
        };
        self.item_mut(parent).flow.children.push(Child { relation: Relation::FollowUp, fate });
    }

    fn adopt(&mut self, parent: u64, relation: Relation, child: u64) {
        self.item_mut(child).flow.parent = Some((relation, parent));
        if self.item(parent).is_some() {
            let fate = (Delivery::Added, Some(child));
            self.item_mut(parent).flow.children.push(Child { relation, fate });
        }
    }

    /// What the second queue must hold in the end, by id.
    pub fn added_elsewhere(&self) -> impl Iterator<Item = &Sent> {
        self.sent.iter().map(|sent| &**sent).filter(|sent| sent.fate.0 == Delivery::Added)
    }

    fn fate_elsewhere(&self, item: &NewItem) -> Fate {
        match self.added_elsewhere().find(|it| item.key.is_some() && it.item.key == item.key) {
            Some(first) if first.item.data == item.data => (Delivery::Duplicate, first.fate.1),
            Some(_) => REFUSED,
            None => (Delivery::Added, Some(self.added_elsewhere().count() as u64 + 1)),
        }
    }

    /// The parent learns the fate of the follow-up that was sent as the `number`th.
    pub fn hear(&mut self, number: u64) {
        let sent = self.sent[number as usize - 1].clone();
        self.item_mut(sent.parent).flow.children[sent.place].fate = sent.fate;
    }

    pub fn follow_ups_waiting(&self) -> u64 {
        let is_waiting = |sent: &&Rc<Sent>| {
            self.kept(sent.parent).flow.children[sent.place].fate.0 == Delivery::Waiting
        };
        self.sent.iter().filter(is_waiting).count() as u64
    }

    pub(super) fn add_successor(&mut self, id: u64, given: Return) {
        let returned = self.kept(id).clone();
        let data = given.data.unwrap_or(returned.data.clone());
        let (defer, status) = (Some(When::At(self.due(given.until))), returned.status.clone());
        let next = self.insert(NewItem { data, defer, status, ..returned.copy() });
        self.adopt(id, Relation::Successor, next);
        let (flow, original) = (&mut self.item_mut(next).flow, returned.original());
        let old = returned.flow;
        flow.void_approval = old.approval_to_renew();
        (flow.due, flow.expires, flow.earlier) = (old.due, old.expires, old.earlier);
        if old.step.is_some() {
            (flow.step, flow.step_priority) = (old.step, old.step_priority);
        }
        // The original is still being reprocessed.
        flow.parent = original.map(|it| (Relation::Reprocessing, it)).or(flow.parent);
    }

    pub(super) fn is_being_reprocessed(&self, id: u64) -> bool {
        self.all().any(|(_, run)| run.state.is_open() && run.original() == Some(id))
    }

    pub(super) fn reprocess(&mut self, id: u64, given: Particulars) -> Result<(), SkipReason> {
        let (mut new, original) = (self.kept(id).copy(), self.kept(id).original().unwrap_or(id));
        new.data = given.data.unwrap_or(new.data);
        new.headers = given.headers.unwrap_or(new.headers);
        new.key = given.key.or(new.key).filter(|key| !key.is_empty());
        let is_rival = |(other, item): (u64, &ModelItem)| {
            item.key == new.key
                && self.holds_key(item)
                && item.original().unwrap_or(other) != original
        };
        if self.is_being_reprocessed(original) {
            return Err(SkipReason::BeingReprocessed);
        } else if self.item(original).is_some_and(|item| item.state.is_open()) {
            return Err(SkipReason::BeingRetried);
        } else if self.check_data(Some(&new.data)).is_err() {
            return Err(SkipReason::Invalid);
        } else if new.key.is_some() && self.all().any(is_rival) {
            return Err(SkipReason::Conflict);
        }
        let run = self.insert(new);
        self.adopt(original, Relation::Reprocessing, run);
        self.item_mut(original).tidy_status();
        self.reach(if original == id { "reprocessing" } else { "reprocessing of a reprocessing" });
        Ok(())
    }

    /// For an item that has just been completed.
    pub(super) fn resolve_original_of(&mut self, id: u64) {
        let is_failed = |&id: &u64| self.item(id).is_some_and(|item| item.state == State::Failed);
        if let Some(original) = self.kept(id).original().filter(is_failed) {
            self.moving(original, Cause::Broker("reprocessed"), |model| {
                model.item_mut(original).state = State::Completed;
            });
        }
    }

    pub fn reprocess_counts(&self) -> ReprocessCounts {
        let count = |also: fn(&ModelItem) -> bool| {
            self.ids(|it| it.flow.has_failed && it.original().is_none() && also(it)).len() as u64
        };
        ReprocessCounts {
            failed: count(|_| true),
            reprocessed: count(ModelItem::is_reprocessed),
            unresolved: count(|item| item.state == State::Failed),
        }
    }

    /// The item, its successors and reprocessings, and theirs.
    pub(super) fn with_copies(&self, id: u64) -> Vec<u64> {
        let Some(item) = self.item(id) else { return Vec::new() };
        let copies = item.flow.children.iter().filter(|child| child.relation != Relation::FollowUp);
        let copies = copies.flat_map(|child| child.fate.1).flat_map(|copy| self.with_copies(copy));
        [id].into_iter().chain(copies).collect()
    }
}
