//! The way of an export's bytes from its task to its reader. Downloads live in memory alone.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use botq_protocol::admin::{Download, DownloadPart, Event, FileFormat, ReadDownload, Role};
use botq_protocol::{Code, Refusal, json, limits};
use bytes::Bytes;
use hashbrown::HashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::{sleep, timeout};

use super::Plan;
use crate::service::import::Backlog;
use crate::service::{Call, Caller, Perform, Service};

/// How long a download waits for its reader.
const PATIENCE: Duration = Duration::from_secs(60);
const AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct Piece {
    pub bytes: Bytes,
    pub rows: u64,
    /// The last piece is empty, so that keeping it for a resend costs nothing.
    pub is_last: bool,
}

pub struct Downloads {
    pub(super) backlog: Backlog<(Plan, Event, Pipe)>,
    outlets: Mutex<HashMap<String, Arc<tokio::sync::Mutex<Outlet>>>>,
    places: Arc<Semaphore>,
}

/// The writer's end.
pub struct Pipe {
    download: String,
    pieces: mpsc::Sender<Result<Piece, Refusal>>,
    pub rows: u64,
    _place: OwnedSemaphorePermit,
}

/// The reader's end.
struct Outlet {
    /// The id of the one caller who may read it, and the queue that they must still see. What is of no
    /// queue is for admins.
    reader: (u64, Option<String>),
    pieces: mpsc::Receiver<Result<Piece, Refusal>>,
    /// The latest part and its number.
    latest: Option<(u64, Result<Piece, Refusal>)>,
}

fn gone() -> Refusal {
    let message = "the download has ended, because the broker restarted or it went unread for a \
                   minute; export again";
    Refusal::new(Code::NotFound, message)
}

impl Default for Downloads {
    fn default() -> Self {
        let places = Arc::new(Semaphore::new(AT_ONCE));
        Self { backlog: Backlog::default(), outlets: Mutex::default(), places }
    }
}

impl Downloads {
    fn outlets(&self) -> MutexGuard<'_, HashMap<String, Arc<tokio::sync::Mutex<Outlet>>>> {
        self.outlets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `finished` is stored once all of it is written.
    pub(in crate::service) fn start(
        &self,
        caller: &Caller,
        plan: Plan,
        finished: Event,
        format: FileFormat,
    ) -> Result<Download, Refusal> {
        let place = self.places.clone().try_acquire_owned().map_err(|_| {
            let message =
                format!("{AT_ONCE} exports are under way, which is the limit; try again soon");
            Refusal::new(Code::LimitExceeded, message)
        })?;
        let download = format!("{:032x}", rand::random::<u128>());
        let (pieces, receiver) = mpsc::channel(1);
        let reader = (caller.id(), finished.queue.clone());
        let outlet = Outlet { reader, pieces: receiver, latest: None };
        self.outlets().insert(download.clone(), Arc::new(outlet.into()));
        let pipe = Pipe { download: download.clone(), pieces, rows: 0, _place: place };
        self.backlog.push((plan, finished, pipe));
        Ok(Download { download, format, name: None })
    }

    /// Tells the reader how it ended, and stays a while for a resend of the last read.
    pub(super) async fn end(&self, pipe: Pipe, written: Result<(), Refusal>) {
        let last = written.map(|()| Piece { bytes: Bytes::new(), rows: pipe.rows, is_last: true });
        let was_told = last.as_ref().err() != Some(&gone()) && pipe.put(last).await.is_ok();
        let download = pipe.download.clone();
        drop(pipe);
        if was_told {
            sleep(PATIENCE).await;
        }
        self.forget(&download);
    }

    /// For a reader that is known to have left.
    pub fn forget(&self, download: &str) {
        self.outlets().remove(download);
    }

    /// It is safe to drop, and to ask for the same part again.
    pub async fn read(&self, caller: &Caller, download: &str, part: u64) -> Result<Piece, Refusal> {
        let outlet = self.outlets().get(download).cloned().ok_or_else(gone)?;
        let mut outlet = outlet.lock().await;
        let (reader, queue) = &outlet.reader;
        let role = if queue.is_some() { Role::Viewer } else { Role::Admin };
        if *reader != caller.id() || !caller.may(role, queue.as_deref()) {
            return Err(gone());
        }
        let next = match &outlet.latest {
            Some((latest, piece)) if *latest == part => return piece.clone(),
            latest => latest.as_ref().map_or(0, |(latest, _)| latest + 1),
        };
        if part != next {
            return Err(Refusal::invalid(format!("the next part of this download is {next}")));
        }
        let piece = outlet.pieces.recv().await.ok_or_else(gone)?;
        outlet.latest = Some((part, piece.clone()));
        piece
    }
}

impl Pipe {
    async fn put(&self, piece: Result<Piece, Refusal>) -> Result<(), Refusal> {
        timeout(PATIENCE, self.pieces.send(piece)).await.ok().and_then(Result::ok).ok_or_else(gone)
    }

    /// With no bytes it still tells the reader of the progress, and learns if the reader has left.
    pub async fn send(&self, bytes: Vec<u8>) -> Result<(), Refusal> {
        let mut rest = Bytes::from(bytes);
        loop {
            let bytes = rest.split_to(rest.len().min(limits::PART_BYTES));
            self.put(Ok(Piece { bytes, rows: self.rows, is_last: false })).await?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Perform<ReadDownload> for Service {
    async fn perform(&self, call: Call<'_>, read: ReadDownload) -> Result<DownloadPart, Refusal> {
        let Piece { bytes, rows, is_last } =
            self.downloads.read(call.caller, &read.download, read.part).await?;
        Ok(DownloadPart { data_base64: json::base64(&bytes), rows, is_last })
    }
}
