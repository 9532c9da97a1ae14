//! Rules, the outcomes of their actions, and alerts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, EventType, Filter};
use crate::{Priority, Span, Time};

crate::names! {
    /// What a schedule does about the ticks that passed while the broker was down.
    #[derive(Default)]
    pub enum Missed { Skip, #[default] Once, All }

    pub enum ActionState { Waiting, Done, Failed, Cancelled }

    pub enum AlertKind {
        QueueStopped, MonitorRaised, MonitorCleared, ItemFailures, LowDisk,
        ShippingFailed, ShippingResumed, SourceFailed,
    }
}

/// When to act, and how.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuleDefinition {
    pub description: String,
    pub enabled: bool,
    /// A rule has either this or `schedule`.
    pub event: Option<EventType>,
    /// A cron expression of five fields, or of six with seconds first.
    pub schedule: Option<String>,
    /// Of the schedule, and of the times in its mail. The broker's if absent.
    pub time_zone: Option<String>,
    pub missed: Missed,
    /// By `queue`, `actor`, `subject` or a detail's name. All must hold.
    pub conditions: BTreeMap<String, Value>,
    /// For an item's event: what the item must match.
    pub filter: Filter,
    pub actions: Vec<RuleAction>,
    /// Signs the rule's webhooks, and is never shown. If absent, the rule keeps its secret or gets one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl Default for RuleDefinition {
    fn default() -> Self {
        Self {
            description: String::new(),
            enabled: true,
            event: None,
            schedule: None,
            time_zone: None,
            missed: Missed::default(),
            conditions: BTreeMap::new(),
            filter: Filter::default(),
            actions: Vec::new(),
            secret: None,
        }
    }
}

/// In the texts of an action, but for addresses, `{name}` stands for that field or detail of the event.
#[derive(
    Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema, strum::IntoStaticStr,
)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
#[strum(serialize_all = "snake_case")]
pub enum RuleAction {
    Email {
        /// Addresses, or `admins` for those of the event's queue.
        to: Vec<String>,
        subject: Option<String>,
        body: Option<String>,
    },
    Webhook {
        url: String,
        /// The rule's name and the event if absent.
        body: Option<Value>,
    },
    RequestRun {
        bot: String,
        queue: Option<String>,
        /// Any fitting node if absent.
        node: Option<String>,
        /// What the node must have.
        #[serde(default)]
        labels: Vec<String>,
        /// 1 if absent.
        count: Option<u32>,
    },
    AddItem {
        queue: String,
        /// The event if absent.
        data: Option<Value>,
        key: Option<String>,
        #[serde(default)]
        tags: Vec<String>,
        priority: Option<Priority>,
    },
    PauseQueue {
        /// The event's if absent.
        queue: Option<String>,
        /// Until it is resumed if absent.
        #[serde(rename = "for")]
        span: Option<Span>,
    },
    ResumeQueue {
        /// The event's if absent.
        queue: Option<String>,
    },
    // With braces, because a unit variant would pass over misspelt fields.
    EnableWork {},
    DisableWork {},
    ToggleWork {},
    RelaunchAgent {
        /// The event's if absent.
        node: Option<String>,
    },
    StartAnyContainer {
        /// Any if absent.
        node: Option<String>,
        /// What the container and its node must have between them.
        #[serde(default)]
        labels: Vec<String>,
    },
    StartContainer {
        /// The event's own if absent.
        container: Option<String>,
        /// Needed if several nodes have a container of this name.
        node: Option<String>,
    },
    StopContainer {
        /// The event's own if absent.
        container: Option<String>,
        /// Needed if several nodes have a container of this name.
        node: Option<String>,
    },
    RestartBroker {},
}

impl RuleAction {
    /// Such as `pause_queue`.
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

super::arguments! {
    /// Lists rules by name.
    pub struct ListRules {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    pub struct GetRule {
        pub name: String,
    }

    /// Makes a rule, or replaces the one of this name. A new rule acts on later events only.
    pub struct SaveRule {
        pub name: String,
        pub rule: RuleDefinition,
        /// Check it, and save nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Switches a rule on or off. Its waiting actions are cancelled while it is off.
    pub struct SwitchRule {
        pub name: String,
        pub enabled: bool,
    }

    /// Replies with the rule as it was.
    pub struct DeleteRule {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Tells what a rule would have done about past events, newest first. It does none of it.
    pub struct TryRule {
        pub name: String,
        /// The saved rule of this name if absent.
        pub rule: Option<RuleDefinition>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// Lists actions and mails with their outcomes, newest first.
    pub struct ListOutcomes {
        pub rule: Option<String>,
        pub state: Option<ActionState>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// Lists the alerts of the queues that the caller sees, newest first.
    pub struct ListAlerts {
        pub queue: Option<String>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }
}

super::replies! {
    pub struct RuleList {
        pub rules: Vec<Rule>,
        pub next: Option<String>,
    }

    pub struct Rule {
        pub name: String,
        pub rule: RuleDefinition,
        pub saved: Time,
        pub saved_by: String,
        /// Of a schedule that is on.
        pub next_tick: Option<Time>,
    }

    pub struct SavedRule {
        #[serde(flatten)]
        pub saved: Rule,
        /// The secret that was made for the rule's webhooks. No other reply has it.
        pub new_secret: Option<String>,
        /// Whether the given secret replaces another.
        pub secret_changed: bool,
    }

    pub struct Trial {
        pub matches: Vec<TrialMatch>,
        /// Present if there are older events to try.
        pub next: Option<String>,
    }

    pub struct TrialMatch {
        /// For a schedule, one of its last ticks.
        pub event: Event,
        /// With their texts filled in.
        pub actions: Vec<RuleAction>,
    }

    pub struct OutcomeList {
        pub outcomes: Vec<ActionOutcome>,
        pub next: Option<String>,
    }

    pub struct ActionOutcome {
        pub id: u64,
        pub time: Time,
        /// Absent for the broker's own mail, such as an alert.
        pub rule: Option<String>,
        /// The id of the event that caused it.
        pub event: Option<u64>,
        /// Such as `email`.
        pub action: String,
        /// The address, host, queue, bot, node or container.
        pub target: String,
        pub state: ActionState,
        pub tries: u32,
        pub next_try: Option<Time>,
        /// What came of the last try.
        pub message: String,
    }

    pub struct AlertList {
        pub alerts: Vec<Alert>,
        pub next: Option<String>,
    }

    pub struct Alert {
        pub id: u64,
        pub time: Time,
        pub kind: AlertKind,
        pub queue: Option<String>,
        /// Where it happened, such as `queue invoices`.
        pub place: String,
        pub message: String,
        pub code: String,
        /// A path of the console.
        pub link: String,
    }
}
