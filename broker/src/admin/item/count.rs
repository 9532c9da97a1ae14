use anyhow::Result;
use botq_protocol::admin::{CountAllItems, CountItems};

use super::scope::Scope;
use crate::admin::Admin;
use crate::admin::filter::FilterFlags;

#[derive(clap::Args)]
pub struct Count {
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    filter: FilterFlags,
}

impl Count {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (filter, progress) = (self.filter.to_filter(), admin.output.progress(None, "counting"));
        let count = match self.scope.queue {
            Some(queue) => admin.client.call(CountItems { queue, filter }).await?,
            None => admin.client.call(CountAllItems { filter }).await?,
        };
        drop(progress);
        admin.output.outcome(&count, &count.count.to_string())
    }
}
