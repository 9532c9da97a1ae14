//! Adding items.

use botq_protocol::{Add, Added, Flow, Headers, NewItem, Priority, Refusal, When, json};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::body::Items;
use super::incoming::Incoming;
use super::reply::{Refused, Reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Body<T> {
    items: Items<T>,
    /// Adds the good items, and names the bad.
    #[serde(default)]
    partial: bool,
    /// An open batch for them to join.
    batch: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = r#"an item such as {"data": ...}"#)]
pub struct Item<'a> {
    /// Any JSON value. Give this or `data_base64`.
    #[serde(default, borrow, deserialize_with = "present")]
    data: Option<&'a RawValue>,
    data_base64: Option<String>,
    key: Option<String>,
    tags: Option<Vec<String>>,
    headers: Option<HeaderObject>,
    priority: Option<Priority>,
    defer: Option<When>,
    status: Option<String>,
    label: Option<String>,
    /// Items of one group run one at a time, in order.
    group: Option<String>,
    /// If it is unfinished then, it is marked late.
    due: Option<When>,
    /// If it is unworked then, it is cancelled.
    expires: Option<When>,
}

#[derive(Deserialize, JsonSchema)]
struct HeaderObject(
    #[serde(with = "json::headers")]
    #[schemars(with = "json::headers::Object")]
    Headers,
);

/// `null` is data, not its absence.
fn present<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AddedItems")]
pub struct Outcomes {
    items: Vec<Outcome>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "AddedItem")]
struct Outcome {
    id: Option<u64>,
    /// `added`, `duplicate`, `conflict`, or `refused` with a `code` and a `message`.
    outcome: &'static str,
    #[serde(flatten)]
    refusal: Option<Box<Refusal>>,
}

/// The items of a partial add that could not be read, by position.
type Unread = Vec<(usize, Refusal)>;

pub async fn add(incoming: Incoming) -> Result<Reply, Refused> {
    let queue = incoming.path_part("queue").unwrap_or_default();
    let (sender, envelope, (add, unread)) = incoming.read_body(|json| parse(queue, json)).await?;
    let mut added = sender.service.add(&sender.caller, envelope, add).await?;
    for (position, refusal) in unread {
        added.insert(position, Added::Refused(refusal.into()));
    }
    let outcomes = Outcomes { items: added.into_iter().map(outcome).collect() };
    Ok(Reply::new(&sender.caller, 16 + 36 * outcomes.items.len(), &outcomes)?)
}

fn parse(queue: String, json: &[u8]) -> Result<(Add, Unread), Refusal> {
    let (partial, batch, items): (_, _, Vec<_>) = match json::parse::<Body<Item<'_>>>(json) {
        Ok(body) => {
            (body.partial, body.batch, body.items.within_limit()?.into_iter().map(Ok).collect())
        }
        // Reading each item by itself is slower, so it is done only when some are at fault.
        Err(refusal) => match serde_json::from_slice::<Body<&RawValue>>(json) {
            Ok(Body { items, partial: true, batch }) => {
                let items = items.within_limit()?.into_iter();
                (true, batch, items.map(|item| json::parse(item.get().as_bytes())).collect())
            }
            _ => return Err(refusal),
        },
    };
    let (mut good, mut unread) = (Vec::with_capacity(items.len()), Vec::new());
    for (position, item) in items.into_iter().enumerate() {
        match item.and_then(new_item) {
            Ok(item) => good.push(item),
            Err(refusal) if partial => unread.push((position, refusal)),
            Err(refusal) => return Err(refusal.at(format_args!("items[{position}]"))),
        }
    }
    Ok((Add { queue, items: good, partial, batch }, unread))
}

pub fn new_item(item: Item<'_>) -> Result<NewItem, Refusal> {
    let data = json::extract("data", item.data, item.data_base64.as_deref())?;
    Ok(NewItem {
        data: data.ok_or_else(|| Refusal::invalid("give data or data_base64"))?,
        key: item.key,
        tags: item.tags.unwrap_or_default(),
        headers: item.headers.map(|headers| headers.0).unwrap_or_default(),
        priority: item.priority.unwrap_or_default(),
        defer: item.defer,
        status: item.status,
        label: item.label,
        flow: Flow { group: item.group, due: item.due, expires: item.expires }.boxed(),
    })
}

fn outcome(added: Added) -> Outcome {
    let (id, outcome, refusal) = match added {
        Added::Added(id) => (Some(id), "added", None),
        Added::Duplicate(id) => (Some(id), "duplicate", None),
        Added::Conflict(id) => (Some(id), "conflict", None),
        Added::Refused(refusal) => (None, "refused", Some(refusal)),
    };
    Outcome { id, outcome, refusal }
}
