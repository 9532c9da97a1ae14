use anyhow::Result;
use botq_protocol::State;
use botq_protocol::admin::{ItemInfo, ListItems};

use super::{describe_bytes, describe_state};
use crate::admin::Admin;
use crate::admin::filter::FilterFlags;
use crate::admin::listing::{Listing, Row};
use crate::cli::table::shorten;
use crate::cli::text::optional;

const PAGE_ITEMS: usize = 1000;

#[derive(clap::Args)]
pub struct List {
    queue: String,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    listing: Listing,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { queue, filter, listing } = self;
        let query = ListItems { queue, filter: filter.to_filter(), ..ListItems::default() };
        let fetch = async |cursor, wanted: usize| {
            let limit = Some(wanted.min(PAGE_ITEMS) as u32);
            let page = admin.client.call(ListItems { limit, cursor, ..query.clone() }).await?;
            Ok((page.items, page.next))
        };
        listing.print(admin.output, "No items match.", fetch).await
    }
}

impl Row for ItemInfo {
    const HEADER: &[&str] =
        &["id", "key", "state", "priority", "attempt", "tags", "data", "reason"];

    fn cells(&self) -> Vec<String> {
        let failure = self.last_failure.as_ref().filter(|_| self.state != State::Completed);
        // Programs end their error output with the line that matters.
        let reason = failure.and_then(|failure| failure.reason.lines().last());
        vec![
            self.id.to_string(),
            shorten(self.key.as_deref().unwrap_or_default(), 40),
            describe_state(self),
            self.priority.to_string(),
            self.attempt.to_string(),
            shorten(&self.tags.join("; "), 24),
            shorten(&describe_bytes(&self.data, &self.data_base64), 48),
            shorten(&optional(reason), 60),
        ]
    }
}
