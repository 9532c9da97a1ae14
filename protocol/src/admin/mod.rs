//! Administrative operations. Each is a struct of its arguments and one row of the table below.

mod access;
mod actions;
mod audit;
mod backup;
mod batches;
mod bots;
mod broker;
mod cluster;
mod downloads;
mod event;
mod event_details;
mod events;
mod filter;
mod flow;
mod import_options;
mod imports;
mod items;
mod lists;
mod logs;
mod monitors;
mod nodes;
mod queues;
mod rules;
mod runs;
mod sources;
mod statistics;
mod views;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use access::*;
pub use actions::*;
pub use audit::*;
pub use backup::*;
pub use batches::*;
pub use bots::*;
pub use broker::*;
pub use cluster::*;
pub use downloads::*;
pub use event::*;
pub use events::*;
pub use filter::*;
pub use flow::*;
pub use import_options::*;
pub use imports::*;
pub use items::*;
pub use lists::*;
pub use logs::*;
pub use monitors::*;
pub use nodes::*;
pub use queues::*;
pub use rules::*;
pub use runs::*;
pub use sources::*;
pub use statistics::*;
pub use views::*;

crate::names! {
    /// What a caller may do. Each role includes those before it.
    #[derive(Default)]
    pub enum Role { #[default] Viewer, Bot, Editor, Admin }
}

/// Where a caller needs an operation's role.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// On the `{queue}` in its path.
    Queue,
    /// On the whole broker.
    Broker,
    /// On any queue. The operation itself keeps to the queues on which the caller has the role.
    Anywhere,
    /// Nowhere, since it concerns the caller alone.
    Own,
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

    fn reach() -> Reach;
}

