//! The verbs that work on a data folder or a backup file, with no broker running on it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use botq_client::local::{self, ADMIN_TOKEN_FILE, BOT_TOKEN_FILE};
use botq_store::salvage::{self, Loss, Report};
use botq_store::verify::{self, Contents};
use botq_store::{OpenError, copy};
use tempfile::TempDir;

use super::describe_counts;
use super::shipped::{Access, url_of};
use crate::cli::exit::Exit;
use crate::cli::output::{Output, note};
use crate::cli::text::escape;

/// Runs of ids that are shown for one queue. `--json` has all.
const RUNS_SHOWN: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a new data folder from a backup
    Restore {
        /// The backup: a file, s3://BUCKET/PATH, or for the newest there s3://BUCKET/PREFIX
        file: PathBuf,
        #[command(flatten)]
        access: Access,
        #[command(flatten)]
        data: DataFolder,
    },
    /// Check every byte of a backup, or of a stopped broker's data folder
    Verify {
        /// A data folder, or a backup as for restore
        #[arg(conflicts_with = "data")]
        path: Option<PathBuf>,
        #[command(flatten)]
        access: Access,
        #[command(flatten)]
        data: DataFolder,
    },
    /// Copy what can be saved from a damaged data folder into a new one, and say what is lost
    Salvage {
        /// The new data folder
        #[arg(value_name = "NEW_DIR")]
        into: PathBuf,
        #[command(flatten)]
        data: DataFolder,
    },
    /// Rewrite a stopped broker's data folder, so that nothing deleted is left in its files
    Compact(DataFolder),
    /// Take a stopped node out of its cluster, with all its data, as after the loss of a majority
    Detach(DataFolder),
}

#[derive(clap::Args)]
pub struct DataFolder {
    /// The folder that holds the queues and tokens [default: botq/data in your data folder]
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
}

impl DataFolder {
    pub fn path(self) -> Result<PathBuf> {
        let data = self.data.map_or_else(local::default_data_dir, Ok);
        data.context("there is no default data folder; name one with --data")
    }
}

impl Command {
    pub fn run(self, output: Output) -> Result<()> {
        let progress = output.progress(None, "reading the store");
        let (done, contents) = match self {
            Self::Restore { file, access, data } => {
                let data = data.path()?;
                let contents = restore(&file, &access, &data);
                let contents = contents.with_context(|| match url_of(&file) {
                    // An address that is refused may have a secret in it.
                    Some(_) => "cannot restore from S3".into(),
                    None => format!("cannot restore {}", file.display()),
                })?;
                (format!("restored into {}", data.display()), contents)
            }
            Self::Verify { path, access, data } => {
                let path = path.map_or_else(|| data.path(), Ok)?;
                let is_backup = path.is_file() || url_of(&path).is_some();
                let contents =
                    if is_backup { verify_backup(&path, &access) } else { verify_folder(&path) };
                (format!("{} is sound", path.display()), contents?)
            }
            Self::Compact(data) => {
                let data = data.path()?;
                (format!("compacted {}", data.display()), copy::compact(&data).map_err(explain)?)
            }
            Self::Detach(data) => {
                let data = data.path()?;
                let contents = botq_cluster::detach(&data).map_err(explain)?;
                note("Wipe the cluster's other nodes, or they may go on with a copy of their own");
                (format!("{} is a single node's folder now", data.display()), contents)
            }
            Self::Salvage { into, data } => {
                let report = salvage_with_tokens(&data.path()?, &into)?;
                drop(progress);
                output.object(&report, render)?;
                note(format!("Start the broker with --data {}", into.display()));
                return Ok(());
            }
        };
        drop(progress);
        output.outcome(&contents, &format!("{done}: {}", describe(&contents)))
    }
}

fn restore(file: &Path, access: &Access, data: &Path) -> Result<Contents> {
    access.read(file, |backup| copy::restore(backup, data).map_err(explain))
}

