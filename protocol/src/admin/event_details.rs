//! What each type of event says beyond the fields that all have.

use super::EventType::{self, *};

impl EventType {
    /// Its subject is an item's id.
    pub fn is_about_item(self) -> bool {
        (ItemAdded..=FollowUpRefused).contains(&self)
    }

    /// Its subject is a run's id.
    pub fn is_about_run(self) -> bool {
        (RunRequested..=RunNeedless).contains(&self)
    }

    /// Its subject is a source's name.
    pub fn is_about_source(self) -> bool {
        (SourceStarted..=SourceFailed).contains(&self)
    }

    /// The names that its details can have, which a rule may use. `None` if any can occur.
    pub fn details(self) -> Option<&'static [&'static str]> {
        Some(match self {
            BrokerStarted => &["version"],
            BrokerLowDisk => &["free_bytes", "reserve_bytes", "code", "message"],
            BackupStarted | WorkEnabled | WorkDisabled | SignOut => &[],
            BackupEnded => &["complete"],
            ShippingFailed => &["code", "message"],
            ShippingResumed => &["code", "message", "seconds"],
            SignIn | ResetAsked => &["address"],
            SignInFailed => &["address", "with"],
            AdminCall => &["outcome"],
            NodeOnline | NodeOffline | NodeEnabled | NodeDisabled => &["node"],
            DesktopLocked | DesktopUnlocked => &["node"],
            NodeLowDisk | NodeMemoryLimit => &["node", "free_bytes", "total_bytes"],
            ContainerStarted | ContainerStopped => &["node", "container"],
            RunRequested | RunWaiting | RunStarted | RunNeedless => {
                &["run", "bot", "queues", "node", "waited_seconds"]
            }
            RunRefused | RunEnded | RunAborted | RunLost => &[
                "run",
                "bot",
                "queues",
                "node",
                "waited_seconds",
                "result",
                "error",
                "ok",
                "warning",
                "failed",
                "lost",
            ],
            QueueCreated | QueueResumed | QueueDrained => &[],
            QueueUpdated => &["settings"],
            QueueDeleted => &["unfinished"],
            QueuePaused => &["until"],
            QueueStopped => &["code", "count", "message"],
            QueueReopened => &["by_trial"],
            BatchOpened | BatchSealed | BatchFinished | BatchClosed => {
                &["name", "items", "completed", "failed"]
            }
            ItemAdded => &["batch"],
            ItemCompleted | ItemFailed | ItemReview => {
                &["kind", "attempt", "bot", "run", "by_hand"]
            }
            ItemLockLost => &["kind", "attempt", "bot", "run"],
            ImportFinished => {
                &["name", "state", "code", "batch", "added", "duplicates", "rejected"]
            }
            ExportFinished => &["operation", "rows", "batch", "import"],
            Schedule => &["tick", "missed"],
            ChainCut => &["event", "depth"],
            MonitorRaised => &["kind", "bot", "code", "message"],
            MonitorCleared => &["kind", "bot", "code", "message", "seconds"],
            SourceStarted => &["from"],
            SourceStopped => &["deleted"],
            SourceUnreachable | SourceFailed => &["code", "message"],
            ItemLate | ItemExpired => &[],
            ItemSignal => &["name", "bot"],
            ApprovalAsked => &["approvers", "step", "answer_by"],
            FollowUpRefused => &["message"],
            Custom | RemoteCommand => return None,
        })
    }
}
