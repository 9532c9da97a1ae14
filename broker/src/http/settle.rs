//! The calls of a lock's holder: on one lock, or on many.

use botq_protocol::{Lock, Locked, Receipt, Refusal, Settle, Span, Token, json};
use botq_store::Charge;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::body::Items;
use super::incoming::{Incoming, Sender};
use super::lock::{self, LockBody, LockedJson};
use super::reply::{Either, Refused, Reply};
use super::verbs::{Entry, Verb};
use crate::actors::stopping;
use crate::service::Envelope;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Many {
    items: Items<Entry>,
    next: Option<Box<LockBody>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Receipts {
    items: Vec<Either<Receipt>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}WithNext")]
pub struct WithNext<T> {
    #[serde(flatten)]
    answer: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Either<LockedJson>>,
}

/// The next lock is made only if the call succeeds: few clients would look for items in a refusal.
pub async fn one<V: Verb>(incoming: Incoming) -> Result<Reply, Refused> {
    let token: Token = incoming.path_part("token").unwrap_or_default().parse()?;
    let parse = |json: &[u8]| {
        let (action, next) = json::parse::<V>(json)?.split()?;
        Ok((action, next_lock(next)?))
    };
    let (mut sender, envelope, (action, next)) = incoming.read_body(parse).await?;
    let again = Envelope { stop_waiting: envelope.stop_waiting.clone(), charge: None, ..envelope };
    let settle = Settle { items: vec![(token, action)], next: None };
    let (mut settled, _) = sender.service.settle(&sender.caller, envelope, settle).await?;
    let receipt = settled.items.pop().ok_or_else(stopping)??;
    sender.turn = None;
    let Some(next) = next else { return reply(sender, receipt, None, None).await };
    match sender.service.lock(&sender.caller, again, next).await {
        Ok((locked, charge)) => reply(sender, receipt, Some(Ok(locked)), charge).await,
        Err(refusal) => reply(sender, receipt, Some(Err(refusal)), None).await,
    }
}

pub async fn many(incoming: Incoming) -> Result<Reply, Refused> {
    let (mut sender, envelope, settle) = incoming.read_body(parse_many).await?;
    if settle.next.as_ref().is_some_and(|next| next.wait > Span::ZERO) {
        sender.turn = None;
    }
    let (settled, charge) = sender.service.settle(&sender.caller, envelope, settle).await?;
    let items = settled.items.into_iter().map(Either::from).collect();
    reply(sender, Receipts { items }, settled.next, charge).await
}

fn parse_many(json: &[u8]) -> Result<Settle, Refusal> {
    let Many { items, next } = json::parse(json)?;
    let calls = items.within_limit()?.into_iter().enumerate().map(|(position, entry)| {
        entry.into_call().map_err(|refusal| refusal.at(format_args!("items[{position}]")))
    });
    Ok(Settle { items: calls.collect::<Result<_, _>>()?, next: next_lock(next)? })
}

fn next_lock(next: Option<Box<LockBody>>) -> Result<Option<Lock>, Refusal> {
    next.map(|next| next.into_lock(None).map_err(|refusal| refusal.at("next"))).transpose()
}

async fn reply(
    sender: Sender,
    answer: impl Serialize + Send + 'static,
    next: Option<Result<Locked, Refusal>>,
    charge: Option<Charge>,
) -> Result<Reply, Refused> {
    let bytes = 128 + next.iter().flatten().map(lock::size).sum::<usize>();
    let answer = || WithNext { answer, next: next.map(|next| next.map(LockedJson::from).into()) };
    lock::reply_with_items(sender, bytes, charge, answer).await
}
