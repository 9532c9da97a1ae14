//! Adding items: decide about all of them first, so that a refusal has changed nothing.

use botq_protocol::admin::EventType;
use botq_protocol::{Added, Code, Flow, NewItem, Refusal, Time, Unique, When};
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{Queue, check, events};
use crate::answers::{from_runs, to_runs};
use crate::schema::Schema;
use crate::{
    Answer, Arrival, Change, Error, Fault, KeyHash, Now, Origin, Part, Records, RequestId, page_of,
};

/// The key index holds page numbers in 32 bits.
const MOST_IDS: u64 = 1 << 40;

impl<R: Records> Queue<R> {
    pub fn add(
        &mut self,
        request: RequestId,
        items: Vec<NewItem>,
        partial: bool,
        now: Now,
    ) -> Result<Vec<Added>, Error> {
        self.add_to(request, None, None, items, partial, now)
    }

    /// `by` is the actor of the items' events.
    pub fn add_to(
        &mut self,
        request: RequestId,
        by: Option<&str>,
        batch: Option<u32>,
        items: Vec<NewItem>,
        partial: bool,
        now: Now,
    ) -> Result<Vec<Added>, Error> {
        if let Some(first_answer) = self.recall_add(request, now)? {
            return Ok(first_answer);
        }
        batch.map_or(Ok(()), |batch| self.check_fillable(batch))?;
        let outcomes = self.plan_add(&items, now)?;
        if !partial {
            self.refuse_first_bad(&items, &outcomes)?;
        }
        for (item, outcome) in items.into_iter().zip(&outcomes) {
            if let Added::Added(id) = *outcome {
                self.insert(id, item, by, batch, now)?;
            }
        }
        self.keep(request, Answer::Add(to_runs(&outcomes, nth_outcome)), now);
        Ok(outcomes)
    }

    /// The first answer, if `request` is a resend of an add that took effect.
    pub fn recall_add(
        &mut self,
        request: RequestId,
        now: Now,
    ) -> Result<Option<Vec<Added>>, Error> {
        Ok(match self.recall(request, Part::Add, now)? {
            Some(Answer::Add(runs)) => Some(from_runs(&runs, nth_outcome)),
            _ => None,
        })
    }

    /// What adding `items` would do. Changes nothing.
    pub fn plan_add(&mut self, items: &[NewItem], now: Now) -> Result<Vec<Added>, Error> {
        check::count(items.len())?;
        let mut last_id = self.progress.last_id;
        self.check_ids(items.len())?;
        let is_unique = self.profile.settings.unique != Unique::Never;
        let keyed = items.first().is_some_and(|item| is_unique && item.key.is_some());
        let mut new_keys = HashMap::with_capacity(if keyed { items.len() } else { 0 });
        let mut outcomes = Vec::with_capacity(items.len());
        for item in items {
            let mut outcome =
                self.admit_item(item, now).err().map(|why| Added::Refused(why.into()));
            if let Some(key) = item.key.as_deref().filter(|_| is_unique && outcome.is_none()) {
                match new_keys.entry(key) {
                    Entry::Occupied(entry) => {
                        let (id, data) = *entry.get();
                        outcome = Some(repeat(id, data == &item.data));
                    }
                    Entry::Vacant(entry) => {
                        outcome = self.key_taken(key, &item.data)?;
                        if outcome.is_none() {
                            entry.insert((last_id + 1, &item.data));
                        }
                    }
                }
            }
            outcomes.push(outcome.unwrap_or_else(|| {
                last_id += 1;
                Added::Added(last_id)
            }));
        }
        Ok(outcomes)
    }

    pub(super) fn check_ids(&self, more: usize) -> Result<(), Refusal> {
        let ids = self.progress.last_id + more as u64;
        Refusal::check_limit("the number of ids in this queue", ids, MOST_IDS)
    }

    /// All that can be wrong with a new item but its key.
    #[inline]
    fn admit_item(&self, item: &NewItem, now: Now) -> Result<(), Refusal> {
        check::new_item(item)?;
        resolve(item.defer, now)?;
        if let Some(flow) = &item.flow {
            resolve(flow.due, now).and(resolve(flow.expires, now))?;
        }
        self.check_data(&item.data)
    }

    pub(super) fn schema(&self) -> Option<&Schema> {
        self.schema.as_ref().ok()?.as_deref()
    }

