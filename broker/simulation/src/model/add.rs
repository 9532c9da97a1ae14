use std::collections::BTreeMap;

use botq_protocol::{Added, Code, Flow, NewItem, State, Unique};
use bytes::Bytes;

use super::item::ModelFlow;
use super::{Delay, Model, ModelItem, RequestName};
use crate::features::fits_schema;

impl Model {
    pub fn judge_add(
        &mut self,
        request: RequestName,
        items: &[NewItem],
        partial: bool,
        answer: Result<Vec<Added>, Code>,
    ) {
        if let Some(first) = self.adds.get(&request) {
            return assert_eq!(answer, Ok(first.to_vec()), "a repeated add");
        }
        let before = self.clone();
        let mut by_key = BTreeMap::<&str, Vec<u64>>::new();
        for (id, item) in before.all() {
            item.key.iter().for_each(|key| by_key.entry(key).or_default().push(id));
        }
        let mut expected = Vec::new();
        for item in items {
            let mut keyless = Vec::new();
            let namesakes =
                item.key.as_ref().map_or(&mut keyless, |it| by_key.entry(it).or_default());
            expected.push(self.add_one(item, namesakes));
        }
        let first_bad = expected.iter().find_map(|outcome| match outcome {
            Ok(Added::Conflict(_)) => Some(Code::Conflict),
            other => other.clone().err(),
        });
        if let Some(code) = first_bad.filter(|_| !partial) {
            *self = before;
            return assert_eq!(answer, Err(code));
        }
        let answer = answer.expect("the add is accepted");
        let outcomes = answer.iter().map(|outcome| match outcome {
            Added::Refused(why) => Err(why.code),
            other => Ok(other.clone()),
        });
        assert_eq!(Vec::from_iter(outcomes), expected);
        self.adds.insert(request, answer.into());
    }

    /// `namesakes` are the items with the same key, oldest first.
    pub(super) fn add_one(
        &mut self,
        new: &NewItem,
        namesakes: &mut Vec<u64>,
    ) -> Result<Added, Code> {
        if new.tags.iter().any(String::is_empty) {
            return Err(Code::Invalid);
        }
        self.check_data(Some(&new.data))?;
        let newest_first = namesakes.iter().rev().filter_map(|&id| Some((id, self.item(id)?)));
        let holders = newest_first.filter(|(_, item)| self.holds_key(item));
        let is_same = |item: &ModelItem| [&item.data, &item.original_data].contains(&&new.data);
        if let Some((id, _)) = holders.clone().find(|(_, item)| is_same(item)) {
            return Ok(Added::Duplicate(id));
        }
        if let Some((id, _)) = holders.clone().next() {
            return Ok(Added::Conflict(id));
        }
        let id = self.insert(new.clone());
        namesakes.push(id);
        Ok(Added::Added(id))
    }

    /// Of new or changed data.
    pub(super) fn check_data(&self, data: Option<&Bytes>) -> Result<(), Code> {
        if self.settings.schema.is_some() && data.is_some_and(|data| !fits_schema(data)) {
            self.reach("data against the schema");
            return Err(Code::Invalid);
        }
        Ok(())
    }

    /// Whatever `unique` says. Gives its id.
    pub(super) fn insert(&mut self, new: NewItem) -> u64 {
        let due = new.defer.map_or(self.now.wall, |when| self.due(when));
        self.forget_empty_line(due);
        let NewItem { data, key, tags, headers, priority, status, label, flow, .. } = new;
        let Flow { group, due: late, expires } = flow.map(|flow| *flow).unwrap_or_default();
        let [late, expires] = [late, expires].map(|when| when.map(|when| self.due(when)));
        self.groups.are_used |= group.is_some();
        let item = ModelItem {
            state: State::Pending,
            original_data: data.clone(),
            data,
            key,
            tags,
            label,
            headers,
            own_priority: priority,
            status,
            attempts_used: 0,
            last_failure: None,
            result: None,
            is_deleted: false,
            is_erased: false,
            attempt_limit: None,
            locks: Vec::new(),
            ready: due,
            delay: None,
            flow: ModelFlow { group, due: late, expires, ..ModelFlow::default() },
        };
        self.items.push(item.into());
        let id = self.items.len() as u64;
        self.start_over(id);
        self.schedule(id, due, Delay::Asked);
        id
    }

    pub(super) fn holds_key(&self, item: &ModelItem) -> bool {
        use State::*;
        match self.settings.unique {
            Unique::UnlessFailed => ![Failed, Cancelled].contains(&item.state),
            Unique::WhileOpen => [Pending, Deferred, Locked, Review].contains(&item.state),
            Unique::Always => true,
            Unique::Never => false,
        }
    }
}
