//! Follow-ups. One for the parent's own queue is added in the outcome's commit. Any other is stored
//! in that commit as a numbered parcel, and shipped until its target has answered. The target keeps
//! a cursor for each source, so it takes each parcel once however often it comes.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use botq_protocol::admin::{EventType, Relation};
use botq_protocol::{Added, FollowUp, Headers};

use super::{Barred, Queue};
use crate::{
    Change, Error, Fault, Inbox, Link, Now, Origin, Parcel, Parent, Reception, Receptions, Records,
    Sheet, Shipment, ids_of,
};

const PARCELS_PER_SHIPMENT: usize = 1000;
const SHIPMENT_BYTES: usize = 4 * 1024 * 1024;
/// How far a shipment looks past the parcels for other queues.
const PARCELS_SEARCHED: usize = 8 * PARCELS_PER_SHIPMENT;

#[derive(Default)]
pub(super) struct Post {
    /// The target and parent of each stored parcel.
    outbox: BTreeMap<u64, (Arc<str>, u64)>,
    /// How many of them each parent has. It is kept until it has their fates.
    parents: BTreeMap<u64, u32>,
    pub inboxes: BTreeMap<u32, Inbox>,
}

impl Post {
    pub fn awaits(&self, parent: u64) -> bool {
        self.parents.contains_key(&parent)
    }

    pub fn awaits_in(&self, page: u64) -> bool {
        self.parents.range(ids_of(page)).next().is_some()
    }
}

impl<R: Records> Queue<R> {
    #[inline]
    pub fn follow_ups_waiting(&self) -> u64 {
        self.post.outbox.len() as u64
    }

    pub(super) fn pack(
        &mut self,
        parent: u64,
        follow_ups: Vec<FollowUp>,
        barred: &Barred,
        now: Now,
    ) -> Result<Vec<Parcel>, Error> {
        let pack = |(index, FollowUp { queue, item }): (usize, FollowUp)| {
            let queue = queue.as_deref().unwrap_or(&self.profile.name);
            let allowed = barred.get(queue).cloned().map_or(Ok(()), Err);
            let parcel = allowed.and_then(|()| Parcel::new(queue.into(), parent, item, now.wall));
            parcel.map_err(|why| why.at(format_args!("follow_ups[{index}]")))
        };
        Ok(follow_ups.into_iter().enumerate().map(pack).collect::<Result<_, _>>()?)
    }

    pub(super) fn send(
        &mut self,
        parent: u64,
        parcels: Vec<Parcel>,
        now: Now,
    ) -> Result<(), Fault> {
        for mut parcel in parcels {
            if *parcel.queue == *self.profile.name {
                let reception = self.take(&parcel.queue.clone(), parcel.clone(), now)?;
                self.note_reception(None, parcel, reception, now)?;
                continue;
            }
            self.progress.last_parcel += 1;
            parcel.number = self.progress.last_parcel;
            self.records.put_parcel(parcel.number, Some(&parcel));
            self.restore_parcel(&parcel);
            self.apply(parent, Change::Linked(link(Some(parcel.number), parcel.queue, now)), now)?;
        }
        Ok(())
    }

    pub fn restore_parcel(&mut self, parcel: &Parcel) {
        self.post.outbox.insert(parcel.number, (parcel.queue.clone(), parcel.parent));
        *self.post.parents.entry(parcel.parent).or_default() += 1;
    }

    /// It must not leave before all that is recorded here is on disk.
    pub fn next_shipment(&mut self) -> Result<Option<Shipment>, Fault> {
        let Some((_, (target, _))) = self.post.outbox.first_key_value() else { return Ok(None) };
        let searched = self.post.outbox.iter().take(PARCELS_SEARCHED);
        let (mut parcels, mut bytes) = (Vec::new(), 0);
        for (&number, _) in searched.filter(|(_, (queue, _))| queue == target) {
            let parcel = self.records.parcel(number)?;
            bytes += parcel.size();
            parcels.push(parcel);
            if bytes >= SHIPMENT_BYTES || parcels.len() == PARCELS_PER_SHIPMENT {
                break;
            }
        }
        let source_name = self.profile.name.as_str().into();
        Ok(Some(Shipment { source: self.number, source_name, target: target.clone(), parcels }))
    }

