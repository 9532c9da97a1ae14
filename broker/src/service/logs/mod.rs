//! The four rotating CSV logs.
//!
//! One task copies rows from the store into files, a second after their commit. Whoever needs the
//! logs up to date asks it for a round, so nothing else ever writes there.

mod chronicles;
mod export;
mod files;
mod folder;
mod options;
mod performance;
mod rows;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use botq_protocol::admin::{ListLogs, LogList};
use botq_protocol::{Refusal, Span};
use botq_store::Store;
use chronicles::Cursors;
pub use export::LogExport;
use files::Files;
pub use options::LogOptions;
use performance::Meter;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, timeout};

use super::{Call, Perform, Service};
use crate::Options;
use crate::actors::stopping;

const PAUSE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);
/// For files that have grown too old. Those beyond the size go whenever rows are written.
const BETWEEN_SWEEPS: Span = Span::hours(1);

pub struct Logs {
    pub files: Files,
    /// Later events must be kept, since there may be errors among them.
    pub last_event_read: AtomicU64,
    /// Those who wait for the next round, and for what went wrong in it.
    waiting: Mutex<Vec<oneshot::Sender<Option<String>>>>,
    wake: Notify,
}

/// What the task keeps from round to round.
struct Scribe {
    cursors: Cursors,
    meter: Meter,
    next_sweep: Instant,
}

impl Logs {
    pub fn open(store: &Store, options: &Options) -> anyhow::Result<Self> {
        options.logs.check()?;
        let files = Files::open(store, options)?;
        Ok(Self {
            files,
            last_event_read: 0.into(),
            waiting: Mutex::default(),
            wake: Notify::new(),
        })
    }
}

impl Service {
    pub async fn write_logs(self: Arc<Self>) {
        self.stop.run_until_cancelled(self.write_rounds()).await;
    }

    async fn write_rounds(&self) {
        let (mut scribe, mut trouble) = (None, None::<String>);
        loop {
            let pause = if trouble.is_some() { PAUSE_AFTER_FAILURE } else { PAUSE };
            _ = timeout(pause, self.logs.wake.notified()).await;
            let waiting = &self.logs.waiting;
            let waiting =
                std::mem::take(&mut *waiting.lock().unwrap_or_else(PoisonError::into_inner));
            let outcome = self.write_round(&mut scribe).await.err().map(|why| format!("{why:#}"));
            if let Some(why) = outcome.as_ref().filter(|_| outcome != trouble) {
                tracing::warn!("the rows of the logs wait in the store: {why}");
            }
            trouble = outcome;
            waiting.into_iter().for_each(|tell| drop(tell.send(trouble.clone())));
        }
    }

    /// After a failure the next round starts from what is stored, as after a crash.
    async fn write_round(&self, kept: &mut Option<Scribe>) -> anyhow::Result<()> {
        if let Some(fault) = self.fault() {
            return Err(fault.clone().into());
        }
        let mut scribe = match kept.take() {
            Some(scribe) => scribe,
            None => {
                self.logs.files.repair().await?;
                let open = |disk: Arc<dyn botq_store::Disk>| {
                    Ok((Cursors::open(&*disk)?, Meter::open(&*disk)?))
                };
                let (cursors, meter) = self.read(open).await?;
                Scribe { cursors, meter, next_sweep: Instant::now() }
            }
        };
        self.copy_chronicles(&mut scribe.cursors).await?;
        self.log_performance(&mut scribe.meter).await?;
        if scribe.next_sweep <= Instant::now() {
            self.logs.files.sweep().await?;
            let pause = BETWEEN_SWEEPS.min(self.logs.files.options.keep);
            scribe.next_sweep = Instant::now() + pause.into();
        }
        *kept = Some(scribe);
        Ok(())
    }

    /// Ends once the files have the rows of all that was answered before, or with why they have not.
    pub(super) async fn update_logs(&self) -> Result<Option<String>, Refusal> {
        let (tell, told) = oneshot::channel();
        self.logs.waiting.lock().unwrap_or_else(PoisonError::into_inner).push(tell);
        self.logs.wake.notify_one();
        self.stop.run_until_cancelled(told).await.and_then(Result::ok).ok_or_else(stopping)
    }
}

impl Perform<ListLogs> for Service {
    async fn perform(&self, _: Call<'_>, list: ListLogs) -> Result<LogList, Refusal> {
        let error = self.update_logs().await?;
        let mut files = self.logs.files.list().await;
        files.retain(|file| list.log.is_none_or(|log| file.log == log));
        files.reverse();
        Ok(LogList { files, error })
    }
}
