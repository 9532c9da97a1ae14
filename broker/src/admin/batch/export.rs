use anyhow::Result;
use botq_protocol::admin::{ExportBatch, ExportBatchFile};

use super::Which;
use crate::admin::Admin;
use crate::admin::download::{TableTarget, Target};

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
