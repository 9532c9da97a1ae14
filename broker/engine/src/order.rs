//! An operator's action, on its way through a selection of items.

use std::collections::VecDeque;
use std::sync::Arc;

use botq_protocol::admin::{
    ActionReport, RetryFrom, SampleVerdict, Skip, SkipReason, SkippedItem, Verb,
};
use botq_protocol::{Headers, Priority, State, Time};
use bytes::Bytes;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use crate::{Act, Criteria, Edit, Item, RequestId};

const CHANGED_IDS: usize = 100;
const EXAMPLES: usize = 10;

/// What is to be done to each item. A verb uses only its own fields.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Particulars {
    pub reason: Option<String>,
    pub until: Option<Time>,
    /// An empty one takes the key away.
    pub key: Option<String>,
    pub status: Option<String>,
    pub priority: Option<Priority>,
    pub tags: Option<Vec<String>>,
    /// An empty one takes the label away.
    pub label: Option<String>,
    pub data: Option<Bytes>,
    pub result: Option<Bytes>,
    pub attempts_left: Option<u32>,
    /// To erase. All text if absent.
    pub fields: Option<Vec<String>>,
    pub verdict: Option<SampleVerdict>,
    /// What an approval is for, as [`data_digest`] gives it.
    pub data_sha256: Option<String>,
    pub from: RetryFrom,
    pub reset_reports: Vec<String>,
    pub headers: Option<Headers>,
}

/// The SHA-256 of an item's data, in hex.
pub fn data_digest(data: &[u8]) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(data))
}

#[derive(Debug, Clone)]
pub struct Order {
    pub request: RequestId,
    pub verb: Verb,
    pub particulars: Particulars,
    pub by: Arc<str>,
    pub comment: Option<String>,
    /// Each item must still fit these when its turn comes.
    pub criteria: Arc<Criteria>,
    /// How many ids the operator named, if they did.
    pub named: Option<usize>,
    pub dry_run: bool,
}

/// How far an order has come. It is kept as the request's answer, so a resend goes on from there.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub report: ActionReport,
    /// The last id that has had its turn.
    pub after: u64,
    pub is_done: bool,
}

/// Its holder offers it ids, and takes it to [`Queue::act`](crate::Queue::act) until they are used.
/// Dropping a retry's job before it is done calls the retry off.
pub struct Job {
    pub(crate) order: Arc<Order>,
    pub(crate) tally: Tally,
    pub(crate) ids: VecDeque<u64>,
    pub(crate) has_all_ids: bool,
    /// The items that would hold their keys, had the changes been made that are only foreseen.
    /// In an erasure, the copies that have had their turn with their originals.
    pub(crate) foreseen: RoaringTreemap,
}

/// Why an item stays as it is.
pub(crate) struct Skipped(pub SkipReason, pub String);

impl Job {
    /// The order must have been checked.
    pub(crate) fn new(mut order: Order) -> Self {
        let Order { verb, dry_run, .. } = order;
        if dry_run {
            order.request = RequestId::Anonymous;
        }
        let (changed_ids, skips, deleted_batch_files) = Default::default();
        let report = ActionReport {
            action: verb,
            dry_run,
            changed: 0,
            changed_ids,
            skipped: 0,
            skips,
            deleted_batch_files,
            added_ids: Vec::new(),
        };
        Self {
            order: Arc::new(order),
            tally: Tally { report, after: 0, is_done: false },
            ids: VecDeque::new(),
            has_all_ids: false,
            foreseen: RoaringTreemap::new(),
        }
    }

    /// Ids must ascend, within a call and from one to the next.
    pub fn offer(&mut self, ids: Vec<u64>, are_last: bool) {
        self.ids.extend(ids);
        self.has_all_ids = are_last;
    }

    pub fn wants_ids(&self) -> bool {
        self.ids.is_empty() && !self.has_all_ids
    }

    pub fn tally(&self) -> &Tally {
        &self.tally
    }
}

impl Tally {
    pub(crate) fn note_file_of(&mut self, batch: u32) {
        let batches = &mut self.report.deleted_batch_files;
        if let (Err(place), ..CHANGED_IDS) = (batches.binary_search(&batch), batches.len()) {
            batches.insert(place, batch);
        }
    }

    pub(crate) fn note_added(&mut self, id: u64) {
        let ids = &mut self.report.added_ids;
        ids.extend((ids.len() < CHANGED_IDS).then_some(id));
    }

    pub(crate) fn count(&mut self, id: u64, skipped: Option<Skipped>) {
        let ActionReport { changed, changed_ids, skipped: passed, skips, .. } = &mut self.report;
        self.after = id;
        let Some(Skipped(reason, message)) = skipped else {
            *changed += 1;
            changed_ids.extend((changed_ids.len() < CHANGED_IDS).then_some(id));
            return;
        };
        *passed += 1;
        let place =
            skips.binary_search_by_key(&reason, |skip| skip.reason).unwrap_or_else(|place| {
                skips.insert(place, Skip { reason, count: 0, examples: Vec::new() });
                place
            });
        let Skip { count, examples, .. } = &mut skips[place];
        *count += 1;
        examples.extend((examples.len() < EXAMPLES).then_some(SkippedItem { id, message }));
    }
}

impl Order {
    /// Whether an item that is skipped for this reason refuses the whole order.
    pub(crate) fn is_stopped_by(&self, reason: SkipReason) -> bool {
        match reason {
            SkipReason::NoMatch => false,
            // It would be in the way of every retry by filter from then on.
            SkipReason::Erased | SkipReason::IsReprocessing | SkipReason::Rejected
                if self.named.is_none() =>
            {
                false
            }
            _ => self.verb == Verb::Retry,
        }
    }

    /// The key that the item would newly hold, in a queue where `holds_key` says which states do.
    pub(crate) fn key_to_take<'a>(
        &'a self,
        item: &'a Item,
        has_next_step: bool,
        holds_key: impl Fn(State) -> bool,
    ) -> Option<&'a str> {
        if item.record().is_some() {
            return None;
        }
        let (held, own) = (holds_key(item.stored_state()), item.key.as_deref());
        let next = match self.verb {
            Verb::Edit => {
                return self.particulars.key.as_deref().filter(|&key| held && Some(key) != own);
            }
            Verb::Retry => State::Pending,
            Verb::Pass if has_next_step => State::Pending,
            Verb::Manual => State::Review,
            Verb::Resolve | Verb::Pass => State::Completed,
            Verb::Drop => State::Dropped,
            _ => return None,
        };
        own.filter(|_| !held && holds_key(next))
    }
}

impl Act {
    /// One that changes nothing yet.
    pub(crate) fn new(verb: Verb, by: &Arc<str>, comment: &Option<String>, at: Time) -> Box<Self> {
        Box::new(Self {
            at,
            verb,
            by: by.clone(),
            comment: comment.clone(),
            to: None,
            failure: None,
            edit: Edit::default(),
            key: None,
            label: None,
            result: None,
            attempt_limit: None,
            fields: Vec::new(),
            flow: None,
        })
    }
}
