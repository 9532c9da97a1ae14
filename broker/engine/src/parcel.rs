//! Follow-ups on their way from one queue to another.

use std::sync::Arc;

use botq_protocol::{Flow, Headers, NewItem, Priority, Refusal, Time, When};
use serde::{Deserialize, Serialize};

use crate::Reception;

/// A child with its times decided, as it is stored in its parent's queue until it is delivered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parcel {
    /// Ascends over all the parcels of the parent's queue.
    pub number: u64,
    pub queue: Arc<str>,
    pub parent: u64,
    pub data: Vec<u8>,
    pub key: Option<String>,
    tags: Vec<String>,
    headers: Headers,
    priority: Priority,
    status: Option<String>,
    label: Option<String>,
    group: Option<String>,
    /// Its deferral, `due` and `expires`.
    times: [Option<Time>; 3],
}

/// The oldest parcels from one queue to one other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shipment {
    pub source: u32,
    pub source_name: Arc<str>,
    pub target: Arc<str>,
    pub parcels: Vec<Parcel>,
}

/// What became of parcels, by their numbers.
pub type Receptions = Vec<(u64, Reception)>;

/// What a queue has taken from one source. It is stored in the commit of those items.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inbox {
    /// No parcel up to this number is taken again.
    pub cursor: u64,
    /// Those that the source may not have heard of.
    pub recent: Receptions,
}

impl Parcel {
    /// With no number yet.
    pub(crate) fn new(
        queue: Arc<str>,
        parent: u64,
        item: NewItem,
        now: Time,
    ) -> Result<Self, Refusal> {
        let NewItem { data, key, tags, headers, priority, defer, status, label, flow } = item;
        let Flow { group, due, expires } = flow.map(|flow| *flow).unwrap_or_default();
        let resolve = |when: Option<When>| when.map(|when| when.resolve(now)).transpose();
        let (data, times) = (data.into(), [resolve(defer)?, resolve(due)?, resolve(expires)?]);
        Ok(Self {
            number: 0,
            queue,
            parent,
            data,
            key,
            tags,
            headers,
            priority,
            status,
            label,
            group,
            times,
        })
    }

    pub(crate) fn into_item(self) -> NewItem {
        let Self { data, key, tags, headers, priority, status, label, group, times, .. } = self;
        let [defer, due, expires] = times.map(|time| time.map(When::At));
        let (data, flow) = (data.into(), Flow { group, due, expires }.boxed());
        NewItem { data, key, tags, headers, priority, defer, status, label, flow }
    }

    /// Roughly.
    pub(crate) fn size(&self) -> usize {
        let headers = self.headers.iter().flat_map(|(name, value)| [name, value]);
        let texts = self.tags.iter().chain(headers).chain(&self.status).chain(&self.key);
        256 + self.data.len() + texts.map(String::len).sum::<usize>()
    }
}

impl Shipment {
    /// The answer in place of a target that does not exist.
    pub fn undeliverable(&self) -> Receptions {
        let refused = Reception::Refused("its queue was deleted before it arrived".into());
        self.parcels.iter().map(|parcel| (parcel.number, refused.clone())).collect()
    }
}
