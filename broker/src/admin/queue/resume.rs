use anyhow::Result;
use botq_protocol::admin::ResumeQueue;

use crate::admin::Admin;

#[derive(clap::Args)]
pub struct Resume {
    name: String,
}

impl Resume {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let queue = admin.client.call(ResumeQueue { queue: self.name }).await?;
        let rest = match queue.stopped {
            Some(_) => ", but it is still stopped; see `botq admin queue reopen`",
            None => "",
        };
        admin.output.outcome(&queue, &format!("resumed queue {}{rest}", queue.name))
    }
}