/// Hands the table of operations to the macro `$callback`, so that each interface is derived from it.
///
/// A plain role is needed on the `{queue}` in the path, or without one on the whole broker.
/// `AnyViewer` and the like mean [`Reach::Anywhere`], and `Anyone` means [`Reach::Own`].
#[macro_export]
macro_rules! for_each_operation {
    ($callback:ident) => {
        $callback! {
            GetStatus -> BrokerStatus, "status", AnyViewer, GET "/v1/status";
            WhoAmI -> Identity, "me.show", Anyone, GET "/v1/me";
            SetOwnTimeZone -> UserInfo, "me.time_zone", Anyone, PUT "/v1/me/time-zone";
            ChangePassword -> UserSession, "me.password", Anyone, POST "/v1/me/password";
            SignOut -> UserInfo, "me.sign_out", Anyone, POST "/v1/me/sign-out";
            ListUsers -> UserList, "user.list", Admin, GET "/v1/users";
            GetUser -> UserInfo, "user.show", Admin, GET "/v1/users/{name}";
            CreateUser -> UserLink, "user.create", Admin, POST "/v1/users/{name}";
            UpdateUser -> UserInfo, "user.update", Admin, PATCH "/v1/users/{name}";
            ResetUser -> UserLink, "user.reset", Admin, POST "/v1/users/{name}/reset";
            DeleteUser -> UserInfo, "user.delete", Admin, DELETE "/v1/users/{name}";
            ListTokens -> TokenList, "token.list", Admin, GET "/v1/tokens";
            GetToken -> TokenInfo, "token.show", Admin, GET "/v1/tokens/{name}";
            CreateToken -> NewToken, "token.create", Admin, POST "/v1/tokens/{name}";
            UpdateToken -> TokenInfo, "token.update", Admin, PATCH "/v1/tokens/{name}";
            RevokeToken -> TokenInfo, "token.revoke", Admin, DELETE "/v1/tokens/{name}";
            ListAudit -> AuditPage, "audit.list", AnyAdmin, GET "/v1/audit";
            StartBackup -> BackupInfo, "backup.start", Admin, POST "/v1/backups";
            ReadBackup -> BackupPart, "backup.read", Admin, GET "/v1/backups/{backup}/parts/{part}";
            EndBackup -> BackupInfo, "backup.end", Admin, DELETE "/v1/backups/{backup}";
            GetCluster -> ClusterStatus, "cluster.status", Viewer, GET "/v1/cluster";
            AddMember -> ClusterStatus, "cluster.add", Admin, POST "/v1/cluster/add";
            RemoveMember -> ClusterStatus, "cluster.remove", Admin, POST "/v1/cluster/remove";
            ReplaceMember -> ClusterStatus, "cluster.replace", Admin, POST "/v1/cluster/replace";
            HandOverLead -> Successor, "cluster.hand_over", Admin, POST "/v1/cluster/hand-over";
            CompareReplicas -> ReplicaComparison, "cluster.compare", Admin, POST "/v1/cluster/compare";
            ListLogs -> LogList, "log.list", Admin, GET "/v1/logs";
            ExportLog -> Download, "log.export", Admin, POST "/v1/logs/{log}/export";
            GetShipping -> ShippingStatus, "shipping.show", Admin, GET "/v1/shipping";
            ShipBackup -> ShippingOrder, "shipping.backup", Admin, POST "/v1/shipping/backups";
            ShipLogs -> ShippingOrder, "shipping.logs", Admin, POST "/v1/shipping/logs";
            ListQueues -> QueueList, "queue.list", AnyViewer, GET "/v1/queues";
            GetQueue -> QueueInfo, "queue.show", Viewer, GET "/v1/queues/{queue}";
            CreateQueue -> QueueInfo, "queue.create", Admin, POST "/v1/queues/{queue}";
            PutQueue -> QueueInfo, "queue.put", Admin, PUT "/v1/queues/{queue}";
            UpdateQueue -> QueueInfo, "queue.update", Admin, PATCH "/v1/queues/{queue}";
            DeleteQueue -> QueueInfo, "queue.delete", Admin, DELETE "/v1/queues/{queue}";
            PauseQueue -> QueueInfo, "queue.pause", Editor, POST "/v1/queues/{queue}/pause";
            ResumeQueue -> QueueInfo, "queue.resume", Editor, POST "/v1/queues/{queue}/resume";
            ReopenQueue -> QueueInfo, "queue.reopen", Editor, POST "/v1/queues/{queue}/reopen";
            ListViews -> ViewList, "view.list", AnyViewer, GET "/v1/views";
            GetView -> View, "view.show", AnyViewer, GET "/v1/views/{name}";
            SaveView -> View, "view.save", AnyEditor, PUT "/v1/views/{name}";
            DeleteView -> View, "view.delete", AnyEditor, DELETE "/v1/views/{name}";
            ListEvents -> EventPage, "event.list", AnyViewer, GET "/v1/events";
            EmitEvent -> Emitted, "event.emit", AnyBot, POST "/v1/events";
            SendCommand -> Emitted, "event.command", Editor, POST "/v1/commands/{name}";
            ListAlerts -> AlertList, "alert.list", AnyViewer, GET "/v1/alerts";
            ListRules -> RuleList, "rule.list", Admin, GET "/v1/rules";
            GetRule -> Rule, "rule.show", Admin, GET "/v1/rules/{name}";
            SaveRule -> SavedRule, "rule.save", Admin, PUT "/v1/rules/{name}";
            SwitchRule -> Rule, "rule.switch", Admin, PATCH "/v1/rules/{name}";
            DeleteRule -> Rule, "rule.delete", Admin, DELETE "/v1/rules/{name}";
            TryRule -> Trial, "rule.try", Admin, POST "/v1/rules/{name}/try";
            ListOutcomes -> OutcomeList, "rule.outcomes", Admin, GET "/v1/outcomes";
            ListMonitors -> MonitorList, "monitor.list", AnyViewer, GET "/v1/monitors";
            GetMonitor -> MonitorDetail, "monitor.show", AnyViewer, GET "/v1/monitors/{name}";
            SaveMonitor -> Monitor, "monitor.save", AnyAdmin, PUT "/v1/monitors/{name}";
            DeleteMonitor -> Monitor, "monitor.delete", AnyAdmin, DELETE "/v1/monitors/{name}";
            ListSources -> SourceList, "source.list", AnyViewer, GET "/v1/sources";
            GetSource -> Source, "source.show", AnyViewer, GET "/v1/sources/{name}";
            SaveSource -> Source, "source.save", Admin, PUT "/v1/sources/{name}";
            DeleteSource -> Source, "source.delete", AnyAdmin, DELETE "/v1/sources/{name}";
            StartSource -> Source, "source.start", AnyEditor, POST "/v1/sources/{name}/start";
            StopSource -> Source, "source.stop", AnyEditor, POST "/v1/sources/{name}/stop";
            ListPassedOver -> PassedOverList, "source.passed_over", AnyViewer, GET "/v1/sources/{name}/passed-over";
            GetStatistics -> Statistics, "queue.stats", Viewer, GET "/v1/queues/{queue}/stats";
            ListItems -> ItemPage, "item.list", Viewer, GET "/v1/queues/{queue}/items";
            ListAllItems -> ItemPage, "item.list_all", AnyViewer, GET "/v1/items";
            CountItems -> ItemCount, "item.count", Viewer, GET "/v1/queues/{queue}/items/count";
            CountAllItems -> ItemCount, "item.count_all", AnyViewer, GET "/v1/items/count";
            GetItem -> ItemInfo, "item.show", Viewer, GET "/v1/queues/{queue}/items/{id}";
            ReadItemFile -> ItemFile, "item.file", Viewer, GET "/v1/queues/{queue}/items/{id}/files/{file}";
            UnlockItems -> ActionReport, "item.unlock", Editor, POST "/v1/queues/{queue}/items/unlock";
            AbortItems -> ActionReport, "item.abort", Editor, POST "/v1/queues/{queue}/items/abort";
            FailItems -> ActionReport, "item.fail", Editor, POST "/v1/queues/{queue}/items/fail";
            DeferItems -> ActionReport, "item.defer", Editor, POST "/v1/queues/{queue}/items/defer";
            CancelItems -> ActionReport, "item.cancel", Editor, POST "/v1/queues/{queue}/items/cancel";
            RetryItems -> ActionReport, "item.retry", Editor, POST "/v1/queues/{queue}/items/retry";
            ResolveItems -> ActionReport, "item.resolve", Editor, POST "/v1/queues/{queue}/items/resolve";
            DropItems -> ActionReport, "item.drop", Editor, POST "/v1/queues/{queue}/items/drop";
            ApproveItems -> ActionReport, "item.approve", Editor, POST "/v1/queues/{queue}/items/approve";
            RejectItems -> ActionReport, "item.reject", Editor, POST "/v1/queues/{queue}/items/reject";
            JudgeItems -> ActionReport, "item.verdict", Editor, POST "/v1/queues/{queue}/items/verdict";
            HandOverItems -> ActionReport, "item.manual", Editor, POST "/v1/queues/{queue}/items/manual";
            PassItems -> ActionReport, "item.pass", Editor, POST "/v1/queues/{queue}/items/pass";
            ReprocessItems -> ActionReport, "item.reprocess", Admin, POST "/v1/queues/{queue}/items/reprocess";
            EditItems -> ActionReport, "item.edit", Admin, POST "/v1/queues/{queue}/items/edit";
            DeleteItems -> ActionReport, "item.delete", Admin, POST "/v1/queues/{queue}/items/delete";
            EraseItems -> ActionReport, "item.erase", Admin, POST "/v1/queues/{queue}/items/erase";
            GetWork -> WorkSwitch, "work.show", AnyViewer, GET "/v1/work";
            SwitchWork -> WorkSwitch, "work.switch", Editor, POST "/v1/work";
            OkToRun -> RunAdvice, "bot.ok_to_run", AnyViewer, GET "/v1/ok-to-run";
            ListBots -> BotList, "bot.list", AnyViewer, GET "/v1/bots";
            GetBot -> BotInfo, "bot.show", AnyViewer, GET "/v1/bots/{bot}";
            UpdateBot -> BotInfo, "bot.update", Admin, PATCH "/v1/bots/{bot}";
            DeleteBot -> BotInfo, "bot.delete", Admin, DELETE "/v1/bots/{bot}";
            ListCalendars -> CalendarList, "calendar.list", AnyViewer, GET "/v1/calendars";
            GetCalendar -> CalendarInfo, "calendar.show", AnyViewer, GET "/v1/calendars/{name}";
            SaveCalendar -> CalendarInfo, "calendar.save", Admin, PUT "/v1/calendars/{name}";
            DeleteCalendar -> CalendarInfo, "calendar.delete", Admin, DELETE "/v1/calendars/{name}";
            ListRuns -> RunList, "run.list", AnyViewer, GET "/v1/runs";
            RequestRuns -> RunList, "run.request", AnyEditor, POST "/v1/bots/{bot}/runs";
            StartRun -> RunInfo, "run.start", AnyBot, POST "/v1/runs";
            GetRun -> RunInfo, "run.show", AnyViewer, GET "/v1/runs/{run}";
            BeatRun -> RunBeat, "run.beat", AnyBot, POST "/v1/runs/{run}/beat";
            EndRun -> RunInfo, "run.end", AnyBot, POST "/v1/runs/{run}/end";
            DiscardRun -> RunInfo, "run.needless", AnyBot, POST "/v1/runs/{run}/needless";
            StopRun -> RunInfo, "run.stop", AnyEditor, POST "/v1/runs/{run}/stop";
            WriteRunLog -> RunLog, "run.write_log", AnyBot, POST "/v1/runs/{run}/log";
            ReadRunLog -> RunLog, "run.log", AnyViewer, GET "/v1/runs/{run}/log";
            AttachRunFile -> RunFile, "run.attach", AnyBot, PUT "/v1/runs/{run}/files/{name}";
            ReadRunFile -> RunFilePart, "run.file", AnyViewer, GET "/v1/runs/{run}/files/{name}";
            ListNodes -> NodeList, "node.list", Viewer, GET "/v1/nodes";
            GetNode -> NodeInfo, "node.show", Viewer, GET "/v1/nodes/{node}";
            UpdateNode -> NodeInfo, "node.update", Admin, PATCH "/v1/nodes/{node}";
            DeleteNode -> NodeInfo, "node.delete", Admin, DELETE "/v1/nodes/{node}";
            RelaunchAgent -> NodeRequest, "node.relaunch", Editor, POST "/v1/nodes/{node}/relaunch";
            StartContainer -> NodeRequest, "container.start", Editor, POST "/v1/containers/start";
            StopContainer -> NodeRequest, "container.stop", Editor, POST "/v1/containers/stop";
            ReportNode -> NodeOrders, "node.report", Bot, POST "/v1/agent/report";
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
            PreviewImport -> ImportPreview, "import.preview", Viewer, GET "/v1/queues/{queue}/imports/{import}/preview";
            DiscardImport -> Discarded, "import.discard", Bot, DELETE "/v1/queues/{queue}/imports/{import}";
            ExportItems -> Download, "item.export", Viewer, POST "/v1/queues/{queue}/export";
            ExportBatch -> Download, "batch.export", Viewer, POST "/v1/queues/{queue}/batches/{batch}/export";
            ExportBatchFile -> Download, "batch.file", Viewer, POST "/v1/queues/{queue}/batches/{batch}/file";
            ExportRejects -> Download, "import.rejects", Viewer, POST "/v1/queues/{queue}/imports/{import}/rejects";
            ReadDownload -> DownloadPart, "download.read", AnyViewer, GET "/v1/downloads/{download}/{part}";
        }
    };
}

