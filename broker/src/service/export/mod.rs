//! Exports. Each is written by a task of its own, a piece ahead of whoever reads it.

mod download;
mod items;
mod output;
mod table;

use std::io::Read;
use std::sync::Arc;

use botq_engine::Import;
use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::Chronicle;
use botq_store::batches::StoredFile;
pub use download::Downloads;
pub(super) use download::Pipe;
use items::Items;
use output::Shape;

use super::cursor::Cursor;
use super::import::blocking;
use super::lists::page_size;
use super::{Call, Perform, Service};
use crate::actors::{QueueHandle, commit};

pub(super) enum Plan {
    Items(Items, Shape),
    /// An imported table, with its outcomes.
    Table(QueueHandle, Import, Shape),
    Rejects(QueueHandle, Import, Shape),
    File(StoredFile),
    Log(super::logs::LogExport),
}

impl Service {
    /// Starts a task for each export that is asked for.
    pub async fn run_exports(self: Arc<Self>) {
        while let Some((plan, event, mut pipe)) = self.downloads.backlog.next(&self).await {
            let service = self.clone();
            tokio::spawn(async move {
                let written = service.write(plan, &mut pipe).await;
                if written.is_ok() {
                    let event = Event { time: Time::now(), ..event.with("rows", pipe.rows) };
                    let writes = vec![Chronicle::Events.append(&event)];
                    // A store that takes no writes must still give its items away.
                    let _ = commit(service.store.committer(), writes).await;
                }
                service.downloads.end(pipe, written).await;
            });
        }
    }

    async fn write(&self, plan: Plan, pipe: &mut Pipe) -> Result<(), Refusal> {
        match plan {
            Plan::Items(items, shape) => items.write(self, shape, pipe).await,
            Plan::Table(queue, import, shape) => {
                table::with_outcomes(self, &queue, import, shape, pipe).await
            }
            Plan::Rejects(queue, import, shape) => {
                table::rejects(self, &queue, import, shape, pipe).await
            }
            Plan::File(file) => copy(file, pipe).await,
            Plan::Log(log) => log.write(self, pipe).await,
        }
    }

    /// The import whose file the batch still has.
    async fn import_of(queue: &QueueHandle, batch: u32) -> Result<Option<Import>, Refusal> {
        let import = queue.ask(move |actor, _| {
            let import = actor.queue.loaded_batch(batch)?.import;
            let import = import.map(|number| actor.queue.import(number)).transpose()?;
            Ok(import.filter(|import| !import.is_erased).cloned())
        });
        import.await
    }

    async fn all_items(&self, queue: QueueHandle, filter: &Filter) -> Result<Items, Refusal> {
        let criteria = self.criteria_in(&queue, filter).await?;
        Ok(Items { queue, criteria, ids: 1..u64::MAX, limit: usize::MAX })
    }
}

/// The event for the end of an export by the operation `O`.
fn finished<O: Operation>(call: Call<'_>, queue: &str) -> Event {
    let event = Event::new(EventType::ExportFinished, queue, Time::now()).in_queue(queue);
    event.by(call.caller.name()).with("operation", O::NAME)
}

async fn copy(mut file: impl Read + Send + 'static, pipe: &mut Pipe) -> Result<(), Refusal> {
    loop {
        let read = move || {
            let mut piece = Vec::new();
            let read = file.by_ref().take(limits::PART_BYTES as u64).read_to_end(&mut piece);
            read.map(|_| (file, piece)).map_err(botq_tables::unreadable)
        };
        let piece;
        (file, piece) = blocking(read).await?;
        if piece.is_empty() {
            return Ok(());
        }
        pipe.send(piece).await?;
    }
}

impl Perform<ExportItems> for Service {
    async fn perform(&self, call: Call<'_>, export: ExportItems) -> Result<Download, Refusal> {
        let ExportItems { queue, filter, format, bom, limit, cursor } = export;
        let shape = Shape::new(format, bom)?;
        let mut items = self.all_items(self.directory.get(&queue)?, &filter).await?;
        if limit.is_some() || cursor.is_some() {
            items.limit = page_size(limit)?;
        }
        if let Some(cursor) = cursor {
            let cursor = Cursor::read(&cursor, false)?;
            cursor.check_queue(items.queue.name())?;
            items.ids = cursor.ids();
        }
        self.downloads.start(
            call.caller,
            Plan::Items(items, shape),
            finished::<ExportItems>(call, &queue),
            shape.format,
        )
    }
}

impl Perform<ExportBatch> for Service {
    async fn perform(&self, call: Call<'_>, export: ExportBatch) -> Result<Download, Refusal> {
        let shape = Shape::new(export.format, export.bom)?;
        let queue = self.directory.get(&export.queue)?;
        let plan = match Self::import_of(&queue, export.batch).await? {
            Some(import) => Plan::Table(queue, import, shape),
            None => {
                let filter = Filter::default().with("batch", export.batch.to_string())?;
                Plan::Items(self.all_items(queue, &filter).await?, shape)
            }
        };
        let event = finished::<ExportBatch>(call, &export.queue).with("batch", export.batch);
        self.downloads.start(call.caller, plan, event, shape.format)
    }
}

impl Perform<ExportBatchFile> for Service {
    async fn perform(&self, call: Call<'_>, export: ExportBatchFile) -> Result<Download, Refusal> {
        let ExportBatchFile { queue, batch } = export;
        let queue = self.directory.get(&queue)?;
        let import = Self::import_of(&queue, batch).await?.ok_or_else(|| {
            let message =
                format!("batch {batch} has no file: it was not imported, or the file is erased");
            Refusal::new(Code::NotFound, message)
        })?;
        let format = import.info.format.unwrap_or(FileFormat::Csv);
        let event = finished::<ExportBatchFile>(call, queue.name()).with("batch", batch);
        self.downloads.start(call.caller, Plan::File(self.file(&queue, &import)), event, format)
    }
}

impl Perform<ExportRejects> for Service {
    async fn perform(&self, call: Call<'_>, export: ExportRejects) -> Result<Download, Refusal> {
        let queue = self.directory.get(&export.queue)?;
        let import = Self::ended_import(&queue, export.import).await?;
        let shape = Shape::new(import.info.format.map(FileFormat::for_rejects), true)?;
        let event = finished::<ExportRejects>(call, &export.queue).with("import", export.import);
        self.downloads.start(call.caller, Plan::Rejects(queue, import, shape), event, shape.format)
    }
}
