//! What a handler can make of an item.

use std::any::Any;
use std::fmt::Display;
use std::panic::AssertUnwindSafe;

use botq_protocol::{
    Action, Attachments, Completion, CompletionKind, Conclusion, End, Failure, FailureKind, File,
    FollowUp, NewItem, Receipt, Report, Return, Signal, When, limits,
};
use bytes::Bytes;
use futures_util::FutureExt;
use serde::Serialize;

use super::Item;

/// A handler's verdict. `()`, a [`Completion`], a [`Failure`], a [`Failed`] and an [`End`] each
/// turn into one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// Completes the item, or its step.
    Complete(Completion),
    Fail(Failure),
    /// Puts the item off, without using an attempt.
    Defer(When),
    /// Gives the item back, without using an attempt.
    Release,
    /// Any other end, or one with follow-ups or attachments. The methods make it.
    Conclude(Box<Conclusion>),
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

    /// Completes the item as `ok`, with a result, and skips its further steps.
    pub fn finish(result: impl Into<Bytes>) -> Self {
        End::Finish(Completion { result: Some(result.into()), ..Completion::default() }).into()
    }

    /// Once a person has approved, the item comes again at the same step, with [`Item::approval`].
    pub fn ask_approval(reason: impl Display) -> Self {
        End::AskApproval(reason.to_string()).into()
    }

    /// Hands the item to a person.
    pub fn manual(reason: impl Display) -> Self {
        End::Manual(reason.to_string()).into()
    }

    /// Cancels the item as returned, and makes a successor that is deferred until then.
    pub fn return_until(until: impl Into<When>, reason: impl Display) -> Self {
        End::Return(Return { until: until.into(), reason: Some(reason.to_string()), data: None })
            .into()
    }

    /// Adds a child to `queue`, which can be the item's own, exactly once.
    #[must_use]
    pub fn follow_up(self, queue: impl Into<String>, item: NewItem) -> Self {
        self.with(|all| all.follow_ups.push(FollowUp { queue: Some(queue.into()), item }))
    }

    /// As [`Item::report`], in the outcome's own commit.
    #[must_use]
    pub fn report(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let report = Report { name: name.into(), value: Some(value.into()) };
        self.with(|all| all.attachments.reports.push(report))
    }

    /// As [`Item::signal`], in the outcome's own commit.
    #[must_use]
    pub fn signal(self, name: impl Into<String>, message: impl Into<String>) -> Self {
        let signal = Signal { name: name.into(), message: Some(message.into()) };
        self.with(|all| all.attachments.signals.push(signal))
    }

    /// As [`Item::file`], in the outcome's own commit.
    #[must_use]
    pub fn file(self, name: impl Into<String>, data: impl Into<Bytes>) -> Self {
        self.with(|all| all.attachments.files.push(File { name: name.into(), data: data.into() }))
    }

    fn with(self, change: impl FnOnce(&mut Conclusion)) -> Self {
        let mut conclusion = match self {
            Self::Complete(completion) => bare(End::Complete(completion)),
            Self::Fail(failure) => bare(End::Fail(failure)),
            Self::Defer(until) => bare(End::Defer(until)),
            Self::Release => bare(End::Release),
            Self::Conclude(conclusion) => conclusion,
            Self::Settled(..) => panic!("nothing can be added to an outcome that has been sent"),
        };
        change(&mut conclusion);
        Self::Conclude(conclusion)
    }
}

fn bare(end: End) -> Box<Conclusion> {
    Box::new(Conclusion { end, follow_ups: Vec::new(), attachments: Attachments::default() })
}

impl From<End> for Outcome {
    fn from(end: End) -> Self {
        Self::Conclude(bare(end))
    }
}

impl From<Failed> for Outcome {
    fn from(Failed(failure): Failed) -> Self {
        Self::Fail(failure)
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
            Outcome::Conclude(conclusion) => {
                let end = match conclusion.end {
                    End::Fail(failure) => End::Fail(fit(failure)),
                    end => end,
                };
                end.with(conclusion.follow_ups, conclusion.attachments)
            }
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
    // Without the broker's word that the attempt has begun, the handler must not run.
    if item.context.as_ref().is_some_and(|context| context.reserved)
        && item.act(Action::Start).await.is_err()
    {
        return Outcome::Release;
    }
    let handling = AssertUnwindSafe(async { handler(item).await.map(Into::into) });
    let result = handling.catch_unwind().await.unwrap_or_else(|panic| Err(panicked(&*panic)));
    result.unwrap_or_else(|Failed(failure)| failure.into())
}

fn panicked(panic: &dyn Any) -> Failed {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    Failed::system(format!("the handler panicked: {text}"))
}