    /// In the target. The answer must not leave before all that is recorded here is on disk.
    pub fn receive(&mut self, shipment: Shipment, now: Now) -> Result<Receptions, Fault> {
        let Shipment { source, source_name, parcels, .. } = shipment;
        let mut inbox = self.post.inboxes.remove(&source).unwrap_or_default();
        // The source ships its oldest first, so it has heard of all before this one.
        let first = parcels.first().map_or(0, |parcel| parcel.number);
        inbox.recent.retain(|(number, _)| *number >= first);
        let mut receptions = Vec::with_capacity(parcels.len());
        for parcel in parcels {
            let number = parcel.number;
            if number > inbox.cursor {
                inbox.cursor = number;
                inbox.recent.push((number, self.take(&source_name, parcel, now)?));
            }
            let found = inbox.recent.binary_search_by_key(&number, |(number, _)| *number);
            let forgotten = || Reception::Refused("it arrived before, and its fate is lost".into());
            receptions.push((
                number,
                found.map_or_else(|_| forgotten(), |at| inbox.recent[at].1.clone()),
            ));
        }
        self.records.put_sheet(&Sheet::Inbox(source, inbox.clone()));
        self.post.inboxes.insert(source, inbox);
        Ok(receptions)
    }

    /// In the source. Passes over the parcels whose fate it knows.
    pub fn note_receptions(&mut self, receptions: Receptions, now: Now) -> Result<(), Fault> {
        for (number, reception) in receptions {
            let Some((_, parent)) = self.post.outbox.remove(&number) else { continue };
            if let Entry::Occupied(mut left) = self.post.parents.entry(parent) {
                *left.get_mut() -= 1;
                if *left.get() == 0 {
                    left.remove();
                }
            }
            let parcel = self.records.parcel(number)?;
            self.records.put_parcel(number, None);
            self.note_reception(Some(number), parcel, reception, now)?;
        }
        Ok(())
    }

    /// Adds the child, if this queue will have it.
    fn take(&mut self, from: &Arc<str>, parcel: Parcel, now: Now) -> Result<Reception, Fault> {
        let parent =
            Parent { relation: Relation::FollowUp, queue: from.clone(), id: parcel.parent };
        let item = parcel.into_item();
        let taken = self.plan_add(std::slice::from_ref(&item), now).and_then(|mut plan| {
            Ok(match plan.remove(0) {
                Added::Added(id) => {
                    let origin = Origin { parent: Some(parent), ..Origin::default() };
                    self.insert_from(id, item, (None, None), Some(origin.into()), now)?;
                    Reception::Added(id)
                }
                Added::Duplicate(id) => Reception::Duplicate(id),
                Added::Conflict(id) => {
                    Reception::Refused(format!("item {id} there has its key, with different data"))
                }
                Added::Refused(why) => {
                    let misfit = self.schema().and_then(|schema| schema.misfit(&item.data));
                    Reception::Refused(misfit.map_or(why.message, |misfit| misfit.place))
                }
            })
        });
        taken.or_else(|error| match error {
            Error::Refused(why) => Ok(Reception::Refused(why.message)),
            Error::Fault(fault) => Err(fault),
        })
    }

    fn note_reception(
        &mut self,
        number: Option<u64>,
        Parcel { queue, parent, data, key, .. }: Parcel,
        reception: Reception,
        now: Now,
    ) -> Result<(), Fault> {
        let mut link = link(number, queue, now);
        link.reception = Some(reception);
        if link.refusal().is_some() {
            let message =
                format!("a follow-up of item {parent} was refused; the item shows it, and why");
            self.announce(
                self.event(EventType::FollowUpRefused, parent, now.wall).with("message", message),
            );
        }
        // Only damage can have taken it away.
        if self.records.item(parent)?.is_none() {
            return Ok(());
        }
        if link.refusal().is_some() {
            (link.key, link.data) =
                (key, Some(self.records.put_blob(parent, &data, &Headers::new())?));
        }
        self.apply(parent, Change::Linked(link), now)
    }
}

fn link(parcel: Option<u64>, queue: Arc<str>, now: Now) -> Box<Link> {
    let (at, relation) = (now.wall, Relation::FollowUp);
    Box::new(Link { at, relation, queue, parcel, reception: None, key: None, data: None })
}
