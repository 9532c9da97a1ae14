//! `botq admin log`.

use anyhow::{Result, bail};
use botq_protocol::admin::{ExportLog, ListLogs, LogFile, LogKind};
use indicatif::HumanBytes;

use super::Admin;
use super::download::Target;
use super::listing::{Listing, Row};
use crate::cli::exit::Exit;

super::commands! {
    /// List the files of the logs, newest first
    List(List),
    /// Fetch one file, or a whole log as one table
    Download(Download),
}

#[derive(clap::Args)]
pub struct List {
    /// audit, queue_errors, item_errors or performance [default: all]
    log: Option<LogKind>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Download {
    /// audit, queue_errors, item_errors, performance, or the name of a file
    log: String,
    #[command(flatten)]
    target: Target,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let list = admin.client.call(ListLogs { log: self.log }).await?;
        let fetch = async |_, _| Ok((list.files.clone(), None));
        self.listing.print(admin.output, "There are no files yet.", fetch).await?;
        if let Some(why) = list.error {
            bail!(Exit::Storage.because(format!("newer rows wait in the store: {why}")));
        }
        Ok(())
    }
}

impl Download {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let export = ExportLog { log: self.log, bom: self.target.path().is_some() };
        self.target.receive(admin, export).await
    }
}

impl Row for LogFile {
    const HEADER: &[&str] = &["name", "last row", "rows", "size", "shipped"];

    fn cells(&self) -> Vec<String> {
        let (size, shipped) = (HumanBytes(self.bytes).to_string(), self.shipped().into());
        vec![self.name.clone(), self.written.to_string(), self.rows.to_string(), size, shipped]
    }
}
