//! The operation behind each kind of step.

use botq_client::{Client, Result};
use botq_protocol::SettingsPatch;
use botq_protocol::admin::*;
use serde::{Deserialize, Serialize};

/// A calendar as the file has it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hours {
    pub time_zone: String,
    pub hours: Vec<String>,
    #[serde(default)]
    pub holidays: Vec<String>,
}

#[derive(Clone)]
pub enum Call {
    PutQueue,
    DeleteQueue { force: bool, counts: Counts },
    SaveView(Box<Filter>),
    DeleteView,
    SaveRule(Box<RuleDefinition>),
    DeleteRule,
    SaveCalendar(Box<Hours>),
    DeleteCalendar,
    SaveMonitor(Box<MonitorDefinition>),
    DeleteMonitor,
    SaveSource(Box<SourceDefinition>),
    DeleteSource,
}

impl Call {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::PutQueue | Self::DeleteQueue { .. } => "queue",
            Self::SaveView(_) | Self::DeleteView => "view",
            Self::SaveRule(_) | Self::DeleteRule => "rule",
            Self::SaveCalendar(_) | Self::DeleteCalendar => "calendar",
            Self::SaveMonitor(_) | Self::DeleteMonitor => "monitor",
            Self::SaveSource(_) | Self::DeleteSource => "source",
        }
    }

    /// A dry run asks whether the broker would refuse. Only a rule's reply is news: it tells of its secret.
    pub async fn send(
        self,
        client: &Client,
        name: String,
        settings: SettingsPatch,
        dry_run: bool,
    ) -> Result<Option<SavedRule>> {
        match self {
            // Settings are checked without the broker.
            Self::PutQueue if dry_run => {}
            Self::PutQueue => drop(client.call(PutQueue { queue: name, settings }).await?),
            Self::DeleteQueue { force, .. } => {
                drop(client.call(DeleteQueue { queue: name, force, dry_run }).await?)
            }
            Self::SaveView(filter) => {
                drop(client.call(SaveView { name, filter: *filter, dry_run }).await?)
            }
            Self::DeleteView => drop(client.call(DeleteView { name, dry_run }).await?),
            Self::SaveRule(rule) => {
                return client.call(SaveRule { name, rule: *rule, dry_run }).await.map(Some);
            }
            Self::DeleteRule => drop(client.call(DeleteRule { name, dry_run }).await?),
            Self::SaveCalendar(calendar) => {
                let Hours { time_zone, hours, holidays } = *calendar;
                drop(client.call(SaveCalendar { name, time_zone, hours, holidays, dry_run }).await?)
            }
            Self::DeleteCalendar => drop(client.call(DeleteCalendar { name, dry_run }).await?),
            Self::SaveMonitor(monitor) => {
                drop(client.call(SaveMonitor { name, monitor: *monitor, dry_run }).await?)
            }
            Self::DeleteMonitor => drop(client.call(DeleteMonitor { name, dry_run }).await?),
            Self::SaveSource(source) => {
                drop(client.call(SaveSource { name, source: *source, dry_run }).await?)
            }
            Self::DeleteSource => drop(client.call(DeleteSource { name, dry_run }).await?),
        }
        Ok(None)
    }
}
