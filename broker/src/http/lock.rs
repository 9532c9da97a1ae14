//! Locking, and locked items as JSON.

use botq_protocol::json::{self, Raw};
use botq_protocol::{
    Approval, CompletionKind, EarlierStep, EmptyReason, Failure, Headers, Lock, Locked, LockedItem,
    Priority, Refusal, Report, Span, Time, Token,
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
    /// The step's or the queue's if absent.
    lease: Option<Span>,
    key: Option<String>,
    id: Option<u64>,
    /// A tag filter, such as `urgent; -region:*`.
    tags: Option<String>,
    /// The caller's run.
    run: Option<u64>,
    /// Only items at one of these steps.
    steps: Option<Vec<String>>,
    /// The locks use no attempt until `start` is called on them.
    reserve: Option<bool>,
}

impl LockBody {
    /// `queue` is the one in the path, if there is one.
    pub fn into_lock(self, queue: Option<String>) -> Result<Lock, Refusal> {
        let Self { queues, max, wait, lease, key, id, tags, run, steps, reserve } = self;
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
        let (steps, reserve) = (steps.unwrap_or_default(), reserve.unwrap_or_default());
        Ok(Lock { max, wait, lease, key, id, tags, run, steps, reserve, ..plain })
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
    /// The step to be done.
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<String>,
    /// The steps before it, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    earlier: Vec<EarlierJson>,
    /// Whether the lock waits for `start`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    reserved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    reports: Vec<Report>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    due: Option<Time>,
    /// The id of the item that it follows up, succeeds or reprocesses.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EarlierStep")]
pub struct EarlierJson {
    step: String,
    /// The bot that did it, or the person who passed it.
    by: String,
    kind: CompletionKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Raw>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result_base64: Option<String>,
    result_code: Option<String>,
}

impl From<EarlierStep> for EarlierJson {
    fn from(EarlierStep { step, by, kind, result, code }: EarlierStep) -> Self {
        let (result, result_base64) = result.as_deref().map(json::embed).unwrap_or_default();
        Self { step, by, kind, result, result_base64, result_code: code }
    }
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
        let context = item.context.map(|context| *context).unwrap_or_default();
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
            step: context.step,
            earlier: context.earlier.into_iter().map(EarlierJson::from).collect(),
            reserved: context.reserved,
            approval: context.approval,
            reports: context.reports,
            group: context.group,
            due: context.due,
            parent: context.parent,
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
