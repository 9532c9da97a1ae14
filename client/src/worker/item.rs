use std::ops::Deref;

use botq_protocol::{Code, LockedItem, Receipt, Update};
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

    /// Saves how far the work has come. A later attempt finds it in `status`.
    pub async fn checkpoint(&self, status: impl Into<String>) -> Result<Receipt> {
        self.update(Update { status: Some(status.into()), ..Update::default() }).await
    }

    /// Changes the stored item's status, data, tags or priority.
    pub async fn update(&self, update: Update) -> Result<Receipt> {
        self.client.update(self.token, update).await.inspect_err(|error| {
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
