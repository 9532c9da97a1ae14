//! The successor of an item that is returned.

use botq_protocol::admin::Relation;
use botq_protocol::{Flow, Headers, NewItem, Return, When};

use super::Queue;
use crate::{Change, Error, Fault, FlowState, Link, Now, Origin, Parent, Records};

impl<R: Records> Queue<R> {
    /// A new item with this one's data, key, tags, headers, priority, label and group.
    pub(super) fn copy_of(&mut self, id: u64) -> Result<NewItem, Fault> {
        let item = self.records.indexed_item(id)?.clone();
        let (blob, notes) = (self.records.blob(id, item.body)?, item.notes());
        Ok(NewItem {
            data: blob.data,
            headers: blob.headers,
            priority: item.own_priority(),
            label: notes.label.as_deref().map(Into::into),
            flow: Flow { group: notes.group.as_deref().map(Into::into), ..Flow::default() }.boxed(),
            key: item.key,
            tags: item.tags,
            ..NewItem::default()
        })
    }

    pub(super) fn plan_successor(
        &mut self,
        id: u64,
        given: &Return,
        now: Now,
    ) -> Result<NewItem, Error> {
        self.check_ids(1)?;
        given.data.as_deref().map_or(Ok(()), |data| self.check_data(data))?;
        let mut next = self.copy_of(id)?;
        next.data = given.data.clone().unwrap_or(next.data);
        next.defer = Some(When::At(given.until.resolve(now.wall)?));
        let item = self.records.indexed_item(id)?;
        next.status = item.notes().status.clone();
        let flow = next.flow.get_or_insert_default();
        (flow.due, flow.expires) =
            (item.flow().due.map(When::At), item.flow().expires.map(When::At));
        Ok(next)
    }

    /// It goes on at the same step, so that a step which is not repeatable is not repeated. It takes
    /// the key over whatever `unique` says.
    pub(super) fn add_successor(&mut self, id: u64, next: NewItem, now: Now) -> Result<(), Error> {
        let (next_id, queue) = (self.progress.last_id + 1, self.profile.name.as_str().into());
        let item = self.records.indexed_item(id)?;
        let (mut flow, record) = (item.flow().clone(), item.record_to_pass_on());
        flow.void_approval();
        let FlowState { stage, mut done, void_approval, .. } = flow;
        // That of a reprocessing is one too, or the original would seem free to be retried.
        let parent = match item.original() {
            Some(original) => Parent { relation: Relation::Reprocessing, queue, id: original },
            None => Parent { relation: Relation::Successor, queue, id },
        };
        for result in done.iter_mut().flat_map(|done| &mut done.result) {
            let data = self.records.blob(id, *result)?.data;
            *result = self.records.put_blob(next_id, &data, &Headers::new())?;
        }
        let origin = Origin {
            parent: Some(parent),
            stage,
            done,
            void_approval,
            record,
            ..Origin::default()
        };
        self.insert_from(next_id, next, (None, None), Some(origin.into()), now)?;
        let link = Link::to(Relation::Successor, &self.profile.name, next_id, now.wall);
        Ok(self.apply(id, Change::Linked(link), now)?)
    }
}
