use anyhow::Result;
use botq_protocol::admin::ReopenQueue;

use super::report_state;
use crate::admin::Admin;

#[derive(clap::Args)]
pub struct Reopen {
    name: String,
}

impl Reopen {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        report_state(admin, &admin.client.call(ReopenQueue { queue: self.name }).await?)
    }
}
