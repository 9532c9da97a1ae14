//! `botq admin audit`.

use anyhow::Result;
use botq_protocol::Time;
use botq_protocol::admin::{AuditEntry, ListAudit};

use super::Admin;
use super::listing::{Listing, Row};
use super::token::listed;
use crate::cli::table::shorten;

super::commands! {
    /// List changes of configuration and actions by people, newest first
    List(List),
}

#[derive(clap::Args)]
pub struct List {
    /// The name of a user, token or rule
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    /// Such as queue.delete, or a noun such as queue
    #[arg(long, value_name = "NAME")]
    operation: Option<String>,
    #[arg(long)]
    queue: Option<String>,
    /// ok, unknown, or the code of a refusal such as forbidden
    #[arg(long)]
    outcome: Option<String>,
    /// At or after this time
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Time>,
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { actor, operation, queue, outcome, since, until, listing } = self;
        let list =
            ListAudit { actor, operation, queue, outcome, since, until, ..Default::default() };
        let fetch = async |cursor, wanted: usize| {
            let limit = Some(wanted.min(1000) as u32);
            let page = admin.client.call(ListAudit { cursor, limit, ..list.clone() }).await?;
            Ok((page.entries, page.next))
        };
        listing.print(admin.output, "No entries match.", fetch).await
    }
}

impl Row for AuditEntry {
    const HEADER: &[&str] = &["time", "who", "operation", "queue", "outcome", "arguments"];

    fn cells(&self) -> Vec<String> {
        let given = self.arguments.iter().filter(|(_, value)| **value != false);
        let changed = self.changed.map(|count| format!(", {count} changed")).unwrap_or_default();
        vec![
            self.time.to_string(),
            format!("{} {}", self.actor_kind, self.actor),
            self.operation.clone(),
            listed(&self.queue),
            format!("{}{changed}", self.outcome),
            shorten(&listed(given.map(|(name, value)| format!("{name}={value}"))), 120),
        ]
    }
}
