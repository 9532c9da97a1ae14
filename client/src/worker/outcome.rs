//! What a handler can make of an item.

use std::any::Any;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;

use botq_protocol::{
    Action, Completion, CompletionKind, Failure, FailureKind, Receipt, When, limits,
};
use bytes::Bytes;
use futures_util::FutureExt;
use serde::Serialize;

use super::Item;

/// A handler's verdict. `()`, a [`Completion`] and a [`Failure`] each turn into one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Complete(Completion),
    Fail(Failure),
    /// Puts the item off, without using an attempt.
    Defer(When),
    /// Gives the item back, without using an attempt.
    Release,
    /// The handler has ended the lock itself, with this answer. The worker only counts it.
    Settled(Action, Receipt),
}

impl Outcome {
    /// Completes as `ok`, with a result.
    pub fn result(result: impl Into<Bytes>) -> Self {
        Completion { result: Some(result.into()), ..Completion::default() }.into()
    }

    /// Completes as `ok`, with a result in JSON.
    pub fn json(result: &impl Serialize) -> Result<Self, Failed> {
        Ok(Self::result(serde_json::to_vec(result)?))
    }

    /// Completes as `warning`, with a result.
    pub fn warning(result: impl Into<Bytes>) -> Self {
        Completion { kind: CompletionKind::Warning, result: Some(result.into()), code: None }.into()
    }

    pub fn defer(until: impl Into<When>) -> Self {
        Self::Defer(until.into())
    }
}

impl From<()> for Outcome {
    fn from((): ()) -> Self {
        Self::Complete(Completion::default())
    }
}

impl From<Completion> for Outcome {
    fn from(completion: Completion) -> Self {
        Self::Complete(completion)
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Fail(failure)
    }
}

impl From<Outcome> for Action {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Complete(completion) => Self::Complete(completion),
            Outcome::Fail(failure) => Self::Fail(fit(failure)),
            Outcome::Defer(until) => Self::Defer(until),
            Outcome::Release => Self::Release,
            Outcome::Settled(action, _) => action,
        }
    }
}

/// Marks and cuts an overlong reason, for which the broker would refuse the whole failure.
fn fit(mut failure: Failure) -> Failure {
    const MARK: &str = " [cut]";
    let reason = &mut failure.reason;
    if reason.len() > limits::TEXT_BYTES {
        reason.truncate(reason.floor_char_boundary(limits::TEXT_BYTES - MARK.len()));
        reason.push_str(MARK);
    }
    failure
}

/// A handler's error. `?` turns any error into a system failure, with its causes as the reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failed(pub Failure);

impl Failed {
    /// The surroundings are at fault; the item is retried while it has attempts left.
    pub fn system(reason: impl Display) -> Self {
        Self(Failure { kind: FailureKind::System, reason: reason.to_string() })
    }

    /// The item is at fault, and is not retried.
    pub fn business(reason: impl Display) -> Self {
        Self(Failure { kind: FailureKind::Business, reason: reason.to_string() })
    }
}

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Failed {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = std::iter::successors(Some(&*error), |cause| cause.source());
        Self::system(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }
}

/// Runs the handler, and turns its error or panic into a failure.
pub(super) async fn of<T: Into<Outcome>>(
    handler: &impl AsyncFn(Item) -> Result<T, Failed>,
    item: Item,
) -> Outcome {
    let handling = AssertUnwindSafe(async { handler(item).await.map(Into::into) });
    let result = handling.catch_unwind().await.unwrap_or_else(|panic| Err(panicked(&*panic)));
    result.unwrap_or_else(|Failed(failure)| failure.into())
}

fn panicked(panic: &dyn Any) -> Failed {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Failed::system(format!("the handler panicked: {text}"))
}
