//! Which backups are to be made, and which have had their time.

use std::time::Duration;

use botq_protocol::admin::ShippedBackup;
use botq_protocol::{Refusal, Time};
use tokio::time::timeout;

use super::trouble::Cargo;
use super::{BACKUPS_REMEMBERED, Shipping, Upload};
use crate::bucket::Cause;
use crate::service::Service;

/// So that a change of the clock is noticed.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

impl Service {
    pub(super) async fn ship_backups(&self, shipping: &Shipping) -> Result<(), Refusal> {
        loop {
            shipping.heed_schedule().await?;
            let pause = match self.carry_out_orders(shipping).await {
                Ok(()) => {
                    shipping.note_success(Cargo::Backups).await?;
                    let next = shipping.next_backup().unwrap_or(Time::MAX);
                    LONGEST_SLEEP.min(next.since(Time::now()).into())
                }
                Err(cause) => shipping.note_failure(Cargo::Backups, cause).await?,
            };
            _ = timeout(pause, shipping.wake_backups.notified()).await;
        }
    }

    async fn carry_out_orders(&self, shipping: &Shipping) -> Result<(), Cause> {
        if let Some(upload) = shipping.state().upload.clone() {
            shipping.settle(upload).await?;
        }
        while shipping.state().ordered > shipping.state().shipped {
            let backup = self.upload_backup(shipping).await?;
            shipping.record(backup).await?;
        }
        shipping.delete_old_backups().await
    }
}

impl Shipping {
    pub(super) fn next_backup(&self) -> Option<Time> {
        self.to.schedule.as_ref()?.next_after(self.state().ticked.unwrap_or_else(Time::now))
    }

    /// The ticks that were missed while the broker was down come to one backup.
    async fn heed_schedule(&self) -> Result<(), Refusal> {
        let now = Time::now();
        let is_due = self.next_backup().is_some_and(|next| next <= now);
        let is_unset = self.state().ticked.is_none_or(|ticked| ticked > now);
        if self.to.schedule.is_none() || !is_due && !is_unset {
            return Ok(());
        }
        self.change(|state, _| {
            state.ticked = Some(now);
            if is_due {
                state.order();
            }
        })
        .await
    }

    /// Finds out what became of an upload that a failure or a restart cut off. Its snapshot is gone,
    /// so unless it was completed, its parts are of no use.
    async fn settle(&self, Upload { id, backup }: Upload) -> Result<(), Cause> {
        let bucket = &self.to.bucket;
        if let Some(path) = bucket.find(&backup.url) {
            let outcome = match bucket.size(&path).await {
                Ok(Some(bytes)) => return self.record(ShippedBackup { bytes, ..backup }).await,
                Err(cause) if cause.is_passing() => Err(cause),
                _ => bucket.abort((&path, &id)).await,
            };
            match outcome {
                Err(cause) if cause.is_passing() => return Err(cause),
                // Credentials that may only write must not keep the next backup from being made.
                Err(cause) => tracing::warn!("parts of {} may be left: {cause:?}", backup.url),
                Ok(()) => {}
            }
        }
        self.change(|state, _| state.upload = None).await.map_err(Cause::other)
    }

    async fn record(&self, backup: ShippedBackup) -> Result<(), Cause> {
        tracing::info!("the backup {} is shipped", backup.url);
        let recording = self.change(|state, _| {
            (state.shipped, state.upload) = (backup.number, None);
            state.backups.push(backup);
            state.backups.drain(..state.backups.len().saturating_sub(BACKUPS_REMEMBERED));
        });
        recording.await.map_err(Cause::other)
    }

    async fn delete_old_backups(&self) -> Result<(), Cause> {
        let Some(keep) = self.to.options.keep_backups else { return Ok(()) };
        let (state, bucket) = (self.state(), &self.to.bucket);
        // Those at an earlier url are not this configuration's to delete.
        let here = state.backups.iter().filter_map(|it| Some((it.number, bucket.find(&it.url)?)));
        for (number, path) in here.rev().skip(keep).collect::<Vec<_>>() {
            bucket.delete(&path).await.map_err(|Cause { code, message }| Cause {
                code,
                message: format!("cannot delete the old backup {}: {message}", bucket.url(&path)),
            })?;
            let forgetting = self.change(|state, _| state.backups.retain(|it| it.number != number));
            forgetting.await.map_err(Cause::other)?;
        }
        Ok(())
    }
}
