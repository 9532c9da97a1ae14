//! Monitors: what each watches, and how it stands.

use serde::{Deserialize, Serialize};

use crate::{Span, Time};

crate::names! {
    #[derive(Default)]
    pub enum MonitorKind { #[default] DeadMansSwitch, Schedule, Backlog, Learned }

    /// `no_queue`: its queue has been deleted.
    pub enum MonitorState { Ok, Learning, Raised, NoQueue }
}

/// What to watch. A setting that the kind does not use is refused.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MonitorDefinition {
    pub kind: MonitorKind,
    pub bot: Option<String>,
    /// Watched if there is no `bot`. Either way its viewers see the monitor, and its admins are alerted.
    pub queue: Option<String>,
    /// Dead man's switch: for how long the bot may be silent.
    pub silence: Option<Span>,
    /// Schedule: a cron expression for when the bot is due.
    pub schedule: Option<String>,
    /// Schedule: how late it may be.
    pub grace: Option<Span>,
    /// Backlog: for how long an item may be pending.
    pub oldest_pending: Option<Span>,
    /// Backlog: for how long items may wait with no bot.
    pub unattended: Option<Span>,
    /// The bot's own if absent.
    pub calendar: Option<String>,
    /// Of a schedule or a learned monitor. The calendar's if absent, or else the broker's.
    pub time_zone: Option<String>,
}

super::arguments! {
    /// Lists the monitors that the caller sees, by name.
    pub struct ListMonitors {
        pub queue: Option<String>,
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// Shows a monitor, and for a learned one expected against actual.
    pub struct GetMonitor {
        pub name: String,
    }

    /// Makes a monitor, or replaces the one of this name. With the same kind, bot, queue and time
    /// zone, it stays raised and keeps what it has learned.
    pub struct SaveMonitor {
        pub name: String,
        pub monitor: MonitorDefinition,
        /// Check it, and save nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Replies with the monitor as it was.
    pub struct DeleteMonitor {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }
}

super::replies! {
    pub struct MonitorList {
        pub monitors: Vec<Monitor>,
        pub next: Option<String>,
    }

    pub struct Monitor {
        pub name: String,
        pub monitor: MonitorDefinition,
        pub saved: Time,
        pub saved_by: String,
        pub state: MonitorState,
        pub raised: Option<Raised>,
        /// How much longer a learned monitor has to watch before it may raise.
        pub learning_left: Option<Span>,
        /// When a learned monitor last took in what had been done.
        pub learned_until: Option<Time>,
    }

    pub struct Raised {
        pub since: Time,
        /// Such as `silent` or `failure_rate`.
        pub code: String,
        pub message: String,
    }

    pub struct MonitorDetail {
        #[serde(flatten)]
        pub summary: Monitor,
        /// For a learned monitor, the hours of the last week and the next day.
        pub series: Vec<MonitorHour>,
    }

    pub struct MonitorHour {
        pub start: Time,
        /// Attempts at this time in earlier weeks: their median. Absent until there is such a week.
        pub expected: Option<u64>,
        /// Attempts that ended. Absent for an hour that has not.
        pub actual: Option<u64>,
        pub failures: Option<u64>,
        pub mean_seconds: Option<f64>,
        /// Some of it was a holiday, or the broker was down.
        pub excused: bool,
        pub outage: bool,
    }
}
