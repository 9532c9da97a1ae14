//! Imports: the calls that send a file and follow its progress, and the one worker that checks
//! and loads files. One file at a time leaves the bots their cores, and lets each check see all
//! earlier imports whole.

mod job;
mod preview;
mod repeats;

use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::Duration;

use botq_engine::{Import, Verdict};
use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, json, limits};
use botq_store::batches::{StoredFile, unfinished_imports};
use botq_tables::Reader;
use bytes::Bytes;
use tokio::sync::{Mutex, mpsc};

use self::job::Job;
use super::{Call, Caller, Perform, Service};
use crate::actors::{QueueHandle, stopping};

/// A page of a list of rows ends after this many blocks, or once it has this many rows.
const BLOCKS_PER_PAGE: u32 = 64;
const ROWS_PER_PAGE: usize = 1000;
const RETRY_DELAY: Duration = Duration::from_secs(1);

/// Work for a task that owns the service, which a single call does not.
pub struct Backlog<T> {
    sender: mpsc::UnboundedSender<T>,
    receiver: Mutex<mpsc::UnboundedReceiver<T>>,
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, receiver: receiver.into() }
    }
}

impl<T> Backlog<T> {
    pub fn push(&self, work: T) {
        // This cannot fail, since the receiver lives as long as the sender.
        let _ = self.sender.send(work);
    }

    /// `None` once the broker stops.
    pub async fn next(&self, service: &Service) -> Option<T> {
        service.stop.run_until_cancelled(self.receiver.lock().await.recv()).await?
    }
}

impl Service {
    /// Takes up the imports that a stop cut short. The future works on them and on later ones.
    pub fn run_imports(self: Arc<Self>) -> Result<impl Future<Output = ()>, botq_engine::Fault> {
        unfinished_imports(&*self.store.disk())?.into_iter().for_each(|job| self.imports.push(job));
        Ok(async move {
            while let Some((queue, number)) = self.imports.next(&self).await {
                let Some(handle) = self.directory.by_number(queue) else { continue };
                let job = Job { service: self.clone(), queue: handle, number };
                let Ok(Err(refusal)) = tokio::task::spawn_blocking(|| job.run()).await else {
                    continue;
                };
                let is_over = matches!(refusal.code, Code::UnknownQueue | Code::StorageFault);
                if !is_over && !self.stop.is_cancelled() {
                    tracing::error!("import {number} is held up, and is tried again: {refusal}");
                    tokio::time::sleep(RETRY_DELAY).await;
                    self.imports.push((queue, number));
                }
            }
        })
    }

    pub async fn upload(
        &self,
        caller: &Caller,
        queue: &str,
        (number, part): (u32, u32),
        data: Bytes,
    ) -> Result<ImportInfo, Refusal> {
        let queue = self.queue_for(caller, (UploadPart::NAME, UploadPart::ROLE), queue)?;
        self.check_disk()?;
        let (job, sent) = (self.imports.sender.clone(), data.clone());
        let uploaded = queue.ask(move |actor, now| {
            let earlier = Some(actor.queue.import(number)?).filter(|import| part < import.parts);
            let earlier = earlier.cloned();
            let info = actor.queue.upload_part(number, part, &data, now)?;
            // From here, so that a caller who leaves cannot leave the import without its worker.
            if earlier.is_none() && info.state == ImportState::Checking {
                let _ = job.send((actor.queue.number(), number));
            }
            Ok((info, earlier))
        });
        let (info, earlier) = uploaded.await?;
        if let Some(import) = earlier {
            let file = self.file(&queue, &import);
            blocking(move || check_same_part(file, part, &sent)).await?;
        }
        Ok(info)
    }

    pub(super) fn file(&self, queue: &QueueHandle, import: &Import) -> StoredFile {
        StoredFile::new(self.store.disk(), queue.number(), import)
    }

