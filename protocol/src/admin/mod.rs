//! Administrative operations. Each is a struct of its arguments and one row of the table below.

mod actions;
mod backup;
mod batches;
mod broker;
mod downloads;
mod event;
mod events;
mod filter;
mod import_options;
mod imports;
mod items;
mod lists;
mod queues;
mod rules;
mod statistics;
mod views;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use actions::*;
pub use backup::*;
pub use batches::*;
pub use broker::*;
pub use downloads::*;
pub use event::*;
pub use events::*;
pub use filter::*;
pub use import_options::*;
pub use imports::*;
pub use items::*;
pub use lists::*;
pub use queues::*;
pub use rules::*;
pub use statistics::*;
pub use views::*;

crate::names! {
    /// What a caller may do. Each role includes those before it.
    pub enum Role { Viewer, Bot, Editor, Admin }
}

/// One row of [`for_each_operation`](crate::for_each_operation).
pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    /// Its name on the binary protocol.
    const NAME: &str;
    /// The least role that may call it.
    const ROLE: Role;
    const METHOD: &str;
    /// Each `{part}` is the field of that name. The other fields are the query of a `GET` or
    /// `DELETE`, and otherwise the body.
    const PATH: &str;
}

/// Hands the table of operations to the macro `$callback`, so that each interface is derived from it.
#[macro_export]
macro_rules! for_each_operation {
    ($callback:ident) => {
        $callback! {
            GetStatus -> BrokerStatus, "status", Viewer, GET "/v1/status";
            StartBackup -> BackupInfo, "backup.start", Admin, POST "/v1/backups";
            ReadBackup -> BackupPart, "backup.read", Admin, GET "/v1/backups/{backup}/parts/{part}";
            EndBackup -> BackupInfo, "backup.end", Admin, DELETE "/v1/backups/{backup}";
            ListQueues -> QueueList, "queue.list", Viewer, GET "/v1/queues";
            GetQueue -> QueueInfo, "queue.show", Viewer, GET "/v1/queues/{queue}";
            CreateQueue -> QueueInfo, "queue.create", Admin, POST "/v1/queues/{queue}";
            PutQueue -> QueueInfo, "queue.put", Admin, PUT "/v1/queues/{queue}";
            UpdateQueue -> QueueInfo, "queue.update", Admin, PATCH "/v1/queues/{queue}";
            DeleteQueue -> QueueInfo, "queue.delete", Admin, DELETE "/v1/queues/{queue}";
            PauseQueue -> QueueInfo, "queue.pause", Editor, POST "/v1/queues/{queue}/pause";
            ResumeQueue -> QueueInfo, "queue.resume", Editor, POST "/v1/queues/{queue}/resume";
            ReopenQueue -> QueueInfo, "queue.reopen", Editor, POST "/v1/queues/{queue}/reopen";
            ListViews -> ViewList, "view.list", Viewer, GET "/v1/views";
            GetView -> View, "view.show", Viewer, GET "/v1/views/{name}";
            SaveView -> View, "view.save", Editor, PUT "/v1/views/{name}";
            DeleteView -> View, "view.delete", Editor, DELETE "/v1/views/{name}";
            ListEvents -> EventPage, "event.list", Viewer, GET "/v1/events";
            ListOutcomes -> OutcomeList, "rule.outcomes", Admin, GET "/v1/outcomes";
            GetStatistics -> Statistics, "queue.stats", Viewer, GET "/v1/queues/{queue}/stats";
            ListItems -> ItemPage, "item.list", Viewer, GET "/v1/queues/{queue}/items";
            ListAllItems -> ItemPage, "item.list_all", Viewer, GET "/v1/items";
            CountItems -> ItemCount, "item.count", Viewer, GET "/v1/queues/{queue}/items/count";
            CountAllItems -> ItemCount, "item.count_all", Viewer, GET "/v1/items/count";
            GetItem -> ItemInfo, "item.show", Viewer, GET "/v1/queues/{queue}/items/{id}";
            UnlockItems -> ActionReport, "item.unlock", Editor, POST "/v1/queues/{queue}/items/unlock";
            AbortItems -> ActionReport, "item.abort", Editor, POST "/v1/queues/{queue}/items/abort";
            FailItems -> ActionReport, "item.fail", Editor, POST "/v1/queues/{queue}/items/fail";
            DeferItems -> ActionReport, "item.defer", Editor, POST "/v1/queues/{queue}/items/defer";
            CancelItems -> ActionReport, "item.cancel", Editor, POST "/v1/queues/{queue}/items/cancel";
            RetryItems -> ActionReport, "item.retry", Editor, POST "/v1/queues/{queue}/items/retry";
            ResolveItems -> ActionReport, "item.resolve", Editor, POST "/v1/queues/{queue}/items/resolve";
            DropItems -> ActionReport, "item.drop", Editor, POST "/v1/queues/{queue}/items/drop";
            EditItems -> ActionReport, "item.edit", Admin, POST "/v1/queues/{queue}/items/edit";
            DeleteItems -> ActionReport, "item.delete", Admin, POST "/v1/queues/{queue}/items/delete";
            EraseItems -> ActionReport, "item.erase", Admin, POST "/v1/queues/{queue}/items/erase";
            ListBatches -> BatchList, "batch.list", Viewer, GET "/v1/queues/{queue}/batches";
            OpenBatch -> BatchInfo, "batch.open", Bot, POST "/v1/queues/{queue}/batches";
            GetBatch -> BatchInfo, "batch.show", Viewer, GET "/v1/queues/{queue}/batches/{batch}";
            GetBatchStatistics -> Statistics, "batch.stats", Viewer, GET "/v1/queues/{queue}/batches/{batch}/stats";
            SealBatch -> BatchInfo, "batch.seal", Bot, POST "/v1/queues/{queue}/batches/{batch}/seal";
            ReserveBatch -> Reservation, "batch.reserve", Bot, POST "/v1/queues/{queue}/batches/reserve";
            ExtendBatch -> BatchInfo, "batch.extend", Bot, POST "/v1/queues/{queue}/batches/{batch}/extend";
            ReleaseBatch -> BatchInfo, "batch.release", Bot, POST "/v1/queues/{queue}/batches/{batch}/release";
            CloseBatch -> BatchInfo, "batch.close", Bot, POST "/v1/queues/{queue}/batches/{batch}/close";
            SetBatchState -> BatchInfo, "batch.set_state", Editor, PATCH "/v1/queues/{queue}/batches/{batch}";
            DeleteBatch -> Discarded, "batch.delete", Admin, DELETE "/v1/queues/{queue}/batches/{batch}";
            StartImport -> ImportInfo, "import.start", Bot, POST "/v1/queues/{queue}/imports";
            UploadPart -> ImportInfo, "import.upload", Bot, PUT "/v1/queues/{queue}/imports/{import}/parts/{part}";
            GetImport -> ImportInfo, "import.show", Viewer, GET "/v1/queues/{queue}/imports/{import}";
            ListImportRows -> ImportRows, "import.rows", Viewer, GET "/v1/queues/{queue}/imports/{import}/rows";
            DiscardImport -> Discarded, "import.discard", Bot, DELETE "/v1/queues/{queue}/imports/{import}";
            ExportItems -> Download, "item.export", Viewer, POST "/v1/queues/{queue}/export";
            ExportBatch -> Download, "batch.export", Viewer, POST "/v1/queues/{queue}/batches/{batch}/export";
            ExportBatchFile -> Download, "batch.file", Viewer, POST "/v1/queues/{queue}/batches/{batch}/file";
            ExportRejects -> Download, "import.rejects", Viewer, POST "/v1/queues/{queue}/imports/{import}/rejects";
            ReadDownload -> DownloadPart, "download.read", Viewer, GET "/v1/downloads/{download}/{part}";
        }
    };
}

macro_rules! declare {
    ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {$(
        impl Operation for $operation {
            type Reply = $reply;
            const NAME: &str = $name;
            const ROLE: Role = Role::$role;
            const METHOD: &str = stringify!($method);
            const PATH: &str = $path;
        }
    )*};
}

for_each_operation!(declare);

/// Declares an operation's arguments: a misspelt field is refused, not passed over.
macro_rules! arguments {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        $item
    )*};
}

/// Declares a reply: a client passes over fields that are newer than itself.
macro_rules! replies {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $item
    )*};
}

use {arguments, replies};
