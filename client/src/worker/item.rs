use std::ops::Deref;

use botq_protocol::{
    Action, Approval, Attachments, Code, EarlierStep, File, LockedItem, Receipt, Report, Signal,
    Update,
};
use bytes::Bytes;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::Failed;
use crate::{Client, Result, Run};

/// An item in a handler's hands. It has the fields of a [`LockedItem`].
#[derive(Debug, Clone)]
pub struct Item {
    pub queue: String,
    /// The run that it counts for, whose log and files a handler can add to.
    pub run: Option<Run>,
    pub(super) locked: LockedItem,
    pub(super) client: Client,
    pub(super) lost: CancellationToken,
}

impl Deref for Item {
    type Target = LockedItem;

    fn deref(&self) -> &LockedItem {
        &self.locked
    }
}

impl Item {
    /// The data, read as JSON. Data that does not fit is a business failure: no retry would help.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failed> {
        botq_protocol::json::parse(&self.data)
            .map_err(|why| Failed::business(format!("the item's data cannot be read: {why}")))
    }

    /// The step to be done, in a queue that has steps.
    pub fn step(&self) -> Option<&str> {
        self.context.as_ref()?.step.as_deref()
    }

    /// The steps that it has behind it, in order.
    pub fn earlier(&self) -> &[EarlierStep] {
        self.context.as_ref().map_or(&[], |context| &context.earlier)
    }

    /// An earlier step's result, read as JSON. As with [`json`](Self::json), no retry would help.
    pub fn result_of<'a, T: Deserialize<'a>>(&'a self, step: &str) -> Result<T, Failed> {
        let done = self.earlier().iter().find(|done| done.step == step);
        let result = done.and_then(|done| done.result.as_ref());
        let result =
            result.ok_or_else(|| Failed::business(format!("step {step} left no result")))?;
        botq_protocol::json::parse(result).map_err(|why| {
            Failed::business(format!("the result of step {step} cannot be read: {why}"))
        })
    }

    /// Who has approved it, and at which step, if anybody has.
    pub fn approval(&self) -> Option<&Approval> {
        self.context.as_ref()?.approval.as_ref()
    }

    pub fn group(&self) -> Option<&str> {
        self.context.as_ref()?.group.as_deref()
    }

    /// Gives the item a named report, which statistics count. It replaces one of that name.
    pub async fn report(
        &self,
        name: impl Into<String>,
        value: impl Into<String>,
    ) -> Result<Receipt> {
        let reports = vec![Report { name: name.into(), value: Some(value.into()) }];
        self.act(Action::Attach(Attachments { reports, ..Attachments::default() }.into())).await
    }

    /// Raises the event `item_signal`, for operators and rules.
    pub async fn signal(
        &self,
        name: impl Into<String>,
        message: impl Into<String>,
    ) -> Result<Receipt> {
        let signals = vec![Signal { name: name.into(), message: Some(message.into()) }];
        self.act(Action::Attach(Attachments { signals, ..Attachments::default() }.into())).await
    }

    /// Keeps a file, such as a screenshot, with this attempt.
    pub async fn file(&self, name: impl Into<String>, data: impl Into<Bytes>) -> Result<Receipt> {
        let files = vec![File { name: name.into(), data: data.into() }];
        self.act(Action::Attach(Attachments { files, ..Attachments::default() }.into())).await
    }

    /// Saves how far the work has come. A later attempt finds it in `status`.
    pub async fn checkpoint(&self, status: impl Into<String>) -> Result<Receipt> {
        self.update(Update { status: Some(status.into()), ..Update::default() }).await
    }

    /// Changes the stored item's status, data, tags or priority.
    pub async fn update(&self, update: Update) -> Result<Receipt> {
        self.act(Action::Update(Box::new(update))).await
    }

    pub(super) async fn act(&self, action: Action) -> Result<Receipt> {
        self.client.act(self.token, action).await.inspect_err(|error| {
            if error.code() == Some(Code::LockLost) {
                self.lost.cancel();
            }
        })
    }

    /// Whether the lock is known to have ended, so that another bot may have the item.
    pub fn is_lost(&self) -> bool {
        self.lost.is_cancelled()
    }

    /// Finishes when the lock is found to have ended. The handler is never cancelled for it.
    pub async fn lost(&self) {
        self.lost.cancelled().await;
    }
}
