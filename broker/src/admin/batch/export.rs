use anyhow::Result;
use botq_protocol::admin::{ExportBatch, ExportBatchFile, GetBatch};

use super::Which;
use crate::admin::Admin;
use crate::admin::download::{TableTarget, Target};
use crate::cli::output::note;

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    to: TableTarget,
}

impl Export {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (Which { queue, batch }, (format, bom)) = (self.which, self.to.format(admin)?);
        let info = admin.client.call(GetBatch { queue: queue.clone(), batch }).await?;
        if info.import.is_some() && !info.has_file {
            note(format!(
                "the imported file of batch {batch} is erased, so this is a table of its items"
            ));
        }
        self.to.target.receive(admin, ExportBatch { queue, batch, format, bom }).await
    }
}

#[derive(clap::Args)]
pub struct Download {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    target: Target,
}

impl Download {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Which { queue, batch } = self.which;
        self.target.receive(admin, ExportBatchFile { queue, batch }).await
    }
}
