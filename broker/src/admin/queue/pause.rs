use anyhow::Result;
use botq_protocol::When;
use botq_protocol::admin::PauseQueue;

use super::report_state;
use crate::admin::Admin;

#[derive(clap::Args)]
pub struct Pause {
    name: String,
    /// Resume by itself at a time (2027-03-09T14:30:00Z) or after a span (2h)
    #[arg(long, value_name = "WHEN")]
    until: Option<When>,
}

impl Pause {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let queue = admin.client.call(PauseQueue { queue: self.name, until: self.until }).await?;
        report_state(admin, &queue)
    }
}
