//! An item's own times: `due`, `expires`, and the start and end of its wait for approval.

use botq_protocol::admin::EventType;

use super::Queue;
use super::act::Effort;
use crate::{Change, Fault, Now, Records, Timeout};

impl<R: Records> Queue<R> {
    #[inline]
    fn due_timeout(&self, now: Now) -> Option<u64> {
        self.flow.first_timeout().filter(|&(at, _)| at <= now.wall).map(|(_, id)| id)
    }

    /// A bounded number of those that have come.
    #[inline]
    pub(super) fn advance_timeouts(&mut self, now: Now) -> Result<(), Fault> {
        let mut effort = Effort::of_step();
        while effort.is_left()
            && let Some(id) = self.due_timeout(now)
        {
            effort.visit(id);
            self.time_out(id, now)?;
        }
        Ok(())
    }

    /// Of items that are about to be handed out, those that have not expired. That is all of them
    /// unless more times have come at once than a step deals with.
    #[inline]
    pub(super) fn unexpired(&mut self, mut ids: Vec<u64>, now: Now) -> Result<Vec<u64>, Fault> {
        if self.due_timeout(now).is_some() {
            for id in std::mem::take(&mut ids) {
                while self.time_out(id, now)? {}
                ids.extend(self.records.indexed_item(id)?.ready().map(|_| id));
            }
        }
        Ok(ids)
    }

    /// Whether a time of the item had come.
    pub(super) fn time_out(&mut self, id: u64, now: Now) -> Result<bool, Fault> {
        let next = self.records.indexed_item(id)?.next_timeout();
        let Some((_, mut timeout)) = next.filter(|&(at, _)| at <= now.wall) else {
            return Ok(false);
        };
        match timeout {
            Timeout::Late => self.announce(self.event(EventType::ItemLate, id, now.wall)),
            Timeout::Expired => self.announce(self.event(EventType::ItemExpired, id, now.wall)),
            Timeout::Unanswered(_) => {}
            Timeout::ApprovalVoid(_) => {
                timeout = Timeout::ApprovalVoid(self.call_approvers(id, None, now)?);
            }
        }
        // A lock may have found nothing but expired items.
        self.readied = true;
        self.apply(id, Change::TimedOut { at: now.wall, timeout }, now).map(|()| true)
    }
}