    #[inline]
    pub(super) fn check_data(&self, data: &[u8]) -> Result<(), Refusal> {
        match &self.schema {
            Ok(None) => Ok(()),
            Ok(Some(schema)) => schema.misfit(data).map_or(Ok(()), |misfit| Err(misfit.into())),
            Err(why) => Err(why.clone()),
        }
    }

    /// The outcome for new `data` under `key`, if an item holds that key.
    fn key_taken(&mut self, key: &str, data: &[u8]) -> Result<Option<Added>, Fault> {
        let unique = self.profile.settings.unique;
        let mut outcome = None;
        // There can be several once `unique` has been tightened; the newest speaks for them.
        for id in self.with_key(key, |state| unique.holds_key(state))?.into_iter().rev() {
            let item = self.records.indexed_item(id)?;
            let (body, original) = (item.body, item.original_body);
            // An item that was edited since is still the one that this data once added.
            let same = self.records.blob(id, original)?.data == data
                || body != original && self.records.blob(id, body)?.data == data;
            if same {
                return Ok(Some(Added::Duplicate(id)));
            }
            outcome.get_or_insert(Added::Conflict(id));
        }
        Ok(outcome)
    }

    fn refuse_first_bad(&self, items: &[NewItem], outcomes: &[Added]) -> Result<(), Refusal> {
        let Some(index) = outcomes.iter().position(|outcome| outcome.id().is_none()) else {
            return Ok(());
        };
        let key = items[index].key.as_deref().unwrap_or_default();
        let conflict = |holder: String| {
            Refusal::new(
                Code::Conflict,
                format!("the key {key:?} is taken by {holder}, with different data"),
            )
        };
        let refusal = match outcomes[index] {
            Added::Refused(ref refusal) => (**refusal).clone(),
            Added::Conflict(id) if id <= self.progress.last_id => conflict(format!("item {id}")),
            _ => conflict("an earlier item of this call".into()),
        };
        Err(match items.len() {
            1 => refusal,
            _ => refusal.at(format_args!("nothing was added because of items[{index}]")),
        })
    }

    #[inline]
    pub(super) fn insert(
        &mut self,
        id: u64,
        item: NewItem,
        by: Option<&str>,
        batch: Option<u32>,
        now: Now,
    ) -> Result<(), Error> {
        self.insert_from(id, item, (by, batch), None, now)
    }

    /// `origin` is what the item has from its parent.
    pub(super) fn insert_from(
        &mut self,
        id: u64,
        item: NewItem,
        (by, batch): (Option<&str>, Option<u32>),
        mut origin: Option<Box<Origin>>,
        now: Now,
    ) -> Result<(), Error> {
        let NewItem { data, key, tags, headers, priority, defer, status, label, flow } = item;
        if let Some(Flow { group, due, expires }) =
            flow.map(|it| *it).filter(|it| *it != Flow::default())
        {
            let origin = origin.get_or_insert_default();
            (origin.due, origin.expires) = (resolve(due, now)?, resolve(expires, now)?);
            origin.group = group.map(Into::into);
        }
        if let Some(first) = self.first_stage() {
            origin.get_or_insert_default().stage.get_or_insert(first);
        }
        let to = self.place_from(resolve(defer, now)?, now);
        let body = self.records.put_blob(id, &data, &headers)?;
        self.probe.sizes.note(data.len() as u64);
        if let Some(key) = &key {
            self.keys.insert(KeyHash::of(key), page_of(id));
        }
        self.progress.last_id = id;
        if self.subscribed.has(EventType::ItemAdded) {
            let mut event = events::by(self.event(EventType::ItemAdded, id, now.wall), by);
            event.details.extend(batch.map(|batch| ("batch".into(), batch.into())));
            self.announce(event);
        }
        let (at, label) = (now.wall, label.map(Into::into));
        let arrival = Arrival { at, to, priority, body, key, tags, status, batch, label, origin };
        Ok(self.apply(id, Change::Added(arrival), now)?)
    }
}

#[inline]
fn resolve(when: Option<When>, now: Now) -> Result<Option<Time>, Refusal> {
    when.map(|when| when.resolve(now.wall)).transpose()
}

fn repeat(id: u64, same_data: bool) -> Added {
    if same_data { Added::Duplicate(id) } else { Added::Conflict(id) }
}

fn nth_outcome(first: &Added, n: u32) -> Added {
    match *first {
        Added::Added(id) => Added::Added(id + u64::from(n)),
        Added::Duplicate(id) => Added::Duplicate(id + u64::from(n)),
        ref other => other.clone(),
    }
}
