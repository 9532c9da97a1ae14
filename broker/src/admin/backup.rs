use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use botq_client::StopSignals;
use botq_protocol::admin::{EndBackup, ReadBackup, StartBackup};
use indicatif::HumanBytes;
use serde_json::json;
use tempfile::NamedTempFile;

use super::Admin;
use crate::cli::exit::Exit;

#[derive(clap::Args)]
pub struct Backup {
    /// The file to write
    file: PathBuf,
    /// Replace the file if there is one, once the new backup is complete
    #[arg(long)]
    force: bool,
}

impl Backup {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (file, name) = (std::path::absolute(&self.file)?, self.file.display());
        match file.symlink_metadata() {
            Ok(found) if !found.is_file() => {
                bail!(Exit::Conflict.because(format!("{name} is not a plain file; name another")))
            }
            Ok(_) if !self.force => {
                bail!(Exit::Conflict.because(format!("{name} exists; to replace it, use --force")))
            }
            _ => {}
        }
        let folder = file.parent().unwrap_or(Path::new("."));
        let cannot_write = || format!("cannot write {name}");
        let mut signals = StopSignals::listen()?;
        // Only its owner can read it, and it is deleted if this fails.
        let mut partial =
            NamedTempFile::with_prefix_in(".botq-backup-", folder).with_context(cannot_write)?;
        let backup = admin.client.call(StartBackup {}).await?.backup;
        let bytes = tokio::select! {
            bytes = download(admin, &backup, &mut partial) => bytes,
            () = signals.next() => bail!("interrupted; {name} was not written"),
        };
        // Failing that, the broker releases the snapshot by itself.
        _ = admin.client.call(EndBackup { backup }).await;
        let bytes = bytes?;

        partial.as_file().sync_all().with_context(cannot_write)?;
        let mut written = botq_store::backup::Backup::open(partial.path())?;
        while !written.next_rows()?.is_empty() {}
        let renamed =
            if self.force { partial.persist(&file) } else { partial.persist_noclobber(&file) };
        renamed.with_context(cannot_write)?;
        botq_store::sync_folder(folder).with_context(cannot_write)?;
        let line = format!("wrote {} to {name}", HumanBytes(bytes));
        admin.output.outcome(&json!({"file": name.to_string(), "bytes": bytes}), &line)
    }
}

async fn download(admin: &Admin, backup: &str, file: &mut impl Write) -> Result<u64> {
    let (_progress, mut bytes) = (admin.output.progress(None, "backing up"), 0);
    for part in 0.. {
        let part = admin.client.call(ReadBackup { backup: backup.into(), part }).await?;
        let data = BASE64_STANDARD.decode(part.data_base64)?;
        file.write_all(&data).context("cannot write the backup")?;
        bytes += data.len() as u64;
        if part.last {
            break;
        }
    }
    Ok(bytes)
}
