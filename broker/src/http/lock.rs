//! Locking, and locked items as JSON.

use botq_protocol::json::{self, Raw};
use botq_protocol::{
    EmptyReason, Failure, Headers, Lock, Locked, LockedItem, Priority, Refusal, Span, Time, Token,
};
use botq_store::Charge;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::incoming::{Incoming, Sender};
use super::reply::{Refused, Reply};
use super::without_blocking;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"a lock such as {"queues": ["invoices"]}"#)]
pub struct LockBody {
    /// Required unless the path names the queue.
    queues: Option<Vec<String>>,
    /// 1 if absent.
    max: Option<u32>,
    /// How long to wait for work. Not at all if absent.
    wait: Option<Span>,
    /// The queue's if absent.
    lease: Option<Span>,
    key: Option<String>,
    id: Option<u64>,
    /// A tag filter, such as `urgent; -region:*`.
    tags: Option<String>,
    /// The caller's run.
    run: Option<u64>,
}

impl LockBody {
    /// `queue` is the one in the path, if there is one.
    pub fn into_lock(self, queue: Option<String>) -> Result<Lock, Refusal> {
        let Self { queues, max, wait, lease, key, id, tags, run } = self;
        let queues = match (queue.map(|queue| vec![queue]), queues) {
            (None, None) => return Err(Refusal::invalid("give `queues`, a list of queue names")),
            (Some(in_path), Some(in_body)) if in_path != in_body => {
                let message = "`queues` contradicts the path; POST /v1/lock takes several queues";
                return Err(Refusal::invalid(message));
            }
            (Some(queues), _) | (None, Some(queues)) => queues,
        };
        let plain = Lock::any(queues);
        let (max, wait) = (max.unwrap_or(plain.max), wait.unwrap_or(plain.wait));
        Ok(Lock { max, wait, lease, key, id, tags, run, ..plain })
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Locked")]
pub struct LockedJson {
    items: Vec<ItemJson>,
    queue: Option<String>,
    reason: Option<EmptyReason>,
    next_due: Option<Time>,
    retries_waiting: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LockedItem")]
struct ItemJson {
    id: u64,
    key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data_base64: Option<String>,
    attempt: u32,
    token: Token,
    lease_ends: Time,
    priority: Priority,
    tags: Vec<String>,
    #[serde(with = "json::headers")]
    #[schemars(with = "json::headers::Object")]
    headers: Headers,
    status: Option<String>,
    last_failure: Option<Box<Failure>>,
}

impl From<Locked> for LockedJson {
    fn from(Locked { queue, items, reason, next_due, retries_waiting }: Locked) -> Self {
        let queue = (!items.is_empty()).then_some(queue);
        let items = items.into_iter().map(ItemJson::from).collect();
        Self { items, queue, reason, next_due, retries_waiting }
    }
}

impl From<LockedItem> for ItemJson {
    fn from(item: LockedItem) -> Self {
        let (data, data_base64) = json::embed(&item.data);
        Self {
            id: item.id,
            key: item.key,
            data,
            data_base64,
            attempt: item.attempt,
            token: item.token,
            lease_ends: item.lease_ends,
            priority: item.priority,
            tags: item.tags,
            headers: item.headers,
            status: item.status,
            last_failure: item.last_failure,
        }
    }
}

pub async fn lock(incoming: Incoming) -> Result<Reply, Refused> {
    let queue = incoming.path_part("queue");
    let parse = |json: &[u8]| json::parse::<LockBody>(json)?.into_lock(queue);
    let (mut sender, envelope, lock) = incoming.read_body(parse).await?;
    sender.turn = None;
    let (locked, charge) = sender.service.lock(&sender.caller, envelope, lock).await?;
    reply_with_items(sender, size(&locked), charge, || LockedJson::from(locked)).await
}

/// About the bytes of its JSON.
pub fn size(locked: &Locked) -> usize {
    128 + locked.items.iter().map(|item| item.size() + 64).sum::<usize>()
}

/// The items' own charge is given up once the reply has one.
pub async fn reply_with_items<T: Serialize>(
    sender: Sender,
    bytes: usize,
    charge: Option<Charge>,
    answer: impl FnOnce() -> T + Send + 'static,
) -> Result<Reply, Refused> {
    let write = move || {
        let _charge = charge;
        Reply::new(&sender.caller, bytes, &answer())
    };
    Ok(without_blocking(bytes, write).await?)
}
