//! Each file is one object. A file that has grown is sent again whole, which replaces the object in
//! one step, so sending twice does no harm.

use std::time::Duration;

use botq_protocol::Refusal;
use botq_protocol::admin::LogFile;
use tokio::time::timeout;

use super::Shipping;
use super::trouble::Cargo;
use crate::bucket::Cause;
use crate::service::Service;

/// A stop, or a former leader's return as a follower, waits this long at most.
const LAST_TRY: Duration = Duration::from_secs(2);

impl Service {
    pub(super) async fn ship_logs(&self, shipping: &Shipping) -> Result<(), Refusal> {
        if !shipping.to.options.logs {
            return Ok(());
        }
        loop {
            self.update_logs().await?;
            let pause = match self.ship_files(shipping).await {
                Ok(()) => {
                    shipping.note_success(Cargo::Logs).await?;
                    shipping.to.options.logs_every.into()
                }
                Err(cause) => shipping.note_failure(Cargo::Logs, cause).await?,
            };
            _ = timeout(pause, shipping.wake_logs.notified()).await;
        }
    }

    /// No other node has this one's files, and it may never lead again.
    pub(super) async fn ship_last_logs(&self, shipping: &Shipping) {
        let is_failing = shipping.state().troubles[Cargo::Logs as usize].is_some();
        if shipping.to.options.logs && !is_failing {
            _ = timeout(LAST_TRY, self.ship_files(shipping)).await;
        }
    }

    /// Oldest first.
    pub(super) async fn waiting_files(&self) -> Vec<LogFile> {
        let mut files = self.logs.files.list().await;
        files.retain(|file| file.shipped_bytes < file.bytes);
        files
    }

    async fn ship_files(&self, shipping: &Shipping) -> Result<(), Cause> {
        let (files, bucket, mut outcome) = (&self.logs.files, &shipping.to.bucket, Ok(()));
        for file in self.waiting_files().await {
            match files.folder.read(&file.name, 0..file.bytes).await {
                Ok(text) => {
                    bucket.put(&bucket.path(&["logs", file.log.into(), &file.name]), text).await?;
                    // If the store takes no more writes, the file is only sent again later.
                    _ = files.note_shipped(&file).await;
                }
                // One file that cannot be read must not hold up the others.
                Err(why) => outcome = Err(Cause::other(why)),
            }
        }
        outcome
    }
}
