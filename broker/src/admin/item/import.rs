//! Sends the file to the broker, which reads it, and tells what came of it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use botq_protocol::admin::*;
use botq_protocol::{Refusal, limits};
use botq_tables::format_of_path;
use indicatif::ProgressBar;
use serde::Serialize;
use tempfile::NamedTempFile;
use tokio::io::AsyncRead;

use super::import_options::ImportFlags;
use crate::admin::download::{draft_for, fetch_into, unwritable};
use crate::admin::{Admin, filter};
use crate::cli::exit::Exit;
use crate::cli::output::note;
use crate::cli::text::count;

#[derive(clap::Args)]
pub struct Import {
    queue: String,
    /// A table with a header row, or JSON Lines; - is stdin
    file: PathBuf,
    /// List the duplicates and bad rows, and add nothing
    #[arg(long)]
    dry_run: bool,
    /// Load the good rows, and write the bad ones to a file
    #[arg(long)]
    partial: bool,
    /// Where the bad rows go [default: beside the file, as NAME.rejected.csv or the like]
    #[arg(long, value_name = "FILE", requires = "partial")]
    rejects: Option<PathBuf>,
    /// Import the file although it has been imported before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    flags: Box<ImportFlags>,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    counts: RowCounts,
    batch: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rejects_file: Option<String>,
    /// In a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows: Option<Vec<ImportRow>>,
}

impl Import {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (input, size) = open(&self.file).await.map_err(|why| why.at(self.file.display()))?;
        self.check_rejects()?;
        // Before anything is added, in case that folder cannot be written to.
        let draft = (self.partial && !self.dry_run).then(|| self.draft()).transpose()?;
        let mut stage: Option<(ImportState, ProgressBar)> = None;
        let watch = |info: &ImportInfo| {
            let (length, position) = match info.state {
                ImportState::Uploading => (size, info.bytes),
                _ => (Some(100), info.percent.unwrap_or(0).into()),
            };
            let current = stage.take().filter(|(state, _)| *state == info.state);
            let new = || (info.state, admin.output.progress(length, info.state.into()));
            stage.insert(current.unwrap_or_else(new)).1.set_position(position);
        };
        let info = admin.client.import_with(self.start(), input, watch).await;
        drop(stage);
        let info = info?;
        info.notes.iter().for_each(note);
        let told = self.tell(admin, &info, draft).await;
        if info.batch.is_none() {
            admin.client.call(DiscardImport { queue: self.queue, import: info.import }).await?;
        }
        told
    }

    fn start(&self) -> StartImport {
        let Self { dry_run, partial, again, .. } = *self;
        let mut options = ImportOptions::from(ImportFlags::clone(&self.flags));
        options.time_zone = options.time_zone.or_else(filter::own_time_zone);
        let name = self.file.file_name().unwrap_or(self.file.as_os_str()).to_string_lossy().into();
        StartImport { queue: self.queue.clone(), name, options, dry_run, partial, again }
    }

    fn check_rejects(&self) -> Result<()> {
        let Some(path) = &self.rejects else { return Ok(()) };
        let input = if self.file.as_os_str() == "-" { "/dev/stdin".as_ref() } else { &*self.file };
        if path
            .canonicalize()
            .is_ok_and(|path| input.canonicalize().is_ok_and(|input| input == path))
        {
            bail!(Exit::Usage.because("--rejects names the file to import; name another"));
        }
        let format = self.start().options.format.or_else(|| format_of_path(&self.file));
        if let Some(format) =
            format.map(FileFormat::for_rejects).filter(|&format| !suits(path, format))
        {
            bail!(Exit::Usage.because(format!(
                "bad rows are written as {format}; give --rejects a name such as {}",
                path.with_extension(format.to_string()).display()
            )));
        }
        Ok(())
    }

    fn draft(&self) -> Result<NamedTempFile> {
        draft_for(self.rejects.as_ref().unwrap_or(&self.file))
            .context("there is no place for bad rows; name one with --rejects")
    }

    async fn tell(
        &self,
        admin: &Admin,
        info: &ImportInfo,
        draft: Option<NamedTempFile>,
    ) -> Result<()> {
        let mut report =
            Report { counts: info.rows, batch: info.batch, rejects_file: None, rows: None };
        match &info.refusal {
            Some(refusal) if !self.dry_run || info.format.is_none() => {
                return Err(refusal.clone()).context("nothing was imported");
            }
            _ if self.dry_run => report.rows = Some(self.list_rows(admin, info.import).await?),
            _ if info.rows.rejected > 0 => {
                let saved = self.save_rejects(admin, info, draft).await;
                let saved = saved.with_context(|| {
                    format!("{}, but the bad rows are not saved", describe(&report))
                })?;
                report.rejects_file = Some(saved.display().to_string());
            }
            _ => {}
        }
        admin.output.outcome(&report, &describe(&report))?;
        if let Some(refusal) = info.refusal.clone() {
            return Err(refusal).context("the import would be refused");
        }
        if info.rows.rejected > 0 && !self.partial {
            bail!(Exit::Conflict.because(
                "others added items with some of the file's keys while it was being loaded; those rows were left out"
            ));
        }
        Ok(())
    }

    /// People get the rows at once; programs get them in the report.
    async fn list_rows(&self, admin: &Admin, import: u32) -> Result<Vec<ImportRow>> {
        let mut list = ListImportRows { queue: self.queue.clone(), import, cursor: None };
        let mut rows = Vec::new();
        loop {
            let page = admin.client.call(list.clone()).await?;
            if admin.output.json {
                rows.extend(page.rows);
            } else {
                page.rows.iter().try_for_each(|row| admin.output.outcome(row, &row.reason))?;
            }
            list.cursor = page.next;
            if list.cursor.is_none() {
                return Ok(rows);
            }
        }
    }

    async fn save_rejects(
        &self,
        admin: &Admin,
        info: &ImportInfo,
        draft: Option<NamedTempFile>,
    ) -> Result<PathBuf> {
        let first = self.first_rejected(admin, info.import).await?;
        first.iter().for_each(|row| note(&row.reason));
        let draft = draft.map_or_else(|| self.draft(), Ok)?;
        fetch_into(admin, ExportRejects { queue: self.queue.clone(), import: info.import }, &draft)
            .await?;
        let format = info.format.unwrap_or(FileFormat::Csv).for_rejects();
        let path = match &self.rejects {
            Some(path) if suits(path, format) => path.clone(),
            // The file's contents may have turned out to be of another format than its name.
            path => unused_name(path.as_ref().unwrap_or(&self.file), format),
        };
        draft.persist(&path).with_context(|| unwritable(&path))?;
        Ok(path)
    }

    /// Enough of them to show what is wrong.
    async fn first_rejected(&self, admin: &Admin, import: u32) -> Result<Vec<ImportRow>> {
        let mut list = ListImportRows { queue: self.queue.clone(), import, cursor: None };
        loop {
            let page = admin.client.call(list.clone()).await?;
            let rejected = page.rows.into_iter().filter(|row| row.outcome == RowOutcome::Rejected);
            let rejected: Vec<_> = rejected.take(10).collect();
            if !rejected.is_empty() || page.next.is_none() {
                return Ok(rejected);
            }
            list.cursor = page.next;
        }
    }
}

