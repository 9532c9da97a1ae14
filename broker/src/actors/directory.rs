//! The queues that exist. Every call looks here, so it takes a read lock and not a message.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use botq_protocol::{Code, Refusal, limits};
use hashbrown::HashMap;

use super::{Couriers, QueueHandle, Subscriptions};

/// Bounds the time that a misspelt name can cost.
const NAMES_COMPARED: usize = 10_000;

#[derive(Default)]
pub struct Directory {
    queues: RwLock<Queues>,
    pub subscriptions: Arc<Subscriptions>,
    pub couriers: Arc<Couriers>,
}

#[derive(Default)]
struct Queues {
    by_name: BTreeMap<String, QueueHandle>,
    by_number: HashMap<u32, QueueHandle>,
}

impl Directory {
    fn read(&self) -> RwLockReadGuard<'_, Queues> {
        self.queues.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Queues> {
        self.queues.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count(&self) -> usize {
        self.read().by_name.len()
    }

    pub fn find(&self, name: &str) -> Option<QueueHandle> {
        self.read().by_name.get(name).cloned()
    }

    /// Suggests no other name, since it does not know which queues the caller may see.
    pub fn get(&self, name: &str) -> Result<QueueHandle, Refusal> {
        self.find(name).ok_or_else(|| self.unknown(name, |_| false))
    }

    /// The refusal for a queue that is missing, or not `visible`.
    pub fn unknown(&self, name: &str, visible: impl Fn(&QueueHandle) -> bool) -> Refusal {
        let what = "the queue name's size in bytes";
        Refusal::check_limit(what, name.len(), limits::NAME_BYTES).err().unwrap_or_else(|| {
            let hint = match self.nearest(name, visible) {
                Some(nearest) => format!("did you mean {nearest:?}?"),
                None => "make it with `botq admin queue create`".into(),
            };
            Refusal::new(Code::UnknownQueue, format!("there is no queue {name:?}; {hint}"))
        })
    }

    pub fn by_number(&self, number: u32) -> Option<QueueHandle> {
        self.read().by_number.get(&number).cloned()
    }

    /// Up to `most` queues by name, after the one named.
    pub fn list(&self, after: Option<&str>, most: usize) -> Vec<QueueHandle> {
        self.list_visible(after, most, |_| true)
    }

    pub fn list_visible(
        &self,
        after: Option<&str>,
        most: usize,
        visible: impl Fn(&QueueHandle) -> bool,
    ) -> Vec<QueueHandle> {
        let names = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let queues = self.read();
        let queues = queues.by_name.range::<str, _>(names).map(|(_, queue)| queue);
        queues.filter(|queue| visible(queue)).take(most).cloned().collect()
    }

    fn nearest(&self, name: &str, visible: impl Fn(&QueueHandle) -> bool) -> Option<String> {
        let wanted = name.to_lowercase();
        let queues = self.read();
        let likeness = |other: &String| strsim::jaro_winkler(&wanted, &other.to_lowercase());
        let others = queues.by_name.iter().take(NAMES_COMPARED).filter(|(_, queue)| visible(queue));
        let scored = others.map(|(other, _)| (likeness(other), other));
        let (likeness, nearest) = scored.max_by(|one, other| one.0.total_cmp(&other.0))?;
        (likeness > 0.7).then(|| nearest.clone())
    }

    pub(super) fn insert(&self, queue: QueueHandle) {
        let mut queues = self.write();
        queues.by_number.insert(queue.number(), queue.clone());
        queues.by_name.insert(queue.name().into(), queue);
    }

    pub(super) fn remove(&self, queue: &QueueHandle) {
        let mut queues = self.write();
        queues.by_number.remove(&queue.number());
        queues.by_name.remove(queue.name());
    }
}