/// What a row's third column says: its role, or given its path too, its reach.
#[rustfmt::skip]
macro_rules! needs {
    (Anyone) => { Role::Viewer };
    (AnyViewer) => { Role::Viewer };
    (AnyBot) => { Role::Bot };
    (AnyEditor) => { Role::Editor };
    (AnyAdmin) => { Role::Admin };
    ($role:ident) => { Role::$role };
    ($role:ident, $path:literal) => {
        match stringify!($role) {
            "Anyone" => Reach::Own,
            role if role.starts_with("Any") => Reach::Anywhere,
            _ if $path.contains("{queue}") => Reach::Queue,
            _ => Reach::Broker,
        }
    };
}

macro_rules! declare {
    ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {$(
        impl Operation for $operation {
            type Reply = $reply;
            const NAME: &str = $name;
            const ROLE: Role = needs!($role);
            const METHOD: &str = stringify!($method);
            const PATH: &str = $path;

            fn reach() -> Reach {
                needs!($role, $path)
            }
        }
    )*};
}

for_each_operation!(declare);

/// The operations that a token can be given as single rights. None of them hands out access, or
/// has the broker act in the caller's place.
pub fn rights() -> impl Iterator<Item = &'static str> {
    const NOUNS: [&str; 7] = ["queue.", "item.", "batch.", "import.", "view.", "run.", "work."];
    macro_rules! roles {
        ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
            [$(($name, $operation::ROLE)),*]
        };
    }
    let may_be_given = |name: &str| NOUNS.iter().any(|noun| name.starts_with(noun));
    let rows = for_each_operation!(roles).into_iter();
    rows.filter(move |&(name, role)| role > Role::Viewer && may_be_given(name))
        .map(|(name, _)| name)
}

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