/// With its size, unless it is a pipe.
async fn open(path: &Path) -> Result<(Box<dyn AsyncRead + Unpin>, Option<u64>), Refusal> {
    if path.as_os_str() == "-" {
        return Ok((Box::new(tokio::io::stdin()), None));
    }
    let metadata = path.metadata().map_err(botq_tables::unreadable)?;
    if metadata.is_dir() {
        return Err(Refusal::invalid("this is a folder; name a file in it"));
    }
    Refusal::check_limit("the file's size in bytes", metadata.len(), limits::FILE_BYTES)?;
    let file = tokio::fs::File::open(path).await.map_err(botq_tables::unreadable)?;
    Ok((Box::new(file), metadata.is_file().then_some(metadata.len())))
}

/// Unless its extension is that of another format.
fn suits(path: &Path, format: FileFormat) -> bool {
    format_of_path(path).is_none_or(|named| named == format)
}

/// An earlier file of rejects may hold somebody's corrections.
fn unused_name(file: &Path, format: FileFormat) -> PathBuf {
    let file = if file.as_os_str() == "-" { "stdin".as_ref() } else { file };
    let (mut path, mut number) = (file.with_extension(format!("rejected.{format}")), 1);
    while path.exists() {
        number += 1;
        path = file.with_extension(format!("rejected-{number}.{format}"));
    }
    path
}

fn describe(Report { counts, batch, rejects_file, rows }: &Report) -> String {
    let RowCounts { added, duplicates, repeated_in_file, rejected } = *counts;
    let verb = if rows.is_some() { "would add" } else { "added" };
    let batch = batch.map(|batch| format!(" as batch {batch}")).unwrap_or_default();
    let file =
        rejects_file.as_ref().map(|file| format!(" and written to {file}")).unwrap_or_default();
    format!(
        "{verb} {}{batch}; {duplicates} already in the queue, {repeated_in_file} repeated in the file, \
         {rejected} rejected{file}",
        count(added, "item")
    )
}
