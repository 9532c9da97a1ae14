//! Receiving a body in bounded memory, and reading it as JSON.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use botq_protocol::{Code, Refusal, limits};
use botq_store::{Budget, Charge};
use futures_util::StreamExt;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::PATIENCE;
use super::reply::Refused;

/// A body this small is always received, so that outcomes get through a busy broker.
const SMALL_BYTES: usize = 128 * 1024;
/// Without these, half-received bodies could hold all the memory and wait for each other.
const TURNS: usize = 2;
/// A budget gives no sign when it is freed.
const LOOK_AGAIN: Duration = Duration::from_millis(50);

/// Leave for a large body to go on although the memory for requests is spent.
pub type Turn = Option<OwnedSemaphorePermit>;

pub struct Receiver {
    budget: Budget,
    turns: Arc<Semaphore>,
}

impl Receiver {
    pub fn new(budget: Budget) -> Self {
        Self { budget, turns: Arc::new(Semaphore::new(TURNS)) }
    }

    /// Memory follows the bytes that arrive, not those that are declared.
    pub async fn receive(&self, body: Body) -> Result<(Vec<u8>, Charge, Turn), Refused> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        check_size(declared)?;
        let (mut bytes, mut charge, mut turn) = (Vec::new(), self.budget.charge(0), None);
        let mut pieces = body.into_data_stream();
        while let Some(piece) = timeout(PATIENCE, pieces.next()).await.map_err(|_| stalled())? {
            let piece = piece.map_err(cut_short)?;
            check_size(bytes.len() + piece.len())?;
            bytes.extend_from_slice(&piece);
            charge.set(bytes.len());
            while bytes.len() > SMALL_BYTES && turn.is_none() && self.budget.left() == 0 {
                let granted = timeout(LOOK_AGAIN, self.turns.clone().acquire_owned()).await;
                turn = granted.ok().and_then(Result::ok);
            }
        }
        Ok((bytes, charge, turn))
    }
}

fn check_size(bytes: usize) -> Result<(), Refused> {
    Refusal::check_limit("the request's size in bytes", bytes, limits::FRAME_BYTES)
        .map_err(|refusal| Refused(StatusCode::PAYLOAD_TOO_LARGE, refusal))
}

pub fn cut_short(error: axum::Error) -> Refusal {
    Refusal::new(Code::Malformed, format!("the body did not arrive whole: {error}"))
}

pub fn stalled() -> Refused {
    let message = format!("no more of the body arrived for {PATIENCE:?}; send the request again");
    Refused(StatusCode::REQUEST_TIMEOUT, Refusal::new(Code::Unavailable, message))
}

/// The text of the JSON object in a body. No body is an object with no fields.
pub fn object(body: &[u8]) -> Result<&[u8], Refusal> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    if let Err(error) = str::from_utf8(body) {
        let message = format!("the body is not UTF-8 ({error}); send it as UTF-8, uncompressed");
        return Err(Refusal::invalid(message));
    }
    match body.trim_ascii_start().first() {
        None => Ok(b"{}"),
        Some(b'{') => Ok(body),
        Some(_) => Err(Refusal::invalid("the body must be a JSON object, which starts with {")),
    }
}

/// The items of one call. Those past the limit are only counted: a few bytes of JSON each would
/// otherwise take a hundred times that in memory.
#[derive(schemars::JsonSchema)]
#[schemars(with = "Vec<T>", description = "")]
pub struct Items<T> {
    kept: Vec<T>,
    count: usize,
}

impl<T> Items<T> {
    pub fn within_limit(self) -> Result<Vec<T>, Refusal> {
        Refusal::check_limit("the number of items in one call", self.count, limits::ITEMS_PER_CALL)
            .map(|()| self.kept)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Items<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Counting(PhantomData))
    }
}

struct Counting<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Counting<T> {
    type Value = Items<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of items")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Items<T>, A::Error> {
        let each = std::iter::from_fn(|| list.next_element().transpose());
        let kept: Vec<T> = each.take(limits::ITEMS_PER_CALL).collect::<Result<_, _>>()?;
        let mut count = kept.len();
        while count >= limits::ITEMS_PER_CALL && list.next_element::<IgnoredAny>()?.is_some() {
            count += 1;
        }
        Ok(Items { kept, count })
    }
}
