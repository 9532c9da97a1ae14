//! One execution of a bot, as the broker records it.

use std::sync::Arc;
use std::time::Duration;

use botq_protocol::admin::{
    AttachRunFile, BeatRun, DiscardRun, EndRun, LogLevel, NewLogLine, OkToRun, RunAdvice, RunFile,
    RunInfo, StartRun, WriteRunLog,
};
use botq_protocol::{Lock, Refusal, json, limits};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{Client, Error, Result, Summary};

/// The variable in which an agent names the run that it starts a program for.
pub const RUN_VARIABLE: &str = "BOTQ_RUN";
/// Also how soon a request to stop is noticed.
const BEAT: Duration = Duration::from_secs(2);
const LAST_WORD: Duration = Duration::from_secs(2);

/// Made by [`Client::start_run`]. While a clone exists the broker is told that the run is alive;
/// one that is dropped without an [`end`](Self::end) comes to be lost.
#[derive(Debug, Clone)]
pub struct Run {
    id: u64,
    client: Client,
    stop: CancellationToken,
    _beating: Arc<DropGuard>,
}

impl Client {
    /// Whether this bot may work now and, if a queue is named, would get an item from it.
    pub async fn ok_to_run(&self, queue: Option<&str>) -> Result<RunAdvice> {
        self.call(OkToRun { bot: None, queue: queue.map(Into::into) }).await
    }

    /// Takes up the run that an agent started this program for, or else starts a new one.
    pub async fn start_run(&self, queue: Option<&str>) -> Result<Run> {
        let info =
            self.call(StartRun { run: Run::requested()?, queue: queue.map(Into::into) }).await?;
        let (stop, beating) = (CancellationToken::new(), CancellationToken::new());
        let beats = keep_alive(self.clone(), info.id, stop.clone());
        tokio::spawn(beating.clone().run_until_cancelled_owned(beats));
        Ok(Run { id: info.id, client: self.patient(), stop, _beating: beating.drop_guard().into() })
    }
}

async fn keep_alive(client: Client, run: u64, stop: CancellationToken) {
    loop {
        let pause = match client.call(BeatRun { run }).await {
            Ok(beat) => {
                if beat.stop {
                    stop.cancel();
                }
                BEAT.min(Duration::from(beat.timeout) / 4)
            }
            Err(error) if error.is_outage() => BEAT,
            Err(_) => return stop.cancel(),
        };
        tokio::time::sleep(pause).await;
    }
}

impl Run {
    /// The number of the run that an agent started this program for.
    pub fn requested() -> Result<Option<u64>> {
        let bad = |_| Error::Config(format!("{RUN_VARIABLE} must be a run's number, or unset"));
        crate::config::variable(RUN_VARIABLE).map(|text| text.parse().map_err(bad)).transpose()
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// A lock whose items count for this run, to be narrowed and given to [`Client::lock`].
    pub fn lock(&self, queue: impl Into<String>) -> Lock {
        Lock::new(queue).run(self.id)
    }

    /// Adds a line to the run's log.
    pub async fn log(&self, level: LogLevel, text: impl Into<String>) -> Result<()> {
        self.log_many(vec![NewLogLine { level, text: text.into() }]).await
    }

    pub async fn log_many(&self, lines: Vec<NewLogLine>) -> Result<()> {
        self.client.call(WriteRunLog { run: self.id, lines }).await.map(drop)
    }

    /// Stores an output file, in place of any of this name.
    pub async fn attach(&self, name: &str, mut file: impl AsyncRead + Unpin) -> Result<RunFile> {
        let (mut data, mut part) = (Vec::new(), 0);
        loop {
            data.clear();
            let read = (&mut file).take(limits::PART_BYTES as u64).read_to_end(&mut data).await;
            read.map_err(|error| Refusal::invalid(format!("cannot read {name}: {error}")))?;
            let (data_base64, more) = (json::base64(&data), data.len() == limits::PART_BYTES);
            let attach = AttachRunFile { run: self.id, name: name.into(), data_base64, part, more };
            let stored = self.client.call(attach).await?;
            if stored.is_whole {
                return Ok(stored);
            }
            part += 1;
        }
    }

    /// Whether an operator has asked it to stop, or it is over.
    pub fn is_stop_requested(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Finishes when [`is_stop_requested`](Self::is_stop_requested) comes to be true.
    pub async fn stop_requested(&self) {
        self.stop.cancelled().await;
    }

    /// As [`is_stop_requested`](Self::is_stop_requested), but asks the broker now.
    pub(crate) async fn must_stop(&self) -> bool {
        if self.client.call(BeatRun { run: self.id }).await.is_ok_and(|beat| beat.stop) {
            self.stop.cancel();
        }
        self.is_stop_requested()
    }

    /// Ends it as a success. Items that it still holds count as lost locks.
    pub async fn end(&self) -> Result<RunInfo> {
        self.client.call(EndRun { run: self.id, result: None, error: None }).await
    }

    /// Ends it as a failure.
    pub async fn fail(&self, error: impl Into<String>) -> Result<RunInfo> {
        self.client.call(EndRun { run: self.id, result: None, error: Some(error.into()) }).await
    }

    /// Removes a run that found nothing to do. Refused if it has worked on an item.
    pub async fn needless(&self) -> Result<()> {
        self.client.call(DiscardRun { run: self.id }).await.map(drop)
    }

    /// Ends it as a worker's work went, and passes that on. If the worker was to `drain` its queue
    /// and found nothing, the run is needless.
    pub async fn conclude(&self, worked: Result<Summary>, drain: bool) -> Result<Summary> {
        match worked {
            Ok(summary) if drain && summary == Summary::default() && !self.is_stop_requested() => {
                self.needless().await.map(|()| summary)
            }
            Ok(summary) => self.end().await.map(|_| summary),
            Err(error) => {
                // Briefly, since the broker may be the trouble. Untold, it finds the run lost.
                _ = tokio::time::timeout(LAST_WORD, self.fail(error.to_string())).await;
                Err(error)
            }
        }
    }
}
