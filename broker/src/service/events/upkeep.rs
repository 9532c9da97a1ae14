//! What is looked at once a second: free disk, digests that are due, and events to delete.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use botq_protocol::admin::{Event, EventType};
use botq_protocol::{Code, Refusal, Span, Time};
use botq_store::{Chronicle, Space};
use indicatif::HumanBytes;

use crate::Options;
use crate::actors::commit;
use crate::service::Service;
use crate::service::alerts::Digests;

const TRIMMED_PER_STEP: u64 = 5000;
const SECONDS_BETWEEN_SWEEPS: u64 = 3600;

#[derive(Clone, Copy)]
struct Retention {
    span: Span,
    count: u64,
}

impl Service {
    /// Writes `broker_started` first.
    pub async fn start_upkeep(
        self: Arc<Self>,
        options: &Options,
    ) -> Result<impl Future<Output = ()> + use<>, Refusal> {
        let started = Event::new(EventType::BrokerStarted, "broker", self.started);
        self.emit(&started.with("version", env!("CARGO_PKG_VERSION"))).await?;
        let retention = Retention { span: options.keep_events, count: options.max_events };
        // It ends with a storage fault, which has been logged.
        Ok(async move { _ = self.stop.run_until_cancelled(self.keep_up(retention)).await })
    }

    async fn keep_up(&self, retention: Retention) -> Result<(), Refusal> {
        let (mut digests, mut is_disk_low) = (Digests::open(&*self.store.disk())?, false);
        for second in 0_u64.. {
            is_disk_low = self.watch_disk(is_disk_low).await?;
            self.send_digests(&mut digests).await?;
            while self.trim_events(retention).await? {}
            if second % SECONDS_BETWEEN_SWEEPS == 60 {
                self.forget_causes().await?;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// Tells whether the disk counts as low. It does until a tenth more than the reserve is free.
    async fn watch_disk(&self, was_low: bool) -> Result<bool, Refusal> {
        let Space { free, reserve } = self.store.space();
        let is_low = free <= reserve.saturating_add(if was_low { reserve / 10 } else { 0 });
        if is_low && !was_low {
            let message = format!(
                "the disk has {} free, and adds are refused below the reserve of {}",
                HumanBytes(free),
                HumanBytes(reserve)
            );
            let event = Event::new(EventType::BrokerLowDisk, "broker", Time::now())
                .with("free_bytes", free)
                .with("reserve_bytes", reserve)
                .with("code", Code::DiskFull.to_string());
            self.emit(&event.with("message", message)).await?;
        }
        Ok(is_low)
    }

    /// Deletes some of the oldest events, if they are due. True if more may be.
    async fn trim_events(&self, Retention { span, count }: Retention) -> Result<bool, Refusal> {
        let (disk, read) = (self.store.disk(), self.last_event_read().await);
        let read = read.min(self.logs.last_event_read.load(Ordering::Relaxed));
        let expired = tokio::task::spawn_blocking(move || {
            let (kept, now) = (Chronicle::Events.kept(&*disk)?, Time::now());
            let most = (read + 1).min(kept.start + TRIMMED_PER_STEP).max(kept.start);
            let mut end = kept.end.saturating_sub(count).clamp(kept.start, most);
            for event in Chronicle::Events.read(&*disk, end..most) {
                match event? {
                    event if event.time + span < now => end = event.id + 1,
                    _ => break,
                }
            }
            Ok::<_, Refusal>(kept.start..end)
        });
        let ids = expired.await.map_err(|_| crate::actors::stopping())??;
        if !ids.is_empty() {
            commit(self.store.committer(), Chronicle::Events.trim(ids.clone()).collect()).await?;
        }
        Ok(ids.end - ids.start == TRIMMED_PER_STEP)
    }
}