    /// An import whose every row has its verdict, and whose file is still kept.
    pub(super) async fn ended_import(queue: &QueueHandle, number: u32) -> Result<Import, Refusal> {
        let import = queue.ask(move |actor, _| Ok(actor.queue.import(number)?.clone())).await?;
        let ImportInfo { state, refusal, .. } = &import.info;
        if !state.has_ended() {
            let message = format!("import {number} is still {state}; ask again once it has ended");
            return Err(Refusal::new(Code::WrongState, message));
        }
        if import.is_erased {
            let message = format!("the file of import {number} is erased");
            return Err(refusal.clone().unwrap_or(Refusal::new(Code::NotFound, message)));
        }
        Ok(import)
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await.map_err(|_| stopping())?
}

pub(super) fn read_rows(file: &StoredFile, import: &Import) -> Result<Reader, Refusal> {
    Reader::from_input(file.clone(), &import.info.name, &import.options)
}

pub(super) fn read_verdicts(file: &StoredFile, block: u32) -> Result<Vec<Verdict>, Refusal> {
    file.verdicts(block).map_err(botq_tables::unreadable)
}

pub(super) fn fewer_rows() -> Refusal {
    Refusal::invalid("the file has fewer rows than it had when it was checked")
}

fn check_same_part(mut file: StoredFile, part: u32, sent: &[u8]) -> Result<(), Refusal> {
    let (size, mut stored) = (limits::PART_BYTES as u64, Vec::new());
    file.seek(SeekFrom::Start(u64::from(part) * size))
        .and_then(|_| file.take(size).read_to_end(&mut stored))
        .map_err(botq_tables::unreadable)?;
    if stored != sent {
        let message =
            format!("part {part} has arrived before with other bytes; start a new import");
        return Err(Refusal::new(Code::Conflict, message));
    }
    Ok(())
}

impl Perform<StartImport> for Service {
    async fn perform(&self, call: Call<'_>, mut start: StartImport) -> Result<ImportInfo, Refusal> {
        self.check_disk()?;
        start.options.date_order = start.options.date_order.or(self.date_order);
        let (request, by) = (call.request, call.caller.name().to_owned());
        let queue = self.directory.get(&start.queue)?;
        queue.ask(move |actor, now| actor.queue.start_import(request, start, &by, now)).await
    }
}

impl Perform<UploadPart> for Service {
    async fn perform(&self, call: Call<'_>, upload: UploadPart) -> Result<ImportInfo, Refusal> {
        let UploadPart { queue, import, part, data_base64 } = upload;
        let data = json::extract("data", None, Some(&data_base64))?.unwrap_or_default();
        self.upload(call.caller, &queue, (import, part), data).await
    }
}

impl Perform<GetImport> for Service {
    async fn perform(&self, _: Call<'_>, get: GetImport) -> Result<ImportInfo, Refusal> {
        let queue = self.directory.get(&get.queue)?;
        queue.ask(move |actor, _| Ok(actor.queue.import(get.import)?.info.clone())).await
    }
}

impl Perform<DiscardImport> for Service {
    async fn perform(&self, _: Call<'_>, discard: DiscardImport) -> Result<Discarded, Refusal> {
        let queue = self.directory.get(&discard.queue)?;
        let discarded = queue.ask(move |actor, _| Ok(actor.queue.discard_import(discard.import)));
        Ok(Discarded { deleted: discarded.await? })
    }
}

impl Perform<ListImportRows> for Service {
    async fn perform(&self, _: Call<'_>, list: ListImportRows) -> Result<ImportRows, Refusal> {
        let queue = self.directory.get(&list.queue)?;
        let first = super::batches::number_in(list.cursor)?;
        let import = Self::ended_import(&queue, list.import).await?;
        let file = self.file(&queue, &import);
        blocking(move || {
            let (mut rows, mut block) = (Vec::new(), first);
            while block < import.blocks
                && block - first < BLOCKS_PER_PAGE
                && rows.len() < ROWS_PER_PAGE
            {
                let verdicts = read_verdicts(&file, block)?;
                let left_out =
                    verdicts.iter().filter(|row| row.fate.outcome() != RowOutcome::Added);
                rows.extend(left_out.map(Verdict::describe));
                block += 1;
            }
            Ok(ImportRows { rows, next: (block < import.blocks).then(|| block.to_string()) })
        })
        .await
    }
}
