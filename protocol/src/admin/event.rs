//! What has happened, as rules, operators and the audit trail see it.

use serde_json::{Map, Value};

use crate::Time;

crate::names! {
    pub enum EventType {
        BrokerStarted, BrokerLowDisk, BackupStarted, BackupEnded, WorkEnabled, WorkDisabled,
        ShippingFailed, ShippingResumed,
        SignIn, SignInFailed, SignOut, ResetAsked, AdminCall,
        NodeOnline, NodeOffline, NodeEnabled, NodeDisabled, DesktopLocked, DesktopUnlocked,
        NodeLowDisk, NodeMemoryLimit, ContainerStarted, ContainerStopped,
        RunRequested, RunWaiting, RunRefused, RunStarted, RunEnded, RunAborted, RunLost, RunNeedless,
        QueueCreated, QueueUpdated, QueueDeleted, QueuePaused, QueueResumed, QueueStopped,
        QueueReopened, QueueDrained,
        BatchOpened, BatchSealed, BatchFinished, BatchClosed,
        ItemAdded, ItemCompleted, ItemFailed, ItemReview, ItemLockLost, ItemLate, ItemExpired,
        ItemSignal, ApprovalAsked, FollowUpRefused,
        ImportFinished, ExportFinished,
        MonitorRaised, MonitorCleared,
        SourceStarted, SourceStopped, SourceUnreachable, SourceFailed,
        Schedule, ChainCut,
        Custom, RemoteCommand,
    }
}

super::replies! {
    pub struct Event {
        /// 1, 2, 3... in the order in which the events were committed.
        #[serde(default)]
        pub id: u64,
        pub time: Time,
        #[serde(rename = "type")]
        pub kind: EventType,
        /// The user, token, bot or rule that caused it, or `botq`.
        pub actor: String,
        /// Only those who may see this queue see the event.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub queue: Option<String>,
        /// The name or id of what it happened to.
        pub subject: String,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        pub details: Map<String, Value>,
    }
}

impl Event {
    /// Caused by the broker itself, and with no id until it is committed.
    pub fn new(kind: EventType, subject: impl ToString, time: Time) -> Self {
        let (actor, subject) = ("botq".into(), subject.to_string());
        Self { id: 0, time, kind, actor, queue: None, subject, details: Map::new() }
    }

    #[must_use]
    pub fn by(self, actor: impl Into<String>) -> Self {
        Self { actor: actor.into(), ..self }
    }

    #[must_use]
    pub fn in_queue(self, queue: impl Into<String>) -> Self {
        Self { queue: Some(queue.into()), ..self }
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.details.insert(name.into(), value.into());
        self
    }
}
