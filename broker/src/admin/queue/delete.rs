use anyhow::Result;
use botq_protocol::admin::{DeleteQueue, QueueInfo};
use serde::Serialize;

use crate::admin::confirm::Confirm;
use crate::admin::{Admin, describe_counts};

#[derive(clap::Args)]
pub struct Delete {
    name: String,
    /// Even if it has unfinished items
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    confirm: Confirm,
}

#[derive(Serialize)]
struct Report {
    deleted: bool,
    #[serde(flatten)]
    queue: QueueInfo,
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteQueue { queue: self.name.clone(), force: self.force, dry_run };
        // A dry run first, so that the question names what is at stake and refusals come before it.
        let mut queue = admin.client.call(delete(true)).await?;
        let deleted = !self.confirm.dry_run;
        if deleted {
            self.confirm.ask(&format!("delete {}", describe(&queue)))?;
            queue = admin.client.call(delete(false)).await?;
        }
        let verb = if deleted { "deleted" } else { "would delete" };
        let line = format!("{verb} {}", describe(&queue));
        admin.output.outcome(&Report { deleted, queue }, &line)
    }
}

fn describe(queue: &QueueInfo) -> String {
    format!("queue {} and its items ({})", queue.name, describe_counts(&queue.counts))
}
