use anyhow::Result;
use botq_protocol::admin::UpdateQueue;
use serde_json::Value;

use super::settings::{SetArguments, public_name};
use crate::admin::Admin;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").args(["set", "reset"]).multiple(true).required(true))]
pub struct Update {
    name: String,
    #[command(flatten)]
    settings: SetArguments,
    /// Put a setting back to its default. Can be repeated
    #[arg(long, value_name = "NAME")]
    reset: Vec<String>,
}

impl Update {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let mut settings = self.settings.patch();
        settings.extend(self.reset.iter().map(|name| (public_name(name), Value::Null)));
        let queue = admin.client.call(UpdateQueue { queue: self.name, settings }).await?;
        admin.output.outcome(&queue, &format!("updated queue {}", queue.name))
    }
}
