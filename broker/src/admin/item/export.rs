use anyhow::Result;
use botq_protocol::admin::ExportItems;

use crate::admin::Admin;
use crate::admin::download::TableTarget;
use crate::admin::filter::FilterFlags;

#[derive(clap::Args)]
pub struct Export {
    queue: String,
    #[command(flatten)]
    to: TableTarget,
    /// Only the first this many [default: all matches, or 100 with --cursor]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Start here: the `next` of a page of the list
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    filter: FilterFlags,
}

impl Export {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { queue, to, limit, cursor, filter } = self;
        let ((format, bom), filter) = (to.format(admin)?, filter.to_filter());
        to.target.receive(admin, ExportItems { queue, filter, format, bom, limit, cursor }).await
    }
}
