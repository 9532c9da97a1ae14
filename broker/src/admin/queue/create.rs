use anyhow::Result;
use botq_protocol::admin::CreateQueue;

use super::settings::SetArguments;
use crate::admin::Admin;

#[derive(clap::Args)]
pub struct Create {
    name: String,
    #[command(flatten)]
    settings: SetArguments,
}

impl Create {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let create = CreateQueue { queue: self.name, settings: self.settings.patch() };
        let queue = admin.client.call(create).await?;
        admin.output.outcome(&queue, &format!("queue {} is ready", queue.name))
    }
}
