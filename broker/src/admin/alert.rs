//! `botq admin alert`.

use anyhow::Result;
use botq_protocol::admin::{Alert, ListAlerts};

use super::Admin;
use super::listing::{Listing, Row};

super::commands! {
    /// List the alerts, newest first
    List(List),
}

#[derive(clap::Args)]
pub struct List {
    #[arg(long)]
    queue: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListAlerts { queue: self.queue.clone(), cursor }).await?;
            Ok((page.alerts, page.next))
        };
        self.listing.print(admin.output, "There are no alerts.", fetch).await
    }
}

impl Row for Alert {
    const HEADER: &[&str] = &["time", "kind", "where", "code", "what"];

    fn cells(&self) -> Vec<String> {
        let Self { time, kind, place, code, message, .. } = self.clone();
        vec![time.to_string(), kind.to_string(), place, code, message]
    }
}
