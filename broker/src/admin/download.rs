//! Where an export goes, and in which format.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use botq_client::Error;
use botq_protocol::admin::{Export, FileFormat};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::Admin;
use crate::cli::exit::Exit;
use crate::cli::output::ReaderGone;
use crate::cli::text::count;

#[derive(clap::Args)]
pub struct Target {
    /// The file to write [default: stdout]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct TableTarget {
    #[command(flatten)]
    pub target: Target,
    /// csv, tsv, xlsx or jsonl [default: by the file's extension; on stdout csv, or jsonl with --json]
    #[arg(long)]
    format: Option<FileFormat>,
}

impl TableTarget {
    /// And whether it starts with a byte-order mark, which a file needs for Excel.
    pub fn format(&self, admin: &Admin) -> Result<(Option<FileFormat>, bool)> {
        let Some(path) = self.target.path() else {
            return Ok((self.format.or(admin.output.json.then_some(FileFormat::Jsonl)), false));
        };
        match self.format.or_else(|| botq_tables::format_of_path(path)) {
            None => bail!(
                Exit::Usage
                    .because(format!("{} does not name a format; give --format", path.display()))
            ),
            format => Ok((format, true)),
        }
    }
}

impl Target {
    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| path.as_os_str() != "-")
    }

    pub async fn receive(&self, admin: &Admin, export: impl Export) -> Result<()> {
        self.write(admin, async |output| fetch(admin, export, output).await).await
    }

    pub async fn save(&self, admin: &Admin, data: &[u8]) -> Result<()> {
        self.write(admin, async |mut output| {
            match output.write_all(data).await.and(output.flush().await) {
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
                written => written.map(|()| 0).context("cannot write the file"),
            }
        })
        .await
    }

    /// `fill` gives the number of rows that it wrote, if it wrote a table.
    async fn write(
        &self,
        admin: &Admin,
        fill: impl AsyncFnOnce(Box<dyn AsyncWrite + Unpin>) -> Result<u64>,
    ) -> Result<()> {
        let Some(path) = self.path() else {
            // Users' text could steer a terminal.
            if io::stdout().is_terminal() {
                bail!(Exit::Usage.because("name a file with --output, or send stdout to a pipe"));
            }
            return fill(Box::new(tokio::io::stdout())).await.map(drop);
        };
        let rows = if path.metadata().is_ok_and(|found| !found.is_file()) {
            let device = tokio::fs::File::create(path).await.with_context(|| unwritable(path))?;
            fill(Box::new(device)).await?
        } else {
            let draft = draft_for(path)?;
            let rows = fill(Box::new(writer(&draft)?)).await?;
            draft.persist(path).with_context(|| unwritable(path))?;
            rows
        };
        let what = if rows == 0 { String::new() } else { format!("{} to ", count(rows, "row")) };
        let report = json!({"file": path.display().to_string(), "rows": rows});
        admin.output.outcome(&report, &format!("wrote {what}{}", path.display()))
    }
}

pub fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file gets its name only once it is whole.
pub fn draft_for(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let make = |path: &Path| std::fs::File::create_new(path);
    let draft =
        tempfile::Builder::new().prefix(".botq-").make_in(folder.unwrap_or(".".as_ref()), make);
    draft.with_context(|| unwritable(path))
}

pub async fn fetch_into(admin: &Admin, export: impl Export, draft: &NamedTempFile) -> Result<u64> {
    fetch(admin, export, writer(draft)?).await
}

fn writer(draft: &NamedTempFile) -> io::Result<tokio::fs::File> {
    draft.as_file().try_clone().map(tokio::fs::File::from_std)
}

async fn fetch(admin: &Admin, export: impl Export, output: impl AsyncWrite + Unpin) -> Result<u64> {
    let spinner = admin.output.progress(None, "exporting");
    let watch = |rows| spinner.set_message(format!("exporting: {}", count(rows, "row")));
    match admin.client.export_with(export, output, watch).await {
        Err(Error::Unwritable(io::ErrorKind::BrokenPipe, _)) => Err(ReaderGone.into()),
        rows => Ok(rows?),
    }
}
