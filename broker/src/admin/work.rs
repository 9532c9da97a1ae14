//! `botq admin work`: the switch for all bots.

use anyhow::Result;
use botq_protocol::admin::{GetWork, Switch, SwitchWork};

use super::Admin;
use crate::cli::text::optional;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say whether bots may lock items
    Show,
    /// Let bots lock items again
    Enable,
    /// Keep all bots from locking items. They can settle those that they hold
    Disable,
    /// Disable all work if it is enabled, and else enable it
    Toggle,
}

impl Command {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let switch = async |to| admin.client.call(SwitchWork { to }).await;
        let work = match self {
            Self::Show => admin.client.call(GetWork {}).await,
            Self::Enable => switch(Switch::Enable).await,
            Self::Disable => switch(Switch::Disable).await,
            Self::Toggle => switch(Switch::Toggle).await,
        }?;
        let state = if work.enabled { "enabled" } else { "disabled" };
        let change = work.changed_by.as_ref().zip(work.changed);
        let change = optional(change.map(|(by, time)| format!(" (by {by} at {time})")));
        admin.output.outcome(&work, &format!("all work is {state}{change}"))
    }
}