fn verify_folder(data: &Path) -> Result<Contents> {
    match verify::folder(data).map_err(explain)? {
        Ok(contents) => Ok(botq_cluster::verify_log(data).map(|()| contents)?),
        Err(damage) => {
            let lines: Vec<_> = damage.iter().map(ToString::to_string).collect();
            let advice = "Restore a backup, or copy what can be saved with `botq admin salvage`";
            bail!(Exit::Storage.because(format!("{}\n{advice}", lines.join("\n"))))
        }
    }
}

/// The proof of a backup is that it restores.
fn verify_backup(file: &Path, access: &Access) -> Result<Contents> {
    let scratch = TempDir::with_prefix("botq-verify-").context("cannot make a scratch folder")?;
    let trial = restore(file, access, &scratch.path().join("data"));
    trial.with_context(|| format!("a trial restore in {} failed", scratch.path().display()))
}

fn salvage_with_tokens(data: &Path, into: &Path) -> Result<Report> {
    let report = salvage::salvage(data, into).map_err(explain)?;
    for name in [ADMIN_TOKEN_FILE, BOT_TOKEN_FILE] {
        if let Err(error) = std::fs::copy(data.join(name), into.join(name)) {
            note(format!("cannot copy {name} ({error}); the broker will make a new token"));
        }
    }
    if botq_cluster::has_log(data) {
        note("The new folder is a single node's, without the last commits of the cluster's log");
    }
    Ok(report)
}

/// A broker's advice, to choose another folder, does not fit here.
fn explain(error: OpenError) -> anyhow::Error {
    let OpenError::InUse(data) = error else { return error.into() };
    let message = format!("a broker or another command is using {}; stop it first", data.display());
    Exit::Conflict.because(message).into()
}

fn describe(contents: &Contents) -> String {
    let digest = contents.digest.as_ref().map(|digest| format!("; digest: {digest}"));
    let items = describe_counts(&contents.counts);
    format!("queues: {}; items: {items}{}", contents.queues, digest.unwrap_or_default())
}

fn render(report: &Report) -> String {
    let mut lines: Vec<_> = report.damage.iter().map(ToString::to_string).collect();
    if report.damage.is_empty() {
        lines.push("nothing is damaged".into());
    }
    if report.lost_commits > 0 {
        let count = report.lost_commits;
        lines.push(format!("commits lost: {count}; the adds and outcomes in them are undone"));
    }
    if report.unreadable > 0 {
        lines.push(format!("rows or blocks of rows lost: {}", report.unreadable));
    }
    lines.extend(report.losses.iter().flat_map(render_loss));
    if report.queues_may_be_missing {
        lines.push(
            "whole queues, or a queue's newest items, may be missing without being named here; \
             compare the saved queues with those that you expect"
                .into(),
        );
    }
    lines
        .extend(report.next_id.map(|id| format!("new items get ids from {id}, so none is reused")));
    lines.push(format!("saved {}", describe(&report.saved)));
    lines.iter().map(|line| escape(line) + "\n").collect()
}

fn render_loss(loss: &Loss) -> Vec<String> {
    let runs = |label: &str, runs: &[(u64, u64)]| {
        let mut shown: Vec<_> =
            runs.iter().take(RUNS_SHOWN).map(|(first, last)| format!("{first}-{last}")).collect();
        shown.extend((runs.len() > RUNS_SHOWN).then(|| "and more (see --json)".into()));
        (!runs.is_empty()).then(|| format!("  {label}: {}", shown.join(", ")))
    };
    let lines = [
        Some(format!("queue {}, whose last known id is {}", loss.queue, loss.last_known_id)),
        loss.renamed.then(|| "  its name and settings are lost; it is paused".into()),
        runs("lost, or deleted earlier", &loss.missing_ids),
        runs("may be in an earlier state", &loss.doubtful_ids),
    ];
    lines.into_iter().flatten().collect()
}
